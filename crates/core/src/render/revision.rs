use std::{
    hash::{Hash, Hasher},
    sync::Arc,
};

use serde_json::Value;
use workgen_api::{DecodeError, Metadata, ResourceSnapshotSpec, WithSpec, decode, keys};

use crate::{
    EnvelopeMode, Failure, FailureKind, Key, Manifest, ObjectId,
    render::envelope::{Envelope, envelope_kind},
    render::manifest::too_deep,
};

/// What is known of a snapshot, of resources or of overrides, without its body.
#[derive(Clone, Debug)]
pub struct SnapshotMeta {
    pub key: Key,
    pub uid: String,
    pub generation: i64,
    /// KubeFleet has made a newer snapshot of the same source.
    pub superseded: bool,
    pub created: Option<jiff::Timestamp>,
    /// When KubeFleet saw a change that it has put off making the next snapshot of.
    pub change_detected: Option<jiff::Timestamp>,
    /// The name of the override that it is a snapshot of.
    pub parent_override: Option<String>,
    placement: Option<String>,
    index: Option<String>,
    count: Option<String>,
    subindex: Option<String>,
}

/// Covers all that rendering depends on, which `superseded`, the times and `parent_override` are not.
impl Hash for SnapshotMeta {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (
            &self.key,
            &self.uid,
            self.generation,
            &self.placement,
            &self.index,
            &self.count,
            &self.subindex,
        )
            .hash(hasher);
    }
}

/// Names a revision: what its master and its parts have in common.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RevisionId {
    pub placement: Key,
    pub index: i64,
}

/// A revision with all its parts found.
#[derive(Clone, Debug)]
pub struct Revision {
    pub id: RevisionId,
    /// The master first, then by subindex.
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug)]
pub struct Part {
    pub meta: Arc<SnapshotMeta>,
    pub(crate) subindex: Option<i64>,
}

impl SnapshotMeta {
    pub fn new(mut metadata: Metadata) -> Self {
        Self {
            key: Key::of(&metadata),
            generation: metadata.generation,
            superseded: metadata
                .labels
                .get(keys::IS_LATEST)
                .is_some_and(|value| value == "false"),
            created: metadata.created().and_then(|time| time.parse().ok()),
            change_detected: metadata
                .annotations
                .get(keys::CHANGE_DETECTED)
                .and_then(|time| time.parse().ok()),
            parent_override: metadata.labels.remove(keys::PARENT_OVERRIDE),
            placement: metadata.labels.remove(keys::PLACEMENT),
            index: metadata.labels.remove(keys::RESOURCE_INDEX),
            count: metadata.annotations.remove(keys::PART_COUNT),
            subindex: metadata.annotations.remove(keys::SUBINDEX),
            uid: metadata.uid,
        }
    }

    pub fn revision(&self) -> Result<RevisionId, Failure> {
        let placement = self.placement.as_deref().filter(|name| !name.is_empty());
        let placement = placement
            .ok_or_else(|| self.malformed(&format!("has no label {}", keys::PLACEMENT)))?;
        let index = self.number("label", keys::RESOURCE_INDEX, &self.index, 0)?;
        Ok(RevisionId {
            placement: Key::new(self.key.namespace(), placement),
            index,
        })
    }

    /// How many parts the revision of this master has, itself included.
    pub fn part_count(&self) -> Result<i64, Failure> {
        self.number("annotation", keys::PART_COUNT, &self.count, 1)
    }

    /// The revision of this master, if it has other parts to look for.
    pub fn revision_in_parts(&self) -> Option<RevisionId> {
        self.part_count()
            .ok()
            .filter(|count| *count > 1)
            .and_then(|_| self.revision().ok())
    }

    pub(crate) fn index_label(&self) -> &str {
        self.index.as_deref().unwrap_or("")
    }

    fn number(
        &self,
        what: &str,
        key: &str,
        text: &Option<String>,
        least: i64,
    ) -> Result<i64, Failure> {
        let text = text
            .as_deref()
            .ok_or_else(|| self.malformed(&format!("has no {what} {key}")))?;
        let number = text.parse().ok().filter(|number| *number >= least);
        number.ok_or_else(|| {
            self.malformed(&format!(
                "has a malformed {what} {key}: it must be a number, {least} or more"
            ))
        })
    }

