//! Takes the steps of the Works that are leaving. They go on whatever the binding is, and hold up nothing of its own.

use super::{Action, Announcement, Class, Fault, Now, Pass, View};
use crate::{
    Hub, Key, NoticeKind,
    hand_over::{Phase, departures},
};

/// After so many in one pass, the departures wait as after any other fault.
const MOST_CONFLICTS: u32 = 8;

/// What one pass has done for them.
#[derive(Default)]
pub(super) struct Departing {
    /// The Work that the last action was about, if that was such a step.
    pub target: Option<Key>,
    conflicts: u32,
    has_failed: bool,
}

impl Pass {
    pub(super) fn continue_departures<H: Hub>(
        &mut self,
        view: &View<H>,
        now: Now,
    ) -> Option<Action> {
        let is_too_soon = self
            .memory
            .departure_retries
            .not_before
            .is_some_and(|at| now.instant < at);
        if is_too_soon || self.departing.has_failed {
            return None;
        }
        let Some(progress) = departures(view.works, view.hub)
            .into_iter()
            .find(|found| found.step.is_some())
        else {
            self.memory.departure_retries = Default::default();
            return None;
        };
        let action = match self.memory.to_reread.works.keys().last() {
            Some(key) => Action::ReadWork(key.clone()),
            None => Action::from(progress.step.as_ref()?),
        };
        if progress.phase == Phase::Finished {
            self.announce_once(progress.as_notice(NoticeKind::HandOverFinished));
        }
        self.departing.target = match &action {
            Action::HandOver(write) => Some(write.key.clone()),
            Action::ReadWork(key) | Action::DeleteWork { key, .. } => Some(key.clone()),
            _ => None,
        };
        Some(action)
    }

    pub(super) fn departure_failed(&mut self, work: &Key, fault: &Fault, now: Now) {
        self.memory.to_reread.works.insert(work);
        self.departing.conflicts += 1;
        if matches!(fault.class, Class::Conflict | Class::NotFound)
            && self.departing.conflicts < MOST_CONFLICTS
        {
            return self.announcements.push(Announcement::Conflict);
        }
        self.warn(format!(
            "can't write Work {work} for a hand-over, and will try again: {}",
            fault.message
        ));
        self.departing.has_failed = true;
        let retries = &mut self.memory.departure_retries;
        retries.not_before = fault.retry_after.map(|wait| now.instant + wait);
        retries.not_before = Some(retries.fail(now));
    }
}
