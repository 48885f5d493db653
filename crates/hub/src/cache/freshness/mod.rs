//! Makes sure that the index shows a binding's inputs as they were when its spec was written, or later.
//!
//! Each kind has a watch of its own, which may lag behind that of the bindings. A watch that has come as far as the spec
//! is proof enough. Otherwise the input is read live, and that read serves every binding that we knew of when it began.
//! A binding costs at most one read for each kind of input.

#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::future::try_join4;
use kube::api::ListParams;
use tokio::time::{Instant, sleep_until};
use workgen_api::{Kind, keys};
use workgen_core::{Binding, Key, Revision, SnapshotMeta, fingerprint};

use crate::{
    cache::{
        Cache,
        index::{Head, Origin},
        live_reads::LiveRead,
        source::{Read, Source},
    },
    client::ApiError,
};

/// In a rollout, the bindings that come within this time share one read of each snapshot.
pub(super) const SPACING: Duration = Duration::from_millis(250);
/// KubeFleet keeps ten snapshots of an override, so one page holds those of all that a binding is likely to list.
const OVERRIDES_PAGE: u32 = 250;

pub async fn verify_inputs(
    cache: &Cache,
    binding: &Binding,
    spec_version: u64,
    labels: bool,
) -> Result<(), ApiError> {
    if matches!(cache.source, Source::Dump(_)) {
        return Ok(());
    }
    let (by, master) = (&binding.key, binding.master_snapshot());
    let cluster = async {
        let key = Key::new("", &binding.spec.target_cluster);
        if labels {
            verify_one(cache, by, Kind::MemberCluster, &key, spec_version).await
        } else {
            Ok(())
        }
    };
    let revision = async {
        verify_one(cache, by, master.snapshot_kind(), &master, spec_version).await?;
        verify_parts(cache, by, &master, spec_version).await
    };
    let overrides = |kind| verify_overrides(cache, binding, kind, spec_version);
    let (cluster_scoped, namespaced) = (
        overrides(Kind::ClusterResourceOverrideSnapshot),
        overrides(Kind::ResourceOverrideSnapshot),
    );
    try_join4(cluster, revision, cluster_scoped, namespaced)
        .await
        .map(drop)
}

async fn verify_one(
    cache: &Cache,
    by: &Key,
    kind: Kind,
    key: &Key,
    spec_version: u64,
) -> Result<(), ApiError> {
    let read = async {
        cache
            .reread(Some(by), kind, key, Read::Metadata)
            .await
            .map(drop)
    };
    unless_covered(cache, by, kind, key, spec_version, read).await
}

async fn verify_overrides(
    cache: &Cache,
    binding: &Binding,
    kind: Kind,
    spec_version: u64,
) -> Result<(), ApiError> {
    let unverified: Vec<Key> = binding
        .override_snapshots()
        .filter(|(its_kind, key)| {
            *its_kind == kind && !cache.live_reads.covers(kind, key, spec_version)
        })
        .map(|(_, key)| key)
        .collect();
    match unverified.as_slice() {
        [] => Ok(()),
        [key] => verify_one(cache, &binding.key, kind, key, spec_version).await,
        keys => {
            let together = Key::new("several", &fingerprint(&keys).to_string());
            let read = relist_overrides(cache, &binding.key, kind, keys);
            unless_covered(cache, &binding.key, kind, &together, spec_version, read).await
        }
    }
}

