use std::time::Duration;

/// The wait after `failures` failures in a row: doubling from 100 ms, jittered, and never above `cap`.
pub fn delay(failures: u32, cap: Duration) -> Duration {
    let doubled = Duration::from_millis(100 << failures.saturating_sub(1).min(16));
    doubled.min(cap).mul_f64(1.0 - fastrand::f64() / 4.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_up_to_the_cap() {
        let cap = Duration::from_secs(20);
        assert!((75..=100).contains(&delay(1, cap).as_millis()));
        assert!((600..=800).contains(&delay(4, cap).as_millis()));
        assert!((15_000..=20_000).contains(&delay(u32::MAX, cap).as_millis()));
    }
}
