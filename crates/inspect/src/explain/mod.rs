//! How a placement stands, from its own spec down to its members.
//!
//! Healthy means that the members run what the hub holds now. A difference is rolling out only if KubeFleet will act
//! on it by itself, and otherwise waits for a person.
//!
//! ```text
//! Facts + each binding's Assessment --> PlacementFacts --rules--> Issues --words--> reports
//! ```

pub mod cause;
pub mod cluster;
pub mod issue;
pub mod overview;
pub mod placement;
pub mod remedy;
mod rules;
pub mod wait;
