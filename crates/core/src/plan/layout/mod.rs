//! Keeps each object in the Work that holds it, since a member deletes an object that passes from one Work to another.
//!
//! An object's *home* is the Work that KubeFleet's rendering gives it, and its *holder* is the live Work that has it now.
//! An object in another Work than its home is a *guest* there. Layout needs no state beyond the Works, and changes nothing
//! while every object is at home or new.

mod holders;
mod homecoming;
mod intact;
mod relief;
mod target;

use std::{collections::BTreeMap, sync::Arc};

use self::target::{Listing, Target};
use super::{Hub, matching::Slot, object_move::Move};
use crate::{
    Binding, Key, Layout as Choice, Policy, Work,
    hand_over::{Obstacle, Proposal, departure_from},
    work::objects::{IN_SPEC, Token},
};

#[derive(Default)]
pub(super) struct LaidOut {
    /// In the order of writing.
    pub slots: Vec<Slot>,
    /// What overfull Works give up.
    pub relief: Vec<Move>,
    /// What must be handed over before the slots are written, or else what can go home once they are.
    pub hand_over: Option<Proposal>,
    /// An object that had a place in this revision's layout is in no Work.
    pub restores_objects: bool,
}

/// The revision's listings of each object, in its order.
type Objects = BTreeMap<Token, Vec<Listing>>;

struct Layout<'a, H> {
    /// In the order of writing, but for the master, which is first here.
    targets: Vec<Target>,
    /// The master's slot, which the Works that are not rendered take after.
    master: Slot,
    /// The Works that the member has named as the owners of objects.
    claimed_owners: BTreeMap<Token, Key>,
    binding: &'a Binding,
    hub: &'a H,
    policy: &'a Policy,
}

/// `slots` are the rendering's. Fails with a move that is not allowed if a Work would be overfull without it.
pub(super) fn lay_out(
    binding: &Binding,
    slots: Vec<Slot>,
    works: &[Arc<Work>],
    hub: &impl Hub,
    policy: &Policy,
) -> Result<LaidOut, Box<Move>> {
    let live: Vec<_> = works
        .iter()
        .filter(|work| work.is_live_on(&binding.spec.target_cluster))
        .collect();
    let Some((master, parts)) = slots
        .split_last()
        .filter(|_| has_a_choice(&slots, &live, policy))
    else {
        return Ok(LaidOut {
            slots,
            ..LaidOut::default()
        });
    };
    let rendered = || [master].into_iter().chain(parts);
    let unrendered = live
        .iter()
        .filter(|work| slots.iter().all(|slot| slot.key != work.key));
    let mut targets: Vec<_> = rendered()
        .map(|slot| Target::new(slot.clone(), true, policy))
        .collect();
    targets.extend(
        unrendered.map(|work| Target::new(master.sibling(&work.key, Some(work)), false, policy)),
    );
    let mut layout = Layout {
        targets,
        master: master.clone(),
        claimed_owners: BTreeMap::new(),
        binding,
        hub,
        policy,
    };
    let objects = objects_of(rendered());

    layout.find_intact_works(&objects);
    layout.accept_claims();
    let new_objects = layout.keep_held_objects(objects);
    layout.send_consenting_objects_home();
    let restores_objects = new_objects.iter().any(|listing| layout.is_lost(listing));
    layout.place_new_objects(new_objects);
    let relief = layout.relieve_overfull_works()?;
    let hand_over = layout
        .hand_over_for(&relief)
        .or_else(|| layout.homecoming());
    Ok(LaidOut {
        slots: layout.into_slots(),
        relief,
        hand_over,
        restores_objects,
    })
}

/// Whether the result can be anything but the rendering. Under KubeFleet's layout, objects that are away from home stay
/// there until they are handed over.
fn has_a_choice(slots: &[Slot], live: &[&Arc<Work>], policy: &Policy) -> bool {
    if live.iter().any(|work| work.labels.marks.is_marked()) {
        return true;
    }
    match (policy.layout, slots, live) {
        (Choice::Stable, _, []) => false,
        (Choice::Stable, [slot], [work]) => slot.key != work.key,
        (Choice::Stable, ..) => true,
        (Choice::KubeFleet, ..) => live.iter().flat_map(|work| work.claims()).any(|claim| {
            live.iter()
                .any(|owner| owner.name() == claim.owner && !owner.lists(claim.object, IN_SPEC))
        }),
    }
}

fn objects_of<'a>(rendered: impl Iterator<Item = &'a Slot>) -> Objects {
    let manifests = rendered.flat_map(|slot| {
        slot.wanted
            .manifests
            .iter()
            .map(move |manifest| (manifest, &slot.key))
    });
    let mut objects = Objects::new();
    for (position, (manifest, home)) in manifests.enumerate() {
        let listing = Listing {
            position,
            manifest: manifest.clone(),
            home: home.clone(),
            is_repeated: false,
        };
        objects.entry(manifest.token).or_default().push(listing);
    }
    objects
        .values_mut()
        .filter(|copies| copies.len() > 1)
        .flatten()
        .for_each(|copy| copy.is_repeated = true);
    objects
}

