//! Keeps each object in the Work that holds it, since a member deletes an object that passes from one Work to another.
//!
//! An object's *home* is the Work that KubeFleet's rendering gives it, and its *holder* is the live Work that has it now.
//! Layout needs no state beyond the Works, and changes nothing while every object is at home or new.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use super::{
    Hub,
    load::{Capacity, Load},
    matching::Slot,
    object_move::{Cause, Move},
};
use crate::{
    Binding, Key, Manifest, Policy, WantedWork, Work, WorkLabels,
    objects::{APPLIED, IN_SPEC, IN_STATUS, Token},
};

pub(super) struct LaidOut {
    /// In the order of writing.
    pub slots: Vec<Slot>,
    pub evictions: Vec<Move>,
}

/// One listing of an object in the revision. A revision may list an object more than once.
#[derive(Clone)]
struct Listing {
    /// Where it stands in the revision. Within a Work, objects keep that order.
    position: usize,
    manifest: Arc<Manifest>,
    home: Key,
}

/// A Work that objects can go to.
struct Target {
    slot: Slot,
    /// Whether KubeFleet's generator would write it too.
    is_rendered: bool,
    /// It has been written for this revision.
    is_stamped: bool,
    capacity: Capacity,
    /// What the layout has given it so far, and the sum of that.
    listings: Vec<Listing>,
    load: Load,
}

struct Layout<'a, H> {
    /// In the order of writing, but for the master, which is first here.
    targets: Vec<Target>,
    /// The master's slot, which the Works that are not rendered take after.
    master: Slot,
    hub: &'a H,
    policy: &'a Policy,
}

/// `slots` are the rendering's. Fails with a guarded move if a Work would be overfull without it.
pub(super) fn lay_out(
    binding: &Binding,
    slots: Vec<Slot>,
    works: &[Arc<Work>],
    hub: &impl Hub,
    policy: &Policy,
) -> Result<LaidOut, Box<Move>> {
    let live: Vec<_> = works.iter().filter(|work| work.is_live_on(&binding.spec.target_cluster)).collect();
    let unrendered: Vec<_> = live.iter().filter(|work| slots.iter().all(|slot| slot.key != work.key)).collect();
    let has_no_choice = live.is_empty() || slots.len() == 1 && unrendered.is_empty();
    let Some((master, parts)) = slots.split_last().filter(|_| !has_no_choice) else {
        return Ok(LaidOut { slots, evictions: Vec::new() });
    };
    let rendered = || [master].into_iter().chain(parts);
    let mut targets: Vec<_> = rendered().map(|slot| Target::new(slot.clone(), true, policy)).collect();
    targets.extend(unrendered.iter().map(|work| Target::new(master.sibling(&work.key, Some(work)), false, policy)));
    let mut layout = Layout { targets, master: master.clone(), hub, policy };
    let listings = listings_of(rendered());
    let in_revision = listings.iter().map(|listing| listing.manifest.token).collect();

    // Until every Work is written, a Work that is may yet gain or lose an object without that being a mismatch.
    let has_lost_one = works.iter().any(|work| work.terminating && master.has_stamps(work));
    let is_written = !has_lost_one && layout.targets.iter().all(|target| target.is_stamped);

    let new_objects = layout.keep_held_objects(listings);
    layout.send_consenting_objects_home();
    layout.place_new_objects(new_objects);
    let evictions = if is_written { Vec::new() } else { layout.relieve_overfull_works()? };
    Ok(LaidOut { slots: layout.into_slots(is_written, &in_revision), evictions })
}

fn listings_of<'a>(rendered: impl Iterator<Item = &'a Slot>) -> Vec<Listing> {
    let manifests = rendered.flat_map(|slot| slot.wanted.manifests.iter().map(move |manifest| (manifest, &slot.key)));
    manifests
        .enumerate()
        .map(|(position, (manifest, home))| Listing { position, manifest: manifest.clone(), home: home.clone() })
        .collect()
}

impl Target {
    fn new(slot: Slot, is_rendered: bool, policy: &Policy) -> Self {
        let is_stamped = slot.existing.as_ref().is_some_and(|work| slot.has_stamps(work));
        let capacity = Capacity::new(Load::of(slot.wanted.manifests.iter().map(Arc::as_ref)), policy);
        Self { slot, is_rendered, is_stamped, capacity, listings: Vec::new(), load: Load::default() }
    }

    fn key(&self) -> &Key {
        &self.slot.key
    }

    fn lists(&self, object: Token, flags: u64) -> bool {
        self.slot.existing.as_ref().is_some_and(|work| work.spec.objects.has(object, flags))
    }

