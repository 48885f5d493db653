//! How a placement stands.

pub mod cluster_status;
pub mod problems;
