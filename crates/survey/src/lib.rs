//! Gathers what the commands know, from a hub, a dump or files. It sends dry runs, and stores nothing.
//!
//! Internal to `fleet-workgen`: the supported interface is the binary and the chart.

mod dry_run;
mod facts;
mod fence;
pub mod input;
mod leadership;
mod objects;
mod pause;
pub mod preview;
mod reader;
pub mod selection;
mod survey;

pub use dry_run::{Attempt, DryRun};
pub use fence::{Fence, FenceState};
pub use leadership::Leadership;
pub use objects::ServedKind;
pub use pause::PauseState;
pub use reader::{Reader, Scope};
pub use survey::{LastWriter, Survey};
