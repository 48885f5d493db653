//! The steps that bring a binding's Works in line, and publish where they stand.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use workgen_api::{BindingStatus, ConditionStatus, ConditionType, Reason};

use super::{
    Action, Announcement, Now, Pass, PassOutcome, View,
    memory::{KeySet, LastInLine},
    stall::outstanding,
    state::{State, Writing},
};
use crate::{
    Binding, Cluster, FailureKind, Hub, Notice, NoticeKind, Outcome, Plan, Stamps, WriteCause,
    fingerprint,
    hand_over::{Phase, without_departures},
    plan, strategy_writes, summarize,
};

impl Pass {
    pub(super) fn serve<H: Hub>(
        &mut self,
        binding: &Binding,
        cluster: Arc<Cluster>,
        view: &View<H>,
        now: Now,
    ) -> Action {
        let own = without_departures(view.works);
        let works = self.memory.waits.sift(
            self.memory.passing_claims.sift(&own, now.instant),
            now.instant,
        );
        self.bring_in_line(
            binding,
            cluster,
            &View {
                works: &works,
                ..*view
            },
            now,
        )
    }

    fn bring_in_line<H: Hub>(
        &mut self,
        binding: &Binding,
        cluster: Arc<Cluster>,
        view: &View<H>,
        now: Now,
    ) -> Action {
        let is_stalled = self
            .memory
            .state
            .stall()
            .is_some_and(|stall| stall.holds(view.inputs, view.works, now.instant));
        // The Work that stalled is read just before its retry, since a write without an answer may still land.
        let waiting = if is_stalled {
            self.memory.state.stall().map(|stall| &stall.refusal.work)
        } else {
            None
        };
        if let Some(key) = self
            .memory
            .to_reread
            .works
            .keys()
            .iter()
            .find(|key| Some(*key) != waiting)
        {
            return Action::ReadWork(key.clone());
        }
        if let State::Settled {
            view: settled,
            outcome,
        } = &self.memory.state
        {
            if *settled == planned_state(binding, view) {
                return self.publish(binding, outcome.clone(), view, now);
            }
            self.memory.state = State::Undecided;
        }
        let plan = match self.plan(binding, cluster, view) {
            Ok(plan) => plan,
            Err(first) => return *first,
        };
        self.memory.blockers = plan
            .blockers
            .iter()
            .map(|work| (work.key.clone(), work.labels.owner.clone()))
            .collect();
        self.announce(plan.notices.clone());
        if let Some(action) = self.hand_over(binding, &plan, view, now) {
            return action;
        }
        let Some(outcome) = plan.outcome.clone() else {
            return self.skip(Vec::new(), now);
        };
        if plan.is_empty() {
            return self.settle(binding, &plan, outcome, view, now);
        }
        if is_stalled {
            return self.wait_out_stall(binding, outcome, view, now);
        }
        if view.may_lack_writes && !self.caught_up {
            return Action::CatchUp;
        }
        let synchronized = binding.current(ConditionType::WorkSynchronized);
        if plan.restores_objects
            && synchronized.is_some_and(|stored| stored.status == ConditionStatus::True)
            && let Some(action) = self.publish_early(binding, &outstanding(), view, now)
        {
            return action;
        }
        if let Some(precaution) = &plan.precaution {
            return self.take_precaution(binding, precaution, view, now);
        }
        self.start_writing(plan, view.inputs, now);
        self.continue_writing(view.inputs)
            .unwrap_or_else(|| self.retry(PassOutcome::Waiting, now))
    }

