//! How a placement stands, from its own spec down to its members.
//!
//! ```text
//! Surroundings + each binding's Assessment --> Story --> PlacementReport --> ClusterReport
//! ```

pub mod cluster;
pub mod cluster_status;
pub mod issue;
mod members;
pub mod overrides;
pub mod placement;
pub mod problems;
mod remedy;
mod rollout;
mod scheduling;
mod staged;
pub mod story;
pub mod surroundings;
