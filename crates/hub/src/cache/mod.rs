//! What we know of the hub, and how it is kept true.

pub mod assess;
pub mod fill;
pub mod freshness;
mod history;
mod hub_mode;
pub mod index;
pub mod inputs;
pub mod kinds;
mod live_reads;
pub mod placements;
pub mod render_pool;
pub mod restore;
pub mod snapshots;
pub mod source;
pub mod trust;
pub mod watch;

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use tokio::time::Instant;
use workgen_api::Kind;
use workgen_core::{Key, Policy};

use crate::{
    cache::{
        hub_mode::HubMode,
        index::Index,
        live_reads::LiveReads,
        render_pool::RenderPool,
        restore::Event,
        snapshots::Snapshots,
        source::{Read, Source},
        trust::Trust,
        watch::WatchHealth,
    },
    client::ApiError,
};

/// Told of each binding that a change concerns, with what stands for its placement.
type Wake = Box<dyn Fn(Key, u64) + Send + Sync>;

/// The hub's objects, as the controller and the commands hold them.
pub struct Cache {
    /// As it was at the start. The index has the hub's envelope override mode as it is now.
    pub policy: Policy,
    index: Mutex<Index>,
    pub source: Source,
    pub snapshots: Arc<Snapshots>,
    pub render_pool: RenderPool,
    live_reads: LiveReads,
    hub_mode: HubMode,
    /// How each kind's watch fares, once it has been tried.
    pub watches: Mutex<BTreeMap<Kind, WatchHealth>>,
    pub trust: Trust,
    wake: Wake,
}

impl Cache {
    pub fn new(policy: Policy, source: Source, snapshot_bytes: u64, wake: Wake) -> Self {
        let index = Mutex::new(Index::new(policy.clone()));
        Self {
            policy,
            index,
            source,
            snapshots: Arc::new(Snapshots::new(snapshot_bytes)),
            render_pool: RenderPool::default(),
            live_reads: LiveReads::default(),
            hub_mode: HubMode::default(),
            watches: Mutex::default(),
            wake,
            trust: Trust::default(),
        }
    }

    pub fn read<T>(&self, look: impl FnOnce(&Index) -> T) -> T {
        look(&self.index.lock())
    }

    /// Changes the index and wakes the bindings that this concerns, but for the one whose own pass is at work.
    pub fn update<T>(&self, by: Option<&Key>, change: impl FnOnce(&mut Index) -> T) -> T {
        let mut index = self.index.lock();
        let result = change(&mut index);
        for key in index.take_woken().into_iter().filter(|key| Some(key) != by) {
            let placement = index.placement_of(&key);
            (self.wake)(key, placement);
        }
        result
    }

    /// Reads an object live, and brings the index in line with it.
    pub async fn reread(
        &self,
        by: Option<&Key>,
        kind: Kind,
        key: &Key,
        read: Read,
    ) -> Result<Option<String>, ApiError> {
        let before = self.read(|index| index.version_of(kind, key));
        let json = self.source.get(kind, key, read).await?;
        let ingested = self.update(by, |index| {
            index.ingest_read(kind, key, before, json.as_deref())
        });
        ingested
            .map(|()| json)
            .map_err(|error| ApiError::transport(&error))
    }

    /// Tells the restore detection.
    pub fn on_event(&self, event: Event) {
        self.trust.on(event, || self.read(Index::knowledge));
    }

    fn forget_all(&self) {
        *self.index.lock() = Index::new(self.policy.clone());
        self.snapshots.clear();
        self.live_reads.prune(|_| u64::MAX);
        self.trust.set_dropped();
    }

    /// After a freeze, any task may run before the one that ticks.
    fn notice_freeze(&self) {
        if self
            .trust
            .look(|standing| standing.detector.was_frozen(Instant::now()))
        {
            self.on_event(Event::Tick);
        }
    }

    /// Waits until the hub's history is not in doubt.
    async fn unsuspected(&self) {
        self.notice_freeze();
        self.trust
            .until(|standing| standing.is_unsuspected().then_some(()))
            .await;
    }

    /// Waits until the caches may be acted on, and returns their epoch.
    pub async fn trusted(&self) -> u32 {
        self.notice_freeze();
        self.trust
            .until(|standing| {
                (standing.is_filled && standing.is_unsuspected()).then_some(standing.epoch)
            })
            .await
    }

    pub async fn dropped(&self, epoch: u32) {
        self.trust
            .until(|standing| (standing.epoch != epoch).then_some(()))
            .await;
    }
}
