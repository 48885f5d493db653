//! How a placement stands, from its own spec down to its members.
//!
//! Healthy means that the members run what the hub holds now. A difference is rolling out only if KubeFleet will act
//! on it by itself, and otherwise waits for a person.
//!
//! ```text
//! Facts + each binding's Assessment --> PlacementFacts --> PlacementReport --> ClusterReport
//! ```

pub mod cluster;
pub mod hub;
pub mod issue;
pub(crate) mod members;
mod outdated;
pub mod overrides;
pub mod placement;
pub(crate) mod remedy;
mod rollout;
mod scheduling;
mod staged;
