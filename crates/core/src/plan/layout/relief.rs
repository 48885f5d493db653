//! What an overfull Work gives up.

use std::cmp::Reverse;

use super::{Layout, Listing, Target};
use crate::{
    Hub, Key,
    objects::IN_SPEC,
    plan::object_move::{Cause, Move},
};

impl<H: Hub> Layout<'_, H> {
    pub(super) fn relieve_overfull_works(&mut self) -> Result<Vec<Move>, Box<Move>> {
        let overfull = self.targets.iter().filter(|target| target.is_overfull());
        let overfull: Vec<_> = overfull.map(|target| (target.key().clone(), candidates(target))).collect();
        let mut moves = Vec::new();
        for (work, candidates) in overfull {
            moves.extend(self.relieve(&work, candidates)?);
        }
        Ok(moves)
    }

    /// Objects go elsewhere until the Work is no longer overfull.
    fn relieve(&mut self, work: &Key, candidates: Vec<Listing>) -> Result<Vec<Move>, Box<Move>> {
        let (mut moves, mut refused) = (Vec::new(), None);
        for listing in candidates {
            let Some(holder) = self.target(work).filter(|holder| holder.is_overfull()) else { break };
            let proposed = self.way_out(holder, &listing);
            if matches!(proposed.cause, Cause::Overfull | Cause::Unapplied) {
                refused.get_or_insert(proposed);
            } else {
                self.relocate(listing, work, &proposed.to);
                moves.push(proposed);
            }
        }
        match refused {
            Some(refused) if self.target(work).is_some_and(Target::is_overfull) => Err(refused.into()),
            _ => Ok(moves),
        }
    }

    fn way_out(&self, holder: &Target, listing: &Listing) -> Move {
        let (manifest, from) = (&listing.manifest, holder.key());
        let to = self.work_with_room(listing, |target| target.key() != from);
        let cause = if !holder.can_let_go(listing.object()) {
            Cause::Unapplied
        } else if self.policy.guard.covers(&manifest.id.kind) && !manifest.consents_to(&to) {
            Cause::Overfull
        } else {
            Cause::Evicted
        };
        Move { object: (*manifest.id).clone(), from: from.clone(), to, cause }
    }
}

/// First those that its spec lacks, since a plan that broke off may have evicted them already. Then the largest.
fn candidates(holder: &Target) -> Vec<Listing> {
    let mut listings = holder.listings.clone();
    listings.sort_by_key(|listing| {
        (holder.lists(listing.object(), IN_SPEC), Reverse(listing.manifest.json().len()), listing.position)
    });
    listings
}
