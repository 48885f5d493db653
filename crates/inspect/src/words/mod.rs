//! What a person reads.

mod cause;
pub mod command;
pub mod detail;
pub mod displaced;
pub mod gaps;
pub mod issue;
pub mod overrides;
mod remedy;
pub mod text;
