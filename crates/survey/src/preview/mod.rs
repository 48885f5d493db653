//! What `preview --hub` learns from a hub: what it holds, and what it makes of the files.

mod dry_runs;
mod holdings;

pub use dry_runs::{DryRuns, Edit, Unasked};
pub use holdings::Holdings;
