//! The core's decisions, by topic, without a server.
#![allow(clippy::unwrap_used, clippy::panic, reason = "these are tests")]

mod fleet;
mod layout;
mod model;
mod plan;
mod properties;
mod rendering;
mod status;
mod step;
