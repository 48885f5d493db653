//! What we know of the hub, and how it is kept true.

mod assess;
pub mod fill;
pub mod freshness;
pub mod index;
pub mod inputs;
pub mod render_pool;
pub mod snapshots;
pub mod source;
pub mod watch;

use std::{collections::HashMap, sync::Arc};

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
    run::{
        metrics::{Metrics, Sample},
        queue::{Lane, Queue},
    },
};

/// What a process keeps, whether it leads or stands by.
pub struct State {
    pub policy: Policy,
    index: Mutex<Index>,
    pub queue: Queue,
    pub source: Source,
    pub snapshots: Arc<Snapshots>,
    pub render_pool: RenderPool,
    pub live_reads: LiveReads,
    pub metrics: Arc<Metrics>,
    trust: tokio::sync::watch::Sender<Trust>,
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

impl State {
    pub fn new(policy: Policy, source: Source, cache_bytes: u64, metrics: Arc<Metrics>) -> Self {
        let index = Mutex::new(Index::new(policy.clone()));
        Self {
            policy,
            index,
            queue: Queue::default(),
            source,
            snapshots: Arc::new(Snapshots::new(cache_bytes)),
            render_pool: RenderPool::default(),
            live_reads: LiveReads::default(),
            metrics,
            trust: tokio::sync::watch::Sender::default(),
        }
    }

    pub fn read<T>(&self, look: impl FnOnce(&Index) -> T) -> T {
        look(&self.index.lock())
    }

    /// Changes the index and queues the bindings that this concerns, but for the one whose own pass is at work.
    pub fn update<T>(&self, by: Option<&Key>, change: impl FnOnce(&mut Index) -> T) -> T {
        let mut index = self.index.lock();
        let result = change(&mut index);
        for key in index.take_woken().into_iter().filter(|key| Some(key) != by) {
            self.queue.push(key.clone(), lane(&index, &key));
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

    pub fn wake(&self, key: Key) {
        let lane = lane(&self.index.lock(), &key);
        self.queue.push(key, lane);
    }

    /// Opens the queue with every binding in it, those that plainly need a pass ahead.
    pub fn start_sweep(&self) {
        let index = self.index.lock();
        self.queue.open();
        let mut bindings: Vec<_> = index.bindings().collect();
        // By placement, so that each snapshot is fetched once.
        bindings.sort_unstable_by_key(|(_, binding)| binding.placement);
        for (key, binding) in bindings {
            self.queue.push(
                key.clone(),
                if binding.has_work_to_do { Lane::Placement(binding.placement) } else { Lane::Sweep },
            );
        }
        index.absent_owners().for_each(|owner| self.queue.push(owner.clone(), Lane::Sweep));
    }

    /// Gauges are counted at each scrape, so that they cost nothing in between and can't drift.
    pub fn sample(&self) -> Sample {
        let (depth, index) = (self.queue.depth(), self.index.lock());
        let mut bindings = HashMap::new();
        index.bindings().for_each(|(_, binding)| *bindings.entry(binding.conditions).or_default() += 1);
        Sample {
            waiting: depth.waiting,
            running: depth.running,
            longest_wait: depth.oldest.map(|since| since.elapsed()).unwrap_or_default(),
            snapshot_bytes: self.snapshots.cached_bytes(),
            objects: Kind::ALL.map(|kind| index.count(kind)),
            displaced: index.live_works().map(|work| u64::from(work.labels.marks.displaced)).sum(),
            hand_overs: index.live_works().filter(|work| work.hand_over.is_some()).count(),
            bindings,
        }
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
        self.queue.close();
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

fn lane(index: &Index, key: &Key) -> Lane {
    Lane::Placement(index.binding(key).map_or(0, |binding| binding.placement))
}
