//! What an overfull Work gives up.

use std::cmp::Reverse;

use super::{Layout, Listing, Target};
use crate::{
    Harm, Hub, Key,
    hand_over::{Proposal, Purpose, Transfer},
    plan::object_move::{Cause, Move},
    work::objects::{DELETABLE, IN_SPEC, IN_STATUS, ONLY_COMPARED, OWNED},
};

impl<H: Hub> Layout<'_, H> {
    pub(super) fn relieve_overfull_works(&mut self) -> Result<Vec<Move>, Box<Move>> {
        let overfull = self.targets.iter().filter(|target| target.is_overfull());
        let overfull: Vec<_> = overfull
            .map(|target| (target.key().clone(), self.candidates(target)))
            .collect();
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
            let Some(holder) = self.target(work).filter(|holder| holder.is_overfull()) else {
                break;
            };
            let proposed = self.way_out(holder, &listing);
            if matches!(proposed.cause, Cause::Overfull | Cause::Unapplied) {
                refused.get_or_insert(proposed);
            } else {
                self.relocate(listing, work, &proposed.to);
                moves.push(proposed);
            }
        }
        match refused {
            Some(refused) if self.target(work).is_some_and(Target::is_overfull) => {
                Err(refused.into())
            }
            _ => Ok(moves),
        }
    }

    fn way_out(&self, holder: &Target, listing: &Listing) -> Move {
        let (manifest, from) = (&listing.manifest, holder.key());
        let moving = |to, cause| Move {
            object: (*manifest.id).clone(),
            from: from.clone(),
            to,
            cause,
        };
        if self.can_give_up(holder, listing) {
            // A taker first gets the manifests as they are stored, and we know only the size of them all.
            let fits = |taker: &Target| {
                taker
                    .slot
                    .stored_load()
                    .plus(holder.slot.stored_load())
                    .bytes_with_status()
                    <= self.policy.max_work_bytes
                    || taker.stored().is_none()
            };
            let to = self.work_with_room(listing, |taker| {
                taker.key() != from && self.can_take(taker) && fits(taker)
            });
            return moving(to, Cause::HandedOver);
        }
        let to = self.work_with_room(listing, |target| target.key() != from);
        let cause = if self.is_unowned(holder, listing) {
            Cause::Unowned
        } else if !holder.can_let_go(listing.object()) {
            Cause::Unapplied
        } else if manifest.consents_to(&to) || self.needs_no_consent(holder, listing) {
            Cause::Evicted
        } else {
            Cause::Overfull
        };
        moving(to, cause)
    }

    /// The member has never taken the object for this Work, so another can have it at no cost.
    fn is_unowned(&self, holder: &Target, listing: &Listing) -> bool {
        let object = listing.object();
        let is_refused = holder.lists(object, IN_STATUS)
            && !holder.lists(object, OWNED | DELETABLE | ONLY_COMPARED);
        // A plan that broke off may have moved it already.
        let has_moved = holder.is_stamped && !holder.lists(object, IN_SPEC | OWNED | DELETABLE);
        !self.claimed_owners.contains_key(&object)
            && (is_refused && holder.lists(object, IN_SPEC) || has_moved)
    }

    /// Under ReportDiff the member deletes nothing. A guarded kind still needs consent, since the object may be this
    /// Work's from before, and no other could then apply it.
    fn needs_no_consent(&self, holder: &Target, listing: &Listing) -> bool {
        let only_compares = self.binding.reports_diff()
            && holder.stored().is_some_and(|work| work.spec.reports_diff);
        only_compares && !self.policy.guard.covers(&listing.manifest.id.kind)
    }

    /// First those that its spec lacks, since a plan that broke off may have moved them already. Then those that can be
    /// handed over, and then the rest, each from the largest down. Of those that are handed over, the ones that a second
    /// field manager can't harm come first, if they make enough room.
    fn candidates(&self, holder: &Target) -> Vec<Listing> {
        let is_harmless = |listing: &Listing| {
            self.can_give_up(holder, listing) && Harm::to(&listing.manifest, self.binding).is_none()
        };
        let harmless = holder
            .listings
            .iter()
            .filter(|listing| is_harmless(listing));
        let are_enough = holder.can_grow_to(
            harmless.fold(holder.load, |load, listing| load.without(&listing.manifest)),
        );
        let mut listings = holder.listings.clone();
        listings.sort_by_key(|listing| {
            let is_in_spec = holder.lists(listing.object(), IN_SPEC);
            let is_first_choice = are_enough && is_harmless(listing);
            let size = Reverse(listing.manifest.json().len());
            (
                is_in_spec,
                !is_first_choice,
                !self.can_give_up(holder, listing),
                size,
                listing.position,
            )
        });
        listings
    }

    /// A hand-over has one giver, so other overfull Works wait for the next plan.
    pub(super) fn hand_over_for(&self, relief: &[Move]) -> Option<Proposal> {
        let handed_over = || {
            relief
                .iter()
                .filter(|found| found.cause == Cause::HandedOver)
        };
        let giver = self.target(&handed_over().next()?.from)?.stored()?.clone();
        let transfer = |found: &Move| Transfer {
            object: found.object.clone(),
            to: found.to.name().into(),
        };
        let transfers = handed_over()
            .filter(|found| found.from == giver.key)
            .map(transfer)
            .collect();
        Some(Proposal {
            purpose: Purpose::Relief,
            giver,
            transfers,
            released: Vec::new(),
        })
    }
}
