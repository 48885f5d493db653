//! How a placement stands, from its own spec down to its members.
//!
//! Healthy means that the members run what the hub holds now. A difference is rolling out only if KubeFleet will act
//! on it by itself, and otherwise waits for a person.
//!
//! ```text
//! Surroundings + each binding's Assessment --> Story --> PlacementReport --> ClusterReport
//! ```

pub mod cluster;
pub mod cluster_status;
mod difference;
pub mod hub;
pub mod issue;
mod members;
mod outdated;
pub mod overrides;
pub mod placement;
pub mod problems;
mod remedy;
mod rollout;
mod scheduling;
pub mod selected;
mod staged;
pub mod story;
pub mod surroundings;