    fn has_room_for(&self, listing: &Listing) -> bool {
        self.capacity.has_room_for(self.load.with(&listing.manifest))
    }

    /// A single object has nowhere better to go.
    fn is_overfull(&self) -> bool {
        self.load.count > 1 && self.capacity.is_exceeded_by(self.load)
    }

    fn takes_others_objects(&self) -> bool {
        self.slot.wanted.labels.envelope.is_none() && self.slot.awaited.is_none()
    }
}

impl<H: Hub> Layout<'_, H> {
    fn target(&self, key: &Key) -> Option<&Target> {
        self.targets.iter().find(|target| target.key() == key)
    }

    /// Adds the Work if it is a new one.
    fn put(&mut self, listing: Listing, key: &Key) {
        if self.target(key).is_none() {
            self.targets.push(Target::new(self.master.sibling(key, None), false, self.policy));
        }
        if let Some(target) = self.targets.iter_mut().find(|target| target.key() == key) {
            target.load = target.load.with(&listing.manifest);
            target.listings.push(listing);
        }
    }

    fn relocate(&mut self, listing: Listing, from: &Key, to: &Key) {
        if let Some(target) = self.targets.iter_mut().find(|target| target.key() == from) {
            target.load = target.load.without(&listing.manifest);
            target.listings.retain(|other| other.position != listing.position);
        }
        self.put(listing, to);
    }

    /// The Works that hold an object, by name. `copies` is how often the revision lists it.
    fn holders(&self, object: Token, copies: usize) -> Vec<Key> {
        // A status counts only if no spec lists the object: the member has not yet seen it go.
        let mut holders: Vec<_> =
            self.targets.iter().filter(|target| target.lists(object, IN_SPEC | IN_STATUS)).collect();
        prefer(&mut holders, |target| target.lists(object, IN_SPEC));
        // What has been written for this revision stands, whatever the member reports of it later.
        let is_settled = holders.len() <= copies && holders.iter().all(|target| target.is_stamped);
        if !is_settled {
            prefer(&mut holders, |target| target.lists(object, APPLIED));
        }
        let mut keys: Vec<_> = holders.into_iter().map(|target| target.key().clone()).collect();
        keys.sort();
        keys
    }

    /// A held object stays with its holder, and its further copies go home. Returns the objects that nothing holds.
    fn keep_held_objects(&mut self, listings: Vec<Listing>) -> Vec<Listing> {
        let mut by_object = BTreeMap::<Token, Vec<Listing>>::new();
        for listing in listings {
            by_object.entry(listing.manifest.token).or_default().push(listing);
        }
        let mut new_objects = Vec::new();
        for (object, copies) in by_object {
            let holders = self.holders(object, copies.len());
            if holders.is_empty() {
                new_objects.extend(copies);
            } else {
                self.share_out(copies, holders);
            }
        }
        new_objects.sort_by_key(|listing| listing.position);
        new_objects
    }

    /// A holder takes the last copy whose home it is, so that one away from home always gets the same copy, the first.
    fn share_out(&mut self, mut copies: Vec<Listing>, holders: Vec<Key>) {
        let mut holders_away_from_home = Vec::new();
        for holder in holders {
            match copies.iter().rposition(|copy| copy.home == holder) {
                Some(own) => self.put(copies.remove(own), &holder),
                None => holders_away_from_home.push(holder),
            }
        }
        let mut holders = holders_away_from_home.into_iter();
        for copy in copies {
            let work = holders.next().unwrap_or_else(|| copy.home.clone());
            self.put(copy, &work);
        }
    }

    /// Consent acts with a new revision, and only if the home can take the object.
    fn send_consenting_objects_home(&mut self) {
        let mut consenting = Vec::new();
        for holder in self.targets.iter().filter(|target| !target.is_stamped) {
            let leaves =
                |listing: &&Listing| listing.home != *holder.key() && listing.manifest.consents_to(&listing.home);
            consenting
                .extend(holder.listings.iter().filter(leaves).map(|listing| (listing.clone(), holder.key().clone())));
        }
        consenting.sort_by_key(|(listing, _)| listing.position);
        for (listing, holder) in consenting {
            let home = listing.home.clone();
            if self.target(&home).is_some_and(|home| !home.capacity.is_exceeded_by(home.load.with(&listing.manifest))) {
                self.relocate(listing, &holder, &home);
            }
        }
    }

    fn place_new_objects(&mut self, new_objects: Vec<Listing>) {
        for listing in new_objects {
            let work = self.work_with_room(&listing, None);
            self.put(listing, &work);
        }
    }

    /// Its home, else the first Work by name that is no envelope's, else a new one.
    fn work_with_room(&self, listing: &Listing, except: Option<&Key>) -> Key {
        let with_room =
            || self.targets.iter().filter(|target| Some(target.key()) != except && target.has_room_for(listing));
        let home = with_room().map(Target::key).find(|key| **key == listing.home);
        let first = || with_room().filter(|target| target.takes_others_objects()).map(Target::key).min();
        home.or_else(first).cloned().unwrap_or_else(|| self.free_name())
    }

    /// The lowest `<base>-<n>` that no Work has.
    fn free_name(&self) -> Key {
        let master = &self.master.key;
        let base = master.name().strip_suffix("work").unwrap_or_default();
        let mut keys = (0..).map(|number| Key::new(master.namespace(), &format!("{base}{number}")));
        keys.find(|key| self.target(key).is_none() && self.hub.work(key).is_none()).unwrap_or_else(|| master.clone())
    }

    fn relieve_overfull_works(&mut self) -> Result<Vec<Move>, Box<Move>> {
        let overfull = self.targets.iter().filter(|target| target.is_overfull());
        let overfull: Vec<_> = overfull.map(|target| (target.key().clone(), target.listings.clone())).collect();
        let mut evictions = Vec::new();
        for (work, listings) in overfull {
            evictions.extend(self.relieve(&work, listings)?);
        }
        Ok(evictions)
    }

    /// The largest objects that may be recreated go elsewhere, until the Work is no longer overfull.
    fn relieve(&mut self, work: &Key, mut listings: Vec<Listing>) -> Result<Vec<Move>, Box<Move>> {
        let is_overfull = |layout: &Self| layout.target(work).is_some_and(Target::is_overfull);
        listings.sort_by_key(|listing| (Reverse(listing.manifest.json().len()), listing.position));
        let (mut evictions, mut refused) = (Vec::new(), None);
        for listing in listings {
            if !is_overfull(self) {
                break;
            }
            let (manifest, to) = (listing.manifest.clone(), self.work_with_room(&listing, Some(work)));
            let moving = |cause| Move { object: (*manifest.id).clone(), from: work.clone(), to: to.clone(), cause };
            if self.policy.guard.covers(&manifest.id.kind) && !manifest.consents_to(&to) {
                refused.get_or_insert_with(|| moving(Cause::Overfull));
            } else {
                evictions.push(moving(Cause::Evicted));
                self.relocate(listing, work, &to);
            }
        }
        match refused {
            Some(refused) if is_overfull(self) => Err(refused.into()),
            _ => Ok(evictions),
        }
    }

    /// Every rendered Work exists, even if empty. Any other stays for as long as it holds a wanted object.
    fn into_slots(self, is_written: bool, in_revision: &HashSet<Token>) -> Vec<Slot> {
        let wanted = self.targets.into_iter().filter(|target| target.is_rendered || !target.listings.is_empty());
        let mut slots: Vec<_> = wanted.map(|target| target.into_slot(is_written, in_revision)).collect();
        // The master goes last, so that its stamps vouch for the others.
        slots.rotate_left(1);
        slots
    }
}

