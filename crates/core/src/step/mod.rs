//! One pass over one binding, as a state machine without I/O.
//!
//! The controller asks [`Pass::next`] for an action, carries it out, gives the result to [`Pass::record`], and asks
//! again with a new view, until the action is [`Action::Done`]. `docs/architecture.md` has the states.

mod action;
pub(crate) mod backoff;
mod claims;
mod cleanup;
mod departures;
mod events;
mod hand_over;
mod memory;
mod record;
mod serve;
mod stall;
mod state;
mod waits;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use workgen_api::{BindingStatus, DecodeError};

pub use self::{
    action::{Action, Class, Fault, PassOutcome, Reply},
    memory::Memory,
};
use self::{cleanup::CleanUp, departures::Departing, state::State};
use crate::{
    Binding, Cluster, Decision, Hub, Key, Notice, NoticeKind, PlacementLife, Policy, Rendering,
    Subject, Work, decide, hand_over::without_departures, summarize,
};

/// A new binding takes four decisions, and each conflict adds one or two.
const MAX_DECISIONS: u32 = 24;
const LONGEST_WAIT: Duration = Duration::from_secs(20);

/// What the controller knows of a binding at one moment. It includes the replies to our own writes.
pub struct View<'a, H> {
    pub key: &'a Key,
    pub binding: Found<'a>,
    pub cluster: Option<&'a Arc<Cluster>>,
    /// `None` if no placement of its name has been seen.
    pub placement: Option<&'a PlacementLife>,
    pub works: &'a [Arc<Work>],
    /// Equal as long as rendering would give the same.
    pub inputs: u64,
    /// The watches may not have shown all that the last leader wrote.
    pub may_lack_writes: bool,
    /// The server has lately refused us a binding's status, so we may be without any permission for a while.
    pub is_locked_out: bool,
    pub hub: &'a H,
    pub policy: &'a Policy,
}

#[derive(Clone, Copy)]
pub enum Found<'a> {
    Gone,
    Undecodable {
        uid: &'a str,
        cause: &'a DecodeError,
    },
    Binding(&'a Binding),
}

#[derive(Clone, Copy)]
pub struct Now {
    pub instant: Instant,
    pub wall: Timestamp,
    /// A random number from 0 to 1, which spreads retries.
    pub jitter: f64,
}

/// What the controller should tell others of.
#[derive(Clone, Debug, PartialEq)]
pub enum Announcement {
    Event(Notice),
    Warning(String),
    /// A plan's writes and deletions have all succeeded.
    Synchronized {
        wrote_manifests: bool,
    },
    Conflict,
}

/// A rendering, which lasts for one pass.
struct Rendered {
    /// The fingerprint of its inputs.
    inputs: u64,
    rendering: Rendering,
    /// Whether those inputs are known to be as new as the binding's spec.
    is_verified: bool,
}

/// What the result of the last action needs to know of the view that it was decided on.
#[derive(Clone, Copy, Default)]
struct LastView {
    inputs: u64,
    is_locked_out: bool,
}

#[derive(Default)]
pub struct Pass {
    pub memory: Memory,
    /// For the controller to take after each action.
    pub announcements: Vec<Announcement>,
    last_view: LastView,
    rendered: Option<Rendered>,
    clean_up: CleanUp,
    is_placement_verified: bool,
    departing: Departing,
    /// When this pass first tried to write a Work.
    writing_since: Option<Instant>,
    /// Whether the view is known to hold all that the last leader wrote for this binding.
    caught_up: bool,
    /// Whether it has tried to write a status ahead of its other writes.
    has_published_early: bool,

    renews_events: bool,
    decisions: u32,
    /// Set once the last action has been given out, or one has failed.
    ending: Option<PassOutcome>,
}

impl Pass {
    pub fn new(mut memory: Memory) -> Self {
        memory.orphans.start_pass();
        Self {
            memory,
            ..Self::default()
        }
    }

