//! Which binding of a placement is bringing objects home, since they take turns.

use std::collections::HashMap;

use workgen_core::{Binding, Hub, Key, Work, hand_over::Purpose};

use super::{Index, Interest};

#[derive(Default)]
pub(super) struct Turns {
    /// By placement, the live records of such hand-overs, each with its binding.
    records: HashMap<Key, Vec<(Key, Key)>>,
    /// By placement, the binding whose pass is about to create a record. Passes run side by side.
    starting: HashMap<Key, Key>,
}

impl Index {
    pub(super) fn other_turn_holder(&self, binding: &Binding) -> Option<Key> {
        let placement = binding.placement_key();
        let recorded = self
            .turns
            .records
            .get(&placement)
            .into_iter()
            .flatten()
            .map(|(_, owner)| owner);
        let mut holders = recorded.chain(self.turns.starting.get(&placement));
        holders
            .find(|holder| **holder != binding.key && self.has_binding(holder))
            .cloned()
    }

    pub fn claim_turn(&mut self, binding: &Binding) {
        self.turns
            .starting
            .insert(binding.placement_key(), binding.key.clone());
    }

    /// Once the record is created, or can't be.
    pub fn release_claim(&mut self, binding: &Binding) {
        let placement = binding.placement_key();
        self.turns.starting.remove(&placement);
        self.wake_if_free(&placement);
    }

    pub(super) fn link_record(&mut self, work: &Work, owner: &Key, present: bool) {
        if work
            .hand_over
            .as_ref()
            .is_none_or(|hand_over| hand_over.purpose != Purpose::Home)
        {
            return;
        }
        let placement = Key::new(
            owner.namespace(),
            work.labels.placement.as_deref().unwrap_or(""),
        );
        let records = self.turns.records.entry(placement.clone()).or_default();
        records.retain(|(record, _)| *record != work.key);
        if present && !work.terminating {
            records.push((work.key.clone(), owner.clone()));
        }
        if records.is_empty() {
            self.turns.records.remove(&placement);
        }
        // An update comes as a removal and an addition, and the table has the newer Work already.
        if self.work(&work.key).is_none_or(|now| now.terminating) {
            self.wake(Interest::turn(&placement));
        }
    }

    fn wake_if_free(&mut self, placement: &Key) {
        if !self.turns.records.contains_key(placement) {
            self.wake(Interest::turn(placement));
        }
    }
}
