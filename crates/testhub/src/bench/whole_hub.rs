//! A whole hub with KubeFleet's real agent: alone, and then with our chart installed.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::{Value, json};
use workgen_api::{Kind, keys};
use workgen_testhub::{
    Crds, Hub, HubOptions, Kubelet, Process, collection_path,
    kubefleet::{AgentSetup, KubeFleet, namespace_placement},
    object_path,
    objects::{condition, member_cluster, namespace},
    path_of, repository, runtime, wait_until,
};

use crate::{
    driver::{Driver, for_each},
    fleet::{Fleet, Stage},
    meter,
    observer::{Milestone, Observer},
};

/// The hub has settled once nobody has written for this long.
const QUIET: Duration = Duration::from_secs(4);
/// A hub that never falls quiet is measured for this long after each scenario.
const LONGEST_TAIL: Duration = Duration::from_secs(60);

/// Who makes the snapshots and the bindings. The benchmark always plays the members.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placements {
    /// The benchmark, so that what is measured is the work of generating.
    Played,
    /// The agent, which then also keeps each placement's status, at a cost that we don't change.
    Real,
}

#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub kubefleet: &'a KubeFleet,
    pub placements: Placements,
    pub rest: Duration,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Cost {
    pub server_cpu: f64,
    pub etcd_cpu: f64,
    pub agent_cpu: f64,
    pub our_cpu: f64,
    /// Of every kind and by anyone, refused ones included.
    pub writes: u64,
    /// Writes of bindings and Works that were answered 422 or 429.
    pub stopped_writes: u64,
    /// Those that were answered 409.
    pub conflicts: u64,
}

impl Cost {
    pub fn cpu(&self) -> f64 {
        self.server_cpu + self.etcd_cpu + self.agent_cpu + self.our_cpu
    }

    fn since(self, earlier: Self) -> Self {
        Self {
            server_cpu: self.server_cpu - earlier.server_cpu,
            etcd_cpu: self.etcd_cpu - earlier.etcd_cpu,
            agent_cpu: self.agent_cpu - earlier.agent_cpu,
            our_cpu: self.our_cpu - earlier.our_cpu,
            writes: self.writes - earlier.writes,
            stopped_writes: self.stopped_writes - earlier.stopped_writes,
            conflicts: self.conflicts - earlier.conflicts,
        }
    }
}

#[derive(Serialize)]
pub struct Phase {
    pub name: &'static str,
    pub seconds: f64,
    #[serde(flatten)]
    pub cost: Cost,
}

#[derive(Serialize)]
pub struct HubResult {
    /// The last one is the sum of the others.
    pub phases: Vec<Phase>,
    /// The mean size of the JSON that etcd holds for one, at the end.
    pub bytes_a_binding: usize,
    pub agent_peak_mebibytes: f64,
    pub our_peak_mebibytes: Option<f64>,
}

struct Run<'a> {
    setup: Setup<'a>,
    fleet: &'a Fleet,
    agent: Process,
    /// The CPU time of the agents that have ended.
    earlier_agents_cpu: f64,
    kubelet: Option<Kubelet>,
    observer: Observer,
    driver: Driver,
}

