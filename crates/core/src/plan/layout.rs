//! Keeps each object in the Work that holds it, since a member deletes an object that passes from one Work to another.
//!
//! An object's *home* is the Work that KubeFleet's rendering gives it, and its *holder* is the live Work that has it now.
//! Layout needs no state beyond the Works, and changes nothing while every object is at home or new.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use super::{Hub, Move, matching::Slot, moves::Cause};
use crate::{
    Binding, Key, Manifest, Policy, WantedWork, Work, WorkLabels,
    objects::{APPLIED, IN_SPEC, IN_STATUS, Token},
};

/// KubeFleet's own limit for the manifests of one part.
const PART_BYTES: usize = 800 << 10;
/// What a member's report on one object adds to its Work.
const STATUS_BYTES: usize = 700;
/// A Work with its status must stay this far below the size limit.
const MARGIN_BYTES: usize = 100_000;

pub(super) struct LaidOut {
    /// In the order of writing.
    pub slots: Vec<Slot>,
    pub evictions: Vec<Move>,
}

/// One listing of an object in the revision.
struct Copy {
    manifest: Arc<Manifest>,
    home: usize,
    at: Option<usize>,
}

#[derive(Clone, Copy, Default)]
struct Load {
    bytes: usize,
    count: usize,
}

impl Load {
    fn with(self, manifest: &Manifest) -> Self {
        Self { bytes: self.bytes + manifest.json().len(), count: self.count + 1 }
    }

    fn with_status(self) -> usize {
        self.bytes + self.count * STATUS_BYTES
    }
}

/// A Work that objects can go to.
struct Bin {
    slot: Slot,
    /// What the rendering gives it, if it is rendered.
    rendered: Option<Load>,
    load: Load,
    /// It has been written for this revision.
    is_stamped: bool,
}

struct Layout<'a, H> {
    bins: Vec<Bin>,
    /// In the revision's order.
    copies: Vec<Copy>,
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
    let live = || works.iter().filter(|work| work.is_live_on(&binding.spec.target_cluster));
    let has_slot = |work: &Work| slots.iter().any(|slot| slot.key == work.key);
    let is_trivial = live().next().is_none() || slots.len() == 1 && live().all(|work| has_slot(work));
    let Some(master) = slots.last().filter(|_| !is_trivial).cloned() else {
        return Ok(LaidOut { slots, evictions: Vec::new() });
    };
    let others: Vec<_> =
        live().filter(|work| !has_slot(work)).map(|work| master.sibling(work.key.clone(), Some(work))).collect();
    let mut layout = Layout { bins: Vec::new(), copies: Vec::new(), master, hub, policy };
    let rendered = slots.len();
    // The revision's order has the master first, and the order of writing has it last.
    for slot in slots.into_iter().cycle().skip(rendered - 1).take(rendered) {
        let home = layout.bins.len();
        layout.copies.extend(slot.wanted.manifests.iter().map(|manifest| Copy {
            manifest: manifest.clone(),
            home,
            at: None,
        }));
        let load = slot.wanted.manifests.iter().fold(Load::default(), |load, manifest| load.with(manifest));
        layout.add_bin(slot, Some(load));
    }
    others.into_iter().for_each(|slot| layout.add_bin(slot, None));

    // Until every Work is written, a Work that is may yet gain or lose an object without that being a mismatch.
    let has_lost_one = works.iter().any(|work| work.terminating && layout.master.has_stamps(work));
    let is_written = !has_lost_one && layout.bins.iter().all(|bin| bin.is_stamped);
    layout.keep_held_objects();
    layout.place_new_objects();
    let evictions = if is_written { Vec::new() } else { layout.relieve_overfull_works()? };
    Ok(LaidOut { slots: layout.into_slots(is_written), evictions })
}

impl Slot {
    fn has_stamps(&self, work: &Work) -> bool {
        work.labels.stamps.matches(&self.wanted.labels.stamps)
    }

    /// A slot for a Work that is not rendered. It has this one's stamps, and keeps any envelope labels of its own.
    fn sibling(&self, key: Key, existing: Option<&Arc<Work>>) -> Self {
        let labels = WorkLabels {
            envelope: existing.and_then(|work| work.labels.envelope.clone()),
            ..self.wanted.labels.clone()
        };
        let wanted = WantedWork::new(key.name().into(), labels, Vec::new());
        Self { key, wanted, existing: existing.cloned(), awaited: None, is_unfinished: false }
    }
}

