//! Which Works hold an object, and which of its listings each of them gets.

use super::{Layout, Listing, Objects, Target};
use crate::{
    Hub, Key,
    work::objects::{APPLIED, IN_SPEC, IN_STATUS, OWNED, Token},
};

impl<H: Hub> Layout<'_, H> {
    /// A member keeps its objects' owners when it leaves the fleet, so after it has rejoined only it knows them.
    pub(super) fn accept_claims(&mut self) {
        let free = || self.targets.iter().filter(|target| !target.is_frozen);
        for claim in free()
            .filter_map(Target::stored)
            .flat_map(|work| work.claims())
        {
            let owner = free().find(|target| {
                target
                    .stored()
                    .is_some_and(|work| work.name() == claim.owner)
            });
            // A claim may be old, and a Work that has applied the object would delete it by giving it up.
            let is_applied = |target: &Target| {
                target.lists(claim.object, IN_SPEC) && target.lists(claim.object, APPLIED)
            };
            if let Some(owner) = owner
                && !self.targets.iter().any(is_applied)
            {
                self.claimed_owners
                    .insert(claim.object, owner.key().clone());
            }
        }
    }

    /// A held object stays with its holder, and its further copies go home. Returns the objects that nothing holds.
    pub(super) fn keep_held_objects(&mut self, objects: Objects) -> Vec<Listing> {
        let mut new_objects = Vec::new();
        for (object, copies) in objects {
            let holders = self.holders(object, copies.len());
            if holders.is_empty() {
                new_objects.extend(copies);
            } else {
                share_out(copies, holders)
                    .into_iter()
                    .for_each(|(copy, work)| self.put(copy, &work));
            }
        }
        new_objects.sort_by_key(|listing| listing.position);
        new_objects
    }

    /// The Works that hold an object, by name. `copies` is how often the revision lists it.
    fn holders(&self, object: Token, copies: usize) -> Vec<Key> {
        // A status counts only if no spec lists the object: the member has not yet seen it go.
        let mut holders: Vec<_> = self
            .targets
            .iter()
            .filter(|target| target.lists(object, IN_SPEC | IN_STATUS))
            .collect();
        prefer(&mut holders, |target| target.lists(object, IN_SPEC));
        // What has been written for this revision stands, whatever the member reports of it later.
        let is_settled = holders.len() <= copies && holders.iter().all(|target| target.is_stamped);
        if let Some(owner) = self.claimed_owners.get(&object)
            && !(is_settled && holders.iter().any(|target| target.key() == owner))
        {
            return vec![owner.clone()];
        }
        if !is_settled {
            prefer(&mut holders, |target| target.lists(object, APPLIED));
            prefer(&mut holders, |target| target.lists(object, OWNED));
        }
        let mut keys: Vec<_> = holders
            .into_iter()
            .map(|target| target.key().clone())
            .collect();
        keys.sort();
        keys
    }
}

/// Gives each copy its Work. A holder takes the last copy whose home it is, so that one away from home always gets the
/// same copy, the first.
pub(super) fn share_out(mut copies: Vec<Listing>, holders: Vec<Key>) -> Vec<(Listing, Key)> {
    let (mut shares, mut holders_away_from_home) = (Vec::with_capacity(copies.len()), Vec::new());
    for holder in holders {
        match copies.iter().rposition(|copy| copy.home == holder) {
            Some(own) => shares.push((copies.remove(own), holder)),
            None => holders_away_from_home.push(holder),
        }
    }
    let mut holders = holders_away_from_home.into_iter();
    for copy in copies {
        let work = holders.next().unwrap_or_else(|| copy.home.clone());
        shares.push((copy, work));
    }
    shares
}

/// Keeps only those that pass the test, unless none does.
fn prefer<T>(candidates: &mut Vec<T>, test: impl Fn(&T) -> bool) {
    if candidates.iter().any(&test) {
        candidates.retain(test);
    }
}
