//! A hand-over's writes. They carry manifests that are stored on the hub, so they go on whatever the revision is by then.

use std::sync::Arc;

use serde_json::{Value, json, value::RawValue};
use workgen_api::{ApplyStrategy, DecodeError, Kind, Metadata, WorkObject, decode, keys};

use super::{HandOver, Purpose, status_edit::StatusEdit};
use crate::{
    Key, Marks, ObjectId, Stamps, Work, WorkLabels,
    json::to_json,
    work::objects::{Token, Versioned},
};

#[derive(Clone, Debug)]
pub struct HandOverWrite {
    pub key: Key,
    /// The Work to update, which must be read, and must still be at this resourceVersion. `None` creates one.
    pub existing: Option<Arc<Work>>,
    /// The Work that its owner and manifests are copied from, which must be read, and must still be at this generation.
    pub source: Option<Arc<Work>>,
    change: Change,
}

#[derive(Clone, Debug)]
enum Change {
    Record(Arc<HandOver>),
    Guard,
    Bar,
    Finalizer {
        is_wanted: bool,
    },
    Take {
        hand_over: Arc<HandOver>,
        objects: Vec<Token>,
    },
    TakeBack(Vec<Token>),
    BringBack {
        hand_over: Arc<HandOver>,
        taken: Vec<Token>,
        has_member: bool,
    },
    Spare(Vec<Token>),
    Empty {
        spared: Vec<Token>,
    },
    Sweep {
        giver: String,
    },
    Status(StatusEdit),
}

impl HandOverWrite {
    fn update(work: &Arc<Work>, change: Change) -> Self {
        Self {
            key: work.key.clone(),
            existing: Some(work.clone()),
            source: None,
            change,
        }
    }

    fn create(key: &Key, source: &Arc<Work>, change: Change) -> Self {
        Self {
            key: key.clone(),
            existing: None,
            source: Some(source.clone()),
            change,
        }
    }

    pub(super) fn record(key: &Key, hand_over: &Arc<HandOver>, giver: &Arc<Work>) -> Self {
        Self::create(key, giver, Change::Record(hand_over.clone()))
    }

    /// Brings the Work under the policy that keeps KubeFleet's generator away.
    pub(super) fn guard(work: &Arc<Work>) -> Self {
        Self::update(work, Change::Guard)
    }

    /// Keeps the Work from taking objects over. Its own binding's plan ends that.
    pub(super) fn bar(rival: &Arc<Work>) -> Self {
        Self::update(rival, Change::Bar)
    }

    pub(super) fn finalizer(work: &Arc<Work>, is_wanted: bool) -> Self {
        Self::update(work, Change::Finalizer { is_wanted })
    }

    pub(super) fn take(
        key: &Key,
        taker: Option<&Arc<Work>>,
        record: &Arc<Work>,
        hand_over: &Arc<HandOver>,
        objects: Vec<Token>,
    ) -> Self {
        let change = Change::Take {
            hand_over: hand_over.clone(),
            objects,
        };
        Self {
            existing: taker.cloned(),
            ..Self::create(key, record, change)
        }
    }

    pub(super) fn take_back(taker: &Arc<Work>, objects: Vec<Token>) -> Self {
        Self::update(taker, Change::TakeBack(objects))
    }

    pub(super) fn bring_back(
        key: &Key,
        record: &Arc<Work>,
        hand_over: &Arc<HandOver>,
        taken: Vec<Token>,
        has_member: bool,
    ) -> Self {
        Self::create(
            key,
            record,
            Change::BringBack {
                hand_over: hand_over.clone(),
                taken,
                has_member,
            },
        )
    }

    pub(crate) fn spare(work: &Arc<Work>, objects: Vec<Token>) -> Self {
        Self::update(work, Change::Spare(objects))
    }

    /// The marks keep those objects even if someone deletes the record.
    pub(super) fn empty(work: &Arc<Work>, spared: &[Token]) -> Self {
        Self::update(
            work,
            Change::Empty {
                spared: spared.into(),
            },
        )
    }