    fn malformed(&self, fault: &str) -> Failure {
        FailureKind::Malformed.because(format!("{} {} {fault}", self.key.snapshot_kind(), self.key))
    }
}

impl Revision {
    /// Finds a master's parts among snapshots of the same [`RevisionId`].
    pub fn assemble(
        master: &Arc<SnapshotMeta>,
        candidates: &[Arc<SnapshotMeta>],
    ) -> Result<Self, Failure> {
        let (id, count) = (master.revision()?, master.part_count()?);
        let mut parts = vec![Part {
            meta: master.clone(),
            subindex: None,
        }];
        if count == 1 {
            return Ok(Self { id, parts });
        }
        let plain_index = id.index.to_string();
        let mut others: Vec<_> = (candidates.iter())
            .filter(|other| other.key != master.key && other.placement == master.placement)
            .filter(|other| other.index == master.index || other.index_label() == plain_index)
            .collect();
        others.sort_by_key(|other| &other.key);
        let found = others.len() as i64 + 1;
        if found != count {
            let kind = if found < count {
                FailureKind::Incomplete
            } else {
                FailureKind::Malformed
            };
            return Err(kind.because(format!(
                "{} {} has {count} parts by its annotation {}, but {found} exist",
                master.key.snapshot_kind(),
                master.key,
                keys::PART_COUNT
            )));
        }
        for other in others {
            let subindex = other.number("annotation", keys::SUBINDEX, &other.subindex, 0)?;
            parts.push(Part {
                meta: other.clone(),
                subindex: Some(subindex),
            });
        }
        parts.sort_by_key(|part| part.subindex);
        Ok(Self { id, parts })
    }
}

/// A snapshot's manifests, parsed and digested once for all its bindings.
#[derive(Debug, Default)]
pub struct PartBody {
    pub plain: Vec<Arc<Manifest>>,
    pub envelopes: Vec<Envelope>,
    /// Selected resources that can't be placed, whatever the overrides do. Any one fails the revision.
    pub faults: Vec<Failure>,
}

impl PartBody {
    pub fn decode(json: &str) -> Result<Self, DecodeError> {
        let snapshot: WithSpec<ResourceSnapshotSpec> = decode(json)?;
        let mut body = Self::default();
        for raw in snapshot.spec.selected_resources {
            // The text is known to be JSON, so only its depth can stop the parser.
            match serde_json::from_str(raw.get()) {
                Ok(resource) => body.add(resource),
                Err(_) => body.faults.push(too_deep(&ObjectId::of_json(raw.get()))),
            }
        }
        Ok(body)
    }

    pub fn add(&mut self, resource: Value) {
        let added = match envelope_kind(&ObjectId::of(&resource)) {
            Some(kind) => {
                Envelope::new(kind, resource).map(|envelope| self.envelopes.push(envelope))
            }
            None => Manifest::new(resource).map(|manifest| self.plain.push(manifest)),
        };
        self.faults.extend(added.err());
    }

    /// Every manifest, with whether it came in an envelope.
    pub fn manifests(&self) -> impl Iterator<Item = (&Arc<Manifest>, bool)> {
        self.seen_by_overrides(EnvelopeMode::Entries)
    }

    /// The manifests that overrides can select, each with whether it is an envelope's entry.
    pub fn seen_by_overrides(
        &self,
        mode: EnvelopeMode,
    ) -> impl Iterator<Item = (&Arc<Manifest>, bool)> {
        let is_entry = mode == EnvelopeMode::Entries;
        let of_envelopes = self.envelopes.iter().flat_map(move |envelope| match mode {
            EnvelopeMode::Entries => envelope.entries(),
            EnvelopeMode::Wrapper => std::slice::from_ref(&envelope.wrapper),
        });
        self.plain
            .iter()
            .map(|manifest| (manifest, false))
            .chain(of_envelopes.map(move |manifest| (manifest, is_entry)))
    }

    /// About how many bytes of memory it takes.
    pub fn weight(&self) -> usize {
        let wrappers = self.envelopes.iter().map(|envelope| &envelope.wrapper);
        self.manifests()
            .map(|(manifest, _)| manifest)
            .chain(wrappers)
            .map(|manifest| manifest.weight())
            .sum()
    }
}
