//! Runs the core's decisions against a hub.
//!
//! ```text
//! watch --> index --> queue --> reconcile (the core's step, carried out)
//!             ^-------------------'   every write's reply goes back into the index
//! ```
//!
//! The index holds every binding and Work in compact form, and snapshots and MemberClusters as metadata. Snapshot
//! bodies are fetched on demand into a bounded cache. A [`Survey`] is the same index filled once, for the tools.
//!
//! Internal to `fleet-workgen`: the supported interface is the binary and the chart.

mod cache;
mod client;
mod error;
mod run;
mod survey;

pub use cache::{snapshots::DEFAULT_CACHE_BYTES, source::Dump};
pub use client::{ApiError, RateLimit, WRAPPED_BASE64};
pub use error::StartError;
pub use run::{Mode, Options, lease::LeaseTimes, listen::BindAddress, pause::PauseOptions, run};
pub use survey::{
    LastWriter, Survey,
    dry_run::{Attempt, DryRun},
    fence::{Fence, FenceState},
    leadership::Leadership,
    objects::ServedKind,
    pause::PauseState,
    reader::{Reader, Scope, Unread},
};

const LEASE_NAME: &str = "fleet-workgen";
const UNELECTED_LEASE_NAME: &str = "fleet-workgen-unelected";
