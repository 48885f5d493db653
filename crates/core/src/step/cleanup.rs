//! The steps for a binding that is being deleted, or turns out to be gone.

use std::sync::Arc;

use super::{Action, Found, Pass, memory::State};
use crate::{Key, Work};

/// A Work's key and UID.
pub(super) type CreatedWork = (Key, Box<str>);

/// A binding that got its finalizer in this pass. The server can let through a delete that raced with that.
pub(super) struct JustFinalized {
    pub uid: String,
    pub created: Vec<CreatedWork>,
}

/// What a live read has shown last, in a binding's deletion.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum CleanUp {
    #[default]
    Unconfirmed,
    /// The binding is still being deleted, so its Works may go.
    Confirmed,
    /// The view has all the Works that exist, so the finalizer may go once none is live.
    Listed,
}

impl Action {
    pub(super) fn delete(work: &Work) -> Self {
        Self::DeleteWork { key: work.key.clone(), uid: work.uid.clone(), version: Some(work.resource_version.clone()) }
    }
}

impl Pass {
    pub(super) fn clean_up(&mut self, live: &[Arc<Work>]) -> Action {
        self.memory.state = State::Undecided;
        if let Some(key) = self.memory.unsure_works.last() {
            return Action::ReadWork(key.clone());
        }
        match (live.first(), self.clean_up) {
            (Some(work), CleanUp::Confirmed) => Action::delete(work),
            (Some(_), _) => Action::ConfirmBinding,
            (None, CleanUp::Listed) => Action::RemoveFinalizer,
            (None, _) => Action::ListWorks,
        }
    }

    /// Deletes the Works that this pass created, if their binding has proved gone.
    pub(super) fn next_orphan(&mut self, found: Found) -> Option<Action> {
        let uid = match found {
            Found::Gone => None,
            Found::Undecodable { uid, .. } => Some(uid),
            Found::Binding(binding) => Some(binding.uid()),
        };
        if let Some(gone) = self.just_finalized.take_if(|finalized| uid != Some(&finalized.uid)) {
            self.memory.orphans = gone.created;
        }
        let (key, uid) = self.memory.orphans.last()?.clone();
        Some(Action::DeleteWork { key, uid, version: None })
    }
}
