//! Makes sure that the index shows a binding's inputs as they were when its spec was written, or later.
//!
//! Each kind has a watch of its own, which may lag behind that of the bindings. A watch that has come as far as the spec
//! is proof enough. Otherwise the input is read live, and that read serves every binding that we knew of when it began.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::future::try_join_all;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};
use workgen_api::{Kind, keys};
use workgen_core::{Binding, Key, Revision, SnapshotMeta};

use crate::{
    cache::{
        Cache,
        index::{Head, Origin},
        source::{Read, Source},
    },
    client::{ApiError, Selection},
};

/// In a rollout, the bindings that come within this time share one read of each snapshot.
const SPACING: Duration = Duration::from_millis(250);

type Shared = Arc<tokio::sync::Mutex<LiveRead>>;

#[derive(Default)]
pub struct LiveReads(Mutex<HashMap<(Kind, Key), Shared>>);

/// The last live read of one input.
#[derive(Default)]
struct LiveRead {
    /// It began after all that has this resourceVersion or a lower one was written.
    covers: u64,
    /// When it ended, and for which binding it was made.
    made: Option<(Instant, Key)>,
}

impl LiveReads {
    fn of(&self, kind: Kind, key: &Key) -> Shared {
        self.0.lock().entry((kind, key.clone())).or_default().clone()
    }

    /// Takes note of a read that was made for another purpose.
    pub fn note(&self, kind: Kind, key: &Key, covers: u64) {
        if let Ok(mut read) = self.of(kind, key).try_lock() {
            read.covers = read.covers.max(covers);
        }
    }

    /// Forgets the reads that the watches have caught up with.
    pub fn prune(&self, watermark: impl Fn(Kind) -> u64) {
        self.0.lock().retain(|(kind, _), read| read.try_lock().map_or(1, |read| read.covers) > watermark(*kind));
    }
}

pub async fn verify_inputs(cache: &Cache, binding: &Binding, spec_version: u64, labels: bool) -> Result<(), ApiError> {
    if matches!(cache.source, Source::Dump(_)) {
        return Ok(());
    }
    let (by, master) = (&binding.key, binding.master_snapshot());
    let cluster = labels.then(|| (Kind::MemberCluster, Key::new("", &binding.spec.target_cluster)));
    let inputs = binding.override_snapshots().chain([(master.snapshot_kind(), master.clone())]).chain(cluster);
    let verify = async |(kind, key): (Kind, Key)| {
        let read = async { cache.reread(Some(by), kind, &key, Read::Metadata).await.map(drop) };
        unless_covered(cache, by, kind, &key, spec_version, read).await
    };
    try_join_all(inputs.map(verify)).await?;
    verify_parts(cache, by, &master, spec_version).await
}

/// The parts that the index has may be too few, or be those of an earlier master of the same name.
async fn verify_parts(cache: &Cache, by: &Key, master: &Key, spec_version: u64) -> Result<(), ApiError> {
    let kind = master.snapshot_kind();
    let found = cache.read(|index| {
        let (meta, version) = (index.snapshot(kind, master)?, index.version_of(kind, master)?);
        let parts = index.snapshots_of(&meta.revision_in_parts()?);
        let is_whole = Revision::assemble(&meta, &parts).is_ok();
        Some((meta, if is_whole { version.resource_version } else { spec_version }, parts))
    });
    let Some((meta, needed, known)) = found else { return Ok(()) };
    unless_covered(cache, by, kind, &Key::new("parts of", &meta.uid), needed, relist_parts(cache, by, &meta, known))
        .await
}

async fn relist_parts(
    cache: &Cache,
    by: &Key,
    master: &SnapshotMeta,
    mut unlisted: Vec<Arc<SnapshotMeta>>,
) -> Result<(), ApiError> {
    let (kind, Ok(id)) = (master.key.snapshot_kind(), master.revision()) else { return Ok(()) };
    let selection =
        Selection { kind, namespace: master.key.namespace(), label: Some((keys::PLACEMENT, id.placement.name())) };
    let each = |json: &str| {
        unlisted.retain(|part| Head::of(json).is_ok_and(|head| head.uid != part.uid));
        // What has no readable metadata is no part.
        let _ = cache.update(Some(by), |index| index.ingest(kind, json, Origin::Direct));
    };
    cache.source.list(selection, each).await?;
    unlisted.iter().for_each(|part| cache.update(Some(by), |index| index.tombstone(kind, &part.key, &part.uid)));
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
    *last = LiveRead { covers, made: Some((Instant::now(), by.clone())) };
    Ok(())
}
