//! Snapshot bodies: fetched on demand, parsed once for all their bindings, and kept within a budget of bytes.

use std::sync::Arc;

use quick_cache::{
    DefaultHashBuilder, OptionsBuilder, Weighter,
    sync::{Cache, DefaultLifecycle},
};
use workgen_api::{DecodeError, Kind, Metadata, keys};
use workgen_core::{
    Binding, Cluster, Failure, FailureKind, Inputs, Key, PartBody, Policy, Rendering, Revision, SnapshotMeta,
    overrides::Override, render,
};

use crate::{
    client::{ApiError, Selection},
    index::{Head, SnapshotRefs},
    source::Source,
};

pub const DEFAULT_CACHE_BYTES: u64 = 64 << 20;

/// Nothing is known about a binding's inputs.
#[derive(Clone, Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Read(#[from] ApiError),
    #[error("{kind} {key} can't be decoded ({cause})")]
    Undecodable { kind: Kind, key: Key, cause: DecodeError },
    #[error("{kind} {key} changed while it was being read")]
    Changed { kind: Kind, key: Key },
}

#[derive(Clone)]
enum Body {
    Part(Arc<PartBody>),
    Override(Arc<Override>),
    Undecodable(DecodeError),
}

type Entry = (Body, u64);
/// UID and generation.
type Id = (String, i64);

#[derive(Clone)]
struct ByBytes;

impl Weighter<Id, Entry> for ByBytes {
    fn weight(&self, _: &Id, (_, bytes): &Entry) -> u64 {
        *bytes
    }
}

pub struct Snapshots {
    pub source: Source,
    cache: Cache<Id, Entry, ByBytes>,
}

impl Snapshots {
    pub fn new(source: Source, budget: u64) -> Self {
        // One shard, so that a large part can use the whole budget.
        let options = OptionsBuilder::new().shards(1).estimated_items_capacity(4096).weight_capacity(budget).build();
        let cache = match options {
            Ok(options) => {
                Cache::with_options(options, ByBytes, DefaultHashBuilder::default(), DefaultLifecycle::default())
            }
            Err(_) => Cache::with_weighter(4096, budget, ByBytes),
        };
        Self { source, cache }
    }

    pub fn cached_bytes(&self) -> u64 {
        self.cache.weight()
    }

    pub async fn render(
        &self,
        binding: &Binding,
        named: &SnapshotRefs,
        cluster: &Cluster,
        policy: &Policy,
    ) -> Result<Rendering, ApiError> {
        let inputs = match self.inputs(binding, named).await {
            Ok(inputs) => inputs,
            Err(LoadError::Read(error)) => return Err(error),
            Err(error @ LoadError::Undecodable { .. }) => Err(FailureKind::Undecodable.because(error.to_string())),
            Err(error) => return Err(ApiError::transport(&error)),
        };
        Ok(inputs.map_or_else(Rendering::from, |inputs| render(binding, &inputs, cluster, policy)))
    }

    /// Our index may lag behind the rollout controller's, so only a live read can say that a snapshot is missing.
    pub async fn inputs(&self, binding: &Binding, named: &SnapshotRefs) -> Result<Result<Inputs, Failure>, LoadError> {
        if let Ok(found) = resolve(binding, named) {
            match self.load(binding, found).await {
                Err(LoadError::Changed { .. }) => {}
                other => return other.map(Ok),
            }
        }
        match resolve(binding, &self.look_up(binding).await?) {
            Ok(found) => self.load(binding, found).await.map(Ok),
            Err(failure) => Ok(Err(failure)),
        }
    }

    async fn look_up(&self, binding: &Binding) -> Result<SnapshotRefs, ApiError> {
        let meta = |json: &str| Metadata::of(json).ok().map(|metadata| Arc::new(SnapshotMeta::new(metadata)));
        let kind = binding.key.snapshot_kind();
        let master = self.source.get(kind, &binding.master_snapshot()).await?.as_deref().and_then(meta);
        let mut named = SnapshotRefs { master, ..SnapshotRefs::default() };
        if let Some(id) = named.master.as_ref().and_then(|master| master.revision_in_parts()) {
            let label = Some((keys::PLACEMENT, id.placement.name()));
            let selection = Selection { kind, namespace: binding.key.namespace(), label };
            self.source.list(selection, |json| named.candidates.extend(meta(json))).await?;
        }
        for (kind, key) in binding.override_snapshots() {
            named.overrides.push(self.source.get(kind, &key).await?.as_deref().and_then(meta));
        }
        Ok(named)
    }

    async fn load(&self, binding: &Binding, (revision, overrides): Found) -> Result<Inputs, LoadError> {
        let mut inputs = Inputs { revision, bodies: Vec::new(), overrides: Vec::new() };
        for part in &inputs.revision.parts {
            if let Body::Part(body) = self.body(binding.key.snapshot_kind(), &part.meta).await? {
                inputs.bodies.push(body);
            }
        }
        for meta in overrides {
            inputs.overrides.extend(self.override_body(&meta).await?);
        }
        Ok(inputs)
    }

    pub async fn override_body(&self, meta: &SnapshotMeta) -> Result<Option<Arc<Override>>, LoadError> {
        let body = self.body(meta.key.override_kind(), meta).await?;
        Ok(if let Body::Override(body) = body { Some(body) } else { None })
    }

    async fn body(&self, kind: Kind, meta: &SnapshotMeta) -> Result<Body, LoadError> {
        let id = (meta.uid.clone(), meta.generation);
        match self.cache.get_or_insert_async(&id, self.fetch(kind, meta)).await? {
            (Body::Undecodable(cause), _) => Err(LoadError::Undecodable { kind, key: meta.key.clone(), cause }),
            (body, _) => Ok(body),
        }
    }

    async fn fetch(&self, kind: Kind, meta: &SnapshotMeta) -> Result<Entry, LoadError> {
        /// Parsed JSON takes about this many times its text.
        const PARSED: usize = 4;
        let is_expected = |json: &String| {
            Head::of(json).is_ok_and(|head| (head.uid, head.generation) == (&meta.uid, meta.generation))
        };
        let json = self.source.get(kind, &meta.key).await?.filter(is_expected);
        let json = json.ok_or_else(|| LoadError::Changed { kind, key: meta.key.clone() })?;
        let decoded = if kind == meta.key.snapshot_kind() {
            PartBody::decode(&json).map(|body| (body.weight(), Body::Part(Arc::new(body))))
        } else {
            Override::decode(meta.key.clone(), &json).map(|body| (json.len() * PARSED, Body::Override(Arc::new(body))))
        };
        let (bytes, body) = decoded.unwrap_or_else(|cause| (0, Body::Undecodable(cause)));
        Ok((body, bytes as u64 + 256))
    }
}

type Found = (Revision, Vec<Arc<SnapshotMeta>>);

fn resolve(binding: &Binding, named: &SnapshotRefs) -> Result<Found, Failure> {
    let missing = |kind: Kind, key: Key| FailureKind::Missing.because(format!("{kind} {key} does not exist"));
    let master = match &named.master {
        Some(master) => master,
        None if binding.spec.resource_snapshot_name.is_empty() => {
            return Err(FailureKind::Missing.because("spec.resourceSnapshotName is empty"));
        }
        None => return Err(missing(binding.key.snapshot_kind(), binding.master_snapshot())),
    };
    let revision = Revision::assemble(master, &named.candidates)?;
    let overrides = binding.override_snapshots().zip(&named.overrides);
    let overrides = overrides.map(|((kind, key), meta)| meta.clone().ok_or_else(|| missing(kind, key)));
    Ok((revision, overrides.collect::<Result<_, _>>()?))
}
