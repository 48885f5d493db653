//! Plays the scheduler, the rollout controller and the members.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use http_body_util::BodyExt;
use serde_json::{Value, json};
use workgen_api::{Kind, keys};
use workgen_testhub::{Hub, HubOptions, collection_path, object_path, objects::*, runtime};

use crate::fleet::{Fleet, Stage, cluster_of};

/// Twice the generator's usual, so that a backlog builds and the generator is never left waiting.
const CONCURRENCY: usize = 32;

pub struct Driver {
    pub hub: Hub,
    /// Our own writes to bindings and Works, which the server's counts include.
    pub writes: AtomicU64,
}

/// Shows how far a long step has come, every few seconds.
pub struct Progress {
    what: String,
    total: usize,
    shown: Instant,
}

impl Progress {
    pub fn new(what: &str, total: usize) -> Self {
        Self {
            what: what.into(),
            total,
            shown: Instant::now(),
        }
    }

    pub fn show(&mut self, done: usize) {
        if self.shown.elapsed() > Duration::from_secs(10) {
            self.shown = Instant::now();
            eprintln!("    {}: {done} of {}", self.what, self.total);
        }
    }
}

pub async fn for_each(
    what: &str,
    total: usize,
    step: impl AsyncFn(usize) -> Result<()>,
) -> Result<()> {
    let (mut progress, mut done) = (Progress::new(what, total), 0);
    let mut steps = stream::iter(0..total)
        .map(|n| step(n))
        .buffer_unordered(CONCURRENCY);
    while steps.try_next().await.context(what.to_owned())?.is_some() {
        done += 1;
        progress.show(done);
    }
    Ok(())
}

/// The string field of this name that comes first, found without parsing.
pub fn field<'a>(json: &'a [u8], name: &str) -> Option<&'a str> {
    let key = format!("\"{name}\":\"");
    let rest = &json[memchr::memmem::find(json, key.as_bytes())? + key.len()..];
    str::from_utf8(&rest[..memchr::memchr(b'"', rest)?]).ok()
}

pub fn accept_header(kind: Kind, list: bool) -> &'static str {
    match (kind.is_binding() || kind == Kind::Work, list) {
        (true, _) => "application/json",
        (false, true) => "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
        (false, false) => "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
    }
}

impl Driver {
    pub fn start(options: &HubOptions, fleets: &[&Fleet]) -> Result<Self> {
        let hub = Hub::start(options)?;
        hub.create(&namespace("app"))?;
        for fleet in fleets {
            fleet
                .clusters()
                .try_for_each(|cluster| hub.add_cluster(&cluster, json!({"env": "prod"})))?;
            fleet
                .snapshots()
                .iter()
                .try_for_each(|snapshot| hub.create(snapshot).map(drop))?;
        }
        Ok(Self {
            hub,
            writes: AtomicU64::new(0),
        })
    }

    async fn write(&self, method: &str, path: &str, body: Value) -> Result<Bytes> {
        self.writes.fetch_add(1, Relaxed);
        self.hub
            .send(method, path, body.to_string().into())
            .await?
            .success()
    }

    async fn write_spec(&self, fleet: &Fleet, stage: Stage, n: usize) -> Result<()> {
        let binding = fleet.binding(n, stage);
        let written = match stage.generation {
            1 => {
                self.write(
                    "POST",
                    &collection_path(Kind::ClusterResourceBinding, ""),
                    binding,
                )
                .await
            }
            _ => {
                self.write("PATCH", &fleet.path(n), json!({"spec": binding["spec"]}))
                    .await
            }
        };
        written.map(drop)
    }

    async fn open_gate(&self, fleet: &Fleet, stage: Stage, n: usize) -> Result<Bytes> {
        let started = condition(
            "RolloutStarted",
            "True",
            "RolloutStarted",
            &stage.generation.into(),
        );
        let patch = match stage.generation {
            1 => json!({"status": {"conditions": [started]}}),
            _ => json!([{"op": "replace", "path": "/status/conditions/0", "value": started}]),
        };
        self.write("PATCH", &format!("{}/status", fleet.path(n)), patch)
            .await
    }

    /// Creates the bindings or changes their specs. The gate stays shut, so this starts nothing yet.
    pub async fn prepare(&self, fleet: &Fleet, stage: Stage) -> Result<()> {
        for_each("preparing bindings", fleet.bindings, async |n| {
            self.write_spec(fleet, stage, n).await
        })
        .await
    }

