//! Finds the objects that a plan would move, and those that are away from their home.

use std::{collections::HashSet, sync::Arc};

use super::{
    Hub, arrange,
    layout::LaidOut,
    matching::{Slot, Unmatched, assign},
    object_move::{Cause, Move},
};
use crate::{
    Binding, Key, ObjectId, Policy, Rendering, WantedWork, Work,
    objects::{GUARDED, IN_SPEC},
};

/// Every guarded or evicted object that would move if the binding got this rendering.
pub fn moves(
    binding: &Binding,
    wanted: &[Arc<WantedWork>],
    works: &[Arc<Work>],
    hub: &impl Hub,
    policy: &Policy,
) -> Vec<Move> {
    match arrange(binding, wanted, works, hub, policy) {
        Ok(LaidOut { slots, mut evictions, .. }) => {
            let mut guarded = between(binding, &slots, works, policy);
            guarded.retain(|found| evictions.iter().all(|evicted| evicted.object != found.object));
            evictions.extend(guarded);
            evictions
        }
        Err(Unmatched::Overfull(refused)) => vec![*refused],
        Err(_) => Vec::new(),
    }
}

/// An object that is in another Work than KubeFleet's generator would put it in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Displaced {
    pub work: Key,
    /// The object and the name of its home. `None` if only the Work's mark tells of it, as when its revision is pruned.
    pub found: Option<(ObjectId, String)>,
    /// KubeFleet's generator does not expect its Work at all.
    pub is_in_extra_work: bool,
}

/// The objects that the marks on a binding's Works stand for.
pub fn displaced(
    binding: &Binding,
    rendering: Option<&Rendering>,
    works: &[Arc<Work>],
    hub: &impl Hub,
) -> Vec<Displaced> {
    let mut all = Vec::new();
    let marked: Vec<_> = works.iter().filter(|work| !work.terminating && work.labels.marks.displaced > 0).collect();
    let wanted = rendering.filter(|_| !marked.is_empty()).and_then(|rendering| rendering.works.as_ref().ok());
    let slots = wanted.and_then(|wanted| assign(binding, wanted, works, hub).ok()).unwrap_or_default();
    for work in marked {
        let own = slots.iter().find(|slot| slot.key == work.key);
        let at_home: HashSet<_> =
            own.iter().flat_map(|slot| &slot.wanted.manifests).map(|manifest| manifest.token).collect();
        let away = slots.iter().flat_map(|slot| {
            let held = slot.wanted.manifests.iter().filter(|manifest| {
                work.spec.objects.has(manifest.token, IN_SPEC) && !at_home.contains(&manifest.token)
            });
            held.map(|manifest| Some(((*manifest.id).clone(), slot.key.name().to_owned())))
        });
        // The mark is not ours to trust beyond what a Work can hold.
        let count = (work.labels.marks.displaced as usize).min(work.spec.objects.having(IN_SPEC).count());
        let is_in_extra_work = own.is_none() && !slots.is_empty();
        all.extend(away.chain(std::iter::repeat(None)).take(count).map(|found| Displaced {
            work: work.key.clone(),
            found,
            is_in_extra_work,
        }));
    }
    all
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
        // An object that the member says is another Work's was never this one's to lose.
        let claimed = work.claims().iter().map(|claim| claim.object);
        let safe: HashSet<_> = slot.into_iter().flat_map(guarded).map(|(token, _)| token).chain(claimed).collect();
        let lost = work.spec.objects.having(GUARDED).filter(|(token, _)| !safe.contains(token));
        losses.extend(lost.map(|(token, _)| (token, &work.key)));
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
                let cause = if manifest.consents_to(&slot.key) { Cause::Consented } else { Cause::Refused };
                found.push(Move { object: (*manifest.id).clone(), from: (*from).clone(), to: slot.key.clone(), cause });
            }
        }
    }
    found
}
