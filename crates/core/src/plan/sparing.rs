//! Keeps a plan from deleting objects that are still wanted in another version, kept, or due to another placement.

use std::{collections::HashSet, sync::Arc};

use super::{Hub, Plan, Write};
use crate::{
    Binding, Key, Outcome, Work,
    hand_over::{HandOverWrite, Neighbours, Obstacle, Proposal, Purpose},
    work::objects::{DELETABLE, IN_SPEC, Token, Versioned},
};

/// What must come before a write or a deletion.
enum Precaution {
    Write(HandOverWrite),
    /// The Work stays, and would go on owning what it drops.
    HandOver(Proposal),
}

/// How a Work that is no longer wanted goes.
#[derive(Clone, Debug)]
pub(crate) enum Removal {
    Delete(Arc<Work>),
    /// Creates the record of its departure.
    Leave(Arc<Work>, HandOverWrite),
}

impl Removal {
    /// Fails with a write that must come first.
    pub fn of(
        work: &Arc<Work>,
        abandons_all: bool,
        hub: &impl Hub,
    ) -> Result<Self, Box<HandOverWrite>> {
        let neighbours = Neighbours::of(work, hub);
        if let Some(shelter) = neighbours.shelter(|_| true) {
            return Err(shelter.into());
        }
        let departure = HandOverWrite::departure(work, neighbours.staying(abandons_all));
        Ok(departure.map_or_else(
            || Self::Delete(work.clone()),
            |record| Self::Leave(work.clone(), record),
        ))
    }

    pub fn work(&self) -> &Key {
        let (Self::Delete(work) | Self::Leave(work, _)) = self;
        &work.key
    }
}

impl Plan {
    /// The same plan, with what it takes to lose no object that must stay.
    pub(super) fn sparing(
        mut self,
        binding: &Binding,
        works: &[Arc<Work>],
        hub: &impl Hub,
    ) -> Self {
        match self
            .writes
            .iter()
            .find_map(|write| before(write, binding, hub))
        {
            Some(Precaution::HandOver(proposal)) => {
                let message = format!(
                    "Work {} first lets go of objects that stay on the member",
                    proposal.giver.key
                );
                let waiting = Self::strategy_only(binding, works, hub, Outcome::Waiting(message));
                return Self {
                    proposal: Some(proposal),
                    wanted: self.wanted,
                    ..waiting
                };
            }
            Some(Precaution::Write(first)) => self.precaution = Some(first),
            None => match self
                .deletes
                .iter()
                .map(|work| Removal::of(work, false, hub))
                .collect()
            {
                Ok(removals) => self.removals = removals,
                Err(first) => self.precaution = Some(*first),
            },
        }
        self
    }
}

fn before(write: &Write, binding: &Binding, hub: &impl Hub) -> Option<Precaution> {
    let work = write.existing.as_ref()?;
    let wanted = write
        .manifests
        .as_ref()
        .filter(|wanted| !work.has_manifests_of(wanted))?;
    let listed: HashSet<_> = wanted
        .manifests
        .iter()
        .map(|manifest| manifest.token)
        .collect();
    let stored = work.spec.objects.having(IN_SPEC).map(|(object, _)| object);
    let dropped: Vec<_> = stored.filter(|object| !listed.contains(object)).collect();
    let mut staying = Vec::new();
    if !dropped.is_empty() {
        let neighbours = Neighbours::of(work, hub);
        if let Some(shelter) = neighbours.shelter(|object| dropped.contains(&object)) {
            return Some(Precaution::Write(shelter));
        }
        // An heir needs no help with an object that the member would not delete, and may never have applied.
        let is_at_risk =
            |object: Token| work.lists(object, DELETABLE) || can_hand_over(binding, work, object);
        let must_stay = |object: &Token| {
            neighbours.is_kept(*object) || is_at_risk(*object) && neighbours.has_heir(*object)
        };
        staying = dropped.into_iter().filter(must_stay).collect();
    }
    if let Some(precaution) = release(work, &staying, binding) {
        return Some(precaution);
    }
    let versions: HashSet<_> = wanted
        .manifests
        .iter()
        .map(|manifest| manifest.versioned())
        .collect();
    let is_misleading = |entry: &Versioned| {
        staying.contains(&entry.object)
            || listed.contains(&entry.object) && !versions.contains(entry)
    };
    let misleading: Vec<_> = work
        .spec
        .objects
        .active_entries()
        .filter(is_misleading)
        .collect();
    (!misleading.is_empty()).then(|| Precaution::Write(HandOverWrite::forget(work, misleading)))
}

fn can_hand_over(binding: &Binding, work: &Work, object: Token) -> bool {
    Obstacle::to_giving_up(binding, work, object).is_none()
}

/// What can't be handed over stays the Work's, with a mark that saves it when the Work goes.
fn release(work: &Arc<Work>, staying: &[Token], binding: &Binding) -> Option<Precaution> {
    let (released, stuck): (Vec<_>, Vec<_>) = staying
        .iter()
        .partition(|object| can_hand_over(binding, work, **object));
    if !released.is_empty() {
        let proposal = Proposal {
            purpose: Purpose::Keep,
            giver: work.clone(),
            transfers: Vec::new(),
            released,
        };
        return Some(Precaution::HandOver(proposal));
    }
    let is_marked = stuck.iter().all(|object| work.spares(*object));
    (!is_marked).then(|| Precaution::Write(HandOverWrite::spare(work, stuck)))
}
