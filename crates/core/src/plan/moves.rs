//! Finds the objects that a plan would have the member recreate.

use std::{collections::HashSet, sync::Arc};

use super::{
    Hub, arrange,
    layout::LaidOut,
    matching::{Slot, Unmatched},
    object_move::{Cause, Move},
};
use crate::{
    Binding, Policy, WantedWork, Work,
    hand_over::without_departures,
    work::objects::{GUARDED, IN_SPEC},
};

/// Every guarded or evicted object that would move if the binding got this rendering.
pub fn moves(
    binding: &Binding,
    wanted: &[Arc<WantedWork>],
    works: &[Arc<Work>],
    hub: &impl Hub,
    policy: &Policy,
) -> Vec<Move> {
    let works = &*without_departures(works);
    match arrange(binding, wanted, works, hub, policy) {
        Ok(LaidOut {
            slots, mut relief, ..
        }) => {
            let mut guarded = between(binding, &slots, works, policy);
            guarded.retain(|found| {
                relief
                    .iter()
                    .all(|relieving| relieving.object != found.object)
            });
            let is_recreated =
                |found: &Move| found.cause == Cause::Evicted && !binding.reports_diff();
            relief.retain(is_recreated);
            relief.extend(guarded);
            relief
        }
        Err(Unmatched::Overfull(refused)) => vec![*refused],
        Err(_) => Vec::new(),
    }
}

pub(super) fn between(
    binding: &Binding,
    slots: &[Slot],
    works: &[Arc<Work>],
    policy: &Policy,
) -> Vec<Move> {
    let guarded = |slot: &'_ Slot| {
        let manifests = slot
            .wanted
            .manifests
            .iter()
            .filter(|manifest| policy.guard.covers(&manifest.id.kind));
        manifests
            .map(|manifest| (manifest.token, manifest.clone()))
            .collect::<Vec<_>>()
    };
    let mut losses = Vec::new();
    for work in works
        .iter()
        .filter(|work| work.is_live_on(&binding.spec.target_cluster))
    {
        let slot = slots.iter().find(|slot| slot.key == work.key);
        if slot
            .is_some_and(|slot| work.has_manifests_of(&slot.wanted) || slot.keeps_mismatch(policy))
        {
            continue;
        }
        // An object that the member says is another Work's was never this one's to lose.
        let claimed = work.claims().iter().map(|claim| claim.object);
        let safe: HashSet<_> = slot
            .into_iter()
            .flat_map(guarded)
            .map(|(token, _)| token)
            .chain(claimed)
            .collect();
        let lost = work
            .spec
            .objects
            .having(GUARDED)
            .filter(|(token, _)| !safe.contains(token));
        losses.extend(lost.map(|(token, _)| (token, &work.key)));
    }
    if losses.is_empty() {
        return Vec::new();
    }
    losses.sort_unstable();

    let mut found = Vec::new();
    for slot in slots.iter().filter(|slot| !slot.keeps_mismatch(policy)) {
        for (token, manifest) in guarded(slot) {
            let loss = losses
                .get(losses.partition_point(|loss| loss.0 < token))
                .filter(|loss| loss.0 == token);
            if let Some((_, from)) = loss
                && !slot
                    .existing
                    .as_ref()
                    .is_some_and(|work| work.spec.objects.has(token, IN_SPEC))
            {
                let cause = if manifest.consents_to(&slot.key) {
                    Cause::Consented
                } else {
                    Cause::Refused
                };
                found.push(Move {
                    object: (*manifest.id).clone(),
                    from: (*from).clone(),
                    to: slot.key.clone(),
                    cause,
                });
            }
        }
    }
    found
}