impl Bin {
    fn lists(&self, token: Token, flag: u64) -> bool {
        self.slot.existing.as_ref().is_some_and(|work| work.spec.objects.has(token, flag))
    }
}

impl<H: Hub> Layout<'_, H> {
    fn add_bin(&mut self, slot: Slot, rendered: Option<Load>) {
        let is_stamped = slot.existing.as_ref().is_some_and(|work| slot.has_stamps(work));
        self.bins.push(Bin { slot, rendered, load: Load::default(), is_stamped });
    }

    fn put(&mut self, copy: usize, bin: usize) {
        let Copy { manifest, at, .. } = &mut self.copies[copy];
        if let Some(from) = at.replace(bin) {
            let load = &mut self.bins[from].load;
            (load.bytes, load.count) = (load.bytes - manifest.json().len(), load.count - 1);
        }
        self.bins[bin].load = self.bins[bin].load.with(manifest);
    }

    /// A Work that is no larger than KubeFleet would make it is never overfull: nothing is recreated for its sake.
    fn is_overfull(&self, bin: &Bin, load: Load) -> bool {
        let limit = self.policy.max_work_bytes - MARGIN_BYTES.min(self.policy.max_work_bytes / 2);
        load.with_status() > limit.max(bin.rendered.unwrap_or_default().with_status())
    }

    fn has_room(&self, bin: &Bin, manifest: &Manifest) -> bool {
        let load = bin.load.with(manifest);
        load.bytes <= PART_BYTES.max(bin.rendered.unwrap_or_default().bytes) && !self.is_overfull(bin, load)
    }

    /// Among several Works that list an object, those that have applied it hold it, and if none has, all do.
    fn holders(&self, token: Token, mut listing: Vec<usize>, copies: usize) -> Vec<usize> {
        if listing.iter().any(|bin| self.bins[*bin].lists(token, IN_SPEC)) {
            listing.retain(|bin| self.bins[*bin].lists(token, IN_SPEC));
        }
        // What has been written for this revision stands, whatever the member reports of it later.
        let is_settled = listing.len() <= copies && listing.iter().all(|bin| self.bins[*bin].is_stamped);
        if !is_settled && listing.iter().any(|bin| self.bins[*bin].lists(token, APPLIED)) {
            listing.retain(|bin| self.bins[*bin].lists(token, APPLIED));
        }
        listing.sort_by_key(|bin| &self.bins[*bin].slot.key);
        listing
    }

    fn keep_held_objects(&mut self) {
        let mut objects = BTreeMap::<Token, (Vec<usize>, Vec<usize>)>::new();
        for (position, copy) in self.copies.iter().enumerate() {
            objects.entry(copy.manifest.token).or_default().0.push(position);
        }
        for (position, work) in
            self.bins.iter().enumerate().filter_map(|(position, bin)| Some((position, bin.slot.existing.as_ref()?)))
        {
            for (token, _) in work.spec.objects.having(IN_SPEC | IN_STATUS) {
                objects.entry(token).and_modify(|(_, listing)| listing.push(position));
            }
        }
        for (token, (mut copies, listing)) in objects.into_iter().filter(|(_, (_, listing))| !listing.is_empty()) {
            let mut holders = self.holders(token, listing, copies.len());
            // A holder takes the last copy whose home it is, so that one away from home always gets the same, the first.
            holders.retain(|holder| {
                let own = copies.iter().rposition(|copy| self.copies[*copy].home == *holder);
                own.map(|own| self.put(copies.remove(own), *holder)).is_none()
            });
            for (position, copy) in copies.into_iter().enumerate() {
                self.put(copy, holders.get(position).copied().unwrap_or(self.copies[copy].home));
            }
        }
        for copy in 0..self.copies.len() {
            let Copy { manifest, home, at: Some(at) } = &self.copies[copy] else { continue };
            let goes_home = !self.bins[*at].is_stamped && manifest.consents_to(&self.bins[*home].slot.key);
            if goes_home && !self.is_overfull(&self.bins[*home], self.bins[*home].load.with(manifest)) {
                self.put(copy, *home);
            }
        }
    }

    fn place_new_objects(&mut self) {
        for copy in 0..self.copies.len() {
            if self.copies[copy].at.is_none() {
                let bin = self.bin_with_room(copy);
                self.put(copy, bin);
            }
        }
    }

    /// Its home, else the first Work by name that is no envelope's, else a new one. Never the one that it is in.
    fn bin_with_room(&mut self, copy: usize) -> usize {
        let Copy { manifest, home, at } = &self.copies[copy];
        let fits = |bin: &usize| Some(*bin) != *at && self.has_room(&self.bins[*bin], manifest);
        let is_open = |bin: &usize| {
            self.bins[*bin].slot.wanted.labels.envelope.is_none() && self.bins[*bin].slot.awaited.is_none()
        };
        let elsewhere =
            || (0..self.bins.len()).filter(is_open).filter(fits).min_by_key(|bin| &self.bins[*bin].slot.key);
        Some(*home).filter(fits).or_else(elsewhere).unwrap_or_else(|| {
            let base = self.master.key.name().strip_suffix("work").unwrap_or_default();
            let mut keys = (0..).map(|number| Key::new(self.master.key.namespace(), &format!("{base}{number}")));
            let is_free = |key: &Key| self.bins.iter().all(|bin| bin.slot.key != *key) && self.hub.work(key).is_none();
            let slot = self.master.sibling(keys.find(is_free).unwrap_or_else(|| self.master.key.clone()), None);
            self.add_bin(slot, None);
            self.bins.len() - 1
        })
    }

    fn relieve_overfull_works(&mut self) -> Result<Vec<Move>, Box<Move>> {
        let mut evictions = Vec::new();
        for bin in 0..self.bins.len() {
            let is_overfull = |layout: &Self| {
                layout.bins[bin].load.count > 1 && layout.is_overfull(&layout.bins[bin], layout.bins[bin].load)
            };
            if !is_overfull(self) {
                continue;
            }
            let mut inside: Vec<_> = (0..self.copies.len()).filter(|copy| self.copies[*copy].at == Some(bin)).collect();
            inside.sort_by_key(|copy| Reverse(self.copies[*copy].manifest.json().len()));
            let mut refused = None;
            for copy in inside {
                if !is_overfull(self) {
                    break;
                }
                let (manifest, to) = (self.copies[copy].manifest.clone(), self.bin_with_room(copy));
                let [from, to_key] = [bin, to].map(|bin| self.bins[bin].slot.key.clone());
                let found = Move { object: (*manifest.id).clone(), from, to: to_key, cause: Cause::Evicted };
                if self.policy.guard.covers(&manifest.id.kind) && !manifest.consents_to(&found.to) {
                    refused.get_or_insert(Move { cause: Cause::Overfull, ..found });
                } else {
                    self.put(copy, to);
                    evictions.push(found);
                }
            }
            if let Some(refused) = refused.filter(|_| is_overfull(self)) {
                return Err(refused.into());
            }
        }
        Ok(evictions)
    }

    fn into_slots(self, is_written: bool) -> Vec<Slot> {
        let mut contents = vec![(Vec::new(), 0); self.bins.len()];
        for Copy { manifest, home, at } in &self.copies {
            let (manifests, displaced) = &mut contents[at.unwrap_or(*home)];
            manifests.push(manifest.clone());
            *displaced += u32::from(*at != Some(*home));
        }
        let in_revision = || self.copies.iter().map(|copy| copy.manifest.token).collect::<HashSet<_>>();
        let mut slots = Vec::new();
        for (Bin { mut slot, rendered, is_stamped, .. }, (manifests, displaced)) in self.bins.into_iter().zip(contents)
        {
            if rendered.is_none() && manifests.is_empty() {
                continue;
            }
            if displaced > 0 || manifests.len() != slot.wanted.manifests.len() {
                let labels = WorkLabels { displaced, ..slot.wanted.labels.clone() };
                slot.wanted = WantedWork::new(slot.wanted.name.clone(), labels, manifests);
            }
            if let Some(work) =
                slot.existing.as_ref().filter(|work| is_stamped && !is_written && !work.has_manifests_of(&slot.wanted))
            {
                let listed: HashSet<_> = work.spec.objects.having(IN_SPEC).map(|(token, _)| token).collect();
                slot.is_unfinished = listed != slot.wanted.manifests.iter().map(|manifest| manifest.token).collect()
                    && listed.is_subset(&in_revision());
            }
            slots.push(slot);
        }
        slots.rotate_left(1);
        slots
    }
}