/// No selector takes several names, so this lists all snapshots of the overrides that these are of.
async fn relist_overrides(
    cache: &Cache,
    by: &Key,
    kind: Kind,
    keys: &[Key],
) -> Result<(), ApiError> {
    let known: Vec<_> =
        cache.read(|index| keys.iter().map(|key| index.snapshot(kind, key)).collect());
    let parents: Option<BTreeSet<_>> = known
        .iter()
        .map(|meta| meta.as_ref()?.parent_override.as_deref())
        .collect();
    let label_selector = parents.map(|parents| {
        format!(
            "{} in ({})",
            keys::PARENT_OVERRIDE,
            Vec::from_iter(parents).join(",")
        )
    });
    let params = ListParams {
        label_selector,
        limit: Some(OVERRIDES_PAGE),
        ..ListParams::default()
    };
    let known: Vec<_> = known.into_iter().flatten().collect();
    for unlisted in relist(cache, by, kind, "", params, known).await? {
        // Unless the list had its successor, it is gone or has another label now.
        if cache
            .read(|index| index.snapshot(kind, &unlisted.key))
            .is_some_and(|meta| meta.uid == unlisted.uid)
        {
            cache
                .reread(Some(by), kind, &unlisted.key, Read::Metadata)
                .await?;
        }
    }
    Ok(())
}

/// Takes a live list into the index, and returns those of `known` that it lacks.
async fn relist(
    cache: &Cache,
    by: &Key,
    kind: Kind,
    namespace: &str,
    params: ListParams,
    mut known: Vec<Arc<SnapshotMeta>>,
) -> Result<Vec<Arc<SnapshotMeta>>, ApiError> {
    let each = |json: &str| {
        // What has no readable metadata is no input.
        let Ok(head) = Head::of(json) else { return };
        known.retain(|meta| meta.uid != head.uid);
        let _ = cache.update(Some(by), |index| index.ingest(kind, json, Origin::Direct));
    };
    cache.source.list(kind, namespace, params, each).await?;
    Ok(known)
}

/// The parts that the index has may be too few, or be those of an earlier master of the same name.
async fn verify_parts(
    cache: &Cache,
    by: &Key,
    master: &Key,
    spec_version: u64,
) -> Result<(), ApiError> {
    let kind = master.snapshot_kind();
    let found = cache.read(|index| {
        let (meta, version) = (
            index.snapshot(kind, master)?,
            index.version_of(kind, master)?,
        );
        let parts = index.snapshots_of(&meta.revision_in_parts()?);
        let is_whole = Revision::assemble(&meta, &parts).is_ok();
        Some((
            meta,
            if is_whole {
                version.resource_version
            } else {
                spec_version
            },
            parts,
        ))
    });
    let Some((meta, needed, known)) = found else {
        return Ok(());
    };
    unless_covered(
        cache,
        by,
        kind,
        &Key::new("parts of", &meta.uid),
        needed,
        relist_parts(cache, by, &meta, known),
    )
    .await
}

async fn relist_parts(
    cache: &Cache,
    by: &Key,
    master: &SnapshotMeta,
    known: Vec<Arc<SnapshotMeta>>,
) -> Result<(), ApiError> {
    let (kind, Ok(id)) = (master.key.snapshot_kind(), master.revision()) else {
        return Ok(());
    };
    let params =
        ListParams::default().labels(&format!("{}={}", keys::PLACEMENT, id.placement.name()));
    for unlisted in relist(cache, by, kind, master.key.namespace(), params, known).await? {
        cache.update(Some(by), |index| {
            index.tombstone(kind, &unlisted.key, &unlisted.uid)
        });
    }
    Ok(())
}

async fn unless_covered(
    cache: &Cache,
    by: &Key,
    kind: Kind,
    key: &Key,
    version: u64,
    read: impl Future<Output = Result<(), ApiError>>,
) -> Result<(), ApiError> {
    if cache.read(|index| index.watermark(kind)) >= version {
        return Ok(());
    }
    let shared = cache.live_reads.of(kind, key);
    let mut last = shared.lock().await;
    if last.covers >= version {
        return Ok(());
    }
    if let Some((at, _)) = last.made.as_ref().filter(|(_, binding)| binding != by) {
        sleep_until(*at + SPACING).await;
    }
    let covers = cache.read(|index| index.newest_version);
    read.await?;
    *last = LiveRead {
        covers,
        made: Some((Instant::now(), by.clone())),
    };
    Ok(())
}
