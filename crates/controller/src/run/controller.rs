use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;
use tokio::sync::watch;
use workgen_api::Kind;
use workgen_core::{Key, Observations, Policy, SecondWriter, writers::ForeignWrite};
use workgen_hub::{
    cache::{Cache, index::Index, kinds, source::Source},
    client::Api,
};

use crate::run::{
    metrics::{Metrics, Sample},
    queue::{Lane, Queue},
};

/// What a running process keeps, whether it leads or stands by: the cache, and the queue that its changes feed.
pub struct Controller {
    pub cache: Arc<Cache>,
    pub queue: Arc<Queue>,
    pub metrics: Arc<Metrics>,
    /// The leader publishes them on its Lease.
    pub observations: watch::Sender<Observations>,
}

impl Controller {
    pub fn new(policy: Policy, source: Source, snapshot_bytes: u64, metrics: Arc<Metrics>) -> Self {
        let queue = Arc::new(Queue::default());
        let fed = queue.clone();
        let wake = move |binding, placement| fed.push(binding, Lane::Placement(placement));
        let cache = Arc::new(Cache::new(policy, source, snapshot_bytes, Box::new(wake)));
        Self {
            cache,
            queue,
            metrics,
            observations: watch::Sender::default(),
        }
    }

    /// Follows what an upgrade of KubeFleet may change: the kinds that the hub serves, and its envelope override mode.
    pub async fn follow_the_hub(self: Arc<Self>, api: Api) {
        let publish_mode = || {
            let mode = Some(self.cache.read(|index| index.policy().envelope_mode()));
            self.observations.send_if_modified(|seen| {
                std::mem::replace(&mut seen.envelope_overrides, mode) != mode
            });
        };
        tokio::join!(
            kinds::follow_new_ones(&api, &self.cache),
            self.cache.follow_hub_mode(publish_mode)
        );
    }

    pub fn note_second_writer(&self, write: &ForeignWrite) {
        self.metrics.second_writer_changes.inc();
        let writer = SecondWriter {
            manager: write.manager.clone(),
            last_write: Timestamp::now(),
        };
        // The first is published at once. Later ones go with the next renewal, so that a flood costs no more writes.
        self.observations
            .send_if_modified(|seen| seen.second_writer.replace(writer).is_none());
    }

    pub fn wake(&self, binding: Key) {
        let placement = self.cache.read(|index| index.placement_of(&binding));
        self.queue.push(binding, Lane::Placement(placement));
    }

    /// Opens the queue with every binding in it, those that plainly need a pass ahead.
    pub fn start_sweep(&self, workers: usize) {
        self.cache.read(|index| {
            self.queue.open(workers);
            let mut bindings: Vec<_> = index.bindings().collect();
            // By placement, so that each snapshot is fetched once.
            bindings.sort_unstable_by_key(|(_, binding)| binding.placement);
            for (key, binding) in bindings {
                let lane = if binding.has_work_to_do {
                    Lane::Placement(binding.placement)
                } else {
                    Lane::Sweep
                };
                self.queue.push(key.clone(), lane);
            }
            index
                .absent_owners()
                .for_each(|owner| self.queue.push(owner.clone(), Lane::Sweep));
        });
    }

    /// Gauges are counted at each scrape, so that they cost nothing in between and can't drift.
    pub fn sample(&self) -> Sample {
        self.cache.read(|index| self.sample_of(index))
    }

    fn sample_of(&self, index: &Index) -> Sample {
        let depth = self.queue.depth();
        let mut bindings = HashMap::new();
        index
            .bindings()
            .for_each(|(_, binding)| *bindings.entry(binding.conditions).or_default() += 1);
        let held_since: Vec<_> = index
            .bindings()
            .filter_map(|(_, binding)| binding.held_since)
            .collect();
        let longest_held = held_since
            .iter()
            .min()
            .map(|since| Timestamp::now().as_second() - i64::from(since.get()));
        Sample {
            held_clusters: index.count_held_clusters(),
            held_bindings: held_since.len(),
            longest_held_seconds: longest_held.unwrap_or(0),
            waiting: depth.waiting,
            running: depth.running,
            overdue: depth.overdue,
            longest_wait: depth
                .oldest
                .map(|since| since.elapsed())
                .unwrap_or_default(),
            snapshot_bytes: self.cache.snapshots.cached_bytes(),
            objects: Kind::GENERATORS.map(|kind| index.count(kind)),
            watches: self
                .cache
                .watches
                .lock()
                .iter()
                .map(|(kind, watch)| (*kind, watch.is_open()))
                .collect(),
            displaced: index
                .live_works()
                .map(|work| u64::from(work.labels.marks.displaced))
                .sum(),
            hand_overs: index
                .live_works()
                .filter(|work| work.hand_over.is_some())
                .count(),
            bindings,
            envelope_mode: index.policy().envelope_mode(),
            is_pin_contradicted: index.policy().contradicted_pin().is_some(),
        }
    }
}
