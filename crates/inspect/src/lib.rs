//! The models behind `audit`, `explain` and `preview`: data in, data out, and no printing.
//!
//! Internal to `fleet-workgen`: the supported interface is the binary and the chart.

pub mod audit;
pub mod bearing;
pub mod command;
pub mod diff;
pub mod displaced;
pub mod explain;
pub mod kinds;
pub mod object;
pub mod placeable;
pub mod preview;
pub mod redact;
pub mod secrets;
pub mod snapshot;
pub mod text;
