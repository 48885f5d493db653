//! A small fleet, and the things that can happen to it.

use std::{collections::BTreeMap, time::Duration};

use super::history::{History, MARK, SHAKY_CLUSTER, WANDERER, part_count};
use crate::support::*;

/// One more is kept for the end of the run.
const REVISIONS: u32 = 6;
const CLUSTERS: [&str; 3] = ["east", "west", SHAKY_CLUSTER];
const PLACEMENTS: [(&str, &str); 2] = [("", "p"), ("app", "q")];

pub struct World {
    seed: u64,
    random: fastrand::Rng,
    history: History,
    replicas: Vec<(Generator, Proxy)>,
    hub: Hub,
    /// With how many more steps each lasts.
    faults: Vec<(&'static str, RuleHandle, u32)>,
    struck: BTreeMap<&'static str, usize>,
}

fn resources(index: u32) -> Vec<Vec<Value>> {
    // The parts change at every other revision, so that some Works get new stamps alone.
    let part = |n| {
        vec![config_map(
            &format!("c{n}"),
            &if n == 0 { index } else { index / 2 }.to_string(),
        )]
    };
    let mut parts: Vec<_> = (0..part_count(index)).map(part).collect();
    parts[0].extend(
        (index % 2 == 1).then(|| envelope("quotas", &[config_map("wrapped", &index.to_string())])),
    );
    // This one has another home in nearly every revision, and must never change Works.
    let last = parts.len() - 1;
    match index % 4 {
        1 => parts[0].last_mut().unwrap()["data"]["k1"] = config_map(WANDERER, "same"),
        _ => parts[last].push(config_map(WANDERER, "same")),
    }
    parts
}

/// All placements here list the same objects. If one could take them over, another's Works would pass them on as they
/// go, and bar it meanwhile. That takes a member that keeps owners, which the model test has.
fn never_taking_over(type_: &str) -> Value {
    let mut strategy = strategy(type_);
    strategy["whenToTakeOver"] = "Never".into();
    strategy
}

impl World {
    pub fn new(seed: u64) -> Self {
        let hub = Hub::start(&HubOptions {
            crds: crds(),
            without_watch_cache: true,
            without_audit_log: true,
            ..Default::default()
        })
        .unwrap();
        hub.create(&namespace("app")).unwrap();
        CLUSTERS[..2]
            .iter()
            .for_each(|cluster| hub.add_cluster(cluster, json!({"zone": "zone"})).unwrap());
        hub.create(&member_cluster(SHAKY_CLUSTER, json!({"zone": "zone"})))
            .unwrap();
        for ((namespace, placement), index) in PLACEMENTS
            .iter()
            .flat_map(|p| (0..=REVISIONS).map(move |index| (p, index)))
        {
            revision(namespace, placement, index, &resources(index))
                .iter()
                .for_each(|part| drop(hub.create(part).unwrap()));
        }
        let patch = json!([
            {"op": "add", "path": "/data/mark", "value": "mark"},
            {"op": "add", "path": "/data/zone", "value": "${MEMBER-CLUSTER-LABEL-KEY-zone}"},
        ]);
        hub.create(&config_map_override("local", "c0", patch))
            .unwrap();
        hub.back_up_etcd().unwrap();

        let (random, history) = (fastrand::Rng::with_seed(seed), History::record(&hub));
        let mut world = Self {
            seed,
            random,
            history,
            replicas: Vec::new(),
            hub,
            faults: Vec::new(),
            struck: BTreeMap::new(),
        };
        for _ in 0..if world.is_elected() { 2 } else { 1 } {
            let proxy = Proxy::start(&world.hub).unwrap();
            world.replicas.push((world.start_generator(&proxy), proxy));
        }
        world
    }

    /// Waiting for a Lease to run out is slow, so only some seeds have a standby.
    fn is_elected(&self) -> bool {
        self.seed.is_multiple_of(5)
    }

