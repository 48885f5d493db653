//! `cargo demo`: the generator at work on a real API server.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde_json::{Value, json};
use workgen_api::{Kind, keys};
use workgen_testhub::{
    hub_agent::HubAgent,
    member::{Member, Report},
    objects::*,
    *,
};

/// Starts a real etcd and kube-apiserver on loopback, and takes the placement in examples/ through its life.
#[derive(Parser)]
struct Args {
    /// Leave the hub and the generator running until Ctrl-C, and print the kubeconfig's path
    #[arg(long)]
    keep: bool,
    /// Start the hub for docs/tutorial.md instead, and keep it up until Ctrl-C
    #[arg(long, conflicts_with = "keep")]
    tutorial: bool,
}

const CLUSTERS: [&str; 3] = ["canary", "north", "south"];

struct Demo {
    binary: PathBuf,
    kubelet: Kubelet,
    hub: Hub,
}

fn heading(text: &str) {
    println!("\n== {text}");
}

fn main() -> Result<()> {
    let args = Args::parse();
    let binary = build_product()?;
    heading("Starting etcd and kube-apiserver on loopback");
    if args.tutorial {
        return tutorial(&binary);
    }
    let hub = Hub::start(&HubOptions::default())?;
    let mut demo = Demo {
        kubelet: Kubelet::new(&binary),
        binary,
        hub,
    };

    heading("Before anything is applied: what the overrides will change");
    demo.show("fleet-workgen preview -f examples/clusters.yaml examples/git --diff")?;
    let mut agent = HubAgent::start(&demo.hub, &demo.binary)?;
    demo.place(&mut agent)?;
    demo.take_over(&mut agent)?;
    demo.report_diffs()?;
    demo.roll_out()?;
    demo.grow()?;
    demo.rename()?;

    if !args.keep {
        heading("Done; stopping the hub and removing its files");
        return Ok(());
    }
    heading("The hub and the generator run until Ctrl-C. The stand-in member has stopped");
    println!(
        "export KUBECONFIG={}",
        demo.hub.kubeconfig(User::Admin)?.display()
    );
    println!(
        "# kubectl is {}\n# fleet-workgen is {}",
        tool("kubectl")?.display(),
        demo.binary.display()
    );
    Ok(runtime().block_on(tokio::signal::ctrl_c())?)
}

fn tutorial(binary: &Path) -> Result<()> {
    let mut playground = playground::Playground::start(binary)?;
    heading("The hub runs until Ctrl-C. In a second terminal, run");
    println!(". {}", playground.environment.display());
    let interrupted = runtime().spawn(tokio::signal::ctrl_c());
    playground.play(|| interrupted.is_finished());
    Ok(())
}

impl Demo {
    fn place(&self, agent: &mut HubAgent) -> Result<()> {
        heading(
            "Applying examples/. A stand-in for the generator in KubeFleet's hub agent serves them",
        );
        self.hub.create(&namespace("tickets"))?;
        CLUSTERS.iter().try_for_each(|cluster| {
            self.hub
                .ensure(&namespace(&keys::member_namespace(cluster)))
        })?;
        ["clusters", "hub/revision-0", "hub/override", "hub/bindings"]
            .iter()
            .try_for_each(|file| self.apply(file))?;
        agent.sweep()?;
        self.show("kubectl get works -A")?;

        heading("A stand-in member reports the Works as available");
        for work in self.hub.list(&collection_path(Kind::Work, ""))? {
            self.hub.report(&work, Report::Available)?;
        }
        agent.sweep()?;
        self.show("kubectl get clusterresourcebindings")
    }

