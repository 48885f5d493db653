use std::time::Duration;

/// The wait after `failures` failures in a row. It doubles from 100 ms up to `cap`, and `jitter`, from 0 to 1, takes
/// up to a quarter off.
pub fn backoff(failures: u32, cap: Duration, jitter: f64) -> Duration {
    let doubled = Duration::from_millis(100 << failures.saturating_sub(1).min(16));
    doubled.min(cap).mul_f64(1.0 - jitter / 4.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_up_to_the_cap() {
        let millis =
            |failures, jitter| backoff(failures, Duration::from_secs(20), jitter).as_millis();
        assert_eq!(
            [
                millis(1, 0.0),
                millis(4, 0.0),
                millis(4, 1.0),
                millis(u32::MAX, 0.0)
            ],
            [100, 800, 600, 20_000]
        );
    }
}