    /// A plan that may be acted on, or else the action that must come first.
    fn plan<H: Hub>(
        &mut self,
        binding: &Binding,
        cluster: Arc<Cluster>,
        view: &View<H>,
    ) -> Result<Plan, Box<Action>> {
        let Some(rendered) = self
            .rendered
            .as_mut()
            .filter(|rendered| rendered.inputs == view.inputs)
        else {
            self.decisions += 1;
            self.rendered = None;
            return Err(Action::Render(cluster).into());
        };
        if let Err(failure) = &mut rendered.rendering.works
            && self
                .memory
                .last_in_line
                .has_more_works_than(as_in_line(binding, view))
        {
            *failure = failure.after_a_loss();
        }
        let plan = plan(
            binding,
            &rendered.rendering,
            view.works,
            view.hub,
            view.policy,
        );
        if rests_on_inputs(&plan) && !rendered.is_verified {
            let rendering = &rendered.rendering;
            return Err(Action::VerifyInputs {
                labels: rendering.reads_labels,
                hub_mode: rendering.reads_hub_mode(),
            }
            .into());
        }
        Ok(plan)
    }

    /// Ends a pass whose plan has nothing to write.
    fn settle<H: Hub>(
        &mut self,
        binding: &Binding,
        plan: &Plan,
        outcome: Outcome,
        view: &View<H>,
        now: Now,
    ) -> Action {
        self.memory.state = State::Undecided;
        if let Some(key) = self.memory.to_reread.works.keys().last() {
            return Action::ReadWork(key.clone());
        }
        let lacks_part =
            matches!(&outcome, Outcome::Failed(failure) if failure.kind == FailureKind::Incomplete);
        if plan.holds_status() || lacks_part && self.memory.waits.may_parts_arrive(now.instant) {
            return self.end(PassOutcome::Waiting, now);
        }
        let is_handing_over = plan
            .hand_over
            .as_ref()
            .is_some_and(|progress| !matches!(progress.phase, Phase::Queued(_)));
        if outcome == Outcome::InLine && !is_handing_over {
            self.memory.last_in_line = as_in_line(binding, view);
        }
        if plan.blockers.is_empty() && !plan.awaits_report && !is_handing_over {
            self.memory.state = State::Settled {
                view: planned_state(binding, view),
                outcome: outcome.clone(),
            };
        }
        self.publish(binding, outcome, view, now)
    }

    fn start_writing(&mut self, plan: Plan, inputs: u64, now: Now) {
        self.decisions += 1;
        // A stall that waited for other inputs has got them, so this is a first attempt.
        let retries = match std::mem::take(&mut self.memory.state) {
            State::Stalled(stall) if stall.is_timed() => Some(stall),
            _ => None,
        };
        let since = retries
            .as_ref()
            .map_or(*self.writing_since.get_or_insert(now.instant), |stall| {
                stall.since
            });
        let has_failed = matches!(plan.outcome, Some(Outcome::Failed(_)))
            || retries
                .as_ref()
                .is_some_and(|stall| stall.failure.is_some());
        let writes_manifests = plan
            .writes
            .iter()
            .any(|write| write.cause != WriteCause::Strategy);
        let confirm = (!plan.deletes.is_empty()).then_some(Action::ConfirmBinding);
        let deletes = plan.removals.into_iter().map(Action::from);
        let remaining = plan
            .writes
            .into_iter()
            .map(Action::WriteWork)
            .chain(confirm)
            .chain(deletes)
            .collect();
        self.memory.state = State::Writing(Box::new(Writing {
            inputs,
            since,
            remaining,
            writes_manifests,
            has_failed,
            retries,
        }));
    }

    /// A plan stops at its first failure, so that the master's stamps and the deletions never run ahead.
    pub(super) fn continue_writing(&mut self, inputs: u64) -> Option<Action> {
        let State::Writing(writing) = &mut self.memory.state else {
            return None;
        };
        if writing.remaining.is_empty() {
            self.announcements.push(Announcement::Synchronized {
                wrote_manifests: writing.writes_manifests,
            });
            self.memory.state = State::Undecided;
        } else if writing.inputs == inputs {
            return writing.remaining.pop_front();
        }
        self.memory.state.stop_writing();
        None
    }

