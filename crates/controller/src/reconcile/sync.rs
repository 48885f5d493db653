//! The step that brings a binding's Works in line.

use std::pin::pin;

use jiff::Timestamp;
use tokio::time::{Instant, sleep_until};
use tracing::{debug, warn};
use workgen_api::Kind;
use workgen_core::{
    Binding, Cluster, Disposition, Notice, NoticeKind, Outcome, Plan, Rendering, Write, WriteCause, plan,
    strategy_writes, summarize,
};

use super::{
    LONGEST_WAIT, Pass, Step, Writer,
    requests::Written,
    stall::{INTERIM_AFTER, Refusal, Stall, outstanding},
};
use crate::{
    LoadError, backoff,
    client::{ApiError, Class},
    index::{Interest, View},
    workers::PassOutcome,
};

pub(super) enum Synced {
    /// Nothing is to be published yet.
    Step(Step),
    Known(Outcome),
}

const AGAIN: Synced = Synced::Step(Step::Again);

enum Halt {
    /// A read failed, or the binding has moved on.
    Unconfirmed(ApiError),
    Refused(Refusal),
}

impl Pass<'_> {
    pub(super) async fn sync_works(
        &mut self,
        binding: &Binding,
        view: &View,
        cluster: &Cluster,
    ) -> Result<Synced, LoadError> {
        let held =
            self.memory.stall.as_ref().is_some_and(|stall| stall.holds(view.inputs, &view.works, Instant::now()));
        if !held && !self.memory.unsure_works.is_empty() {
            self.reread_unsure_works().await?;
            return Ok(AGAIN);
        }
        let state = view.planned_state();
        if let Some((_, outcome)) = self.memory.settled.as_ref().filter(|(settled, _)| *settled == state) {
            return Ok(Synced::Known(outcome.clone()));
        }
        self.memory.settled = None;

        let Some((_, rendering)) = self.rendered.as_ref().filter(|(inputs, _)| *inputs == view.inputs) else {
            return self.render(binding, view, cluster).await;
        };
        let plan = self.plan(binding, view, &rendering.clone());
        let Some(outcome) = plan.outcome.clone() else {
            self.memory.stall = None;
            return Ok(Synced::Step(Step::Done(PassOutcome::Skipped)));
        };
        if plan.is_empty() {
            self.memory.stall = None;
            if !self.memory.unsure_works.is_empty() {
                return Ok(AGAIN);
            }
            self.memory.settled = plan.blockers.is_empty().then(|| (state, outcome.clone()));
            return Ok(Synced::Known(outcome));
        }
        if held {
            return Ok(self.wait_out_stall(binding, view, outcome).await?);
        }
        if !self.catch_up(binding).await? {
            self.carry_out(binding, view, &plan).await?;
        }
        Ok(AGAIN)
    }

    pub(super) async fn reread_unsure_works(&mut self) -> Result<(), ApiError> {
        while let Some(key) = self.memory.unsure_works.last() {
            self.writer.reread_work(self.key, key).await?;
            self.memory.unsure_works.pop();
        }
        Ok(())
    }

    /// Fetching may take a while, so the next step looks at the index afresh.
    async fn render(&mut self, binding: &Binding, view: &View, cluster: &Cluster) -> Result<Synced, LoadError> {
        match self.writer.state.snapshots.render(binding, &view.snapshots, cluster, &self.writer.state.policy).await {
            Ok(rendering) => self.rendered = Some((view.inputs, rendering)),
            Err(error @ LoadError::Undecodable { .. }) => {
                let notice = Notice { kind: NoticeKind::Undecodable, work: None, message: error.to_string() };
                self.announce(binding.uid(), &[notice]);
                self.memory.stall = None;
                return Ok(Synced::Step(Step::Done(PassOutcome::Skipped)));
            }
            Err(error) => return Err(error),
        }
        Ok(AGAIN)
    }

    fn plan(&mut self, binding: &Binding, view: &View, rendering: &Rendering) -> Plan {
        let mut index = self.writer.state.index.lock();
        let plan = plan(binding, rendering, &view.works, &*index, &self.writer.state.policy);
        let works = plan.blockers.iter().map(|work| Interest::object(Kind::Work, &work.key));
        let owners =
            plan.blockers.iter().filter_map(|work| work.labels.owner.as_ref()).filter(|owner| *owner != self.key);
        self.memory.blockers = works.chain(owners.map(|owner| Interest::object(owner.binding_kind(), owner))).collect();
        index.set_interests(self.key, &[&view.interests[..], &self.memory.blockers].concat());
        drop(index);

        self.memory.mismatched =
            plan.notices.iter().filter(|notice| notice.kind == NoticeKind::WorkMismatch).count() as u32;
        self.announce(binding.uid(), &plan.notices);
        plan
    }

    /// A refused write is no error here: it becomes a stall, which the next step reports.
    async fn carry_out(&mut self, binding: &Binding, view: &View, plan: &Plan) -> Result<(), ApiError> {
        let writer = self.writer;
        self.memory.stall.take_if(|stall| !stall.is_timed());
        let stall = self.memory.stall.as_ref();
        let since = stall.map_or(*self.writing_since.get_or_insert_with(Instant::now), |stall| stall.since);
        let is_failed = matches!(plan.outcome, Some(Outcome::Failed(_))) || stall.is_some_and(|s| s.failure.is_some());

        let mut written = Vec::new();
        let result = {
            let mut writes = pin!(writer.execute(binding, plan, &mut written));
            tokio::select! {
                result = &mut writes => result,
                () = sleep_until(since + INTERIM_AFTER), if !is_failed => tokio::join!(writes, writer.publish_interim(binding)).0,
            }
        };
        for (write, written) in plan.writes.iter().zip(&written) {
            self.note_written(binding, write, written);
        }
        let refusal = match result {
            Ok(()) => {
                writer.state.metrics.change_to_work.observe(self.queued.elapsed().as_secs_f64());
                self.memory.stall = None;
                return Ok(());
            }
            Err(Halt::Unconfirmed(error)) => return Err(error),
            Err(Halt::Refused(refusal)) => refusal,
        };
        let refusal = self.note_refused(refusal, plan.writes.get(written.len()))?;
        warn!(work = %refusal.work, "a write failed: {}", refusal.error);
        let now = Instant::now();
        let throttled = refusal.error.retry_after().is_some();
        let mut stall = Stall::after(self.memory.stall.take(), since, refusal, view.inputs, now);
        // While the fault may pass, leaving ReportDiff waits for the manifests, or the old ones would be applied.
        if is_failed || stall.failure.is_some() || binding.reports_diff() && !throttled {
            stall.strategy_due = Some(now);
        }
        self.memory.stall = Some(Box::new(stall));
        Ok(())
    }

    fn note_written(&mut self, binding: &Binding, write: &Write, written: &Written) {
        if written.raised_generation {
            self.memory.start_progress(&write.key);
        }
        match (&write.existing, &mut self.just_finalized) {
            (None, Some(just_finalized)) => just_finalized.created.push((write.key.clone(), written.uid.clone())),
            (Some(work), _) if write.cause == WriteCause::Repair => {
                let message = format!(
                    "Work {} had other manifests at generation {}, and was rewritten",
                    work.key, work.generation
                );
                self.announce_once(
                    binding.uid(),
                    Notice { kind: NoticeKind::WorkRepaired, work: Some(work.key.clone()), message },
                );
            }
            _ => {}
        }
    }

    /// Marks what must be read again. A conflict comes back as the error, since it is never published.
    fn note_refused(&mut self, refusal: Refusal, write: Option<&Write>) -> Result<Refusal, ApiError> {
        let class = refusal.error.class();
        let is_conflict = class == Class::Conflict || class == Class::NotFound && refusal.uid.is_some();
        if (is_conflict || refusal.error.is_ambiguous()) && !self.memory.unsure_works.contains(&refusal.work) {
            self.memory.unsure_works.push(refusal.work.clone());
        }
        if refusal.error.is_ambiguous() && write.is_some_and(|write| write.cause != WriteCause::Labels) {
            self.memory.start_progress(&refusal.work);
        }
        if is_conflict { Err(refusal.error) } else { Ok(refusal) }
    }

    async fn wait_out_stall(&mut self, binding: &Binding, view: &View, planned: Outcome) -> Result<Synced, ApiError> {
        let now = Instant::now();
        let Some(stall) = &self.memory.stall else { return Ok(AGAIN) };
        if stall.strategy_due.is_some_and(|due| due <= now) {
            let mut writes = strategy_writes(binding, &view.works);
            writes.retain(|write| !(stall.refusal.was_strategy_only && write.key == stall.refusal.work));
            let all_done = self.write_strategies(binding, &writes).await?;
            if let Some(stall) = &mut self.memory.stall {
                stall.strategy_due = (!all_done).then(|| Instant::now() + backoff::delay(6, LONGEST_WAIT));
            }
            return Ok(AGAIN);
        }
        Ok(match (planned, stall.outcome(now)) {
            (failed @ Outcome::Failed(_), _) | (_, Some(failed)) => Synced::Known(failed),
            (_, None) => Synced::Step(Step::Done(PassOutcome::Waiting)),
        })
    }

    /// One Work's refusal doesn't stop the others. Says whether none is worth trying again.
    async fn write_strategies(&mut self, binding: &Binding, writes: &[Write]) -> Result<bool, ApiError> {
        let mut all_done = true;
        for write in writes {
            match self.writer.write_work(binding, write).await {
                Ok(written) => self.note_written(binding, write, &written),
                Err(error) => {
                    let refusal = self.note_refused(Refusal::of(write, error), Some(write))?;
                    warn!(work = %refusal.work, "can't write the apply strategy: {}", refusal.error);
                    all_done &= refusal.error.class() == Class::Invalid;
                }
            }
        }
        Ok(all_done)
    }
}

