//! Finds the Work on the hub that each wanted Work is.

use std::{collections::HashSet, sync::Arc};

use workgen_api::keys;

use super::{Hub, object_move::Move};
use crate::{
    Binding, Key, WantedWork, Work, WorkLabels,
    hand_over::departure_from,
    validate::{is_name, is_namespace},
    work::load::Load,
};

#[derive(Clone)]
pub(super) struct Slot {
    pub key: Key,
    pub wanted: Arc<WantedWork>,
    /// The binding's own live Work.
    pub existing: Option<Arc<Work>>,
    /// A terminating Work that must go first, or the record of one that is leaving.
    pub awaited: Option<Arc<Work>>,
    /// The Work is as some layout of this revision wrote it, so other objects in it are no mismatch.
    pub is_intact: bool,
}

impl Slot {
    pub fn has_stamps(&self, work: &Work) -> bool {
        work.labels.stamps.matches(&self.wanted.labels.stamps)
    }

    pub fn stored_load(&self) -> Load {
        self.existing
            .as_ref()
            .map(|work| work.spec.load)
            .unwrap_or_default()
    }

    /// A slot for a Work that is not rendered. It has this one's stamps, and keeps any envelope labels of its own.
    pub fn sibling(&self, key: &Key, existing: Option<&Arc<Work>>) -> Self {
        let envelope = existing.and_then(|work| work.labels.envelope.clone());
        let wanted = WantedWork::new(
            key.name().into(),
            WorkLabels {
                envelope,
                ..self.wanted.labels.clone()
            },
            Vec::new(),
        );
        Self {
            key: key.clone(),
            wanted,
            existing: existing.cloned(),
            awaited: None,
            is_intact: false,
        }
    }
}

pub(super) enum Unmatched {
    Invalid(String),
    Duplicates(Key, String),
    Foreign(Arc<Work>, String),
    Undecodable(Arc<Work>),
    Overfull(Box<Move>),
}

pub(super) fn assign(
    binding: &Binding,
    wanted: &[Arc<WantedWork>],
    works: &[Arc<Work>],
    hub: &impl Hub,
) -> Result<Vec<Slot>, Unmatched> {
    let namespace = binding.member_namespace();
    if !is_namespace(&namespace) {
        return Err(Unmatched::Invalid(format!(
            "{namespace:?} can't be the name of a member namespace"
        )));
    }
    let own: Vec<_> = works
        .iter()
        .filter(|work| work.key.namespace() == namespace)
        .collect();
    let mut taken = HashSet::new();
    let mut slots = Vec::with_capacity(wanted.len());
    for wanted in wanted {
        let key =
            envelope_work(wanted, &own)?.unwrap_or_else(|| Key::new(&namespace, &wanted.name));
        if !is_name(key.name()) {
            return Err(Unmatched::Invalid(format!(
                "{:?} can't be a Work's name, which takes up to 253 lower-case letters, digits, '-' and '.'",
                key.name()
            )));
        }
        if !taken.insert(key.clone()) {
            return Err(Unmatched::Invalid(format!(
                "the revision gives two Works the name {}",
                key.name()
            )));
        }
        let holder = own
            .iter()
            .find(|work| work.key == key)
            .map(|&work| work.clone())
            .or_else(|| hub.work(&key));
        let departure = departure_from(&key, hub);
        let (existing, awaited) = match holder {
            _ if departure.is_some() => (None, departure),
            None => (None, None),
            Some(work) if work.terminating => (None, Some(work)),
            Some(work) if work.undecodable.is_some() => return Err(Unmatched::Undecodable(work)),
            Some(work) if work.labels.owner.as_ref() == Some(&binding.key) => (Some(work), None),
            Some(work) => {
                let message = describe_foreign(binding, &work, hub);
                return Err(Unmatched::Foreign(work, message));
            }
        };
        slots.push(Slot {
            key,
            wanted: wanted.clone(),
            existing,
            awaited,
            is_intact: false,
        });
    }
    Ok(slots)
}

/// An envelope's Work is known by its labels, whatever its name.
fn envelope_work(wanted: &WantedWork, own: &[&Arc<Work>]) -> Result<Option<Key>, Unmatched> {
    let Some(envelope) = &wanted.labels.envelope else {
        return Ok(None);
    };
    let mut matches: Vec<_> = own
        .iter()
        .filter(|work| work.labels.envelope.as_ref() == Some(envelope))
        .collect();
    matches.sort_by_key(|work| (work.terminating, &work.key));
    let live: Vec<_> = matches
        .iter()
        .filter(|work| !work.terminating)
        .map(|work| work.name())
        .collect();
    match matches.first() {
        Some(first) if live.len() > 1 => {
            let message = format!(
                "several Works hold {} {}: {}. Delete all but the one whose objects the member has applied",
                envelope.kind.as_str(),
                Key::new(&envelope.namespace, &envelope.name),
                live.join(", ")
            );
            Err(Unmatched::Duplicates(first.key.clone(), message))
        }
        first => Ok(first.map(|work| work.key.clone())),
    }
}

fn describe_foreign(binding: &Binding, work: &Work, hub: &impl Hub) -> String {
    let whose = match &work.labels.owner {
        Some(owner) if hub.has_binding(owner) => {
            return format!(
                "Work {} belongs to {} {owner}",
                work.key,
                owner.binding_kind()
            );
        }
        Some(owner) => format!("belongs to {} {owner}, which is gone", owner.binding_kind()),
        None => "belongs to no binding".into(),
    };
    let scope = if binding.key.is_namespaced() {
        format!("={}", binding.key.namespace())
    } else {
        "-".into()
    };
    format!(
        "Work {} {whose}. To hand it over, relabel it {} label works.v1beta1.placement.kubernetes-fleet.io -n {} {} --overwrite {}={} {}{scope}",
        work.key,
        keys::KUBECTL_ON_THE_HUB,
        work.key.namespace(),
        work.name(),
        keys::OWNER_NAME,
        binding.key.name(),
        keys::OWNER_NAMESPACE,
    )
}
