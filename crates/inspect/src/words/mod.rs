//! What a person reads.

pub mod command;
pub mod text;
