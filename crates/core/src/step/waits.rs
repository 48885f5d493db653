//! Waits that only the clock ends.

use std::{
    borrow::Cow,
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{Work, fingerprint};

/// KubeFleet stores a revision's parts one by one, after the master, and may start the rollout meanwhile.
const PARTS_ARRIVE_WITHIN: Duration = Duration::from_secs(5);
/// The member tries a take-over again after 5 s, and each of our attempts costs some ten writes.
const FIRST_NEW_ATTEMPT_AFTER: Duration = Duration::from_secs(10);
const LONGEST_BETWEEN_ATTEMPTS: Duration = Duration::from_secs(300);

/// Few bindings ever wait, so this takes one word until one does.
#[derive(Default)]
pub(super) struct Waits(Option<Box<Timers>>);

#[derive(Default)]
struct Timers {
    parts_due: Option<Instant>,
    /// How many hand-overs in a row the member has not completed, and when the next may start.
    attempts: u32,
    next_attempt: Option<Instant>,
    /// The Works, each with its manifests, that have had a forced apply, and when they may have another.
    forced: Vec<(u64, Instant)>,
}

impl Waits {
    fn timers(&mut self) -> &mut Timers {
        self.0.get_or_insert_default()
    }

    pub fn may_parts_arrive(&mut self, now: Instant) -> bool {
        now < *self
            .timers()
            .parts_due
            .get_or_insert(now + PARTS_ARRIVE_WITHIN)
    }

    /// For a hand-over that the member has not completed.
    pub fn is_new_attempt_due(&mut self, now: Instant) -> bool {
        let timers = self.timers();
        let pause =
            (FIRST_NEW_ATTEMPT_AFTER * (1 << timers.attempts.min(8))).min(LONGEST_BETWEEN_ATTEMPTS);
        *timers.next_attempt.get_or_insert(now + pause) <= now
    }

    pub fn hand_over_begun(&mut self) {
        if let Some(timers) = &mut self.0 {
            timers.attempts += u32::from(timers.next_attempt.take().is_some());
        }
    }

    /// A forced apply that fails for another cause leaves the conflict, and must not be repeated at once.
    pub fn note_force(&mut self, work: &Work, now: Instant) {
        self.timers()
            .forced
            .push((with_manifests(work), now + LONGEST_BETWEEN_ATTEMPTS));
    }

    /// The Works, less the conflicts that have just had their forced apply.
    pub fn sift<'a>(&mut self, works: Cow<'a, [Arc<Work>]>, now: Instant) -> Cow<'a, [Arc<Work>]> {
        let Some(timers) = &mut self.0 else {
            return works;
        };
        timers.forced.retain(|(_, until)| now < *until);
        let was_forced = |work: &Work| {
            work.report.conflicts_with_itself
                && timers
                    .forced
                    .iter()
                    .any(|(id, _)| *id == with_manifests(work))
        };
        let sifted = works.iter().map(|work| {
            let mut work = work.clone();
            if was_forced(&work) {
                Arc::make_mut(&mut work).report.conflicts_with_itself = false;
            }
            work
        });
        sifted.collect()
    }

    pub fn next_look(&self, now: Instant) -> Option<Instant> {
        let timers = self.0.as_ref()?;
        let forced = timers.forced.iter().map(|(_, until)| *until);
        timers
            .parts_due
            .into_iter()
            .chain(timers.next_attempt)
            .chain(forced)
            .filter(|at| *at > now)
            .min()
    }
}

fn with_manifests(work: &Work) -> u64 {
    fingerprint(&(&work.uid, work.spec.content))
}
