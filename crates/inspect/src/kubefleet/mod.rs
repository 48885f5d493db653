//! KubeFleet's own rules, each once, for all the commands.

pub mod agent;
pub(crate) mod conditions;
pub mod heartbeats;
pub mod member;
pub mod overrides;
pub mod rollout;
pub(crate) mod runs;
pub(crate) mod scheduling;
pub mod selection;
pub mod snapshot;