    pub(super) fn sweep(record: &Arc<Work>, giver: &str) -> Self {
        Self::update(
            record,
            Change::Sweep {
                giver: giver.into(),
            },
        )
    }

    /// The spec must follow at the resourceVersion that this returns, since the member writes the entries back.
    pub(crate) fn forget(work: &Arc<Work>, entries: Vec<Versioned>) -> Self {
        Self::update(work, Change::Status(StatusEdit::Forget(entries)))
    }

    pub(super) fn condemn_the_rest(giver: &Arc<Work>, departure: &Arc<HandOver>) -> Self {
        Self::update(
            giver,
            Change::Status(StatusEdit::CondemnTheRest(departure.clone())),
        )
    }

    /// Whether it goes to the Work's status subresource.
    pub fn is_of_status(&self) -> bool {
        matches!(self.change, Change::Status(_))
    }

    /// Whether no other binding of the placement may start a hand-over while this is being written.
    pub fn takes_the_turn(&self) -> bool {
        self.begins()
            .is_some_and(|hand_over| hand_over.purpose == Purpose::Home)
    }

    /// The hand-over that this write begins, if it does.
    pub(crate) fn begins(&self) -> Option<&HandOver> {
        if let Change::Record(hand_over) = &self.change {
            Some(hand_over)
        } else {
            None
        }
    }

    /// Some writes come once for each of a binding's Works, so they don't count towards a pass's limit.
    pub(crate) fn counts_as_decision(&self) -> bool {
        !matches!(self.change, Change::Guard) && !self.begins().is_some_and(HandOver::is_departure)
    }

