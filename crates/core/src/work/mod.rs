//! A Work as the index holds it: what we wrote, and what the member says of it.

pub(crate) mod digest;
pub(crate) mod listing;
pub(crate) mod load;
pub(crate) mod marks;
pub(crate) mod objects;
pub(crate) mod report;
pub(crate) mod stamps;
pub(crate) mod token;

use std::{hash::Hash, sync::Arc};

use workgen_api::{
    ApplyStrategy, DecodeError, EnvelopeId, EnvelopeKind, Metadata, WorkObject, decode, keys,
};

use crate::{
    Claim, Content, Digest, Guard, Key, Marks, Report, Stamps, WantedWork, fingerprint,
    hand_over::HandOver,
    json::{respelled, to_json},
    work::listing::Names,
    work::load::Load,
    work::objects::{Objects, Token},
};

/// A Work on the hub, without its manifests' bodies.
#[derive(Clone, Debug)]
pub struct Work {
    pub key: Key,
    pub uid: Box<str>,
    pub resource_version: Box<str>,
    pub generation: i64,
    pub terminating: bool,
    pub finalizers: Finalizers,
    pub labels: WorkLabels,
    /// Set if it is the record of a hand-over, and so places nothing.
    pub hand_over: Option<Arc<HandOver>>,
    /// Objects that must outlast it, sorted: some that it still owns and no longer lists, and the Namespaces and CRDs
    /// of kept objects. The annotation stays in `foreign`, so that every write keeps it.
    pub(crate) spared: Box<[Token]>,
    pub spec: Spec,
    pub report: Report,
    /// Set when only the metadata could be read. Nothing may be concluded from `spec` and `report` then.
    pub undecodable: Option<Box<DecodeError>>,
    /// The Work as JSON, less all that the fields above hold.
    pub(crate) foreign: Box<str>,
}

#[derive(Clone, Copy, Debug, Hash)]
pub struct Finalizers {
    /// With the member agent's, deleting the Work deletes its objects.
    pub has_members: bool,
    pub has_others: bool,
}

/// Our labels and annotations on a Work.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct WorkLabels {
    pub owner: Option<Key>,
    pub placement: Option<Box<str>>,
    pub envelope: Option<Box<EnvelopeId>>,
    pub stamps: Stamps,
    pub marks: Marks,
}

/// Stands for the parts of a Work's spec that are ours.
#[derive(Clone, Debug, Default)]
pub struct Spec {
    pub content: Content,
    pub(crate) strategy: u64,
    pub(crate) reports_diff: bool,
    pub(crate) takes_over: bool,
    pub(crate) load: Load,
    /// Once the Work is decoded, these include what its status lists.
    pub(crate) objects: Objects,
}

impl Spec {
    pub(crate) fn with_strategy(self, strategy: Option<&ApplyStrategy>) -> Self {
        Self {
            strategy: strategy_token(strategy),
            reports_diff: strategy.is_some_and(ApplyStrategy::is_report_diff),
            takes_over: strategy.is_none_or(ApplyStrategy::takes_over),
            ..self
        }
    }

    /// Equal for equal specs, whatever the member has reported.
    pub fn identity(&self) -> (Content, u64) {
        (self.content, self.strategy)
    }
}

pub(crate) fn strategy_token(strategy: Option<&ApplyStrategy>) -> u64 {
    fingerprint(&to_json(&strategy))
}

