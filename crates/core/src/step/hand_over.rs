//! Takes a hand-over's steps. A step that fails is an error of the pass, and never makes the binding False.

use super::{Action, Class, Fault, Now, Pass, View, stall::outstanding};
use crate::{
    Binding, Hub, Notice, NoticeKind, Plan,
    hand_over::{HandOverWrite, Phase, Progress, Step, UnderWay},
};

/// After so many failed passes, which take about 5 s, the status says Unknown, as it does for other writes.
const FAILURES_UNTIL_UNKNOWN: u32 = 6;

impl Pass {
    /// For a binding that is not served, since it is gated or being deleted: the giver must not stay away.
    pub(super) fn wind_up_hand_over<H: Hub>(
        &mut self,
        binding: &Binding,
        view: &View<H>,
    ) -> Option<Action> {
        let under_way = UnderWay::find(binding, view.works, view.hub)?;
        match self.memory.to_reread.works.keys().last() {
            Some(key) => Some(Action::ReadWork(key.clone())),
            None => self.take_step(&under_way.before_planning()?, view),
        }
    }

    pub(super) fn hand_over<H: Hub>(
        &mut self,
        binding: &Binding,
        plan: &Plan,
        view: &View<H>,
        now: Now,
    ) -> Option<Action> {
        let progress = plan
            .hand_over
            .as_ref()
            .filter(|progress| progress.step.is_some())?;
        // The member may yet complete it. Ending it starts the next attempt, so that waits.
        let ends_attempt =
            progress.phase == Phase::NotTaken && matches!(progress.step, Some(Step::Delete(_)));
        if ends_attempt && !self.memory.waits.is_new_attempt_due(now.instant) {
            return None;
        }
        // A pass ends at a step that fails, so the next one must not leave the status to its own end.
        let outcome = match self.memory.retries.failures {
            0 => None,
            _ if plan.is_empty() && progress.phase == Phase::Preparing => plan.outcome.clone(),
            failures => (failures >= FAILURES_UNTIL_UNKNOWN).then(outstanding),
        };
        outcome
            .and_then(|outcome| self.publish_early(binding, &outcome, view, now))
            .or_else(|| self.take_step(progress, view))
    }

    fn take_step<H>(&mut self, progress: &Progress, view: &View<H>) -> Option<Action> {
        let retreat = progress
            .retreat
            .as_ref()
            .filter(|_| self.memory.was_hand_over_refused);
        let step = retreat.or(progress.step.as_ref())?;
        if view.may_lack_writes && !self.caught_up {
            return Some(Action::CatchUp);
        }
        if progress.phase == Phase::Finished {
            self.announce_once(progress.as_notice(NoticeKind::HandOverFinished));
        }
        Some(step.into())
    }

    pub(super) fn take_precaution<H>(
        &mut self,
        binding: &Binding,
        precaution: &HandOverWrite,
        view: &View<H>,
        now: Now,
    ) -> Action {
        let keeps_failing = self.memory.retries.failures >= FAILURES_UNTIL_UNKNOWN;
        let status = keeps_failing
            .then(|| self.publish_early(binding, &outstanding(), view, now))
            .flatten();
        status.unwrap_or_else(|| Action::HandOver(precaution.clone()))
    }

    pub(super) fn handed_over(&mut self, write: &HandOverWrite) {
        self.memory.was_hand_over_refused = false;
        self.decisions += u32::from(write.counts_as_decision());
        if let Some(hand_over) = write.begins() {
            self.memory.waits.hand_over_begun();
            let message = format!("The hand-over of {hand_over} has started");
            self.announce_once(Notice {
                kind: NoticeKind::HandOverStarted,
                work: Some(write.key.clone()),
                message,
            });
        }
    }

    pub(super) fn hand_over_failed(&mut self, write: &HandOverWrite, fault: &Fault) {
        self.memory.to_reread.works.insert(&write.key);
        if matches!(fault.class, Class::Forbidden | Class::Invalid) {
            self.memory.was_hand_over_refused = true;
            let message = format!(
                "A hand-over can't write Work {}: {}",
                write.key, fault.message
            );
            self.announce_once(Notice {
                kind: NoticeKind::HandOverStopped,
                work: Some(write.key.clone()),
                message,
            });
        }
    }
}