    /// `opened` gets each binding as it then is.
    pub async fn open_gates(
        &self,
        fleet: &Fleet,
        stage: Stage,
        opened: impl Fn(usize, Bytes),
    ) -> Result<()> {
        let open = async |n| {
            opened(n, self.open_gate(fleet, stage, n).await?);
            Ok(())
        };
        for_each("opening gates", fleet.bindings, open).await
    }

    /// Opens each gate right after its spec, as the rollout controller does. KubeFleet's generator polls a shut gate.
    pub async fn roll(&self, fleet: &Fleet, stage: Stage) -> Result<()> {
        let roll = async |n| {
            self.write_spec(fleet, stage, n).await?;
            self.open_gate(fleet, stage, n).await.map(drop)
        };
        for_each("rolling", fleet.bindings, roll).await
    }

    pub async fn report_all(&self, fleet: &Fleet, stage: Stage) -> Result<()> {
        let types: &[_] = if stage.strategy == "ReportDiff" {
            &["DiffReported"]
        } else {
            &["Applied", "Available"]
        };
        let conditions: Vec<_> = types
            .iter()
            .map(|type_| condition(type_, "True", "Done", &stage.generation.into()))
            .collect();
        let report = async |n| {
            for (name, ..) in fleet.work_names(n) {
                let path = object_path(Kind::Work, &keys::member_namespace(&cluster_of(n)), &name)
                    + "/status";
                self.write(
                    "PATCH",
                    &path,
                    json!({"status": {"conditions": conditions}}),
                )
                .await?;
            }
            Ok(())
        };
        for_each("reporting", fleet.bindings, report).await
    }

    pub async fn heartbeats(&self, fleet: &Fleet, rounds: usize) -> Result<()> {
        let clusters: Vec<_> = fleet.clusters().collect();
        let beat = async |n: usize| {
            let time = jiff::Timestamp::from_second(n as i64)?.to_string();
            let status = json!({"status": {"agentStatus": [{"type": "MemberAgent", "lastReceivedHeartbeat": time}]}});
            let path =
                object_path(Kind::MemberCluster, "", &clusters[n % clusters.len()]) + "/status";
            self.hub
                .send("PATCH", &path, status.to_string().into())
                .await?
                .success()
                .map(drop)
        };
        for_each("heartbeats", clusters.len() * rounds, beat).await
    }

    pub async fn list_pages(
        &self,
        kind: Kind,
        limit: usize,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut next = String::new();
        loop {
            let path = format!(
                "{}?limit={limit}&continue={next}",
                collection_path(kind, "")
            );
            let response = self
                .hub
                .open("GET", &path, accept_header(kind, true), Vec::new())
                .await?;
            ensure!(
                response.status().is_success(),
                "list {kind}: {}",
                response.status()
            );
            let page = response.into_body().collect().await?.to_bytes();
            each(&page)?;
            match field(&page, "continue").filter(|token| !token.is_empty()) {
                Some(token) => next = token.into(),
                None => return Ok(()),
            }
        }
    }

    /// Compares every Work with what it should be.
    pub fn check_works(&self, fleet: &Fleet, stage: Stage) -> Result<()> {
        let (total, mut seen) = (fleet.bindings * fleet.works_each(), 0);
        let mut progress = Progress::new("checking Works", total);
        let check_page = |page: &[u8]| {
            for work in serde_json::from_slice::<Value>(page)?["items"]
                .as_array()
                .into_iter()
                .flatten()
            {
                let metadata = &work["metadata"];
                let Some(n) = metadata["labels"][keys::OWNER_NAME]
                    .as_str()
                    .and_then(|name| fleet.number_of(name))
                else {
                    continue;
                };
                let same = |wanted: &Value| {
                    ["name", "namespace", "labels", "annotations"]
                        .iter()
                        .all(|f| wanted["metadata"][f] == metadata[f])
                        && wanted["spec"] == work["spec"]
                };
                ensure!(
                    fleet.works(n, stage).iter().any(same),
                    "Work {}/{} is wrong",
                    metadata["namespace"],
                    metadata["name"]
                );
                seen += 1;
            }
            progress.show(seen);
            Ok(())
        };
        runtime().block_on(self.list_pages(
            Kind::Work,
            if fleet.works_each() > 1 { 50 } else { 1000 },
            check_page,
        ))?;
        ensure!(seen == total, "there are {seen} Works, not {total}");
        Ok(())
    }
}