/// Without `product`, KubeFleet runs alone.
pub fn run(setup: Setup, fleet: &Fleet, product: Option<&Path>) -> Result<HubResult> {
    eprintln!(
        "{fleet}: {}",
        if product.is_some() {
            "with fleet-workgen"
        } else {
            "KubeFleet alone"
        }
    );
    let mut run = Run::start(setup, fleet, product)?;
    let mut agent_peak_mebibytes = 0.0;
    let (started, first) = (Instant::now(), run.read_when_quiet()?);
    let (mut phases, mut last) = (Vec::new(), first);
    let mut measure = |name, action: &mut dyn FnMut(&mut Run) -> Result<()>| {
        let started = Instant::now();
        action(&mut run).with_context(|| run.agent.log_tail())?;
        let (seconds, reading) = (started.elapsed().as_secs_f64(), run.read_when_quiet()?);
        let cost = reading.since(std::mem::replace(&mut last, reading));
        eprintln!(
            "  {name}: {seconds:.0} s, CPU {:.1} s, {} writes",
            cost.cpu(),
            cost.writes
        );
        phases.push(Phase {
            name,
            seconds,
            cost,
        });
        anyhow::Ok(())
    };
    measure("new bindings", &mut |run| run.place())?;
    measure("their reports", &mut |run| run.report(0))?;
    measure("a rollout", &mut |run| run.roll_out())?;
    measure("its reports", &mut |run| run.report(1))?;
    measure("at rest", &mut |_| {
        std::thread::sleep(setup.rest);
        Ok(())
    })?;
    measure("agent restart", &mut |run| {
        agent_peak_mebibytes = meter::peak_mebibytes(run.agent.id())?;
        run.restart_agent()
    })?;
    phases.push(Phase {
        name: "all",
        seconds: started.elapsed().as_secs_f64(),
        cost: last.since(first),
    });
    let our_peak_mebibytes = run.our_id().map(meter::peak_mebibytes).transpose()?;
    let bindings = run
        .driver
        .hub
        .list(&collection_path(Kind::ClusterResourceBinding, ""))?;
    let bytes_a_binding = bindings
        .iter()
        .map(|binding| binding.to_string().len())
        .sum::<usize>()
        / fleet.bindings;
    Ok(HubResult {
        phases,
        bytes_a_binding,
        agent_peak_mebibytes,
        our_peak_mebibytes,
    })
}

impl<'a> Run<'a> {
    fn start(setup: Setup<'a>, fleet: &'a Fleet, product: Option<&Path>) -> Result<Self> {
        let kubefleet = setup.kubefleet;
        let hub = Hub::start(&HubOptions {
            crds: Crds::Given(Vec::new()),
            without_audit_log: true,
            is_measured: true,
            ..Default::default()
        })?;
        kubefleet.install_on_hub(&hub, &AgentSetup::WITHOUT_WEBHOOKS)?;
        let mut kubelet = product.map(Kubelet::new);
        if let Some(kubelet) = &mut kubelet {
            let mut helm = hub.command("helm")?;
            helm.current_dir(repository()).args([
                "install",
                "fleet-workgen",
                "charts/fleet-workgen",
                "-n",
                "fleet-system",
            ]);
            let output = kubelet.run(&hub, helm.arg("--set=image.repository=bench"))?;
            ensure!(
                output.status.success(),
                "{}",
                String::from_utf8_lossy(&output.stderr)
            );
        }
        let (agent, observer) = (
            kubefleet.start_hub_agent(&hub, &AgentSetup::WITHOUT_WEBHOOKS)?,
            Observer::start(&hub)?,
        );
        let mut objects: Vec<_> = fleet
            .clusters()
            .map(|cluster| member_cluster(&cluster, json!({})))
            .collect();
        match setup.placements {
            Placements::Played => {
                objects.extend([namespace("app")].into_iter().chain(fleet.snapshots()))
            }
            Placements::Real => fleet.placements().for_each(|placement| {
                objects.extend(
                    [namespace(&placement)]
                        .into_iter()
                        .chain(fleet.hub_objects(&placement, 0)),
                );
            }),
        }
        objects
            .iter()
            .try_for_each(|object| hub.create(object).map(drop))?;
        let driver = Driver {
            hub,
            writes: 0.into(),
        };
        let run = Self {
            setup,
            fleet,
            agent,
            earlier_agents_cpu: 0.0,
            kubelet,
            observer,
            driver,
        };
        fleet
            .clusters()
            .try_for_each(|cluster| run.join(&cluster))?;
        Ok(run)
    }

    /// Says what a member agent says when it has joined, and waits until the hub agent has passed that on.
    fn join(&self, cluster: &str) -> Result<()> {
        let collection = format!(
            "/apis/cluster.kubernetes-fleet.io/v1beta1/namespaces/{}",
            keys::member_namespace(cluster)
        );
        let path = format!("{collection}/internalmemberclusters/{cluster}");
        let generation =
            wait_until(&path, || self.driver.hub.get(&path))?["metadata"]["generation"].take();
        let conditions =
            ["Joined", "Healthy"].map(|type_| condition(type_, "True", type_, &generation));
        // The scheduler passes over a cluster that has been silent for five minutes, and a run may take longer.
        let heartbeat = format!(
            "{:.0}",
            jiff::Timestamp::now() + jiff::SignedDuration::from_hours(12)
        );
        let agent = json!({"type": "MemberAgent", "conditions": conditions, "lastReceivedHeartbeat": heartbeat});
        self.driver.hub.patch(
            &format!("{path}/status"),
            &json!({"status": {"agentStatus": [agent]}}),
        )?;
        wait_until("a member's joining", || {
            let member = self
                .driver
                .hub
                .get(&object_path(Kind::MemberCluster, "", cluster))?;
            ensure!(member["status"]["agentStatus"].is_array(), "{member}");
            Ok(())
        })
    }

