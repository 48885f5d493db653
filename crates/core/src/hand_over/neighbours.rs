//! What the other Works on a cluster mean for one that lets go of objects.

use std::sync::Arc;

use super::{HandOver, HandOverWrite, leaving::is_leaving};
use crate::{
    Hub, Key, Work,
    work::objects::{CONTAINER, IN_SPEC, IN_STATUS, KEPT, OWNED, Token},
};

/// One Work, with all that are on its cluster and not terminating, itself and records included.
pub(crate) struct Neighbours<'a, H> {
    work: &'a Arc<Work>,
    all: Vec<Arc<Work>>,
    hub: &'a H,
}

/// The records that keep other Works from taking objects over, since a giver is off the hub or about to be. Each comes
/// with its giver, if that is there.
pub(crate) fn bars(namespace: &str, hub: &impl Hub) -> Vec<(Arc<Work>, Option<Arc<Work>>)> {
    let records = hub
        .records_in(namespace)
        .into_iter()
        .filter(|record| !record.terminating);
    let with_giver = |record: Arc<Work>| {
        let hand_over = record.hand_over.as_ref()?;
        let giver = hand_over.original_giver(&record, hub);
        // Once a giver has left for good, its objects are for whoever lists them.
        (giver.is_some() || !hand_over.is_departure()).then_some((record, giver))
    };
    records.filter_map(with_giver).collect()
}

impl Work {
    /// For a record: whether a Work of that owner, which lists the object, could take it when it is not meant to.
    pub(crate) fn bars(&self, object: Token, owner: Option<&Key>) -> bool {
        match self.hand_over.as_deref() {
            Some(departure) if departure.is_departure() => departure.releases(object),
            Some(_) => self.labels.owner.as_ref() != owner && self.lists(object, IN_SPEC),
            None => false,
        }
    }
}

impl HandOver {
    pub(super) fn original_giver(&self, record: &Work, hub: &impl Hub) -> Option<Arc<Work>> {
        let key = Key::new(record.key.namespace(), &self.giver.name);
        hub.work(&key).filter(|work| *work.uid == self.giver.uid)
    }
}

impl<'a, H: Hub> Neighbours<'a, H> {
    pub fn of(work: &'a Arc<Work>, hub: &'a H) -> Self {
        let mut all = hub.works_in(work.key.namespace());
        all.retain(|other| !other.terminating);
        Self { work, all, hub }
    }

    /// The Works that the record bars. They list one of its objects, which is not theirs.
    pub fn rivals(&self, record: &Work) -> Vec<Arc<Work>> {
        let is_rival = |other: &&Arc<Work>| {
            let mut wanted = other
                .spec
                .objects
                .having(IN_SPEC)
                .filter(|(_, flags)| flags & OWNED == 0);
            wanted.any(|(object, _)| record.bars(object, other.labels.owner.as_ref()))
        };
        let placing = self
            .others()
            .filter(|other| other.hand_over.is_none() && other.labels.owner.is_some());
        placing
            .filter(is_rival)
            .filter(|other| !is_leaving(other, self.hub))
            .cloned()
            .collect()
    }

    /// Whether the object must stay on the member when this Work lets go of it.
    pub fn must_stay(&self, object: Token) -> bool {
        self.is_kept(object) || self.has_heir(object)
    }

    /// Whether someone has asked for that, for its own sake or for that of an object that can't exist without it.
    pub fn is_kept(&self, object: Token) -> bool {
        let work = self.work;
        if work.lists(object, CONTAINER)
            && self
                .all
                .iter()
                .any(|other| self.is_needed_by(other, object))
        {
            return true;
        }
        // While the spec lists it, its manifest has the say.
        if work.lists(object, IN_SPEC) {
            work.lists(object, KEPT)
        } else {
            work.spares(object)
        }
    }

    fn is_needed_by(&self, other: &Work, container: Token) -> bool {
        let provides =
            |(_, need): &(Token, Token)| self.work.spec.objects.provider(*need) == Some(container);
        other.spares(container) || other.spec.objects.needs().iter().any(provides)
    }

    /// Whether another placement lists the object, waits for it, and would take it over.
    pub fn has_heir(&self, object: Token) -> bool {
        let is_anothers = self
            .work
            .claims()
            .iter()
            .any(|claim| claim.object == object);
        let waits =
            |other: &&Arc<Work>| other.lists(object, IN_SPEC) && !other.lists(object, OWNED);
        !is_anothers
            && self
                .others()
                .filter(waits)
                .any(|other| self.inherits(other))
    }

    fn inherits(&self, other: &Work) -> bool {
        let owner = other
            .labels
            .owner
            .as_ref()
            .filter(|owner| Some(*owner) != self.work.labels.owner.as_ref());
        // The Work's own strategy may be that of a bar.
        let takes_over = owner
            .and_then(|owner| self.hub.binding(owner))
            .is_some_and(|binding| {
                !binding.is_deleting()
                    && binding
                        .spec
                        .apply_strategy
                        .as_ref()
                        .is_none_or(|strategy| strategy.takes_over())
            });
        takes_over && !is_leaving(other, self.hub)
    }

    /// All that stays if this Work goes, sorted.
    pub fn staying(&self, abandons_all: bool) -> Vec<Token> {
        let listed = self
            .work
            .spec
            .objects
            .having(IN_SPEC | IN_STATUS)
            .map(|(object, _)| object);
        let mut staying: Vec<_> = listed
            .chain(self.work.spared.iter().copied())
            .filter(|object| abandons_all || self.must_stay(*object))
            .collect();
        staying.sort_unstable();
        staying.dedup();
        staying
    }

    /// Once this Work has let go of a kept object, nothing on the hub tells what that needs. So each Work that lists
    /// its Namespace or CRD is marked first. Returns the next such write.
    pub fn shelter(&self, lets_go: impl Fn(Token) -> bool) -> Option<HandOverWrite> {
        let needs = self.work.spec.objects.needs().iter();
        let orphaned = needs.filter(|(kept, _)| lets_go(*kept) && !self.is_listed_elsewhere(*kept));
        let inherited = self
            .work
            .spared
            .iter()
            .filter(|container| lets_go(**container));
        let mut needs: Vec<_> = orphaned
            .map(|(_, need)| need)
            .chain(inherited)
            .copied()
            .collect();
        needs.sort_unstable();
        needs.dedup();
        // Another binding's record stands in for its giver, which may be away.
        let is_own_record =
            |work: &Work| work.hand_over.is_some() && work.labels.owner == self.work.labels.owner;
        self.all
            .iter()
            .filter(|holder| !is_own_record(holder))
            .find_map(|holder| {
                let provided = needs
                    .iter()
                    .filter_map(|need| holder.spec.objects.provider(*need));
                let is_lost_anyway =
                    |container: &Token| holder.key == self.work.key && lets_go(*container);
                let unmarked: Vec<_> = provided
                    .filter(|found| !holder.spares(*found) && !is_lost_anyway(found))
                    .collect();
                (!unmarked.is_empty()).then(|| HandOverWrite::spare(holder, unmarked))
            })
    }

    fn is_listed_elsewhere(&self, object: Token) -> bool {
        let mut listing = self.others().filter(|other| other.lists(object, IN_SPEC));
        listing.any(|other| self.inherits(other))
    }

    fn others(&self) -> impl Iterator<Item = &Arc<Work>> {
        self.all.iter().filter(|other| other.key != self.work.key)
    }
}
