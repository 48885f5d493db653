//! A member deletes an object that leaves one Work, and creates it anew for the Work that gains it.

use std::{collections::HashSet, fmt, sync::Arc};

use workgen_api::keys;

use super::{
    Hub,
    matching::{Slot, assign},
};
use crate::{
    Binding, Key, ObjectId, Policy, WantedWork, Work,
    objects::{GUARDED, IN_SPEC},
};

/// A guarded object that would pass from one Work to another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Move {
    pub object: ObjectId,
    pub from: Key,
    pub to: Key,
    pub consented: bool,
}

impl fmt::Display for Move {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { object, from, to, .. } = self;
        let (from, to) = (from.name(), to.name());
        write!(
            f,
            "{object} would move from Work {from} to Work {to}, so the member would delete it and create it anew"
        )?;
        if self.consented {
            return write!(f, ", as its annotation {} allows", keys::ALLOW_RECREATE);
        }
        write!(
            f,
            ". Roll out a revision that leaves it where it is, or consent with the annotation {}: {to} (or *) on its \
             manifest",
            keys::ALLOW_RECREATE
        )
    }
}

/// Every guarded object that would move if the binding got these Works.
pub fn moves(
    binding: &Binding,
    wanted: &[Arc<WantedWork>],
    works: &[Arc<Work>],
    hub: &impl Hub,
    policy: &Policy,
) -> Vec<Move> {
    assign(binding, wanted, works, hub).map(|slots| between(binding, &slots, works, policy)).unwrap_or_default()
}

pub(super) fn between(binding: &Binding, slots: &[Slot], works: &[Arc<Work>], policy: &Policy) -> Vec<Move> {
    let guarded = |slot: &'_ Slot| {
        let manifests = slot.wanted.manifests.iter().filter(|manifest| policy.guard.covers(&manifest.id.kind));
        manifests.map(|manifest| (manifest.token, manifest.clone())).collect::<Vec<_>>()
    };
    let mut losses = Vec::new();
    for work in works.iter().filter(|work| work.is_live_on(&binding.spec.target_cluster)) {
        let slot = slots.iter().find(|slot| slot.key == work.key);
        if slot.is_some_and(|slot| work.has_manifests_of(&slot.wanted) || slot.keeps_mismatch(policy)) {
            continue;
        }
        let kept: HashSet<_> = slot.into_iter().flat_map(guarded).map(|(token, _)| token).collect();
        losses.extend(
            work.spec
                .objects
                .having(GUARDED)
                .filter(|(token, _)| !kept.contains(token))
                .map(|(token, _)| (token, &work.key)),
        );
    }
    if losses.is_empty() {
        return Vec::new();
    }
    losses.sort_unstable();

    let mut found = Vec::new();
    for slot in slots.iter().filter(|slot| !slot.keeps_mismatch(policy)) {
        for (token, manifest) in guarded(slot) {
            let loss = losses.get(losses.partition_point(|loss| loss.0 < token)).filter(|loss| loss.0 == token);
            if let Some((_, from)) = loss
                && !slot.existing.as_ref().is_some_and(|work| work.spec.objects.has(token, IN_SPEC))
            {
                let consented = manifest.consent.as_deref().is_some_and(|to| to == "*" || to == slot.key.name());
                found.push(Move {
                    object: (*manifest.id).clone(),
                    from: (*from).clone(),
                    to: slot.key.clone(),
                    consented,
                });
            }
        }
    }
    found
}