impl<H: Hub> Layout<'_, H> {
    fn target(&self, key: &Key) -> Option<&Target> {
        self.targets.iter().find(|target| target.key() == key)
    }

    /// Adds the Work if it is a new one.
    fn put(&mut self, listing: Listing, key: &Key) {
        if self.target(key).is_none() {
            self.targets.push(Target::new(
                self.master.sibling(key, None),
                false,
                self.policy,
            ));
        }
        if let Some(target) = self.targets.iter_mut().find(|target| target.key() == key) {
            target.add(listing);
        }
    }

    fn relocate(&mut self, listing: Listing, from: &Key, to: &Key) {
        if let Some(target) = self.targets.iter_mut().find(|target| target.key() == from) {
            target.remove(&listing);
        }
        self.put(listing, to);
    }

    /// Consent acts with a new revision, and only if the holder's member would delete the object and its home can take it.
    fn send_consenting_objects_home(&mut self) {
        let mut consenting = Vec::new();
        for holder in self.targets.iter().filter(|target| !target.is_frozen) {
            let leaves = |guest: &&Listing| {
                let object = guest.object();
                // A holder that was written for this revision has decided already: it kept the object, or dropped it.
                let has_kept_it = holder.is_stamped && holder.lists(object, IN_SPEC);
                guest.manifest.consents_to(&guest.home) && !has_kept_it && holder.can_let_go(object)
            };
            consenting.extend(
                holder
                    .guests()
                    .filter(leaves)
                    .map(|guest| (guest.clone(), holder.key().clone())),
            );
        }
        consenting.sort_by_key(|(guest, _)| guest.position);
        for (guest, holder) in consenting {
            let home = guest.home.clone();
            if self
                .target(&home)
                .is_some_and(|home| home.can_grow_to(home.load.with(&guest.manifest)))
            {
                self.relocate(guest, &holder, &home);
            }
        }
    }

    /// For an object that nothing holds: its home was written for this revision, and counts on another Work to have it.
    fn is_lost(&self, listing: &Listing) -> bool {
        self.target(&listing.home)
            .is_some_and(|home| home.is_stamped && home.has_left_out(listing))
    }

    fn place_new_objects(&mut self, new_objects: Vec<Listing>) {
        for listing in new_objects {
            // That the object is missing is part of its home's mismatch, and no other Work may make up for it.
            let is_held_back = self
                .target(&listing.home)
                .is_some_and(|home| home.is_frozen)
                && !self.is_lost(&listing);
            let work = if is_held_back {
                listing.home.clone()
            } else {
                self.work_with_room(&listing, |_| true)
            };
            self.put(listing, &work);
        }
    }

    /// Its home, else the first Work by name that is no envelope's, else a new one.
    fn work_with_room(&self, listing: &Listing, is_eligible: impl Fn(&Target) -> bool) -> Key {
        let with_room = || {
            self.targets
                .iter()
                .filter(|target| is_eligible(target) && target.has_room_for(listing))
        };
        let home = with_room()
            .map(Target::key)
            .find(|key| **key == listing.home);
        let first = || {
            with_room()
                .filter(|target| target.takes_guests())
                .map(Target::key)
                .min()
        };
        home.or_else(first)
            .cloned()
            .unwrap_or_else(|| self.free_name())
    }

    fn can_give(&self, holder: &Target, listing: &Listing) -> bool {
        let is_free =
            |work: &Arc<Work>| Obstacle::to_giving(self.binding, work, listing.object()).is_none();
        !holder.is_frozen && !listing.is_repeated && holder.stored().is_some_and(is_free)
    }

    fn can_give_up(&self, holder: &Target, listing: &Listing) -> bool {
        let is_free = |work: &Arc<Work>| {
            Obstacle::to_giving_up(self.binding, work, listing.object()).is_none()
        };
        !holder.is_frozen && !listing.is_repeated && holder.stored().is_some_and(is_free)
    }

    fn can_take(&self, taker: &Target) -> bool {
        let is_free = |work: &Arc<Work>| Obstacle::to_taking(self.binding, work).is_none();
        !taker.is_frozen && taker.slot.awaited.is_none() && taker.stored().is_none_or(is_free)
    }

    /// The lowest `<base>-<n>` that no Work has.
    fn free_name(&self) -> Key {
        let master = &self.master.key;
        let base = master.name().strip_suffix("work").unwrap_or_default();
        let mut keys = (0..).map(|number| Key::new(master.namespace(), &format!("{base}{number}")));
        let is_free =
            |key: &Key| self.hub.work(key).is_none() && departure_from(key, self.hub).is_none();
        keys.find(|key| self.target(key).is_none() && is_free(key))
            .unwrap_or_else(|| master.clone())
    }

    fn into_slots(self) -> Vec<Slot> {
        let guests: Vec<_> = self
            .targets
            .iter()
            .flat_map(Target::guests)
            .cloned()
            .collect();
        let wanted = self.targets.into_iter().filter(Target::is_wanted);
        let mut slots: Vec<_> = wanted.map(|target| target.into_slot(&guests)).collect();
        // The master goes last, so that its stamps vouch for the others.
        slots.rotate_left(1);
        slots
    }
}