/// The Work with no manifests, which are nearly all of it. `None` unless they end just where their size says.
fn without_manifests(json: &str, load: Load) -> Option<String> {
    const OPENING: &[u8] = br#""workload":{"manifests":["#;
    let start = memchr::memmem::find(json.as_bytes(), OPENING)? + OPENING.len();
    let commas = load.count.checked_sub(1)?;
    let rest = json.get(start + load.bytes + commas..)?;
    (rest == "]}}}" || rest.starts_with(r#"]}},"status":"#))
        .then(|| [&json[..start], rest].concat())
}

impl Work {
    /// Fails only if even the metadata is unreadable. `known` spares reading the manifests of a spec that was seen before.
    pub fn decode(json: &str, guard: &Guard, known: Option<Spec>) -> Result<Self, DecodeError> {
        if let Some(short) = known
            .as_ref()
            .and_then(|spec| without_manifests(json, spec.load))
            && let Ok(
                work @ Self {
                    undecodable: None, ..
                },
            ) = Self::decode_whole(&short, guard, known.clone())
        {
            return Ok(work);
        }
        Self::decode_whole(json, guard, known)
    }

    fn decode_whole(json: &str, guard: &Guard, known: Option<Spec>) -> Result<Self, DecodeError> {
        let (mut object, mut undecodable) = match decode::<WorkObject>(json) {
            Ok(object) => (object, None),
            Err(error) => (
                WorkObject {
                    metadata: Metadata::of(json)?,
                    ..Default::default()
                },
                Some(Box::new(error)),
            ),
        };
        let manifests = std::mem::take(&mut object.spec.workload.manifests);
        let strategy = object.spec.apply_strategy.take();
        let mut spec = known.unwrap_or_else(|| {
            let texts: Vec<_> = manifests
                .iter()
                .map(|manifest| respelled(manifest.get()))
                .collect();
            let names: Vec<_> = texts.iter().map(|text| Names::of(text)).collect();
            Spec {
                content: Content::of(
                    texts
                        .iter()
                        .map(|text| Digest::of(text.as_bytes()))
                        .collect(),
                ),
                load: Load {
                    bytes: texts.iter().map(|text| text.len()).sum(),
                    count: texts.len(),
                },
                objects: Objects::of_spec(names.iter().map(|names| names.listed(guard))),
                ..Spec::default()
            }
            .with_strategy(strategy.as_ref())
        });
        let metadata = &mut object.metadata;
        let labels = WorkLabels::take_from(metadata);
        let hand_over = match metadata
            .annotations
            .remove(keys::HAND_OVER)
            .map(|json| decode(&json))
        {
            Some(Err(DecodeError { fault, .. })) => {
                let path = format!("metadata.annotations.{}", keys::HAND_OVER);
                undecodable = Some(Box::new(DecodeError { path, fault }));
                None
            }
            decoded => decoded.and_then(Result::ok),
        };
        let spared = metadata
            .annotations
            .get(keys::SPARED)
            .map(|list| Token::parse_list(list));
        let finalizers = Finalizers {
            has_members: metadata
                .finalizers
                .iter()
                .any(|finalizer| finalizer == keys::FINALIZER),
            has_others: metadata
                .finalizers
                .iter()
                .any(|finalizer| finalizer != keys::FINALIZER),
        };
        let generation = std::mem::take(&mut metadata.generation);
        let status = object.status.take().unwrap_or_default();
        spec.objects = spec.objects.with_status(&status.manifest_conditions);
        (object.api_version, object.kind) = Default::default();
        Ok(Self {
            key: Key::new(
                &std::mem::take(&mut metadata.namespace),
                &std::mem::take(&mut metadata.name),
            ),
            uid: std::mem::take(&mut metadata.uid).into(),
            resource_version: std::mem::take(&mut metadata.resource_version).into(),
            generation,
            terminating: metadata.deletion_timestamp.is_some(),
            report: Report::new(status, generation, labels.envelope.as_deref()),
            finalizers,
            labels,
            hand_over,
            spared: spared.unwrap_or_default(),
            spec,
            undecodable,
            foreign: to_json(&object).as_str().into(),
        })
    }

    pub fn name(&self) -> &str {
        self.key.name()
    }

    pub fn cluster(&self) -> &str {
        self.key
            .namespace()
            .strip_prefix(keys::MEMBER_NAMESPACE_PREFIX)
            .unwrap_or("")
    }

    /// Whether it counts for a binding on this cluster.
    pub fn is_live_on(&self, cluster: &str) -> bool {
        !self.terminating && self.hand_over.is_none() && self.cluster() == cluster
    }

    /// All that can end a plan which had nothing to write. A member's report leaves it as it is, unless it makes a
    /// claim or tells of a conflict that we can end.
    pub fn planned_state(&self) -> impl Hash {
        let reported = (self.claims(), self.report.conflicts_with_itself);
        (
            &self.uid,
            self.terminating,
            &self.labels,
            self.spec.identity(),
            self.undecodable.is_some(),
            reported,
        )
    }

    /// What a hand-over depends on besides.
    pub(crate) fn reported_state(&self) -> impl Hash {
        (
            self.finalizers,
            self.report.applied,
            self.report.available,
            &self.spec.objects,
        )
    }

    pub(crate) fn claims(&self) -> &[Claim] {
        self.report
            .problems
            .as_ref()
            .map_or(&[], |problems| &problems.claims)
    }

    /// Whether the member takes the object for available because it can't tell.
    pub fn cannot_track(&self, manifest: &crate::Manifest) -> bool {
        self.lists(manifest.token, objects::UNTRACKED)
    }

    pub(crate) fn spares(&self, object: Token) -> bool {
        self.spared.binary_search(&object).is_ok()
    }

    /// Whether the object has any of these flags here.
    pub(crate) fn lists(&self, object: Token, flags: u64) -> bool {
        self.spec.objects.has(object, flags)
    }

    pub(crate) fn has_manifests_of(&self, wanted: &WantedWork) -> bool {
        let (ours, theirs) = (wanted.content, self.spec.content);
        ours.in_order == theirs.in_order
            || wanted.labels.envelope.is_some() && ours.in_any_order == theirs.in_any_order
    }
}

impl WorkLabels {
    pub(crate) fn take_from(metadata: &mut Metadata) -> Self {
        let stamps = Stamps::take_from(metadata);
        let marks = Marks::take_from(metadata);
        let in_member_namespace = metadata
            .namespace
            .starts_with(keys::MEMBER_NAMESPACE_PREFIX);
        let mut label = |key| metadata.labels.remove(key);
        let owner_namespace = label(keys::OWNER_NAMESPACE).unwrap_or_default();
        let owner = label(keys::OWNER_NAME).filter(|name| in_member_namespace && !name.is_empty());
        let placement = label(keys::PLACEMENT).map(String::into_boxed_str);
        let kind = metadata
            .labels
            .get(keys::ENVELOPE_KIND)
            .and_then(|kind| EnvelopeKind::parse(kind));
        let envelope = kind.map(|kind| {
            let mut label = |key| metadata.labels.remove(key).unwrap_or_default();
            label(keys::ENVELOPE_KIND);
            let (namespace, name) = (label(keys::ENVELOPE_NAMESPACE), label(keys::ENVELOPE_NAME));
            Box::new(EnvelopeId {
                kind,
                namespace,
                name,
            })
        });
        Self {
            owner: owner.map(|name| Key::new(&owner_namespace, &name)),
            placement,
            envelope,
            stamps,
            marks,
        }
    }

    pub(crate) fn put_into(&self, metadata: &mut Metadata) {
        self.stamps.put_into(metadata);
        self.marks.put_into(metadata);
        let mut label = |key: &str, value: &str| metadata.labels.insert(key.into(), value.into());
        if let Some(owner) = &self.owner {
            label(keys::OWNER_NAME, owner.name());
            if owner.is_namespaced() {
                label(keys::OWNER_NAMESPACE, owner.namespace());
            }
        }
        if let Some(placement) = &self.placement {
            label(keys::PLACEMENT, placement);
        }
        if let Some(envelope) = &self.envelope {
            label(keys::ENVELOPE_KIND, envelope.kind.as_str());
            label(keys::ENVELOPE_NAME, &envelope.name);
            if envelope.kind != EnvelopeKind::ClusterResourceEnvelope {
                label(keys::ENVELOPE_NAMESPACE, &envelope.namespace);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Policy;

    #[test]
    fn a_known_size_that_is_wrong_changes_nothing() {
        let manifests = r#"{"apiVersion":"v1","spec":{"a":{"b":[1]}},"status":{}},{"apiVersion":"v1","a":{"b":{"c":[]}}}"#;
        let applied = r#"{"type":"Applied","status":"True","observedGeneration":1,"reason":"R","message":"","lastTransitionTime":""}"#;
        let guard = Policy::default().guard;
        for status in [
            String::new(),
            format!(r#","status":{{"conditions":[{applied}]}}"#),
        ] {
            let json = format!(
                r#"{{"metadata":{{"generation":1}},"spec":{{"workload":{{"manifests":[{manifests}]}}}}{status}}}"#
            );
            let whole = Work::decode(&json, &guard, None).unwrap();
            assert!(
                whole.undecodable.is_none() && without_manifests(&json, whole.spec.load).is_some()
            );
            for bytes in 0..json.len() {
                let known = Spec {
                    load: Load { bytes, count: 2 },
                    ..whole.spec.clone()
                };
                let read = Work::decode(&json, &guard, Some(known)).unwrap();
                assert_eq!(
                    format!(
                        "{:?}",
                        Work {
                            spec: whole.spec.clone(),
                            ..read
                        }
                    ),
                    format!("{whole:?}")
                );
            }
        }
    }
}
