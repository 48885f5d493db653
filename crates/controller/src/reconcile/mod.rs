//! One pass over one binding.
//!
//! A pass is a loop of steps. Each step looks at the index, which holds the replies to our own writes, and makes the
//! next write that is due: the finalizer, the Works, the status. So after any write or conflict, all is decided again.

mod cleanup;
mod memory;
mod requests;
mod stall;
mod sync;

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{sync::Semaphore, time::Instant};
use tracing::{debug, warn};
use workgen_api::{BindingStatus, Reason};
use workgen_core::{Binding, Disposition, Key, Notice, NoticeKind, Outcome, Rendering, summarize};

use self::{memory::Memory, sync::Synced};
use crate::{
    LoadError, backoff,
    client::{Api, ApiError, Class},
    events::Events,
    index::{StoredBinding, View},
    state::State,
    workers::{Handler, PassOutcome, label_span},
};

/// A new binding takes four steps, and each conflict adds one or two.
const MAX_STEPS: usize = 16;
const LONGEST_WAIT: Duration = Duration::from_secs(20);

/// What lasts for one term as the leader.
pub struct Writer {
    state: Arc<State>,
    api: Api,
    events: Events,
    /// Until a watch has reached this resourceVersion, it may lack the last leader's writes.
    handover: u64,
    /// Bounds the manifests in flight, in KiB.
    bytes_in_flight: Semaphore,
    memories: Mutex<HashMap<Key, Box<Memory>>>,
}

impl Writer {
    pub fn new(state: Arc<State>, api: Api, events: Events, handover: u64) -> Self {
        let bytes_in_flight = Semaphore::new(requests::KIB_IN_FLIGHT as usize);
        Self { state, api, events, handover, bytes_in_flight, memories: Mutex::default() }
    }
}

impl Handler for Writer {
    async fn pass(&self, key: &Key, queued: Instant) -> (PassOutcome, Option<Instant>) {
        let memory = self.memories.lock().remove(key).unwrap_or_default();
        let mismatched_before = memory.mismatched;
        let mut pass = Pass {
            writer: self,
            key,
            queued,
            memory,
            opened: None,
            rendered: None,
            just_finalized: None,
            writing_since: None,
            caught_up: false,
        };
        let (outcome, again) = pass.run().await;
        let mut memory = pass.memory;
        let exists = self.state.index.lock().binding(key).is_some();
        if !exists {
            memory.mismatched = 0;
        }
        self.state.metrics.mismatched_works.inc_by(i64::from(memory.mismatched) - i64::from(mismatched_before));
        if exists || again.is_some() {
            self.memories.lock().insert(key.clone(), memory);
        }
        debug!(outcome = outcome.as_str(), "pass ended");
        (outcome, again)
    }
}

struct Pass<'a> {
    writer: &'a Writer,
    key: &'a Key,
    queued: Instant,
    memory: Box<Memory>,
    /// The binding as last parsed.
    opened: Option<(Arc<StoredBinding>, Arc<Binding>)>,
    /// With the fingerprint of its inputs.
    rendered: Option<(u64, Rendering)>,
    just_finalized: Option<cleanup::JustFinalized>,
    writing_since: Option<Instant>,
    /// Whether the index is known to hold all that the last leader wrote for this binding.
    caught_up: bool,
}

enum Step {
    Again,
    Done(PassOutcome),
}

