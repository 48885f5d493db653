//! Finds the objects that are away from their home, and what stands between them and it.

use std::{collections::HashSet, sync::Arc};

use super::{
    Hub,
    matching::{Slot, assign},
};
use crate::{
    Binding, Key, Manifest, ObjectId, Rendering, Work, hand_over::Obstacle, work::objects::IN_SPEC,
};

/// An object's annotations may take 256 KiB in all, and the member keeps its manifest in one.
const LARGEST_CLIENT_SIDE_APPLY: usize = 256 << 10;

/// An object that is in another Work than KubeFleet's generator would put it in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Displaced {
    pub work: Key,
    /// The object and the name of its home. `None` if only the Work's mark tells of it, as when its revision is pruned.
    pub found: Option<(ObjectId, String)>,
    /// KubeFleet's generator does not expect its Work at all.
    pub is_in_extra_work: bool,
    pub obstacle: Option<Obstacle>,
    pub harm: Option<Harm>,
}

/// A hand-over gives an object a second field manager, and the member forces a server-side apply only while it is the sole
/// one. These are the cases in which later edits then conflict. We end such a conflict, and KubeFleet's
/// generator would not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Harm {
    ServerSideApplyWithoutForce,
    /// The member applies it server-side whatever the strategy, and without force.
    TooLargeForClientSideApply,
}

impl Harm {
    pub(super) fn to(manifest: &Manifest, binding: &Binding) -> Option<Self> {
        let strategy = binding.spec.apply_strategy.clone().unwrap_or_default();
        if strategy.type_.as_deref() == Some("ServerSideApply") {
            let is_forced = strategy
                .server_side_apply_config
                .is_some_and(|config| config.force);
            return (!is_forced).then_some(Self::ServerSideApplyWithoutForce);
        }
        // The member adds a few annotations of its own.
        (manifest.json().len() + 1024 > LARGEST_CLIENT_SIDE_APPLY)
            .then_some(Self::TooLargeForClientSideApply)
    }
}

/// The objects that the marks on a binding's Works stand for.
pub fn displaced(
    binding: &Binding,
    rendering: Option<&Rendering>,
    works: &[Arc<Work>],
    hub: &impl Hub,
) -> Vec<Displaced> {
    let marked: Vec<_> = works
        .iter()
        .filter(|work| !work.terminating && work.labels.marks.displaced > 0)
        .collect();
    let wanted = rendering
        .filter(|_| !marked.is_empty())
        .and_then(|rendering| rendering.works.as_ref().ok());
    let slots = wanted
        .and_then(|wanted| assign(binding, wanted, works, hub).ok())
        .unwrap_or_default();
    marked
        .into_iter()
        .flat_map(|work| guests_of(work, binding, &slots))
        .collect()
}

fn guests_of(work: &Work, binding: &Binding, slots: &[Slot]) -> Vec<Displaced> {
    let own = slots.iter().find(|slot| slot.key == work.key);
    let at_home: HashSet<_> = own
        .iter()
        .flat_map(|slot| &slot.wanted.manifests)
        .map(|manifest| manifest.token)
        .collect();
    let listings = || {
        slots.iter().flat_map(|slot| {
            slot.wanted
                .manifests
                .iter()
                .map(move |manifest| (manifest, slot))
        })
    };
    let unknown = Displaced {
        work: work.key.clone(),
        found: None,
        is_in_extra_work: own.is_none() && !slots.is_empty(),
        obstacle: slots.is_empty().then_some(Obstacle::Unrendered),
        harm: None,
    };
    let known = listings()
        .filter(|(manifest, _)| {
            work.lists(manifest.token, IN_SPEC) && !at_home.contains(&manifest.token)
        })
        .map(|(manifest, home)| {
            let is_repeated = listings()
                .filter(|(other, _)| other.token == manifest.token)
                .count()
                > 1;
            let obstacle = Obstacle::to_giving(binding, work, manifest.token)
                .or(is_repeated.then_some(Obstacle::ListedTwice))
                .or_else(|| Obstacle::to_taking(binding, home.existing.as_ref()?));
            let found = Some(((*manifest.id).clone(), home.key.name().to_owned()));
            Displaced {
                found,
                obstacle,
                harm: Harm::to(manifest, binding),
                ..unknown.clone()
            }
        });
    // The mark is not ours to trust beyond what a Work can hold.
    let count =
        (work.labels.marks.displaced as usize).min(work.spec.objects.having(IN_SPEC).count());
    known
        .chain(std::iter::repeat(unknown.clone()))
        .take(count)
        .collect()
}
