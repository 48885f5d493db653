//! The floor: a client that decides nothing. It holds the generator's watches and discards their events, and sends
//! the generator's writes, prepared beforehand.

use std::time::Instant;

use anyhow::{Context, Result};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, channel::mpsc};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use workgen_api::{Kind, keys};
use workgen_testhub::{
    Client, HubOptions, User, collection_path, objects::condition, path_of, runtime,
};

use crate::{
    Scenario,
    driver::{Driver, accept_header, field},
    fleet::{Fleet, Stage},
    meter,
    observer::{Milestone, Observer},
};

const PLACEHOLDER: &str = "@version@";

/// A write whose body lacks only the resourceVersion.
struct Prepared {
    path: String,
    before: String,
    after: String,
}

impl Prepared {
    fn new(path: String, mut object: Value) -> Result<Self> {
        object["metadata"]["resourceVersion"] = PLACEHOLDER.into();
        let body = object.to_string();
        let (before, after) = body.split_once(PLACEHOLDER).context("no placeholder")?;
        Ok(Self {
            path,
            before: before.into(),
            after: after.into(),
        })
    }

    /// Creates if there is no version yet. Returns the new one.
    async fn send(&self, client: &Client, version: &str) -> Result<String> {
        let body = [&self.before, version, &self.after].concat().into();
        let reply = match self.path.rsplit_once('/') {
            Some((collection, _)) if version.is_empty() => {
                client.send("POST", collection, body).await?
            }
            _ => client.send("PUT", &self.path, body).await?,
        };
        Ok(field(&reply.success()?, "resourceVersion")
            .context("no resourceVersion")?
            .into())
    }
}

struct Writes {
    finalizer: Option<Prepared>,
    works: Vec<Prepared>,
    status: Prepared,
}

fn prepare(fleet: &Fleet, n: usize, stage: Stage) -> Result<Writes> {
    let mut binding = fleet.binding(n, stage);
    binding["metadata"]["finalizers"] = json!([keys::FINALIZER]);
    let finalizer = (stage.generation == 1)
        .then(|| Prepared::new(fleet.path(n), binding.clone()))
        .transpose()?;
    let in_progress = match stage.strategy {
        "ReportDiff" => ("DiffReported", "False", "DiffReportInProgress"),
        _ => ("Applied", "False", "ApplyInProgress"),
    };
    let conditions = [
        ("RolloutStarted", "True", "RolloutStarted"),
        ("Overridden", "True", "OverriddenSucceeded"),
        ("WorkSynchronized", "True", "AllWorkSynced"),
        in_progress,
    ];
    binding["status"]["conditions"] = conditions
        .iter()
        .map(|(type_, status, reason)| condition(type_, status, reason, &stage.generation.into()))
        .collect();
    let works = fleet
        .works(n, stage)
        .into_iter()
        .map(|work| Prepared::new(path_of(&work), work));
    Ok(Writes {
        finalizer,
        works: works.collect::<Result<_>>()?,
        status: Prepared::new(fleet.path(n) + "/status", binding)?,
    })
}

/// A watch that the server ends is resumed where it was, so that no event is skipped.
async fn discard_events(client: Client, kind: Kind) -> Result<()> {
    let list = client
        .send(
            "GET",
            &format!("{}?limit=1", collection_path(kind, "")),
            Vec::new(),
        )
        .await?
        .json()?;
    let mut version = list["metadata"]["resourceVersion"]
        .as_str()
        .unwrap_or("")
        .to_owned();
    loop {
        let path = format!(
            "{}?watch=true&resourceVersion={version}",
            collection_path(kind, "")
        );
        let mut events = client
            .open("GET", &path, accept_header(kind, false), Vec::new())
            .await?
            .into_body();
        while let Some(Ok(frame)) = events.frame().await {
            if let Some(seen) = field(&frame.into_data().unwrap_or_default(), "resourceVersion") {
                version = seen.into();
            }
        }
    }
}

pub struct Floor {
    pub scenario: Scenario,
    pub seconds: f64,
    pub server_cpu_seconds: f64,
}

/// The burst, the rollout and the switch, on a hub of its own.
pub fn run(
    fleet: &Fleet,
    options: &HubOptions,
    concurrency: usize,
    skip: &[Scenario],
) -> Result<Vec<Floor>> {
    eprintln!("{fleet}: the floor");
    let driver = Driver::start(options, &[fleet])?;
    let observer = Observer::start(&driver.hub)?;
    let client = Client::new(&driver.hub.kubeconfig(User::Generator)?)?;
    let mut watches = JoinSet::new();
    for kind in Kind::GENERATORS {
        watches.spawn_on(discard_events(client.clone(), kind), runtime().handle());
    }
    let versions = Mutex::new(vec![
        vec![String::new(); fleet.works_each()];
        fleet.bindings
    ]);
    let mut results = Vec::new();
    for (scenario, stage) in crate::scenarios::stages(skip) {
        eprintln!("  {scenario:?}");
        let writes = (0..fleet.bindings)
            .map(|n| prepare(fleet, n, stage))
            .collect::<Result<Vec<_>>>()?;
        let serve = async |(n, binding): (usize, Bytes)| {
            let mut version = field(&binding, "resourceVersion")
                .context("no resourceVersion")?
                .to_owned();
            if let Some(finalizer) = &writes[n].finalizer {
                version = finalizer.send(&client, &version).await?;
            }
            for (position, work) in writes[n].works.iter().enumerate() {
                let stored = versions.lock()[n][position].clone();
                let written = work.send(&client, &stored).await?;
                versions.lock()[n][position] = written;
            }
            writes[n].status.send(&client, &version).await.map(drop)
        };
        let (seconds, server_cpu_seconds) = runtime().block_on(async {
            driver.prepare(fleet, stage).await?;
            let (opened, to_serve) = mpsc::unbounded();
            let server_cpu = || meter::cpu_seconds(driver.hub.api_server_id());
            let (started, cpu_before) = (Instant::now(), server_cpu()?);
            tokio::try_join!(
                driver.open_gates(fleet, stage, move |n, binding| drop(
                    opened.unbounded_send((n, binding))
                )),
                to_serve
                    .map(Ok)
                    .try_for_each_concurrent(concurrency, &serve),
                observer.wait(fleet, stage, Milestone::Synchronized),
            )?;
            anyhow::Ok((started.elapsed().as_secs_f64(), server_cpu()? - cpu_before))
        })?;
        results.push(Floor {
            scenario,
            seconds,
            server_cpu_seconds,
        });
    }
    Ok(results)
}
