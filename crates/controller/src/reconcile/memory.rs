use tokio::time::Instant;
use workgen_core::{Binding, Key, Notice, NoticeKind, Outcome, fingerprint};

use super::{cleanup::JustFinalized, stall::Stall};
use crate::index::Interest;

/// What one pass leaves for the next. Losing it costs reads, and never correctness.
#[derive(Default)]
pub(super) struct Memory {
    uid: u64,
    pub generation: i64,
    /// A planned state that needed no write, and its outcome. While it holds, a member's report needs no snapshot.
    pub settled: Option<(u64, Outcome)>,
    pub progress: Vec<Key>,
    pub stall: Option<Box<Stall>>,
    /// Others' Works that are in the way, and their owners.
    pub blockers: Vec<Interest>,
    /// Objects that the index may be wrong about, after a conflict or a write without an answer.
    pub unsure_works: Vec<Key>,
    pub binding_unsure: bool,
    /// Works still to delete, of a binding that proved gone as it got its finalizer.
    pub orphans: Option<Box<JustFinalized>>,
    pub failures: u32,
    pub throttled_until: Option<Instant>,
    pub mismatched: u32,
    announced: Vec<(NoticeKind, u64)>,
}

impl Memory {
    pub fn enter_generation(&mut self, binding: &Binding) {
        let now = (fingerprint(&binding.uid()), binding.generation());
        if (self.uid, self.generation) != now {
            if self.uid != now.0 {
                self.announced = Vec::new();
            }
            self.announced.retain(|(kind, _)| *kind != NoticeKind::SecondWriter);
            (self.uid, self.generation) = now;
            (self.progress, self.stall) = (Vec::new(), None);
        }
    }

    pub fn start_progress(&mut self, work: &Key) {
        if !self.progress.contains(work) {
            self.progress.reserve_exact(1);
            self.progress.push(work.clone());
        }
    }

    pub fn is_news(&mut self, notice: &Notice) -> bool {
        let id = (notice.kind, fingerprint(notice));
        let is_news = !self.announced.contains(&id);
        self.announced.extend(is_news.then_some(id));
        is_news
    }

    pub fn keep_announced(&mut self, notices: &[Notice]) {
        // Planning can't tell whether these two still hold.
        self.announced.retain(|(kind, id)| {
            matches!(kind, NoticeKind::BindingWriteRefused | NoticeKind::SecondWriter)
                || notices.iter().any(|notice| fingerprint(notice) == *id)
        });
    }
}