impl Refusal {
    fn of(write: &Write, error: ApiError) -> Self {
        let uid = write.existing.as_ref().map(|work| work.uid.clone());
        Self { work: write.key.clone(), uid, was_strategy_only: write.cause == WriteCause::Strategy, error }
    }
}

impl Writer {
    /// Stops at the first failure, so that the master's stamps and the deletions never run ahead.
    async fn execute(&self, binding: &Binding, plan: &Plan, written: &mut Vec<Written>) -> Result<(), Halt> {
        for write in &plan.writes {
            written
                .push(self.write_work(binding, write).await.map_err(|error| Halt::Refused(Refusal::of(write, error)))?);
        }
        if !plan.deletes.is_empty() {
            self.confirm(binding).await.map_err(Halt::Unconfirmed)?;
        }
        for work in &plan.deletes {
            self.delete_work(&binding.key, &work.key, &work.uid, Some(&work.resource_version)).await.map_err(
                |error| {
                    Halt::Refused(Refusal {
                        work: work.key.clone(),
                        uid: Some(work.uid.clone()),
                        was_strategy_only: false,
                        error,
                    })
                },
            )?;
        }
        Ok(())
    }

    /// Best effort: the final status follows either way.
    async fn publish_interim(&self, decided_on: &Binding) {
        let stored = self.state.index.lock().binding(&decided_on.key).cloned();
        let Some(binding) = stored.and_then(|stored| stored.open().ok()) else { return };
        let status = summarize(&binding, &outstanding(), &[], &[], Timestamp::now());
        if (binding.uid(), binding.generation()) == (decided_on.uid(), decided_on.generation())
            && binding.disposition(&self.state.policy) == Disposition::Serve
            && status != *binding.status()
            && let Err(error) = self.put_binding(&binding.key, binding.body_with_status(&status), true).await
        {
            debug!("can't write the interim status: {error}");
        }
    }
}