impl Pass<'_> {
    async fn run(&mut self) -> (PassOutcome, Option<Instant>) {
        if let Some(until) = self.memory.throttled_until.filter(|until| Instant::now() < *until) {
            return (PassOutcome::Waiting, Some(until));
        }
        for _ in 0..MAX_STEPS {
            match self.step().await {
                Ok(Step::Again) => {}
                Ok(Step::Done(outcome)) => {
                    self.memory.failures = 0;
                    return (outcome, self.memory.stall.as_ref().and_then(|stall| stall.next_look()));
                }
                Err(LoadError::Read(error)) if matches!(error.class(), Class::Conflict | Class::NotFound) => {
                    debug!("deciding again: {error}");
                    self.writer.state.metrics.conflicts.inc();
                    self.memory.binding_unsure = true;
                }
                Err(error) => {
                    warn!("the pass failed and will be repeated: {error}");
                    let retry_after = if let LoadError::Read(error) = error { error.retry_after() } else { None };
                    self.memory.throttled_until = retry_after.map(|wait| Instant::now() + wait);
                    return (PassOutcome::Error, Some(self.back_off()));
                }
            }
        }
        warn!("others keep writing to the binding or its Works; the pass will be repeated");
        (PassOutcome::Waiting, Some(self.back_off()))
    }

    fn back_off(&mut self) -> Instant {
        self.memory.failures += 1;
        let at = Instant::now() + backoff::delay(self.memory.failures, LONGEST_WAIT);
        self.memory.throttled_until.map_or(at, |until| until.max(at))
    }

    async fn step(&mut self) -> Result<Step, LoadError> {
        if self.memory.binding_unsure {
            self.writer.reread_binding(self.key).await?;
            self.memory.binding_unsure = false;
        }
        let (stored, foreign_writes) = {
            let mut index = self.writer.state.index.lock();
            (index.binding(self.key).cloned(), index.take_second_writers(self.key))
        };
        self.delete_orphans_of_this_pass(stored.as_deref()).await?;
        let Some(binding) = self.open(stored) else { return Ok(self.skip()) };

        self.memory.enter_generation(&binding);
        for notice in foreign_writes {
            self.writer.state.metrics.second_writer_changes.inc();
            self.announce_once(binding.uid(), notice);
        }
        let disposition = binding.disposition(&self.writer.state.policy);
        if disposition == Disposition::Ignore {
            return Ok(self.skip());
        }
        if disposition == Disposition::CleanUp {
            return Ok(self.clean_up(&binding).await?);
        }

        let view = self.view(&binding);
        let Some(cluster) = &view.cluster else {
            let message =
                format!("MemberCluster {:?} does not exist, so nothing is written", binding.spec.target_cluster);
            self.announce(binding.uid(), &[Notice { kind: NoticeKind::MemberClusterNotFound, work: None, message }]);
            self.memory.stall = None;
            return Ok(Step::Done(PassOutcome::Skipped));
        };
        if disposition == Disposition::Gated {
            self.memory.stall = None;
            return Ok(Step::Done(PassOutcome::Skipped));
        }
        if !binding.has_finalizer() {
            self.write_binding(&binding, binding.body_with_finalizer(true), false).await?;
            self.just_finalized = Some(cleanup::JustFinalized::new(&binding));
            // No leader has written Works without the finalizer, and the reply is the binding as it is.
            self.caught_up = true;
            return Ok(Step::Again);
        }
        match self.sync_works(&binding, &view, cluster).await? {
            Synced::Step(step) => Ok(step),
            Synced::Known(outcome) => Ok(self.publish(&binding, &view, &outcome).await?),
        }
    }

    /// `None` for a binding that is gone or can't be decoded.
    fn open(&mut self, stored: Option<Arc<StoredBinding>>) -> Option<Arc<Binding>> {
        let stored = stored?;
        if let Some((_, binding)) = self.opened.as_ref().filter(|(opened, _)| Arc::ptr_eq(opened, &stored)) {
            return Some(binding.clone());
        }
        let binding = stored.open().inspect_err(|error| {
            let message = format!("{} {} can't be decoded ({error})", self.key.binding_kind(), self.key);
            self.announce(&stored.uid, &[Notice { kind: NoticeKind::Undecodable, work: None, message }]);
        });
        let binding = Arc::new(binding.ok()?);
        if self.opened.replace((stored, binding.clone())).is_none() {
            label_span(&binding);
        }
        Some(binding)
    }

    fn skip(&mut self) -> Step {
        self.writer.state.index.lock().set_interests(self.key, &[]);
        self.memory.stall = None;
        Step::Done(PassOutcome::Skipped)
    }

    /// Interests are set under the same lock, so no change can fall between the look and the listening.
    fn view(&self, binding: &Binding) -> View {
        let mut index = self.writer.state.index.lock();
        let view = index.view(binding);
        index.set_interests(self.key, &[&view.interests[..], &self.memory.blockers].concat());
        view
    }

    /// The one place where a pass's result becomes the binding's status.
    async fn publish(&mut self, binding: &Binding, view: &View, outcome: &Outcome) -> Result<Step, ApiError> {
        let status = summarize(binding, outcome, &view.works, &self.memory.progress, Timestamp::now());
        if status != *binding.status() {
            if self.catch_up(binding).await? {
                return Ok(Step::Again);
            }
            self.write_binding(binding, binding.body_with_status(&status), true).await?;
            self.announce_failure(binding, outcome);
        }
        if *outcome == Outcome::InLine && !is_in_progress(&status) {
            self.memory.progress = Vec::new();
        }
        Ok(Step::Done(match outcome {
            Outcome::InLine => PassOutcome::InLine,
            Outcome::Waiting(_) => PassOutcome::Waiting,
            Outcome::Failed(_) => PassOutcome::Failed,
        }))
    }

    async fn write_binding(&mut self, binding: &Binding, body: String, status: bool) -> Result<(), ApiError> {
        let written = self.writer.put_binding(self.key, body, status).await;
        if let Err(error) = &written {
            self.memory.binding_unsure |= error.is_ambiguous();
            if matches!(error.class(), Class::Forbidden | Class::Invalid) {
                let message =
                    format!("can't write the binding's {}: {error}", if status { "status" } else { "finalizer" });
                self.announce_once(
                    binding.uid(),
                    Notice { kind: NoticeKind::BindingWriteRefused, work: None, message },
                );
            }
        }
        written
    }

    /// After a failover, reads the binding and its Works live before the first write. Says whether it did.
    async fn catch_up(&mut self, binding: &Binding) -> Result<bool, ApiError> {
        if self.caught_up || !self.writer.may_lack_last_leaders_writes(self.key) {
            return Ok(false);
        }
        self.writer.reread_binding(self.key).await?;
        self.writer.relist_works(binding).await?;
        self.caught_up = true;
        Ok(true)
    }

    /// Emits those of the notices that didn't hold the last time, and forgets the ones that no longer do.
    fn announce(&mut self, uid: &str, notices: &[Notice]) {
        self.memory.keep_announced(notices);
        notices.iter().for_each(|notice| self.announce_once(uid, notice.clone()));
    }

    fn announce_once(&mut self, uid: &str, notice: Notice) {
        if self.memory.is_news(&notice) {
            self.writer.events.emit(self.key, uid, self.memory.generation, &notice);
        }
    }

    /// `binding` has the status from before the write, which tells whether the failure is news.
    fn announce_failure(&self, binding: &Binding, outcome: &Outcome) {
        let Outcome::Failed(failure) = outcome else { return };
        let reason = failure.kind.reason();
        if binding.current(reason.meaning().0).is_none_or(|stored| stored.message != failure.message) {
            let kind = if reason == Reason::OverriddenFailed {
                NoticeKind::OverriddenFailed
            } else {
                NoticeKind::SyncWorkFailed
            };
            let notice = Notice { kind, work: None, message: failure.message.clone() };
            self.writer.events.emit(self.key, binding.uid(), binding.generation(), &notice);
        }
    }
}

fn is_in_progress(status: &BindingStatus) -> bool {
    let reason = status.conditions.last().and_then(|condition| Reason::parse(&condition.reason));
    matches!(reason, Some(Reason::ApplyInProgress | Reason::DiffReportInProgress))
}