    fn take_over(&mut self, agent: &mut HubAgent) -> Result<()> {
        heading(
            "Taking over: audit, then install. This hub has no kubelet, so the demo starts the pod's process",
        );
        self.show("fleet-workgen audit")?;
        self.show("helm install fleet-workgen charts/fleet-workgen -n fleet-system --set image.repository=demo")?;
        self.kubelet.wait_ready(&self.hub)?;
        for cluster in CLUSTERS {
            self.roll(
                cluster,
                json!({"schedulingPolicySnapshotName": "tickets-1"}),
            )?;
        }
        let work = self
            .hub
            .list(&collection_path(Kind::Work, ""))?
            .swap_remove(0);
        wait_until("the fence and the pause", || {
            let codes = agent.probe(&self.hub.get(&binding_path("canary"))?, &work)?;
            ensure!(codes == [429, 422, 422], "the answers are {codes:?}");
            Ok(())
        })?;

        heading(
            "The other generator still runs. It is locked out, and its workers are put to sleep",
        );
        for attempt in agent
            .sweep()?
            .into_iter()
            .chain([agent.write("delete work", &work)?])
        {
            ensure!(!attempt.landed, "{} got through", attempt.what);
            let wait = attempt
                .retry_after
                .map(|wait| format!(" with Retry-After {}", wait.as_secs()));
            println!(
                "{}: {}{}. {}",
                attempt.what,
                attempt.code,
                wait.unwrap_or_default(),
                attempt.message
            );
        }
        println!(
            "When it looks at the bindings again, it sends {} requests.",
            agent.sweep()?.len()
        );
        self.show("fleet-workgen audit")
    }

    fn report_diffs(&self) -> Result<()> {
        heading("Switching to ReportDiff; the stand-in member makes up a difference on south");
        for cluster in CLUSTERS {
            self.roll(cluster, json!({"applyStrategy": {"type": "ReportDiff"}}))?;
            self.stand_in(
                cluster,
                if cluster == "south" {
                    Report::Diffed
                } else {
                    Report::Equal
                },
                "DiffReported",
                "True",
            )?;
        }
        self.show("kubectl get clusterresourcebindings")?;
        self.show("fleet-workgen explain tickets")
    }

    fn roll_out(&self) -> Result<()> {
        heading(
            "Back to applying, and a new image goes to canary, where the stand-in member says it is not ready",
        );
        for cluster in CLUSTERS {
            self.roll(
                cluster,
                json!({"applyStrategy": {"type": "ClientSideApply"}}),
            )?;
            self.stand_in(cluster, Report::Available, "Available", "True")?;
        }
        self.apply("hub/revision-1")?;
        let newer = json!({"resourceSnapshotName": "tickets-1-snapshot"});
        self.roll("canary", newer.clone())?;
        self.stand_in("canary", Report::NotAvailable, "Available", "False")?;
        self.show("fleet-workgen explain tickets")?;
        self.show("fleet-workgen explain tickets --cluster canary")?;

        heading("It becomes ready, and the rollout goes on");
        for cluster in CLUSTERS {
            self.roll(cluster, newer.clone())?;
            self.stand_in(cluster, Report::Available, "Available", "True")?;
        }
        self.show("fleet-workgen explain")?;
        self.show("fleet-workgen audit")
    }

    fn grow(&self) -> Result<()> {
        heading(
            "The placement grows past 800 KiB, and KubeFleet's cut puts the Deployment into a second part",
        );
        let mut member = Member::new("canary");
        member.sync(&self.hub)?;
        let before = member.objects.clone();
        let revision_1 = read_documents(&repository().join("examples/hub/revision-1.yaml"))?;
        let mut rest: Vec<Value> =
            serde_json::from_value(revision_1[0]["spec"]["selectedResources"].clone())?;
        let mut catalogue = config_map("catalogue", &"x".repeat(799 << 10));
        catalogue["metadata"]["namespace"] = "tickets".into();
        for snapshot in revision("", "tickets", 2, &[vec![rest.remove(0), catalogue], rest]) {
            self.hub.create(&snapshot)?;
        }
        println!(
            "With KubeFleet's layout, the member would delete the Deployment and create it anew. With ours:"
        );
        self.roll(
            "canary",
            json!({"resourceSnapshotName": "tickets-2-snapshot"}),
        )?;
        member.sync(&self.hub)?;
        for (object, now) in &member.objects {
            let fate = before.get(object).map_or("new", |old| {
                if old.uid == now.uid {
                    "kept"
                } else {
                    "REPLACED"
                }
            });
            println!("  {fate:<5} {object}, in Work {}", now.work);
        }
        self.wait("canary", "Available", "True")?;
        self.show("fleet-workgen audit")
    }

