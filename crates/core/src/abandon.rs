//! Whether a placement's deletion is to leave its objects on the members.
//!
//! The wish is a field that KubeFleet's `v1` lacks, so kubectl erases it with the very request that deletes the placement.
//! It is therefore noted on each binding when it is first seen, and only an explicit `Delete` takes it back.

use crate::Binding;

/// What is known of the placement that has, or last had, a binding's placement name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlacementLife {
    pub uid: Box<str>,
    /// What it has last been seen to say, or else what one of its bindings has noted.
    pub abandons: Option<bool>,
    /// It is being deleted, or gone.
    pub has_ended: bool,
}

impl Binding {
    /// The placement's UID that the binding should note.
    pub(crate) fn abandon_note<'a>(
        &'a self,
        placement: Option<&'a PlacementLife>,
    ) -> Option<&'a str> {
        let noted = self.noted_abandon();
        let Some(placement) = placement else {
            return noted;
        };
        match placement.abandons {
            // A binding that is going belongs to the placement that it has noted, whichever has that name now.
            _ if self.is_deleting() && noted.is_some_and(|uid| uid != &*placement.uid) => noted,
            Some(abandons) => abandons.then_some(&placement.uid),
            // A restore from a backup gives the same placement another UID.
            None => noted.map(|_| &*placement.uid),
        }
    }

    /// For a binding that is being deleted. A cluster that its placement merely stops picking loses the objects.
    pub(crate) fn is_abandoned(&self, placement: Option<&PlacementLife>) -> bool {
        let is_alive = |uid: &str| {
            placement.is_some_and(|placement| &*placement.uid == uid && !placement.has_ended)
        };
        self.abandon_note(placement)
            .is_some_and(|uid| !is_alive(uid))
    }
}