    pub fn next<H: Hub>(&mut self, view: &View<H>, now: Now) -> Action {
        self.last_view = LastView {
            inputs: view.inputs,
            is_locked_out: view.is_locked_out,
        };
        if let Some(outcome) = self.ending {
            return self.end(outcome, now);
        }
        if let Some(not_before) = self.memory.retries.not_before
            && now.instant < not_before
        {
            return Action::Done {
                outcome: PassOutcome::Waiting,
                again: Some(not_before),
            };
        }
        if self.memory.emitted.expire(now.instant) {
            self.renews_events = true;
            // Only a plan has the notices.
            if matches!(self.memory.state, State::Settled { .. }) {
                self.memory.state = State::Undecided;
            }
        }
        if self.memory.to_reread.binding {
            return Action::ReadBinding;
        }
        if let Some(delete) = self.memory.orphans.next_deletion(view.binding.uid()) {
            return delete;
        }
        if !matches!(self.memory.state, State::Writing(_))
            && let Some(action) = self.continue_departures(view, now)
        {
            return action;
        }
        let binding = match view.binding {
            Found::Binding(binding) => binding,
            Found::Gone => {
                self.memory.forget_binding();
                return self.end(PassOutcome::Skipped, now);
            }
            Found::Undecodable { cause, .. } => {
                return self.skip(vec![Notice::undecodable_binding(view.key, cause)], now);
            }
        };
        self.memory.enter_generation(binding);
        if let Some(action) = self.continue_writing(view.inputs) {
            return action;
        }
        if self.decisions > MAX_DECISIONS {
            self.warn(
                "others keep writing to the binding or its Works; the pass will be repeated".into(),
            );
            return self.retry(PassOutcome::Waiting, now);
        }
        let abandon_note = binding.abandon_note(view.placement);
        if binding.has_finalizer()
            && !binding.is_deleting()
            && abandon_note != binding.noted_abandon()
        {
            return Action::NoteAbandon(abandon_note.map(String::from));
        }
        let works = without_departures(view.works);
        let own = View {
            works: &works,
            ..*view
        };
        match decide(own.subject(binding), None, view.hub, view.policy) {
            Decision::CleanUp(live) => self
                .wind_up_hand_over(binding, &own)
                .unwrap_or_else(|| self.clean_up(binding, &live, &own, now)),
            Decision::Gated => self
                .wind_up_hand_over(binding, &own)
                .unwrap_or_else(|| self.skip(Vec::new(), now)),
            Decision::ClusterMissing(notice) => self.skip(vec![notice], now),
            Decision::NeedsRendering(_) if !binding.has_finalizer() => Action::AddFinalizer {
                abandon_note: abandon_note.map(String::from),
            },
            Decision::NeedsRendering(cluster) => self.serve(binding, cluster, view, now),
            Decision::Ignore | Decision::Serve(_) => self.skip(Vec::new(), now),
        }
    }

    /// When the status must say Unknown, if the action that was just given out has not ended by then.
    pub fn interim_due(&self) -> Option<Instant> {
        let State::Writing(writing) = &self.memory.state else {
            return None;
        };
        (!writing.has_failed).then(|| writing.since + stall::INTERIM_AFTER)
    }

    /// The status to write at that time, unless the binding has moved on or says so already.
    pub fn interim_status(&self, binding: &Binding, now: Now) -> Option<BindingStatus> {
        let status = summarize(binding, &stall::outstanding(), &[], &[], now.wall);
        (self.memory.is_at(binding) && status != *binding.status()).then_some(status)
    }

    /// Emits an Event, unless it has been emitted and still holds.
    pub fn announce_once(&mut self, notice: Notice) {
        if self.memory.emitted.insert(&notice) {
            self.announcements.push(Announcement::Event(notice));
        }
    }

    /// Emits those of the notices that didn't hold the last time, and forgets the ones that no longer do.
    fn announce(&mut self, notices: Vec<Notice>) {
        self.memory.emitted.retain(&notices);
        self.memory.mismatched = notices
            .iter()
            .filter(|notice| notice.kind == NoticeKind::WorkMismatch)
            .count() as u32;
        self.memory.is_mode_contradicted = notices
            .iter()
            .any(|notice| notice.kind == NoticeKind::EnvelopeModeContradicted);
        notices
            .into_iter()
            .for_each(|notice| self.announce_once(notice));
    }

    fn warn(&mut self, message: String) {
        self.announcements.push(Announcement::Warning(message));
    }

    /// Ends a pass over a binding that is not served. While its gate is shut, what was said of it stands.
    fn skip(&mut self, notices: Vec<Notice>, now: Now) -> Action {
        if !notices.is_empty() {
            self.announce(notices);
        }
        self.memory.state = State::Undecided;
        self.end(PassOutcome::Skipped, now)
    }

    fn end(&mut self, outcome: PassOutcome, now: Now) -> Action {
        if outcome == PassOutcome::Error {
            return self.retry(outcome, now);
        }
        self.memory.retries.failures = 0;
        let renewal = self
            .memory
            .emitted
            .schedule_renewal(outcome == PassOutcome::Failed, now.instant);
        let retry = self
            .memory
            .state
            .stall()
            .and_then(|stall| stall.next_look(now.instant));
        let claims = self.memory.passing_claims.next_look(now.instant);
        let departures = self.memory.departure_retries.not_before;
        let timers = [
            retry,
            renewal,
            claims,
            departures,
            self.memory.waits.next_look(now.instant),
        ];
        Action::Done {
            outcome,
            again: timers.into_iter().flatten().min(),
        }
    }

    fn retry(&mut self, outcome: PassOutcome, now: Now) -> Action {
        Action::Done {
            outcome,
            again: Some(self.memory.retries.fail(now)),
        }
    }
}

impl<'a> Found<'a> {
    fn uid(self) -> Option<&'a str> {
        match self {
            Self::Gone => None,
            Self::Undecodable { uid, .. } => Some(uid),
            Self::Binding(binding) => Some(binding.uid()),
        }
    }
}

impl<'a, H> View<'a, H> {
    fn subject(&self, binding: &'a Binding) -> Subject<'a> {
        Subject {
            binding,
            cluster: self.cluster,
            works: self.works,
        }
    }
}
