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

mod admin;
mod assess;
mod backoff;
mod caches;
mod client;
mod events;
mod fence;
mod freshness;
mod heavy;
mod index;
mod inputs;
mod lease;
mod listen;
mod metrics;
mod pause;
mod preflight;
mod queue;
mod reader;
mod reconcile;
mod run;
mod shadow;
mod side_thread;
mod snapshots;
mod source;
mod state;
mod survey;
mod watch;
mod workers;

pub use client::{ApiError, RateLimit};
pub use fence::{Fence, FenceState, PauseState};
pub use lease::LeaseTimes;
pub use listen::BindAddress;
pub use pause::PauseOptions;
pub use preflight::StartError;
pub use reader::{Reader, Scope, Unread};
pub use run::{Mode, Options, run};
pub use snapshots::DEFAULT_CACHE_BYTES;
pub use source::Dump;
pub use survey::{LastWriter, Survey};
