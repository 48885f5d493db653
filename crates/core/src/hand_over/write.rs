//! A hand-over's writes. They carry manifests that are stored on the hub, so they go on whatever the revision is by then.

use std::sync::Arc;

use serde_json::{Value, json, value::RawValue};
use workgen_api::{ApplyStrategy, DecodeError, Kind, WorkObject, decode, keys};

use super::{HandOver, Purpose};
use crate::{Binding, Key, Marks, ObjectId, Stamps, Work, WorkLabels, json::to_json};

#[derive(Clone, Debug)]
pub struct HandOverWrite {
    pub key: Key,
    /// The Work to update, which must be read, and must still be at this resourceVersion. `None` creates one.
    pub existing: Option<Arc<Work>>,
    /// The Work that manifests are copied from, which must be read, and must still be at this generation.
    pub source: Option<Arc<Work>>,
    change: Change,
}

#[derive(Clone, Debug)]
enum Change {
    Record(Arc<HandOver>),
    Guard,
    Finalizer { is_wanted: bool },
    Take { hand_over: Arc<HandOver>, objects: Vec<ObjectId> },
    BringBack { hand_over: Arc<HandOver>, taken: Vec<ObjectId>, has_member: bool },
}

impl HandOverWrite {
    pub(super) fn record(key: &Key, hand_over: &Arc<HandOver>, giver: &Arc<Work>) -> Self {
        Self {
            key: key.clone(),
            existing: None,
            source: Some(giver.clone()),
            change: Change::Record(hand_over.clone()),
        }
    }

    pub(super) fn guard(work: &Arc<Work>) -> Self {
        Self { key: work.key.clone(), existing: Some(work.clone()), source: None, change: Change::Guard }
    }

    pub(super) fn finalizer(work: &Arc<Work>, is_wanted: bool) -> Self {
        Self { change: Change::Finalizer { is_wanted }, ..Self::guard(work) }
    }

    pub(super) fn take(
        key: &Key,
        taker: Option<&Arc<Work>>,
        record: &Arc<Work>,
        hand_over: &Arc<HandOver>,
        objects: Vec<ObjectId>,
    ) -> Self {
        let change = Change::Take { hand_over: hand_over.clone(), objects };
        Self { key: key.clone(), existing: taker.cloned(), source: Some(record.clone()), change }
    }

    pub(super) fn bring_back(
        key: &Key,
        record: &Arc<Work>,
        hand_over: &Arc<HandOver>,
        taken: Vec<ObjectId>,
        has_member: bool,
    ) -> Self {
        let change = Change::BringBack { hand_over: hand_over.clone(), taken, has_member };
        Self { key: key.clone(), existing: None, source: Some(record.clone()), change }
    }

    /// Whether no other binding of the placement may start a hand-over while this is being written.
    pub fn takes_the_turn(&self) -> bool {
        self.begins().is_some_and(|hand_over| hand_over.purpose == Purpose::Home)
    }

    /// The hand-over that this write begins, if it does.
    pub(crate) fn begins(&self) -> Option<&HandOver> {
        if let Change::Record(hand_over) = &self.change { Some(hand_over) } else { None }
    }

    /// There is one of these for each Work, so they don't count towards a pass's limit.
    pub(crate) fn only_guards(&self) -> bool {
        matches!(self.change, Change::Guard)
    }

    /// The Work as JSON, from `existing` and `source` as just read.
    pub fn body(&self, binding: &Binding, existing: Option<&str>, source: Option<&str>) -> Result<String, DecodeError> {
        let shell = match &self.change {
            Change::BringBack { hand_over, .. } => to_json(&hand_over.giver.shell),
            _ => "{}".into(),
        };
        let mut work: WorkObject = decode(existing.unwrap_or(&shell))?;
        (work.api_version, work.kind) = (Kind::Work.api_version(), Kind::Work.name().into());
        (work.metadata.namespace, work.metadata.name) = (self.key.namespace().into(), self.key.name().into());
        let mut labels = WorkLabels::take_from(&mut work.metadata);
        labels.owner = Some(binding.key.clone());
        labels.placement = Some(binding.placement().into());
        let copies = source.map(decode::<WorkObject>).transpose()?.unwrap_or_default().spec.workload.manifests;

        match &self.change {
            Change::Record(hand_over) => {
                work.metadata.annotations.insert(keys::HAND_OVER.into(), to_json(hand_over));
                labels.marks = Marks::default().guarded();
                work.spec.apply_strategy = Some(applying_nothing());
                work.spec.workload.manifests = copies;
            }
            Change::Guard => labels.marks = labels.marks.guarded(),
            Change::Finalizer { is_wanted } => set_finalizer(&mut work, *is_wanted),
            Change::Take { hand_over, objects } => {
                // The manifests are of the giver's revision, so a taker of another one is of neither now.
                if hand_over.purpose == Purpose::Relief && !labels.stamps.matches(&giver_stamps(hand_over)) {
                    labels.stamps = Stamps::default();
                }
                // The next plan corrects these marks. Until then they balance the giver's.
                labels.marks = labels.marks.and_displaced(objects.len());
                work.spec.apply_strategy = Some(taking_over(hand_over.apply_strategy.clone()));
                work.spec.workload.manifests.extend(copies.into_iter().filter(|copy| is_among(copy, objects)));
            }
            Change::BringBack { hand_over, taken, has_member } => {
                labels.marks = labels.marks.and_elsewhere(taken);
                // It may be deleted before the member has seen it, and the member must hear of that.
                set_finalizer(&mut work, *has_member);
                work.spec.apply_strategy = hand_over.apply_strategy.clone();
                work.spec.workload.manifests = copies.into_iter().filter(|copy| !is_among(copy, taken)).collect();
            }
        }
        labels.put_into(&mut work.metadata);
        Ok(to_json(&work))
    }
}

/// All that it takes to create a Work again, but for its manifests and its strategy.
pub(super) fn shell_of(work: &Work) -> Value {
    // We wrote this text ourselves.
    let mut shell: WorkObject = decode(&work.foreign).unwrap_or_default();
    work.labels.put_into(&mut shell.metadata);
    shell.metadata.finalizers.clear();
    shell.metadata.rest.remove("creationTimestamp");
    json!(shell)
}

fn giver_stamps(hand_over: &HandOver) -> Stamps {
    let mut metadata = serde_json::from_value(hand_over.giver.shell["metadata"].clone()).unwrap_or_default();
    Stamps::take_from(&mut metadata)
}

fn is_among(manifest: &RawValue, objects: &[ObjectId]) -> bool {
    let token = ObjectId::of_json(manifest.get()).token();
    objects.iter().any(|object| object.token() == token)
}

fn set_finalizer(work: &mut WorkObject, is_wanted: bool) {
    work.metadata.finalizers.retain(|finalizer| finalizer != keys::FINALIZER);
    work.metadata.finalizers.extend(is_wanted.then(|| keys::FINALIZER.into()));
}

/// Under ReportDiff alone, the member would still take objects over.
fn applying_nothing() -> ApplyStrategy {
    ApplyStrategy { type_: Some("ReportDiff".into()), when_to_take_over: Some("Never".into()), ..Default::default() }
}

fn taking_over(strategy: Option<ApplyStrategy>) -> ApplyStrategy {
    ApplyStrategy { when_to_take_over: Some("Always".into()), ..strategy.unwrap_or_default() }
}
