//! Runs the core's decisions against a hub.
//!
//! ```text
//! watch --> index --> queue --> reconcile (the core's step, carried out)
//!             ^-------------------'   every write's reply goes back into the index
//! ```
//!
//! Internal to `fleet-workgen`: the supported interface is the binary and the chart.

mod run;

pub use run::{
    Mode, Options, StartError, lease::LeaseTimes, listen::BindAddress, pause::PauseOptions, run,
};
