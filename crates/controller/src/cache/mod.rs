//! What we know of the hub, and how it is kept true.

pub mod assess;
pub mod fill;
pub mod freshness;
pub mod index;
pub mod inputs;
pub mod render_pool;
pub mod snapshots;
pub mod source;
pub mod watch;

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use workgen_api::Kind;
use workgen_core::{Key, Policy};

use crate::{
    cache::{
        freshness::LiveReads,
        index::{Index, Witness},
        render_pool::RenderPool,
        snapshots::Snapshots,
        source::{Read, Source},
    },
    client::ApiError,
};

/// Told of each binding that a change concerns, with what stands for its placement.
type Wake = Box<dyn Fn(Key, u64) + Send + Sync>;

/// The hub's objects, as the controller and the commands hold them.
pub struct Cache {
    pub policy: Policy,
    index: Mutex<Index>,
    pub source: Source,
    pub snapshots: Arc<Snapshots>,
    pub render_pool: RenderPool,
    pub live_reads: LiveReads,
    /// Whether each kind's watch is open, once it has been tried.
    pub watches: Mutex<BTreeMap<Kind, bool>>,
    trust: tokio::sync::watch::Sender<Trust>,
    wake: Wake,
}

/// Whether the caches may be acted on.
#[derive(Default)]
struct Trust {
    /// Counts how often they were dropped.
    epoch: u32,
    is_filled: bool,
    /// Set from when a watch breaks until the hub is known not to have been restored, with the witness of that moment.
    doubt: Option<Option<Witness>>,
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
            watches: Mutex::default(),
            wake,
            trust: tokio::sync::watch::Sender::default(),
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
        let ingested = self.update(by, |index| index.ingest_read(kind, key, before, json.as_deref()));
        ingested.map(|()| json).map_err(|error| ApiError::transport(&error))
    }

    pub fn set_filled(&self) {
        self.trust.send_modify(|trust| trust.is_filled = true);
    }

    pub fn is_ready(&self) -> bool {
        self.trust.borrow().is_filled
    }

    pub fn suspect_restore(&self) {
        let witness = self.read(|index| index.witness.clone());
        self.trust.send_modify(|trust| trust.doubt = trust.doubt.take().or(Some(witness)));
    }

    /// For when a reply has proved the caches wrong.
    pub fn distrust(&self) {
        self.trust.send_modify(|trust| trust.doubt = Some(None));
    }

    /// What came after this version may be another history, so the watches resume from there.
    pub fn trust_up_to(&self, version: u64) {
        self.update(None, |index| index.rewind(version));
        self.trust.send_modify(|trust| drop(trust.doubt.take_if(|witness| witness.is_some())));
    }

    pub fn forget_all(&self) {
        *self.index.lock() = Index::new(self.policy.clone());
        self.snapshots.clear();
        self.live_reads.prune(|_| u64::MAX);
        self.trust.send_modify(|trust| *trust = Trust { epoch: trust.epoch + 1, ..Trust::default() });
    }

    /// Waits for a state of trust, and returns its epoch and witness.
    async fn until(&self, holds: impl FnMut(&Trust) -> bool) -> (u32, Option<Witness>) {
        // The sender is ours, so the wait can't fail.
        let mut changes = self.trust.subscribe();
        changes.wait_for(holds).await.map(|trust| (trust.epoch, trust.doubt.clone().flatten())).unwrap_or_default()
    }

    pub async fn doubted(&self) -> Option<Witness> {
        self.until(|trust| trust.doubt.is_some()).await.1
    }

    pub async fn undoubted(&self) {
        self.until(|trust| trust.doubt.is_none()).await;
    }

    /// Waits until the caches may be acted on, and returns their epoch.
    pub async fn trusted(&self) -> u32 {
        self.until(|trust| trust.is_filled && trust.doubt.is_none()).await.0
    }

    pub async fn dropped(&self, epoch: u32) {
        self.until(|trust| trust.epoch != epoch).await;
    }
}
