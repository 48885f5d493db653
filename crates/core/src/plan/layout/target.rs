//! A Work while objects are being laid out.

use std::sync::Arc;

use crate::{
    Key, Manifest, Marks, Policy, WantedWork, Work, WorkLabels,
    plan::matching::Slot,
    work::load::{Capacity, Load},
    work::objects::{APPLIED, IN_SPEC, IN_STATUS, ONLY_COMPARED, Token},
};

/// One listing of an object in the revision. A revision may list an object more than once.
#[derive(Clone)]
pub(super) struct Listing {
    /// Where it stands in the revision. Within a Work, objects keep that order.
    pub position: usize,
    pub manifest: Arc<Manifest>,
    pub home: Key,
    pub is_repeated: bool,
}

impl Listing {
    pub fn object(&self) -> Token {
        self.manifest.token
    }
}

/// A Work that objects can go to.
pub(super) struct Target {
    pub slot: Slot,
    /// Whether KubeFleet's generator would write it too.
    is_rendered: bool,
    /// It has been written for this revision.
    pub is_stamped: bool,
    /// It keeps a mismatch, so it neither gains nor loses an object.
    pub is_frozen: bool,
    capacity: Capacity,
    /// What the layout has given it so far, and the sum of that.
    pub listings: Vec<Listing>,
    pub load: Load,
}

impl Target {
    pub fn new(slot: Slot, is_rendered: bool, policy: &Policy) -> Self {
        let is_stamped = slot
            .existing
            .as_ref()
            .is_some_and(|work| slot.has_stamps(work));
        let rendered = Load::of(slot.wanted.manifests.iter().map(Arc::as_ref));
        let capacity = Capacity::new(rendered, slot.stored_load(), policy);
        Self {
            slot,
            is_rendered,
            is_stamped,
            is_frozen: false,
            capacity,
            listings: Vec::new(),
            load: Load::default(),
        }
    }

    pub fn key(&self) -> &Key {
        &self.slot.key
    }

    pub fn stored(&self) -> Option<&Arc<Work>> {
        self.slot.existing.as_ref()
    }

    pub fn lists(&self, object: Token, flags: u64) -> bool {
        self.stored().is_some_and(|work| work.lists(object, flags))
    }

    pub fn is_marked(&self) -> bool {
        self.stored()
            .is_some_and(|work| work.labels.marks.is_marked())
    }

    /// Whether its marks say that another Work holds the object.
    pub fn has_left_out(&self, listing: &Listing) -> bool {
        self.stored()
            .is_some_and(|work| work.labels.marks.is_elsewhere(listing.object()))
    }

    /// The member deletes only what it has applied. What it has failed to apply would stay, owned by this Work for good,
    /// and so would an object that is this Work's only by the member's claim.
    pub fn can_let_go(&self, object: Token) -> bool {
        let is_unreported = self.lists(object, IN_SPEC) && !self.lists(object, IN_STATUS);
        is_unreported || self.lists(object, APPLIED | ONLY_COMPARED)
    }

    pub fn add(&mut self, listing: Listing) {
        self.load = self.load.with(&listing.manifest);
        self.listings.push(listing);
    }

    pub fn remove(&mut self, listing: &Listing) {
        self.load = self.load.without(&listing.manifest);
        self.listings
            .retain(|other| other.position != listing.position);
    }

    pub fn guests(&self) -> impl Iterator<Item = &Listing> {
        self.listings
            .iter()
            .filter(|listing| listing.home != self.slot.key)
    }

    /// For a new object.
    pub fn has_room_for(&self, listing: &Listing) -> bool {
        !self.is_frozen
            && self
                .capacity
                .has_room_for(self.load.with(&listing.manifest))
    }

    /// For objects that come home, which may fill it further than new ones.
    pub fn can_grow_to(&self, load: Load) -> bool {
        !self.is_frozen && !self.capacity.is_exceeded_by(load)
    }

    /// A single object has nowhere better to go.
    pub fn is_overfull(&self) -> bool {
        !self.is_frozen && self.load.count > 1 && self.capacity.is_exceeded_by(self.load)
    }

    pub fn takes_guests(&self) -> bool {
        self.slot.wanted.labels.envelope.is_none() && self.slot.awaited.is_none()
    }

    /// Every rendered Work exists, even if empty. Any other stays for as long as it holds a wanted object, or guests that
    /// only a mismatch, such as a relabelled cluster, has made unwanted.
    pub fn is_wanted(&self) -> bool {
        let has_stored_guests = self
            .stored()
            .is_some_and(|work| work.labels.marks.displaced > 0);
        self.is_rendered || !self.listings.is_empty() || self.is_frozen && has_stored_guests
    }

    /// `guests` are those of all the binding's Works.
    pub fn into_slot(mut self, guests: &[Listing]) -> Slot {
        if guests.is_empty() {
            return self.slot;
        }
        let elsewhere = guests
            .iter()
            .filter(|guest| guest.home == self.slot.key)
            .map(Listing::object);
        let marks = Marks::default()
            .and_elsewhere(elsewhere)
            .and_displaced(self.guests().count());
        let labels = WorkLabels {
            marks,
            ..self.slot.wanted.labels.clone()
        };
        self.listings.sort_by_key(|listing| listing.position);
        let manifests = self
            .listings
            .into_iter()
            .map(|listing| listing.manifest)
            .collect();
        Slot {
            wanted: WantedWork::new(self.slot.wanted.name.clone(), labels, manifests),
            ..self.slot
        }
    }
}
