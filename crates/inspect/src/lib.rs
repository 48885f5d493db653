//! The models behind `audit`, `explain` and `preview`: data in, data out, and no printing.
//!
//! Internal to `fleet-workgen`: the supported interface is the binary and the chart.

pub mod audit;
pub mod diff;
pub mod explain;
pub mod facts;
pub mod kinds;
pub mod kubefleet;
pub mod object;
pub mod preview;
pub mod redact;
pub mod relevant_overrides;
pub mod secrets;
pub mod words;
