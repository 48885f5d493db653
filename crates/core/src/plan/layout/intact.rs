//! Tells a plan that broke off from a mismatch.
//!
//! A Work with this revision's stamps is *intact* if some layout of this revision could have written it: each of its
//! manifests is the revision's, and each object of its own that it lacks was left out on purpose. The layout may give an
//! intact Work other objects at any time. Any other difference is a mismatch.

use super::{Layout, Listing, Objects, Target, holders::share_out};
use crate::{Content, Hub, OnMismatch, Work, work::objects::IN_SPEC};

impl<H: Hub> Layout<'_, H> {
    pub(super) fn find_intact_works(&mut self, objects: &Objects) {
        let verdicts: Vec<_> = self
            .targets
            .iter()
            .map(|target| self.is_intact(target, objects))
            .collect();
        for (target, is_intact) in self.targets.iter_mut().zip(verdicts) {
            target.slot.is_intact = is_intact;
            target.is_frozen =
                target.is_stamped && !is_intact && self.policy.on_mismatch == OnMismatch::Report;
        }
    }

    fn is_intact(&self, target: &Target, objects: &Objects) -> bool {
        let Some(work) = target.stored().filter(|_| target.is_stamped) else {
            return false;
        };
        if work.has_manifests_of(&target.slot.wanted) {
            return true;
        }
        let mut listed = Vec::new();
        for copies in objects.values() {
            let Some(share) = self.stored_share(target, copies) else {
                return false;
            };
            listed.extend(share);
        }
        has_exactly(work, listed)
    }

    /// The copies of an object that a Work's spec stands for. `None` if it lacks one of its own for no known reason.
    fn stored_share(&self, target: &Target, copies: &[Listing]) -> Option<Vec<Listing>> {
        let first = copies.first()?;
        let is_listed = target.lists(first.object(), IN_SPEC);
        if !is_listed && copies.iter().all(|copy| copy.home != *target.key()) {
            return Some(Vec::new());
        }
        let holders = self
            .targets
            .iter()
            .filter(|other| other.lists(first.object(), IN_SPEC));
        let mut holders: Vec<_> = holders.map(|holder| holder.key().clone()).collect();
        holders.sort();
        let mut share = share_out(copies.to_vec(), holders);
        share.retain(|(_, work)| work == target.key());
        let mut share: Vec<_> = share.into_iter().map(|(copy, _)| copy).collect();
        if !is_listed {
            // With an empty share, another Work's spec has the object, which is reason enough.
            return (share.is_empty() || target.has_left_out(first)).then(Vec::new);
        }
        if share.is_empty() && target.is_marked() {
            // The object is on its way from one Work to another, and both list it.
            share.push(first.clone());
        }
        Some(share)
    }
}

/// The order counts, except in an envelope's Work and in one with guests, which a hand-over appends.
fn has_exactly(work: &Work, mut listings: Vec<Listing>) -> bool {
    listings.sort_by_key(|listing| listing.position);
    let content = Content::of(
        listings
            .iter()
            .map(|listing| listing.manifest.digest)
            .collect(),
    );
    if work.labels.envelope.is_some() || work.labels.marks.displaced > 0 {
        content.in_any_order == work.spec.content.in_any_order
    } else {
        content.in_order == work.spec.content.in_order
    }
}
