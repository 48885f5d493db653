//! What one pass leaves for the next. Losing it costs reads, and never correctness.

use std::time::Instant;

use super::{
    LONGEST_WAIT, Now, claims::PassingClaims, cleanup::Orphans, events::Emitted, state::State,
    waits::Waits,
};
use crate::{Binding, Key, backoff, fingerprint};

#[derive(Default)]
pub struct Memory {
    uid: u64,
    generation: i64,
    pub(super) state: State,
    /// The Works that we created, or whose generation we raised, for this generation.
    pub(super) progress: KeySet,
    pub(super) to_reread: ToReread,
    pub(super) orphans: Orphans,
    pub(super) passing_claims: PassingClaims,
    /// The server has refused the last write of a hand-over, and would do so again.
    pub(super) was_hand_over_refused: bool,
    pub(super) retries: Retries,
    pub(super) departure_retries: Retries,
    pub(super) waits: Waits,
    pub(super) emitted: Emitted,
    pub(super) last_in_line: LastInLine,
    /// Others' Works that are in the way, each with its owner. A change of either must wake the binding.
    pub blockers: Vec<(Key, Option<Key>)>,
    pub mismatched: u32,
    /// Its Works are rendered in another envelope override mode than KubeFleet's.
    pub is_mode_contradicted: bool,
}

impl Memory {
    pub(super) fn is_at(&self, binding: &Binding) -> bool {
        self.uid == fingerprint(&binding.uid()) && self.generation == binding.generation()
    }

    /// All that a binding which is gone has still to do is for its Works that are leaving.
    pub(super) fn forget_binding(&mut self) {
        let departure_retries = std::mem::take(&mut self.departure_retries);
        *self = Self {
            departure_retries,
            ..Self::default()
        };
    }

    pub(super) fn enter_generation(&mut self, binding: &Binding) {
        if self.is_at(binding) {
            return;
        }
        let uid = fingerprint(&binding.uid());
        self.emitted.enter_generation(self.uid == uid);
        self.uid = uid;
        self.generation = binding.generation();
        self.progress = KeySet::default();
        self.waits = Waits::default();
        self.state = State::Undecided;
    }
}

/// A few keys, in the order of their insertion. Every binding has these, so they take no spare room.
#[derive(Default)]
pub(super) struct KeySet(Vec<Key>);

impl KeySet {
    pub fn insert(&mut self, key: &Key) {
        if !self.0.contains(key) {
            self.0.reserve_exact(1);
            self.0.push(key.clone());
        }
    }

    pub fn remove(&mut self, key: &Key) {
        self.0.retain(|other| other != key);
    }

    pub fn keys(&self) -> &[Key] {
        &self.0
    }
}

/// Objects that the view may be wrong about, after a conflict or a write without an answer.
#[derive(Default)]
pub(super) struct ToReread {
    pub binding: bool,
    pub works: KeySet,
}

/// The back-off of passes that fail as a whole. A Work's refused write has its own, in a stall.
#[derive(Default)]
pub(super) struct Retries {
    pub failures: u32,
    /// From the server's last `Retry-After`.
    pub not_before: Option<Instant>,
}

impl Retries {
    /// Counts a failure, and returns when to try again.
    pub fn fail(&mut self, now: Now) -> Instant {
        self.failures += 1;
        let at = now.instant + backoff(self.failures, LONGEST_WAIT, now.jitter);
        self.not_before.map_or(at, |not_before| not_before.max(at))
    }
}

/// The Works as they were when they were last in line. With the revision pruned, only this tells that one has gone.
#[derive(Clone, Copy, Default)]
pub(super) struct LastInLine {
    pub live_works: usize,
    /// Stands for the binding, its cluster and the stamps that it asks for.
    pub stamps: u64,
}

impl LastInLine {
    pub fn has_more_works_than(self, now: Self) -> bool {
        self.stamps == now.stamps && self.live_works > now.live_works
    }
}
