//! Under KubeFleet's layout, the next hand-over that brings displaced objects home.

use std::collections::HashMap;

use super::{Layout, Listing, Target};
use crate::{
    Hub, Key, Layout as Choice,
    hand_over::{Proposal, Purpose, Transfer},
};

impl<H: Hub> Layout<'_, H> {
    pub(super) fn homecoming(&self) -> Option<Proposal> {
        if self.policy.layout != Choice::KubeFleet {
            return None;
        }
        let going_home = self
            .targets
            .iter()
            .find_map(|holder| proposal(holder, self.guests_that_fit_at_home(holder)));
        going_home.or_else(|| self.making_room())
    }

    fn movable_guests<'t>(
        &'t self,
        holder: &'t Target,
    ) -> impl Iterator<Item = (&'t Listing, &'t Target)> {
        let guests = holder
            .guests()
            .filter(move |guest| self.can_give(holder, guest));
        guests.filter_map(|guest| {
            Some((
                guest,
                self.target(&guest.home)
                    .filter(|home| self.can_take(home))?,
            ))
        })
    }

    fn guests_that_fit_at_home(&self, holder: &Target) -> Vec<Transfer> {
        let (mut loads, mut transfers) = (HashMap::new(), Vec::new());
        for (guest, home) in self.movable_guests(holder) {
            let load = loads.entry(home.key()).or_insert(home.load);
            if home.can_grow_to(load.with(&guest.manifest)) {
                *load = load.with(&guest.manifest);
                transfers.push(transfer(guest, home.key()));
            }
        }
        transfers
    }

    /// No guest fits at home, as when two Works are full of each other's objects. So the guests of one such home go to a
    /// spare Work first. A home without guests has room for all its own.
    fn making_room(&self) -> Option<Proposal> {
        let spare = self.free_name();
        let mut full_homes = self
            .targets
            .iter()
            .flat_map(|holder| self.movable_guests(holder))
            .map(|(_, home)| home);
        full_homes.find_map(|home| {
            proposal(
                home,
                self.movable_guests(home)
                    .map(|(guest, _)| transfer(guest, &spare))
                    .collect(),
            )
        })
    }
}

fn transfer(listing: &Listing, to: &Key) -> Transfer {
    Transfer {
        object: (*listing.manifest.id).clone(),
        to: to.name().into(),
    }
}

fn proposal(giver: &Target, transfers: Vec<Transfer>) -> Option<Proposal> {
    let giver = giver.stored().filter(|_| !transfers.is_empty())?.clone();
    Some(Proposal {
        purpose: Purpose::Home,
        giver,
        transfers,
        released: Vec::new(),
    })
}