    /// While a write waits for its retry, the other Works still get the strategy, and the status says what is known.
    fn wait_out_stall<H: Hub>(
        &mut self,
        binding: &Binding,
        planned: Outcome,
        view: &View<H>,
        now: Now,
    ) -> Action {
        let State::Stalled(stall) = &mut self.memory.state else {
            return self.end(PassOutcome::Waiting, now);
        };
        if let Some(write) =
            stall.next_strategy_write(|| strategy_writes(binding, view.works, view.hub), now)
        {
            return Action::WriteWork(write);
        }
        match (planned, stall.outcome(now.instant)) {
            (failed @ Outcome::Failed(_), _) | (_, Some(failed)) => {
                self.publish(binding, failed, view, now)
            }
            (_, None) => self.end(PassOutcome::Waiting, now),
        }
    }

    /// A status that can't wait for the end of the pass. It is tried once, and the pass goes on even if it fails.
    pub(super) fn publish_early<H>(
        &mut self,
        binding: &Binding,
        outcome: &Outcome,
        view: &View<H>,
        now: Now,
    ) -> Option<Action> {
        let status = summarize(
            binding,
            outcome,
            view.works,
            self.memory.progress.keys(),
            now.wall,
        );
        if self.has_published_early || status == *binding.status() {
            return None;
        }
        self.has_published_early = true;
        Some(Action::WriteStatus(status))
    }

    /// The one place where a pass's result becomes the binding's status.
    pub(super) fn publish<H: Hub>(
        &mut self,
        binding: &Binding,
        outcome: Outcome,
        view: &View<H>,
        now: Now,
    ) -> Action {
        let status = summarize(
            binding,
            &outcome,
            view.works,
            self.memory.progress.keys(),
            now.wall,
        );
        let is_stored = status == *binding.status();
        if !is_stored && view.may_lack_writes && !self.caught_up {
            return Action::CatchUp;
        }
        if outcome == Outcome::InLine && !is_in_progress(&status) {
            self.memory.progress = KeySet::default();
        }
        let ending = match outcome {
            Outcome::InLine => PassOutcome::InLine,
            Outcome::Waiting(_) => PassOutcome::Waiting,
            Outcome::Failed(_) => PassOutcome::Failed,
        };
        if is_stored {
            if self.renews_events {
                self.announcements
                    .extend(Notice::of_failure(&status).map(Announcement::Event));
            }
            return self.end(ending, now);
        }
        self.ending = Some(ending);
        Action::WriteStatus(status)
    }
}

/// Whether a plan does or says anything that stale inputs would make wrong. The strategy comes from the binding alone.
fn rests_on_inputs(plan: &Plan) -> bool {
    plan.writes
        .iter()
        .any(|write| write.cause != WriteCause::Strategy || write.changes_stamps())
        || !plan.deletes.is_empty()
        || plan
            .hand_over
            .as_ref()
            .is_some_and(|progress| progress.phase == Phase::Preparing && progress.step.is_some())
        || plan
            .notices
            .iter()
            .any(|notice| notice.kind != NoticeKind::ClusterHeld)
        || matches!(plan.outcome, Some(Outcome::Failed(_)))
}

fn as_in_line<H>(binding: &Binding, view: &View<H>) -> LastInLine {
    let cluster = &binding.spec.target_cluster;
    LastInLine {
        live_works: view
            .works
            .iter()
            .filter(|work| work.is_live_on(cluster))
            .count(),
        stamps: fingerprint(&(binding.uid(), cluster, Stamps::wanted(&binding.spec))),
    }
}

/// Equal as long as planning would give the same, others' Works aside.
fn planned_state<H: Hub>(binding: &Binding, view: &View<H>) -> u64 {
    let mut hasher = DefaultHasher::new();
    view.inputs.hash(&mut hasher);
    view.works
        .iter()
        .for_each(|work| work.planned_state().hash(&mut hasher));
    if view.policy.brings_home_any_of(view.works) {
        view.works
            .iter()
            .for_each(|work| work.reported_state().hash(&mut hasher));
        view.hub.turn_holder(binding).is_some().hash(&mut hasher);
    }
    hasher.finish()
}

fn is_in_progress(status: &BindingStatus) -> bool {
    let reason = status
        .conditions
        .last()
        .and_then(|condition| Reason::parse(&condition.reason));
    matches!(
        reason,
        Some(Reason::ApplyInProgress | Reason::DiffReportInProgress)
    )
}
