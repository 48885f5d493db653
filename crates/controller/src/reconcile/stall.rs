//! What follows when a Work write fails: when to try again, and what the status says meanwhile.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;
use workgen_core::{Failure, FailureKind, Key, Outcome, Work};

use super::LONGEST_WAIT;
use crate::{
    backoff,
    client::{ApiError, Class},
};

/// From then on the status says Unknown, which keeps the cluster protected.
pub(super) const INTERIM_AFTER: Duration = Duration::from_secs(5);
/// From then on a passing fault is a failure.
const FAILED_AFTER: Duration = Duration::from_secs(60);

pub(super) fn outstanding() -> Outcome {
    Outcome::Waiting("Writes to the Works are outstanding".into())
}

/// A write or deletion that failed.
pub(super) struct Refusal {
    pub work: Key,
    pub uid: Option<Box<str>>,
    /// Whether the write changed nothing but the strategy.
    pub was_strategy_only: bool,
    pub error: ApiError,
}

pub(super) struct Stall {
    pub since: Instant,
    pub refusal: Refusal,
    pub failure: Option<Failure>,
    attempts: u32,
    retry: Retry,
    /// When to give the strategy alone to the Works that lack it.
    pub strategy_due: Option<Instant>,
}

enum Retry {
    At(Instant),
    /// Once the inputs no longer have this fingerprint, or the Work is another.
    OnChange(u64),
}

impl Stall {
    pub fn after(earlier: Option<Box<Self>>, since: Instant, refusal: Refusal, inputs: u64, now: Instant) -> Self {
        let (attempts, earlier_failure) = earlier.map_or((1, None), |earlier| (earlier.attempts + 1, earlier.failure));
        let Refusal { work, error, .. } = &refusal;
        let failed = |cause: String| Some(FailureKind::Refused.because(format!("can't write Work {work}: {cause}")));
        let failure = match error.class() {
            Class::NotFound => failed(format!("the member namespace {} does not exist", work.namespace())),
            Class::Forbidden | Class::Invalid => failed(error.to_string()),
            // The first cause stays, so that a fault of changing shape doesn't keep the status changing.
            _ if now >= since + FAILED_AFTER => earlier_failure.or_else(|| failed(format!("for a minute, {error}"))),
            _ => earlier_failure,
        };
        let retry = if error.class() == Class::Invalid {
            Retry::OnChange(inputs)
        } else {
            let mut at = now + backoff::delay(attempts, LONGEST_WAIT);
            if failure.is_none() {
                at = at.min(since + FAILED_AFTER);
            }
            Retry::At(at.max(now + error.retry_after().unwrap_or_default()))
        };
        Self { since, failure, attempts, retry, strategy_due: None, refusal }
    }

    /// Whether it is too soon to try again.
    pub fn holds(&self, inputs: u64, works: &[Arc<Work>], now: Instant) -> bool {
        match self.retry {
            Retry::At(at) => now < at,
            Retry::OnChange(refused) => {
                let uid = works.iter().find(|work| work.key == self.refusal.work).map(|work| &work.uid);
                refused == inputs && uid == self.refusal.uid.as_ref()
            }
        }
    }

    /// Whether the next attempt goes on with this stall, and isn't the first for new inputs.
    pub fn is_timed(&self) -> bool {
        matches!(self.retry, Retry::At(_))
    }

    /// `None` while the status should stay as it is.
    pub fn outcome(&self, now: Instant) -> Option<Outcome> {
        self.failure.clone().map(Outcome::Failed).or_else(|| (now >= self.since + INTERIM_AFTER).then(outstanding))
    }

    pub fn next_look(&self) -> Option<Instant> {
        let retry = if let Retry::At(at) = self.retry { Some(at) } else { None };
        let interim = Some(self.since + INTERIM_AFTER).filter(|at| self.failure.is_none() && *at > Instant::now());
        [retry, interim, self.strategy_due].into_iter().flatten().min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stall(class: Class, retry_after: Option<u64>, lasted: u64) -> (Stall, Instant) {
        let retry_after = retry_after.map(Duration::from_secs);
        let error = ApiError::Answered { code: 500, class, summary: String::new(), retry_after };
        let refusal = Refusal { work: Key::new("ns", "w"), uid: None, was_strategy_only: false, error };
        let since = Instant::now();
        let now = since + Duration::from_secs(lasted);
        (Stall::after(None, since, refusal, 7, now), now)
    }

    #[test]
    fn a_passing_fault_is_silent_then_unknown_then_failed() {
        let outcome = |lasted| {
            let (stall, now) = stall(Class::Passing, None, lasted);
            stall.outcome(now)
        };
        assert_eq!(outcome(4), None);
        assert_eq!(outcome(5), Some(outstanding()));
        assert_eq!(outcome(59), Some(outstanding()));
        assert!(matches!(outcome(60), Some(Outcome::Failed(_))));
    }

    #[test]
    fn retry_after_is_honoured() {
        let (stall, now) = stall(Class::Passing, Some(9), 0);
        assert!(stall.holds(7, &[], now + Duration::from_secs(8)));
        assert!(!stall.holds(7, &[], now + Duration::from_secs(9)));
    }

    #[test]
    fn forbidden_fails_at_once_and_is_retried_but_invalid_waits_for_new_inputs() {
        let (forbidden, now) = stall(Class::Forbidden, None, 0);
        assert!(forbidden.failure.is_some() && !forbidden.holds(7, &[], now + LONGEST_WAIT));
        let (invalid, now) = stall(Class::Invalid, None, 0);
        assert!(invalid.failure.is_some() && invalid.holds(7, &[], now + FAILED_AFTER) && !invalid.holds(8, &[], now));
    }
}