    fn rename(&self) -> Result<()> {
        heading(
            "A placement with a claim is renamed from `orders` to `checkout`: the new one first, then the old one goes",
        );
        let mut member = Member::new("north");
        let metadata = json!({"name": "data", "namespace": "orders"});
        let claim =
            json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata});
        for name in ["orders", "checkout"] {
            for snapshot in revision("", name, 0, &[vec![namespace("orders"), claim.clone()]]) {
                self.hub.create(&snapshot)?;
            }
            self.hub.open_gate(&path_of(
                &self.hub.create(&binding("", name, name, "north"))?,
            ))?;
            let work = object_path(
                Kind::Work,
                &keys::member_namespace("north"),
                &format!("{name}-work"),
            );
            wait_until("its Work", || self.hub.get(&work))?;
            member.sync(&self.hub)?;
        }
        let claim_on = |member: &Member| {
            member
                .objects
                .get("PersistentVolumeClaim/data")
                .cloned()
                .context("it is gone")
        };
        let before = claim_on(&member)?;
        self.show("kubectl delete clusterresourcebinding orders")?;
        wait_until("the claim's new owner", || {
            member.sync(&self.hub)?;
            let is_record = |name: &String| name.starts_with("hand-over") || name == "orders-work";
            ensure!(
                claim_on(&member)?.work == "checkout-work"
                    && !member.applied_works.iter().any(is_record)
            );
            Ok(())
        })?;
        let after = claim_on(&member)?;
        ensure!(after.uid == before.uid, "the claim was replaced");
        println!(
            "The claim has passed from Work {} to Work {}, and is the same object.",
            before.work, after.work
        );
        Ok(())
    }

    fn apply(&self, file: &str) -> Result<()> {
        let objects = read_documents(&repository().join(format!("examples/{file}.yaml")))?;
        objects
            .iter()
            .try_for_each(|object| self.hub.restore(object).map(drop))
    }

    fn roll(&self, cluster: &str, spec: Value) -> Result<()> {
        self.hub.roll(&binding_path(cluster), spec)?;
        self.wait(cluster, "WorkSynchronized", "True")
    }

    /// Reports on a cluster's Works, and waits for the binding's condition to follow.
    fn stand_in(&self, cluster: &str, report: Report, type_: &str, status: &str) -> Result<()> {
        for work in self.hub.list(&collection_path(
            Kind::Work,
            &keys::member_namespace(cluster),
        ))? {
            // An envelope's Work has no workload that could be late.
            let is_envelope = work["metadata"]["name"]
                .as_str()
                .is_some_and(|name| name.contains("-envelope-"));
            let report = if is_envelope && report == Report::NotAvailable {
                Report::Available
            } else {
                report
            };
            // explain shows ages, so these reports are of today.
            let now = format!("{:.0}", jiff::Timestamp::now());
            let reported: Value =
                serde_json::from_str(&report.status(&work).to_string().replace(EPOCH, &now))?;
            self.hub
                .update(&format!("{}/status", path_of(&work)), |work| {
                    work["status"] = reported.clone()
                })?;
        }
        self.wait(cluster, type_, status)
    }

    fn wait(&self, cluster: &str, type_: &str, status: &str) -> Result<()> {
        wait_until(&format!("{type_}={status} on {cluster}"), || {
            let binding = self.hub.get(&binding_path(cluster))?;
            let condition =
                find_condition(&binding, type_).context("there is no such condition")?;
            ensure!(
                condition["status"] == status
                    && condition["observedGeneration"] == binding["metadata"]["generation"],
                "{condition}"
            );
            Ok(())
        })
    }

    fn show(&self, line: &str) -> Result<()> {
        println!("\n$ {line}");
        let (program, arguments) = line
            .split_once(' ')
            .context("a command without arguments")?;
        let mut command = if program == "fleet-workgen" {
            Command::new(&self.binary)
        } else {
            self.hub.command(program)?
        };
        command
            .args(arguments.split(' '))
            .current_dir(repository())
            .env("KUBECONFIG", self.hub.kubeconfig(User::Admin)?);
        ensure!(command.status()?.success(), "{line} failed");
        Ok(())
    }
}

fn binding_path(cluster: &str) -> String {
    object_path(
        Kind::ClusterResourceBinding,
        "",
        &format!("tickets-{cluster}"),
    )
}