    /// The Work as JSON, from `existing` and `source` as just read.
    pub fn body(
        &self,
        existing: Option<&str>,
        source: Option<&str>,
    ) -> Result<String, DecodeError> {
        let (shell, applied_work) = match &self.change {
            Change::Status(edit) => return edit.body(existing.unwrap_or("")),
            Change::BringBack { hand_over, .. } => (to_json(&hand_over.giver.shell), String::new()),
            Change::Sweep { giver } => (
                String::new(),
                orphaning_applied_work(self.key.namespace(), giver),
            ),
            _ => ("{}".into(), String::new()),
        };
        let mut work: WorkObject = decode(existing.unwrap_or(&shell))?;
        work.api_version = Kind::Work.api_version();
        work.kind = Kind::Work.name().into();
        work.metadata.namespace = self.key.namespace().into();
        work.metadata.name = self.key.name().into();
        let mut labels = WorkLabels::take_from(&mut work.metadata);
        if let Some(source) = &self.source {
            labels.owner = source.labels.owner.clone();
            labels.placement = source.labels.placement.clone();
        }
        let copies = source
            .map(decode::<WorkObject>)
            .transpose()?
            .unwrap_or_default()
            .spec
            .workload
            .manifests;
        let spec = &mut work.spec;
        match &self.change {
            Change::Record(hand_over) => {
                work.metadata
                    .annotations
                    .insert(keys::HAND_OVER.into(), to_json(hand_over));
                labels.marks = Marks::default().guarded();
                spec.apply_strategy = Some(applying_nothing());
                if !hand_over.is_departure() {
                    spec.workload.manifests = copies;
                }
            }
            Change::Guard => labels.marks = labels.marks.guarded(),
            Change::Bar => spec.apply_strategy = Some(barred(spec.apply_strategy.take())),
            Change::Finalizer { is_wanted } => set_finalizer(&mut work.metadata, *is_wanted),
            Change::Take { hand_over, objects } => {
                // The manifests are of the giver's revision, so a taker of another one is of neither now.
                if hand_over.purpose != Purpose::Home
                    && !labels.stamps.matches(&giver_stamps(hand_over))
                {
                    labels.stamps = Stamps::default();
                }
                // The next plan corrects these marks. Until then they balance the giver's.
                labels.marks = labels.marks.and_displaced(objects.len());
                spec.apply_strategy = Some(taking_over(hand_over.apply_strategy.clone()));
                spec.workload
                    .manifests
                    .extend(copies.into_iter().filter(|copy| is_among(copy, objects)));
            }
            Change::TakeBack(objects) => {
                labels.marks.displaced =
                    labels.marks.displaced.saturating_sub(objects.len() as u32);
                spec.workload
                    .manifests
                    .retain(|manifest| !is_among(manifest, objects));
            }
            Change::BringBack {
                hand_over,
                taken,
                has_member,
            } => {
                labels.marks = labels.marks.and_elsewhere(taken.iter().copied());
                add_spared(
                    &mut work.metadata,
                    self.source.as_ref().map_or(&[], |record| &record.spared),
                );
                // It may be deleted before the member has seen it, and the member must hear of that.
                set_finalizer(&mut work.metadata, *has_member);
                spec.apply_strategy = hand_over.apply_strategy.clone();
                spec.workload.manifests = copies
                    .into_iter()
                    .filter(|copy| !is_among(copy, taken))
                    .collect();
            }
            Change::Spare(objects) => add_spared(&mut work.metadata, objects),
            Change::Empty { spared } => {
                add_spared(&mut work.metadata, spared);
                labels.marks = labels.marks.guarded();
                // Under ReportDiff the member would delete nothing.
                spec.apply_strategy = None;
                spec.workload.manifests.clear();
            }
            Change::Sweep { .. } => {
                spec.apply_strategy = Some(taking_over(None));
                spec.workload.manifests = vec![decode(&applied_work)?];
            }
            Change::Status(_) => {}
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
    shell.metadata.managed_fields = Default::default();
    shell.metadata.rest.remove("creationTimestamp");
    json!(shell)
}

fn giver_stamps(hand_over: &HandOver) -> Stamps {
    let mut metadata =
        serde_json::from_value(hand_over.giver.shell["metadata"].clone()).unwrap_or_default();
    Stamps::take_from(&mut metadata)
}

fn is_among(manifest: &RawValue, objects: &[Token]) -> bool {
    objects.contains(&ObjectId::of_json(manifest.get()).token())
}

fn set_finalizer(metadata: &mut Metadata, is_wanted: bool) {
    metadata
        .finalizers
        .retain(|finalizer| finalizer != keys::FINALIZER);
    metadata
        .finalizers
        .extend(is_wanted.then(|| keys::FINALIZER.into()));
}

fn add_spared(metadata: &mut Metadata, objects: &[Token]) {
    let stored = metadata
        .annotations
        .get(keys::SPARED)
        .map(|list| Token::parse_list(list));
    let mut spared = [&stored.unwrap_or_default(), objects].concat();
    spared.sort_unstable();
    spared.dedup();
    if !spared.is_empty() {
        metadata
            .annotations
            .insert(keys::SPARED.into(), Token::list(&spared));
    }
}

/// With this finalizer, the member's garbage collector frees what the AppliedWork owns when that is deleted.
fn orphaning_applied_work(namespace: &str, name: &str) -> String {
    to_json(&json!({
        "apiVersion": Kind::Work.api_version(),
        "kind": "AppliedWork",
        "metadata": {"name": name, "finalizers": ["orphan"]},
        "spec": {"workName": name, "workNamespace": namespace},
    }))
}

/// Under ReportDiff alone, the member would still take objects over.
fn applying_nothing() -> ApplyStrategy {
    barred(Some(ApplyStrategy {
        type_: Some("ReportDiff".into()),
        ..Default::default()
    }))
}

pub(crate) fn barred(strategy: Option<ApplyStrategy>) -> ApplyStrategy {
    let mut strategy = ApplyStrategy::with_schema_defaults(strategy);
    strategy.when_to_take_over = Some("Never".into());
    strategy
}

fn taking_over(strategy: Option<ApplyStrategy>) -> ApplyStrategy {
    ApplyStrategy {
        when_to_take_over: Some("Always".into()),
        ..strategy.unwrap_or_default()
    }
}