    fn our_id(&self) -> Option<u32> {
        Some(self.kubelet.as_ref()?.pod.as_ref()?.process.id())
    }

    fn read(&self) -> Result<Cost> {
        let requests = meter::WriteCounts::read(&self.driver.hub)?;
        Ok(Cost {
            server_cpu: meter::cpu_seconds(self.driver.hub.api_server_id())?,
            etcd_cpu: meter::cpu_seconds(self.driver.hub.etcd_id())?,
            agent_cpu: self.earlier_agents_cpu + meter::cpu_seconds(self.agent.id())?,
            our_cpu: self.our_id().map_or(Ok(0.0), meter::cpu_seconds)?,
            writes: requests.all_but_leases,
            stopped_writes: requests.stopped,
            conflicts: requests.conflicts,
        })
    }

    /// So that what a scenario causes late counts as its own.
    fn read_when_quiet(&self) -> Result<Cost> {
        let (started, mut earlier) = (Instant::now(), self.read()?);
        loop {
            std::thread::sleep(QUIET);
            let later = self.read()?;
            let is_quiet =
                later.writes == earlier.writes && later.agent_cpu - earlier.agent_cpu < 0.2;
            if is_quiet || started.elapsed() > LONGEST_TAIL {
                return Ok(later);
            }
            earlier = later;
        }
    }

    fn wait(&self, revision: u32, milestone: Milestone) -> Result<()> {
        runtime().block_on(
            self.observer
                .wait_for_revision(self.fleet, revision, milestone),
        )
    }

    fn place(&self) -> Result<()> {
        match self.setup.placements {
            Placements::Played => runtime().block_on(self.driver.roll(self.fleet, Stage::FIRST))?,
            Placements::Real => self.fleet.placements().try_for_each(|name| {
                self.driver
                    .hub
                    .create(&namespace_placement(&name))
                    .map(drop)
            })?,
        }
        self.wait(0, Milestone::Synchronized)
    }

    fn roll_out(&self) -> Result<()> {
        match self.setup.placements {
            Placements::Played => {
                runtime().block_on(self.driver.roll(self.fleet, Stage::FIRST.rolled_out()))?
            }
            // One object changes in each placement, so that each gets exactly one new revision.
            Placements::Real => self.fleet.placements().try_for_each(|placement| {
                let changed = self.fleet.hub_objects(&placement, 1).swap_remove(0);
                self.driver
                    .hub
                    .patch(&path_of(&changed), &changed)
                    .map(drop)
            })?,
        }
        self.wait(1, Milestone::Synchronized)
    }

    fn report(&self, revision: u32) -> Result<()> {
        let works = self.driver.hub.list(&collection_path(Kind::Work, ""))?;
        ensure!(
            works.len() == self.fleet.bindings,
            "there are {} Works",
            works.len()
        );
        let report = async |n: usize| {
            let status: Value = workgen_testhub::member::Report::Available.status(&works[n]);
            let (path, patch) = (
                format!("{}/status", path_of(&works[n])),
                json!({"status": status}),
            );
            self.driver
                .hub
                .send("PATCH", &path, patch.to_string().into())
                .await?
                .success()
                .map(drop)
        };
        runtime().block_on(for_each("reporting", works.len(), report))?;
        self.wait(revision, Milestone::Reported)
    }

    /// Ends once the new agent writes, which it does when its caches are full.
    fn restart_agent(&mut self) -> Result<()> {
        let before = self.read()?;
        self.agent.kill();
        self.earlier_agents_cpu = before.agent_cpu;
        self.agent = self
            .setup
            .kubefleet
            .start_hub_agent(&self.driver.hub, &AgentSetup::WITHOUT_WEBHOOKS)?;
        while self.read()?.writes == before.writes {
            ensure!(self.agent.exited()?.is_none(), "the agent has ended");
            std::thread::sleep(QUIET);
        }
        Ok(())
    }
}
