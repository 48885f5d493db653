//! KubeFleet's own rules, each once, for all the commands.

pub mod agent;
pub mod snapshot;
