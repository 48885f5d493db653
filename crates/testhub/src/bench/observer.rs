//! Watches the bindings, to tell when a scenario is over.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::Notify;
use tokio_util::sync::{CancellationToken, DropGuard};
use workgen_api::Kind;
use workgen_testhub::{Client, collection_path, runtime};

use crate::{
    driver::Progress,
    fleet::{Fleet, Stage},
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Milestone {
    Synchronized,
    Reported,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type")]
    type_: &'a str,
    #[serde(borrow)]
    object: Object<'a>,
}

/// The few fields of a binding that matter.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Object<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
    spec: Spec<'a>,
    status: Status<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec<'a> {
    resource_snapshot_name: &'a str,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata<'a> {
    name: &'a str,
    resource_version: &'a str,
    generation: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status<'a> {
    #[serde(borrow)]
    conditions: Vec<Condition<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Condition<'a> {
    #[serde(rename = "type")]
    type_: &'a str,
    status: &'a str,
    observed_generation: i64,
}

#[derive(Default)]
struct Seen {
    /// The generation at which each binding last reached each milestone.
    reached: HashMap<(String, Milestone), i64>,
    /// By the placements' prefix.
    counts: HashMap<(String, i64, Milestone), usize>,
    /// The bindings that have reached each milestone with each revision, at whatever generation.
    by_revision: HashMap<(u32, Milestone), HashSet<String>>,
    interim_statuses: u64,
    failure: Option<String>,
}

pub struct Observer {
    shared: Arc<(Mutex<Seen>, Notify)>,
    _stop: DropGuard,
}

impl Seen {
    fn note(&mut self, binding: &Object) {
        let Metadata {
            name, generation, ..
        } = binding.metadata;
        for condition in binding
            .status
            .conditions
            .iter()
            .filter(|c| c.observed_generation == generation)
        {
            let milestone = match (condition.type_, condition.status) {
                ("WorkSynchronized", "True") => Milestone::Synchronized,
                ("Available" | "DiffReported", "True") => Milestone::Reported,
                ("WorkSynchronized", "Unknown") => return self.interim_statuses += 1,
                _ => continue,
            };
            // A snapshot's name ends with `-<revision>-snapshot`.
            if let Some(Ok(revision)) = binding
                .spec
                .resource_snapshot_name
                .rsplit('-')
                .nth(1)
                .map(str::parse)
            {
                self.by_revision
                    .entry((revision, milestone))
                    .or_default()
                    .insert(name.into());
            }
            if self.reached.insert((name.into(), milestone), generation) != Some(generation) {
                let prefix = name.split('-').next().unwrap_or("");
                *self
                    .counts
                    .entry((prefix.into(), generation, milestone))
                    .or_default() += 1;
            }
        }
    }
}

impl Observer {
    pub fn start(client: &Client) -> Result<Self> {
        let collection = collection_path(Kind::ClusterResourceBinding, "");
        let mut version = client.get(&collection)?["metadata"]["resourceVersion"]
            .as_str()
            .unwrap_or("")
            .to_owned();
        let shared = Arc::new((Mutex::new(Seen::default()), Notify::new()));
        let (client, state, stop) = (client.clone(), shared.clone(), CancellationToken::new());
        runtime().spawn(stop.clone().run_until_cancelled_owned(async move {
            let error = loop {
                let from = version.clone();
                let each = |line: &[u8]| {
                    ensure!(
                        !line.starts_with(br#"{"type":"ERROR""#),
                        "{}",
                        String::from_utf8_lossy(line)
                    );
                    let event: Event = serde_json::from_slice(line)?;
                    version = event.object.metadata.resource_version.into();
                    if event.type_ == "MODIFIED" {
                        state.0.lock().note(&event.object);
                        state.1.notify_one();
                    }
                    Ok(())
                };
                if let Err(error) = client.watch(&collection, &from, each).await {
                    break error;
                }
            };
            state.0.lock().failure = Some(format!("{error:#}"));
        }));
        Ok(Self {
            shared,
            _stop: stop.drop_guard(),
        })
    }

    pub fn interim_statuses(&self) -> u64 {
        self.shared.0.lock().interim_statuses
    }

    pub fn count(&self, fleet: &Fleet, stage: Stage, milestone: Milestone) -> usize {
        self.shared
            .0
            .lock()
            .counts
            .get(&(fleet.prefix.into(), stage.generation, milestone))
            .copied()
            .unwrap_or(0)
    }

    pub async fn wait(&self, fleet: &Fleet, stage: Stage, milestone: Milestone) -> Result<()> {
        self.wait_for_all(fleet, || self.count(fleet, stage, milestone))
            .await
    }

    /// For bindings whose generations KubeFleet's agent decides.
    pub async fn wait_for_revision(
        &self,
        fleet: &Fleet,
        revision: u32,
        milestone: Milestone,
    ) -> Result<()> {
        let count = || {
            self.shared
                .0
                .lock()
                .by_revision
                .get(&(revision, milestone))
                .map_or(0, HashSet::len)
        };
        self.wait_for_all(fleet, count).await
    }

    async fn wait_for_all(&self, fleet: &Fleet, count: impl Fn() -> usize) -> Result<()> {
        // Long enough for a generator that serves nothing new until it has swept a large hub.
        const STUCK: Duration = Duration::from_secs(900);
        let (mut progress, mut last) =
            (Progress::new("served", fleet.bindings), (0, Instant::now()));
        loop {
            let count = count();
            if count >= fleet.bindings {
                return Ok(());
            }
            if let Some(failure) = &self.shared.0.lock().failure {
                bail!("the watch on bindings failed: {failure}");
            }
            if count != last.0 {
                last = (count, Instant::now());
            }
            ensure!(
                last.1.elapsed() < STUCK,
                "stuck at {count} of {} bindings",
                fleet.bindings
            );
            progress.show(count);
            if fleet.bindings - count > 100 {
                tokio::time::sleep(Duration::from_millis(20)).await;
            } else {
                let _ =
                    tokio::time::timeout(Duration::from_secs(1), self.shared.1.notified()).await;
            }
        }
    }
}