    fn start_generator(&self, proxy: &Proxy) -> Generator {
        Generator::start(
            &self.hub,
            &proxy.kubeconfig,
            if self.is_elected() {
                &["--leader-elect=true"]
            } else {
                &[]
            },
        )
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn count(&mut self, name: &'static str, times: usize) {
        *self.struck.entry(name).or_default() += times;
    }

    pub fn step(&mut self) {
        self.end_faults(|left| left == 0);
        self.faults.iter_mut().for_each(|(_, _, left)| *left -= 1);
        match self.random.u32(..330) {
            0..130 => self.change_binding(),
            130..215 => self.play_member(),
            215..288 => self.add_fault(),
            288..292 => self.kill_generator(),
            292..296 => self.shake_namespace(),
            296..298 => self.add_undecodable(),
            298 => self.restart_api_server(),
            299 => self.cut_off_leader(),
            300..324 => self.change_input(),
            324..328 => self.hub.back_up_etcd().unwrap(),
            _ => self.restore_etcd(),
        }
        // Not a wait for anything: it varies how far the generator gets between two steps.
        std::thread::sleep(Duration::from_millis(self.pick(&[0, 0, 10, 40, 100])));
    }

    fn end_faults(&mut self, ends: impl Fn(u32) -> bool) {
        let ended: Vec<_> = self
            .faults
            .extract_if(.., |(_, _, left)| ends(*left))
            .collect();
        ended
            .into_iter()
            .for_each(|(name, handle, _)| self.count(name, handle.hits().len()));
    }

    fn change_binding(&mut self) {
        let ((namespace, placement), cluster) = (self.pick(&PLACEMENTS), self.pick(&CLUSTERS));
        let mut fresh = binding(
            namespace,
            &format!("{placement}-{cluster}"),
            placement,
            cluster,
        );
        fresh["spec"]["resourceOverrideSnapshots"] = json!([{"name": "local", "namespace": "app"}]);
        fresh["spec"]["applyStrategy"] = never_taking_over("ClientSideApply");
        let path = path_of(&fresh);
        let rollout =
            json!({"resourceSnapshotName": master_name(placement, self.random.u32(..REVISIONS))});
        let type_ = self.pick(&["ClientSideApply", "ServerSideApply", "ReportDiff"]);
        let switch = json!({"applyStrategy": never_taking_over(type_)});
        match (self.hub.find(&path).unwrap(), self.random.u32(..10)) {
            (None, _) => drop((
                self.hub.create(&fresh).unwrap(),
                self.hub.open_gate(&path).unwrap(),
            )),
            (Some(binding), _) if binding["metadata"]["deletionTimestamp"].is_string() => {}
            // Without the finalizer, a delete that races with it could orphan a Work if the generator is then killed.
            (Some(binding), 0) if binding["metadata"]["finalizers"].is_array() => {
                self.hub.delete(&path).unwrap()
            }
            (_, 0..7) => drop(self.hub.roll(&path, rollout).unwrap()),
            _ => drop(self.hub.roll(&path, switch).unwrap()),
        }
    }

    /// Changes a cluster's label or the override, perhaps behind a watch that lags, and then a binding.
    fn change_input(&mut self) {
        let (cluster, fresh) = (self.pick(&CLUSTERS), format!("v{}", self.random.u32(..)));
        let (kind, path, pointer) = match self.random.bool() {
            true => (
                Kind::MemberCluster,
                object_path(Kind::MemberCluster, "", cluster),
                "/metadata/labels/zone",
            ),
            false => (
                Kind::ResourceOverrideSnapshot,
                object_path(Kind::ResourceOverrideSnapshot, "app", "local"),
                MARK,
            ),
        };
        for (_, proxy) in self.replicas.iter().filter(|_| self.random.bool()) {
            self.faults.push((
                "delayed watch of an input",
                proxy.add(Rule::new("WATCH", &[kind.plural()], Fault::Hold)),
                10,
            ));
        }
        self.hub
            .patch(
                &path,
                &json!([{"op": "replace", "path": pointer, "value": fresh}]),
            )
            .unwrap();
        self.change_binding();
    }

    /// The generators come back after a few changes, which may have taken the hub's versions past their own.
    fn restore_etcd(&mut self) {
        self.end_faults(|_| true);
        let cuts: Vec<_> = self
            .replicas
            .iter()
            .map(|(_, proxy)| proxy.add(Rule::new("", &[], Fault::Cut)))
            .collect();
        self.check_history();
        self.hub.restore_etcd().unwrap();
        self.history = History::record(&self.hub);
        for _ in 0..self.pick(&[0, 3, 60]) {
            self.change_binding();
        }
        drop(cuts);
        self.count("restore of etcd", 1);
    }

    fn check_history(&self) {
        let violations = self.history.check(&self.hub);
        assert!(violations.is_empty(), "seed {}: {violations:#?}", self.seed);
    }

    fn works(&self) -> Vec<Value> {
        self.hub.list(&collection_path(Kind::Work, "")).unwrap()
    }

    fn play_member(&mut self) {
        let (cluster, fails, pins) = (
            self.pick(&CLUSTERS),
            self.random.u32(..5) == 0,
            self.random.u32(..4) == 0,
        );
        let works = self.works();
        for work in works
            .iter()
            .filter(|work| work["metadata"]["namespace"] == keys::member_namespace(cluster))
        {
            self.act_as_member(work, fails, pins);
        }
    }

    /// A write that loses to the generator's is dropped, as the real agent would only come back later.
    fn act_as_member(&self, work: &Value, fails: bool, pins: bool) {
        let (mut changed, path) = (work.clone(), path_of(work));
        let terminating = work["metadata"]["deletionTimestamp"].is_string();
        let path = if terminating || pins {
            changed["metadata"]["finalizers"] = if terminating {
                json!([])
            } else {
                json!([keys::FINALIZER])
            };
            path
        } else {
            changed["status"] = if fails {
                Report::ApplyFailed
            } else {
                Report::success(work)
            }
            .status(work);
            path + "/status"
        };
        let code = self.hub.request("PUT", &path, Some(&changed)).unwrap().code;
        assert!([200, 404, 409].contains(&code), "{code}");
    }

    fn add_fault(&mut self) {
        const WRITES: &str = "POST PUT DELETE";
        let (name, methods, fault) = self.pick(&[
            ("409", WRITES, Fault::Answer(409)),
            ("429", "POST PUT DELETE GET", Fault::Throttle(1)),
            ("500", "POST PUT DELETE GET", Fault::Answer(500)),
            ("lost reply", WRITES, Fault::LoseReply),
            ("hung request", "POST PUT DELETE GET", Fault::Hold),
            ("delayed watch", "WATCH", Fault::Hold),
            ("410", "WATCH", Fault::Expire),
        ]);
        let inputs: &[_] = if methods == "WATCH" {
            &["memberclusters", "resourcesnapshots", "overridesnapshots"]
        } else {
            &[]
        };
        let target = self.pick(&[&["/works", "/works", "bindings"], inputs].concat());
        let (replica, times, steps) = (
            self.random.usize(..self.replicas.len()),
            self.random.usize(1..4),
            self.random.u32(2..16),
        );
        self.faults.push((
            name,
            self.replicas[replica]
                .1
                .add(Rule::new(methods, &[target], fault).times(times)),
            steps,
        ));
    }

    fn kill_generator(&mut self) {
        let replica = self.random.usize(..self.replicas.len());
        self.replicas[replica].0.process.kill();
        self.count("SIGKILL", 1);
        self.end_faults(|_| true);
        self.replicas[replica].0 = self.start_generator(&self.replicas[replica].1);
    }

    fn restart_api_server(&mut self) {
        // Faults that outlasted the restart could add up to a minute, after which False is right.
        self.end_faults(|_| true);
        self.hub.restart_api_server().unwrap();
        self.hub.wait_for_kinds().unwrap();
        self.count("API server restart", 1);
    }

    fn cut_off_leader(&mut self) {
        let Some(leader) = self
            .replicas
            .iter()
            .position(|(generator, _)| generator.is_leader())
            .filter(|_| self.is_elected())
        else {
            return;
        };
        self.end_faults(|_| true);
        let cut = self.replicas[leader].1.add(Rule::new("", &[], Fault::Cut));
        self.change_binding();
        eventually(|| self.replicas[1 - leader].0.is_leader(), true);
        drop(cut);
        self.count("leader cut off", 1);
    }

    /// Takes the namespace from missing to present, to terminating, and to missing again.
    fn shake_namespace(&mut self) {
        let fresh = namespace(&keys::member_namespace(SHAKY_CLUSTER));
        match self.hub.find(&path_of(&fresh)).unwrap() {
            None => return drop(self.hub.create(&fresh).unwrap()),
            Some(found) if found["status"]["phase"] == "Active" => {
                self.hub.delete(&path_of(&fresh)).unwrap()
            }
            Some(mut found) => {
                found["spec"]["finalizers"] = json!([]);
                self.hub
                    .request("PUT", &(path_of(&fresh) + "/finalize"), Some(&found))
                    .unwrap()
                    .success()
                    .unwrap();
            }
        }
        self.count("missing or terminating namespace", 1);
    }

    /// A binding comes to list an override that is nested too deeply to decode, until it is rolled back.
    fn add_undecodable(&mut self) {
        let deep = (0..130).fold(json!(1), |inner, _| json!([inner]));
        self.hub
            .ensure(&config_map_override(
                "deep",
                "c0",
                json!([{"op": "add", "path": "/x", "value": deep}]),
            ))
            .unwrap();
        let path = object_path(Kind::ClusterResourceBinding, "", "p-east");
        if self
            .hub
            .find(&path)
            .unwrap()
            .is_some_and(|binding| binding["metadata"]["deletionTimestamp"].is_null())
        {
            for name in ["deep", "local"] {
                self.hub
                    .roll(
                        &path,
                        json!({"resourceOverrideSnapshots": [{"name": name, "namespace": "app"}]}),
                    )
                    .unwrap();
                self.play_member();
            }
            self.count("undecodable object", 1);
        }
    }

    pub fn finish(mut self) -> BTreeMap<&'static str, usize> {
        self.end_faults(|_| true);
        let shaky = format!(
            "/api/v1/namespaces/{}",
            keys::member_namespace(SHAKY_CLUSTER)
        );
        while self
            .hub
            .find(&shaky)
            .unwrap()
            .is_none_or(|found| found["status"]["phase"] != "Active")
        {
            self.shake_namespace();
        }
        // A new revision ends every mismatch, and the back-off that the missing namespace built up.
        for kind in [Kind::ClusterResourceBinding, Kind::ResourceBinding] {
            let mut bindings = self.hub.list(&collection_path(kind, "")).unwrap();
            bindings.retain(|binding| binding["metadata"]["deletionTimestamp"].is_null());
            for binding in &bindings {
                let last = master_name(
                    binding["metadata"]["labels"][keys::PLACEMENT]
                        .as_str()
                        .unwrap(),
                    REVISIONS,
                );
                self.hub
                    .roll(&path_of(binding), json!({"resourceSnapshotName": last}))
                    .unwrap();
            }
        }
        let settled = wait_until("every binding to be healthy", || {
            self.works()
                .iter()
                .for_each(|work| self.act_as_member(work, false, false));
            for kind in [Kind::ClusterResourceBinding, Kind::ResourceBinding] {
                for binding in self.hub.list(&collection_path(kind, ""))? {
                    let healthy = [" AllWorkAreAvailable", " AllWorkHaveDiffReported"];
                    ensure!(
                        healthy
                            .iter()
                            .any(|reason| reasons(&binding).ends_with(reason)),
                        "{binding}"
                    );
                }
            }
            let audit = cli_on(&self.hub, &["audit", "--diff"]);
            ensure!(
                audit.code == 0,
                "the hub differs from a fresh rendering:\n{}{}",
                audit.stdout,
                audit.stderr
            );
            Ok(())
        });
        self.check_history();
        settled
            .with_context(|| {
                format!(
                    "seed {}:\n{}",
                    self.seed,
                    self.replicas[0].0.process.log_tail()
                )
            })
            .unwrap();
        self.struck
    }
}
