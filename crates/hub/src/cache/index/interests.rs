use std::collections::{HashMap, HashSet};

use workgen_api::Kind;
use workgen_core::{Key, RevisionId, fingerprint};

/// Something whose change wakes a binding. It is a hash: a collision only costs an idle pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Interest(u64);

impl Interest {
    pub fn object(kind: Kind, key: &Key) -> Self {
        Self(fingerprint(&(kind, key)))
    }

    pub fn revision(id: &RevisionId) -> Self {
        Self(fingerprint(id))
    }

    /// The end of another binding's turn at bringing a placement's objects home.
    pub fn turn(placement: &Key) -> Self {
        Self(fingerprint(&("turn", placement)))
    }

    /// A change of the hub's envelope override mode.
    pub fn hub_mode() -> Self {
        Self(fingerprint(&"hub mode"))
    }

    /// Any revision of a placement.
    pub fn placement(placement: &Key) -> Self {
        Self(fingerprint(placement))
    }
}

#[derive(Default)]
pub struct Interests {
    by_binding: HashMap<Key, Box<[Interest]>>,
    bindings: HashMap<Interest, HashSet<Key>>,
}

impl Interests {
    pub fn set(&mut self, binding: &Key, interests: &[Interest]) {
        if self.by_binding.get(binding).map_or(&[][..], AsRef::as_ref) == interests {
            return;
        }
        for interest in self.by_binding.remove(binding).unwrap_or_default() {
            if let Some(bindings) = self.bindings.get_mut(&interest) {
                bindings.remove(binding);
                if bindings.is_empty() {
                    self.bindings.remove(&interest);
                }
            }
        }
        for interest in interests {
            self.bindings
                .entry(*interest)
                .or_default()
                .insert(binding.clone());
        }
        if !interests.is_empty() {
            self.by_binding.insert(binding.clone(), interests.into());
        }
    }

    pub fn bindings(&self, interest: Interest) -> impl Iterator<Item = &Key> {
        self.bindings.get(&interest).into_iter().flatten()
    }
}
