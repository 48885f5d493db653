use std::{num::NonZeroU32, time::Duration};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

#[derive(Clone, Copy, Debug)]
pub struct RateLimit {
    pub qps: NonZeroU32,
    pub burst: NonZeroU32,
}

/// A token bucket that serves callers in order.
pub(super) struct Limiter {
    interval: Duration,
    allowance: Duration,
    /// When the bucket will be full again.
    full_at: Mutex<Instant>,
}

impl Limiter {
    pub fn new(limit: RateLimit) -> Self {
        let interval = Duration::from_secs(1) / limit.qps.get();
        Self {
            interval,
            allowance: interval * limit.burst.get(),
            full_at: Mutex::new(Instant::now()),
        }
    }

    fn reserve(&self, now: Instant) -> Duration {
        let mut full_at = self.full_at.lock();
        *full_at = (*full_at).max(now) + self.interval;
        (*full_at - now).saturating_sub(self.allowance)
    }

    pub async fn acquire(&self) {
        let now = Instant::now();
        let wait = self.reserve(now);
        if !wait.is_zero() {
            sleep_until(now + wait).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_passes_and_the_rest_are_spaced() {
        let limiter = Limiter::new(RateLimit {
            qps: 10.try_into().unwrap(),
            burst: 3.try_into().unwrap(),
        });
        let waits = |now| {
            (0..5)
                .map(|_| limiter.reserve(now).as_millis())
                .collect::<Vec<_>>()
        };
        let start = Instant::now();
        assert_eq!(waits(start), [0, 0, 0, 100, 200]);
        assert_eq!(
            waits(start + Duration::from_secs(60)),
            [0, 0, 0, 100, 200],
            "idling saves up one burst only"
        );
    }
}
