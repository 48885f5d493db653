//! The steps for a binding that is being deleted, or turns out to be gone.

use std::sync::Arc;

use super::{Action, Now, Pass, View, state::State};
use crate::{
    Binding, Hub, Key, Outcome, Work,
    plan::{Removal, held},
};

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

impl Pass {
    /// `live` are the binding's Works that are neither terminating nor leaving.
    pub(super) fn clean_up<H: Hub>(
        &mut self,
        binding: &Binding,
        live: &[Arc<Work>],
        view: &View<H>,
        now: Now,
    ) -> Action {
        self.memory.state = State::Undecided;
        if let Some(key) = self.memory.to_reread.works.keys().last() {
            return Action::ReadWork(key.clone());
        }
        let Some(work) = live.first() else {
            return if self.clean_up == CleanUp::Listed {
                Action::RemoveFinalizer
            } else {
                Action::ListWorks
            };
        };
        if let Some(notice) = held(live.iter().map(|work| work.cluster()), view.hub) {
            let outcome = Outcome::Waiting(notice.message.clone());
            self.announce(vec![notice]);
            return self.publish(binding, outcome, view, now);
        }
        // What one Work may lose depends on what the others keep.
        if view.may_lack_writes && !self.caught_up {
            return Action::CatchUp;
        }
        if !self.is_placement_verified {
            return Action::VerifyPlacement;
        }
        if self.clean_up != CleanUp::Confirmed {
            return Action::ConfirmBinding;
        }
        match Removal::of(work, binding.is_abandoned(view.placement), view.hub) {
            Ok(removal) => removal.into(),
            Err(precaution) => Action::HandOver(*precaution),
        }
    }
}

struct CreatedWork {
    key: Key,
    uid: Box<str>,
}

/// The server can let through a delete of a binding that raced with its finalizer. The Works that the same pass has
/// created are then orphans, and we delete them.
#[derive(Default)]
pub(super) struct Orphans {
    /// Set from when a binding of this UID gets its finalizer to the end of that pass, with the Works created since.
    at_risk: Option<(String, Vec<CreatedWork>)>,
    to_delete: Vec<CreatedWork>,
}

impl Orphans {
    pub fn start_pass(&mut self) {
        self.at_risk = None;
    }

    pub fn finalizer_added(&mut self, binding_uid: String) {
        self.at_risk = Some((binding_uid, Vec::new()));
    }

    pub fn work_created(&mut self, key: &Key, uid: Box<str>) {
        if let Some((_, created)) = &mut self.at_risk {
            created.push(CreatedWork {
                key: key.clone(),
                uid,
            });
        }
    }

    pub fn forget(&mut self, key: &Key) {
        self.to_delete.retain(|orphan| orphan.key != *key);
    }

    /// `present_uid` is that of the binding which now has the name, if any does.
    pub fn next_deletion(&mut self, present_uid: Option<&str>) -> Option<Action> {
        if let Some((_, created)) = self.at_risk.take_if(|(uid, _)| present_uid != Some(uid)) {
            self.to_delete = created;
        }
        let CreatedWork { key, uid } = self.to_delete.last()?;
        Some(Action::DeleteWork {
            key: key.clone(),
            uid: uid.clone(),
            version: None,
        })
    }
}
