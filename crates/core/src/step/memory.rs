use std::{collections::VecDeque, time::Instant};

use super::{Action, cleanup::CreatedWork, stall::Stall};
use crate::{Binding, Key, Notice, NoticeKind, Outcome, fingerprint};

/// Where a served binding's Works stand.
#[derive(Default)]
pub(super) enum State {
    /// The next step renders and plans.
    #[default]
    Undecided,
    /// A plan is being carried out. This never outlasts a pass.
    Writing(Box<Writing>),
    /// A write failed, and waits for its retry or for other inputs.
    Stalled(Box<Stall>),
    /// The plan for a view with this fingerprint needed no write. While it holds, a member's report needs no snapshot.
    Settled { view: u64, outcome: Outcome },
}

pub(super) struct Writing {
    pub inputs: u64,
    pub since: Instant,
    pub remaining: VecDeque<Action>,
    pub writes_manifests: bool,
    /// The status is False, or will be, so no interim status is due.
    pub has_failed: bool,
    /// The stall that this attempt may end.
    pub retries: Option<Box<Stall>>,
}

impl State {
    pub fn stall(&self) -> Option<&Stall> {
        if let Self::Stalled(stall) = self { Some(stall) } else { None }
    }

    /// Gives up the rest of a plan.
    pub fn stop_writing(&mut self) {
        if let Self::Writing(writing) = self {
            *self = writing.retries.take().map_or(Self::Undecided, Self::Stalled);
        }
    }
}

/// What one pass leaves for the next. Losing it costs reads, and never correctness.
#[derive(Default)]
pub struct Memory {
    uid: u64,
    generation: i64,
    pub(super) state: State,
    /// The Works that we created, or whose generation we raised, for this generation.
    pub(super) progress: Vec<Key>,
    /// Others' Works that are in the way, each with its owner. A change of either must wake the binding.
    pub blockers: Vec<(Key, Option<Key>)>,
    /// Objects that the view may be wrong about, after a conflict or a write without an answer.
    pub(super) unsure_works: Vec<Key>,
    pub(super) binding_unsure: bool,
    /// Works still to delete, of a binding that proved gone as it got its finalizer.
    pub(super) orphans: Vec<CreatedWork>,
    pub(super) failures: u32,
    pub mismatched: u32,
    /// How many live Works the binding had when they were last in line, and for which stamps.
    pub(super) in_line: (usize, u64),
    pub(super) throttled_until: Option<Instant>,
    pub(super) announced: Vec<(NoticeKind, u64)>,
    /// When to emit the Events of lasting problems again.
    pub(super) renew_events_at: Option<Instant>,
}

impl Memory {
    pub(super) fn is_at(&self, binding: &Binding) -> bool {
        (self.uid, self.generation) == (fingerprint(&binding.uid()), binding.generation())
    }

    pub(super) fn enter_generation(&mut self, binding: &Binding) {
        if self.is_at(binding) {
            return;
        }
        let uid = fingerprint(&binding.uid());
        self.announced.retain(|(kind, _)| self.uid == uid && *kind != NoticeKind::SecondWriter);
        (self.uid, self.generation) = (uid, binding.generation());
        (self.progress, self.state) = (Vec::new(), State::Undecided);
    }

    pub(super) fn start_progress(&mut self, work: &Key) {
        add_once(&mut self.progress, work);
    }

    pub(super) fn doubt(&mut self, work: &Key) {
        add_once(&mut self.unsure_works, work);
    }

    pub(super) fn is_news(&mut self, notice: &Notice) -> bool {
        let id = (notice.kind, fingerprint(notice));
        let is_news = !self.announced.contains(&id);
        self.announced.extend(is_news.then_some(id));
        is_news
    }

    pub(super) fn keep_announced(&mut self, notices: &[Notice]) {
        // Planning can't tell whether these two still hold.
        self.announced.retain(|(kind, id)| {
            matches!(kind, NoticeKind::BindingWriteRefused | NoticeKind::SecondWriter)
                || notices.iter().any(|notice| fingerprint(notice) == *id)
        });
    }
}

fn add_once(keys: &mut Vec<Key>, key: &Key) {
    if !keys.contains(key) {
        keys.reserve_exact(1);
        keys.push(key.clone());
    }
}
