use std::time::Duration;

/// The core's back-off, with a random jitter.
pub fn delay(failures: u32, cap: Duration) -> Duration {
    workgen_core::backoff(failures, cap, fastrand::f64())
}
