//! From the snapshots that a binding names to its rendering.

use std::sync::Arc;

use workgen_api::{DecodeError, Kind};
use workgen_core::{
    Binding, Cluster, Failure, FailureKind, Inputs, Key, PartBody, Policy, Rendering, Revision,
    SnapshotMeta, overrides::Override,
};

use crate::{
    cache::{
        Cache,
        index::{Head, SnapshotRefs},
        render_pool::Reservation,
        snapshots::Body,
        source::Read,
    },
    client::ApiError,
};

#[derive(Clone, Debug)]
pub enum LoadError {
    Read(ApiError),
    Failed(Failure),
    /// A snapshot is no longer the one that the index showed. The index has been told.
    Changed,
}

/// `None` if a snapshot has changed, so that a new view is needed.
pub async fn render(
    cache: &Cache,
    binding: &Binding,
    refs: &SnapshotRefs,
    cluster: &Arc<Cluster>,
) -> Result<Option<(Rendering, Reservation)>, ApiError> {
    match inputs_of(cache, binding, refs).await {
        Ok(inputs) => {
            let bytes = inputs.rendering_weight(cluster, &cache.policy);
            let reservation = cache.render_pool.reserve(bytes).await;
            let binding = binding.clone();
            let cluster = cluster.clone();
            let policy = Policy {
                hub_mode: refs.hub_mode,
                ..cache.policy.clone()
            };
            let patched = cache.snapshots.clone();
            let rendering = cache
                .render_pool
                .run(bytes, move || {
                    workgen_core::render(&binding, &inputs, &cluster, &policy, &*patched)
                })
                .await?;
            Ok(Some((rendering, reservation)))
        }
        Err(LoadError::Failed(failure)) => Ok(Some((failure.into(), None))),
        Err(LoadError::Changed) => Ok(None),
        Err(LoadError::Read(error)) => Err(error),
    }
}

async fn inputs_of(
    cache: &Cache,
    binding: &Binding,
    refs: &SnapshotRefs,
) -> Result<Inputs, LoadError> {
    let (revision, overrides) = resolve(binding, refs).map_err(LoadError::Failed)?;
    load(cache, revision, overrides).await
}

pub async fn load(
    cache: &Cache,
    revision: Revision,
    overrides: Vec<Arc<SnapshotMeta>>,
) -> Result<Inputs, LoadError> {
    let mut inputs = Inputs {
        revision,
        bodies: Vec::new(),
        overrides: Vec::new(),
    };
    for part in &inputs.revision.parts {
        let Body::Part(body) = body(cache, part.meta.key.snapshot_kind(), &part.meta).await? else {
            return Err(LoadError::Changed);
        };
        inputs.bodies.push(body);
    }
    for meta in overrides {
        inputs.overrides.push(override_body(cache, &meta).await?);
    }
    Ok(inputs)
}

pub async fn override_body(cache: &Cache, meta: &SnapshotMeta) -> Result<Arc<Override>, LoadError> {
    let Body::Override(body) = body(cache, meta.key.override_kind(), meta).await? else {
        return Err(LoadError::Changed);
    };
    Ok(body)
}

async fn body(cache: &Cache, kind: Kind, meta: &SnapshotMeta) -> Result<Body, LoadError> {
    match cache
        .snapshots
        .get_or_fetch(meta, fetch(cache, kind, meta))
        .await?
    {
        Body::Undecodable(cause) => {
            let message = format!("{kind} {} can't be decoded ({cause})", meta.key);
            Err(LoadError::Failed(FailureKind::Undecodable.because(message)))
        }
        body => Ok(body),
    }
}

/// Also returns about how many bytes the body takes.
async fn fetch(cache: &Cache, kind: Kind, meta: &SnapshotMeta) -> Result<(Body, usize), LoadError> {
    let covers = cache.read(|index| index.newest_version);
    let json = cache
        .reread(None, kind, &meta.key, Read::Whole)
        .await
        .map_err(LoadError::Read)?;
    cache.live_reads.note(kind, &meta.key, covers);
    let is_expected = |json: &String| {
        Head::of(json).is_ok_and(|head| (head.uid, head.generation) == (&meta.uid, meta.generation))
    };
    let json = json.filter(is_expected).ok_or(LoadError::Changed)?;
    let key = meta.key.clone();
    let decoded = cache
        .render_pool
        .run(json.len(), move || decode(kind, &key, &json))
        .await
        .map_err(LoadError::Read)?;
    Ok(decoded.unwrap_or_else(|cause| (Body::Undecodable(cause), 0)))
}

fn decode(kind: Kind, key: &Key, json: &str) -> Result<(Body, usize), DecodeError> {
    /// Parsed JSON takes about this many times its text.
    const PARSED: usize = 4;
    if kind == key.snapshot_kind() {
        let body = PartBody::decode(json)?;
        let bytes = body.weight();
        return Ok((Body::Part(Arc::new(body)), bytes));
    }
    Ok((
        Body::Override(Arc::new(Override::decode(key.clone(), json)?)),
        json.len() * PARSED,
    ))
}

type Found = (Revision, Vec<Arc<SnapshotMeta>>);

fn resolve(binding: &Binding, refs: &SnapshotRefs) -> Result<Found, Failure> {
    let missing =
        |kind: Kind, key: Key| FailureKind::Missing.because(format!("{kind} {key} does not exist"));
    let master = match &refs.master {
        Some(master) => master,
        None if binding.spec.resource_snapshot_name.is_empty() => {
            return Err(FailureKind::Missing.because("spec.resourceSnapshotName is empty"));
        }
        None => {
            return Err(missing(
                binding.key.snapshot_kind(),
                binding.master_snapshot(),
            ));
        }
    };
    let revision = Revision::assemble(master, &refs.candidates)?;
    let overrides = binding.override_snapshots().zip(&refs.overrides);
    let overrides =
        overrides.map(|((kind, key), meta)| meta.clone().ok_or_else(|| missing(kind, key)));
    Ok((revision, overrides.collect::<Result<_, _>>()?))
}
