//! Which Events a binding has had, so that a lasting problem is told once, and again before the server forgets it.

use std::time::{Duration, Instant};

use crate::{Notice, NoticeKind, fingerprint};

/// The server drops an Event after an hour, and refuses a repeat until then.
const RENEW_AFTER: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct Emitted {
    /// The notices that were emitted and still hold, each with its fingerprint.
    standing: Vec<(NoticeKind, u64)>,
    renew_at: Option<Instant>,
}

impl Emitted {
    /// Takes note of a notice, and says whether it needs an Event.
    pub fn insert(&mut self, notice: &Notice) -> bool {
        let id = (notice.kind, fingerprint(notice));
        if self.standing.contains(&id) {
            return false;
        }
        self.standing.push(id);
        true
    }

    /// Forgets the notices that a new plan no longer has.
    pub fn retain(&mut self, notices: &[Notice]) {
        self.standing.retain(|(kind, id)| {
            // Planning can't tell whether these two still hold.
            matches!(
                kind,
                NoticeKind::BindingWriteRefused | NoticeKind::SecondWriter
            ) || notices.iter().any(|notice| fingerprint(notice) == *id)
        });
    }

    /// A second writer is told of anew for each generation, and everything for a new binding of the same name.
    pub fn enter_generation(&mut self, is_same_binding: bool) {
        self.standing
            .retain(|(kind, _)| is_same_binding && *kind != NoticeKind::SecondWriter);
    }

    /// If it is time to emit the Events again, forgets them and says so.
    pub fn expire(&mut self, now: Instant) -> bool {
        let is_due = self.renew_at.is_some_and(|at| at <= now);
        if is_due {
            *self = Self::default();
        }
        is_due
    }

    /// When the binding needs another pass for the sake of its Events.
    pub fn schedule_renewal(&mut self, has_failed: bool, now: Instant) -> Option<Instant> {
        let has_problem = has_failed || !self.standing.is_empty();
        self.renew_at = has_problem.then(|| self.renew_at.unwrap_or(now + RENEW_AFTER));
        self.renew_at
    }
}