impl Target {
    fn into_slot(self, is_written: bool, in_revision: &HashSet<Token>) -> Slot {
        let Self { mut slot, mut listings, is_stamped, .. } = self;
        listings.sort_by_key(|listing| listing.position);
        let displaced = listings.iter().filter(|listing| listing.home != slot.key).count() as u32;
        if displaced > 0 || listings.len() != slot.wanted.manifests.len() {
            let labels = WorkLabels { displaced, ..slot.wanted.labels.clone() };
            let manifests = listings.into_iter().map(|listing| listing.manifest).collect();
            slot.wanted = WantedWork::new(slot.wanted.name.clone(), labels, manifests);
        }
        if let Some(work) = &slot.existing
            && is_stamped
            && !is_written
            && !work.has_manifests_of(&slot.wanted)
        {
            let listed: HashSet<_> = work.spec.objects.having(IN_SPEC).map(|(token, _)| token).collect();
            slot.is_unfinished = listed != slot.wanted.manifests.iter().map(|manifest| manifest.token).collect()
                && listed.is_subset(in_revision);
        }
        slot
    }
}

/// Keeps only those that pass the test, unless none does.
fn prefer<T>(candidates: &mut Vec<T>, test: impl Fn(&T) -> bool) {
    if candidates.iter().any(&test) {
        candidates.retain(test);
    }
}
