//! Which placements have asked that their deletion leave their objects on the members.

use std::collections::HashMap;

use workgen_core::{Binding, Key, PlacementLife};

use super::{Index, stored::placement_id};

#[derive(Default)]
pub(super) struct Placements {
    /// One that is gone stays only if it has said what is to become of its objects.
    seen: HashMap<Key, Seen>,
    /// The UIDs that bindings have noted. They tell a wish that was erased before this process started.
    noted: HashMap<Key, Box<str>>,
}

struct Seen {
    life: PlacementLife,
    generation: i64,
    is_gone: bool,
}

/// A placement at one moment.
pub struct PlacementState {
    pub key: Key,
    pub uid: String,
    pub generation: i64,
    pub is_deleting: bool,
    /// `None` if it doesn't say.
    pub abandons: Option<bool>,
}

impl Index {
    pub fn placement(&self, key: &Key) -> Option<PlacementLife> {
        let life = &self.placements.seen.get(key)?.life;
        let is_noted = self.placements.noted.get(key) == Some(&life.uid);
        Some(PlacementLife {
            abandons: life.abandons.or(is_noted.then_some(true)),
            ..life.clone()
        })
    }

    /// Whether we have seen the placement come this far. `None` stands for one that does not exist.
    pub fn has_seen_placement(&self, key: &Key, state: Option<(&str, i64)>) -> bool {
        let seen = self.placements.seen.get(key);
        match state {
            Some((uid, generation)) => {
                seen.is_some_and(|seen| &*seen.life.uid == uid && seen.generation >= generation)
            }
            None => seen.is_none_or(|seen| seen.is_gone),
        }
    }

    pub fn see_placement(&mut self, state: PlacementState) {
        let before = self.placement(&state.key);
        let said_before = self
            .placements
            .seen
            .get(&state.key)
            .filter(|seen| *seen.life.uid == state.uid);
        let abandons = state
            .abandons
            .or(said_before.and_then(|seen| seen.life.abandons));
        let life = PlacementLife {
            uid: state.uid.into(),
            abandons,
            has_ended: state.is_deleting,
        };
        self.placements.seen.insert(
            state.key.clone(),
            Seen {
                life,
                generation: state.generation,
                is_gone: false,
            },
        );
        let wish = |life: Option<PlacementLife>| {
            life.filter(|life| life.abandons.is_some())
                .map(|life| (life.uid, life.abandons))
        };
        if wish(before) != wish(self.placement(&state.key)) {
            let placement = placement_id(&state.key);
            let bindings = self
                .bindings()
                .filter(|(_, binding)| binding.placement == placement);
            let bindings: Vec<_> = bindings.map(|(key, _)| key.clone()).collect();
            self.woken.extend(bindings);
        }
    }

    pub fn see_placements_go(&mut self, has_gone: impl Fn(&Key) -> bool) {
        self.placements.noted.retain(|key, _| !has_gone(key));
        self.placements.seen.retain(|key, seen| {
            seen.is_gone |= has_gone(key);
            seen.life.has_ended |= seen.is_gone;
            !seen.is_gone || seen.life.abandons.is_some()
        });
    }

    pub(super) fn see_note(&mut self, binding: &Binding) {
        if let Some(uid) = binding.noted_abandon().filter(|_| !binding.is_deleting()) {
            self.placements
                .noted
                .insert(binding.placement_key(), uid.into());
        }
    }
}
