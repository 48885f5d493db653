//! What follows when a Work write fails: when to try again, and what the status says meanwhile.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{Class, Fault, LONGEST_WAIT, Now};
use crate::{Failure, FailureKind, Key, Outcome, Work, Write, WriteCause, backoff};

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
    pub fault: Fault,
}

impl Refusal {
    pub fn of(write: &Write, fault: Fault) -> Self {
        let uid = write.existing.as_ref().map(|work| work.uid.clone());
        Self {
            work: write.key.clone(),
            uid,
            was_strategy_only: write.cause == WriteCause::Strategy,
            fault,
        }
    }
}

pub(super) struct Stall {
    pub since: Instant,
    pub refusal: Refusal,
    pub failure: Option<Failure>,
    /// The refusal may come of a lock-out that has ended since. The status says Unknown until a retry is refused too.
    may_be_lock_out: bool,
    attempts: u32,
    retry: Retry,
    /// When to give the strategy alone to the Works that lack it.
    pub strategy_due: Option<Instant>,
    strategy_round: StrategyRound,
}

/// One round of giving the strategy alone to the Works that lack it.
#[derive(Default)]
struct StrategyRound {
    tried: Vec<Key>,
    /// One of them failed in a way that may pass.
    is_worth_repeating: bool,
}

enum Retry {
    At(Instant),
    /// Once the inputs no longer have this fingerprint, or the Work is another.
    OnChange(u64),
}

impl Stall {
    pub fn after(
        earlier: Option<Box<Self>>,
        since: Instant,
        refusal: Refusal,
        inputs: u64,
        now: Now,
    ) -> Self {
        let (attempts, earlier_failure) =
            earlier.map_or((1, None), |earlier| (earlier.attempts + 1, earlier.failure));
        let Refusal { work, fault, .. } = &refusal;
        let failed = |cause: &str| {
            Some(FailureKind::Refused.because(format!("can't write Work {work}: {cause}")))
        };
        let failure = match fault.class {
            Class::NotFound => failed(&format!(
                "the member namespace {} does not exist",
                work.namespace()
            )),
            Class::Forbidden | Class::Invalid => failed(&fault.message),
            // The first cause stays, so that a fault of changing shape doesn't keep the status changing.
            _ if now.instant >= since + FAILED_AFTER => {
                earlier_failure.or_else(|| failed(&format!("for a minute, {}", fault.message)))
            }
            _ => earlier_failure,
        };
        let retry = if fault.class == Class::Invalid {
            Retry::OnChange(inputs)
        } else {
            let mut at = now.instant + backoff(attempts, LONGEST_WAIT, now.jitter);
            if failure.is_none() {
                at = at.min(since + FAILED_AFTER);
            }
            Retry::At(at.max(now.instant + fault.retry_after.unwrap_or_default()))
        };
        Self {
            since,
            failure,
            may_be_lock_out: false,
            attempts,
            retry,
            strategy_due: None,
            strategy_round: Default::default(),
            refusal,
        }
    }

    pub fn suspect_lock_out(&mut self) {
        if self.refusal.fault.class == Class::Forbidden {
            self.failure = None;
            self.may_be_lock_out = true;
        }
    }

    /// Whether it is too soon to try again.
    pub fn holds(&self, inputs: u64, works: &[Arc<Work>], now: Instant) -> bool {
        match self.retry {
            Retry::At(at) => now < at,
            Retry::OnChange(refused) => {
                let uid = works
                    .iter()
                    .find(|work| work.key == self.refusal.work)
                    .map(|work| &work.uid);
                refused == inputs && uid == self.refusal.uid.as_ref()
            }
        }
    }

    /// Whether the next attempt goes on with this stall, and isn't the first for new inputs.
    pub fn is_timed(&self) -> bool {
        matches!(self.retry, Retry::At(_))
    }

    /// One Work's refusal doesn't stop the others.
    pub fn next_strategy_write(
        &mut self,
        lacking: impl FnOnce() -> Vec<Write>,
        now: Now,
    ) -> Option<Write> {
        self.strategy_due.filter(|due| *due <= now.instant)?;
        let StrategyRound {
            tried,
            is_worth_repeating,
        } = &mut self.strategy_round;
        let was_refused = |key: &Key| self.refusal.was_strategy_only && *key == self.refusal.work;
        let next = lacking()
            .into_iter()
            .find(|write| !tried.contains(&write.key) && !was_refused(&write.key));
        match &next {
            Some(write) => tried.push(write.key.clone()),
            None => {
                self.strategy_due =
                    is_worth_repeating.then(|| now.instant + backoff(6, LONGEST_WAIT, now.jitter));
                self.strategy_round = Default::default();
            }
        }
        next
    }

    pub fn strategy_failed(&mut self, class: Class) {
        self.strategy_round.is_worth_repeating |= class != Class::Invalid;
    }

    /// `None` while the status should stay as it is.
    pub fn outcome(&self, now: Instant) -> Option<Outcome> {
        self.failure.clone().map(Outcome::Failed).or_else(|| {
            (self.may_be_lock_out || now >= self.since + INTERIM_AFTER).then(outstanding)
        })
    }

    pub fn next_look(&self, now: Instant) -> Option<Instant> {
        let retry = if let Retry::At(at) = self.retry {
            Some(at)
        } else {
            None
        };
        let interim =
            Some(self.since + INTERIM_AFTER).filter(|at| self.failure.is_none() && *at > now);
        [retry, interim, self.strategy_due]
            .into_iter()
            .flatten()
            .min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_passing_fault_shows_as_unknown_after_five_seconds_and_as_a_failure_after_a_minute() {
        let since = Instant::now();
        let (mut stall, mut instant, mut shown) = (None, since, Vec::new());
        while instant - since <= FAILED_AFTER {
            let fault = Fault {
                class: Class::Passing,
                message: "500".into(),
                retry_after: None,
                is_ambiguous: true,
            };
            let refusal = Refusal {
                work: Key::new("a", "b"),
                uid: None,
                was_strategy_only: false,
                fault,
            };
            let now = Now {
                instant,
                wall: jiff::Timestamp::UNIX_EPOCH,
                jitter: 0.5,
            };
            let next = Stall::after(stall, since, refusal, 0, now);
            shown.push((instant - since, next.outcome(instant)));
            instant = next.next_look(instant).unwrap();
            stall = Some(Box::new(next));
        }
        assert!(shown.len() < 20, "{} attempts", shown.len());
        assert_eq!(shown.last().unwrap().0, FAILED_AFTER);
        for (age, outcome) in shown {
            match outcome {
                None => assert!(age < INTERIM_AFTER),
                Some(Outcome::Failed(failure)) => {
                    assert!(age == FAILED_AFTER && failure.message.contains("for a minute"))
                }
                Some(_) => assert!((INTERIM_AFTER..FAILED_AFTER).contains(&age)),
            }
        }
    }
}
