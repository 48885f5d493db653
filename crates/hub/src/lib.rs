//! Talks to a hub, for the controller and for the commands.
//!
//! The index holds every binding and Work in compact form, and snapshots and MemberClusters as metadata. Snapshot
//! bodies are fetched on demand into a bounded cache. The controller keeps the index current by watches, and a command
//! fills it once.
//!
//! Internal to `fleet-workgen`: the supported interface is the binary and the chart.

pub mod cache;
pub mod client;
mod error;
pub mod kubeconfig;

pub use cache::{snapshots::DEFAULT_CACHE_BYTES, source::Dump};
pub use client::{ApiError, RateLimit};
pub use error::HubError;

pub const LEASE_NAME: &str = "fleet-workgen";
pub const UNELECTED_LEASE_NAME: &str = "fleet-workgen-unelected";
