use std::sync::Arc;

use serde_json::Value;
use sha2::{Digest, Sha256};
use workgen_api::{EnvelopeId, EnvelopeKind, PLACEMENT_GROUP};

use crate::{Failure, FailureKind, Manifest, ObjectId, render::manifest::declares_type};

/// Which kind of envelope an object is, if any.
pub fn envelope_kind(id: &ObjectId) -> Option<EnvelopeKind> {
    EnvelopeKind::parse(&id.kind)
        .filter(|kind| id.group == PLACEMENT_GROUP && *kind != EnvelopeKind::ConfigMap)
}

/// A selected resource that wraps manifests.
#[derive(Debug)]
pub struct Envelope {
    kind: EnvelopeKind,
    pub wrapper: Arc<Manifest>,
    /// What it holds before any patch, or every bad entry, by key.
    pub contents: Result<Contents, Vec<Failure>>,
}

#[derive(Clone, Debug)]
pub struct Contents {
    pub id: EnvelopeId,
    /// Ends the name of a new Work for this envelope.
    pub suffix: String,
    pub entries: Vec<Arc<Manifest>>,
}

impl Envelope {
    pub(crate) fn new(kind: EnvelopeKind, wrapper: Value) -> Result<Self, Failure> {
        Ok(Self {
            kind,
            contents: Contents::open(kind, wrapper.clone()),
            wrapper: Manifest::new(wrapper)?,
        })
    }

    pub fn entries(&self) -> &[Arc<Manifest>] {
        self.contents
            .as_ref()
            .map_or(&[], |contents| &contents.entries)
    }

    /// What it holds once overrides have made this of the wrapper.
    pub fn contents_as(&self, patched: &Arc<Manifest>) -> Result<Contents, Vec<Failure>> {
        if Arc::ptr_eq(patched, &self.wrapper) {
            return self.contents.clone();
        }
        Contents::open(self.kind, patched.to_value())
    }
}

impl Contents {
    fn open(kind: EnvelopeKind, mut wrapper: Value) -> Result<Self, Vec<Failure>> {
        let own = ObjectId::of(&wrapper);
        let data = match wrapper.get_mut("data").map(Value::take) {
            None | Some(Value::Null) => serde_json::Map::new(),
            Some(Value::Object(data)) => data,
            Some(_) => {
                return Err(vec![
                    FailureKind::Envelope.because(format!("{own}: data is not a map")),
                ]);
            }
        };
        let (mut entries, mut faults) = (Vec::new(), Vec::new());
        for (key, entry) in data {
            let checked = check_entry(kind, &own, &entry).map_err(|fault| {
                FailureKind::Envelope.because(format!("{own}, key {key:?}: {fault}"))
            });
            match checked.and_then(|()| Manifest::new(entry)) {
                Ok(manifest) => entries.push(manifest),
                Err(fault) => faults.push(fault),
            }
        }
        if !faults.is_empty() {
            return Err(faults);
        }
        entries.sort_by(|a, b| b.source().cmp(a.source()));
        let suffix = hex::encode(
            &Sha256::digest(format!("{}/{}/{}", own.kind, own.namespace, own.name))[..8],
        );
        let namespace = if kind == EnvelopeKind::ResourceEnvelope {
            own.namespace
        } else {
            String::new()
        };
        Ok(Self {
            id: EnvelopeId {
                kind,
                namespace,
                name: own.name,
            },
            suffix,
            entries,
        })
    }
}

fn check_entry(kind: EnvelopeKind, envelope: &ObjectId, entry: &Value) -> Result<(), String> {
    if !declares_type(entry) {
        return Err("the entry must be an object with apiVersion and kind".into());
    }
    let namespaced = kind == EnvelopeKind::ResourceEnvelope;
    let id = ObjectId::of(entry);
    match (
        namespaced,
        envelope.namespace.is_empty(),
        id.namespace == envelope.namespace,
    ) {
        (true, true, _) => Err("a ResourceEnvelope must have a namespace".into()),
        (false, false, _) => Err("a ClusterResourceEnvelope must have no namespace".into()),
        (true, false, false) => Err(format!("{id} must be in the envelope's namespace")),
        (false, true, false) => Err(format!("{id} must have no namespace")),
        (_, _, true) => Ok(()),
    }
}
