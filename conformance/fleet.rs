//! A hub and two members, with KubeFleet's agents on them.

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{LazyLock, Mutex},
};

use workgen_testhub::kubefleet::{AgentSetup, KubeFleet, MemberCluster, start_controller_manager};

use crate::support::*;

pub const INSTALL: &str = "helm install fleet-workgen charts/fleet-workgen -n fleet-system --wait --set image.repository=fleet-workgen";

/// That of a KubeFleet whose release is named `prod`, so that nothing can rest on the usual name.
pub const AGENTS_ACCOUNT: &str = "prod-hub-agent-sa";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Version {
    V0_3_1,
    E160c1cd,
}

impl Version {
    pub fn kubefleet(self) -> KubeFleet {
        let (variable, tag) = match self {
            Self::V0_3_1 => ("KUBEFLEET_V0_3_1", "v0.3.1"),
            Self::E160c1cd => ("KUBEFLEET_E160C1CD", "e160c1cd"),
        };
        let Some(folder) = std::env::var_os(variable) else {
            panic!(
                "{variable} must name a folder with hubagent, memberagent and crds/ of KubeFleet {tag}"
            );
        };
        KubeFleet::in_folder(Path::new(&folder), tag).unwrap()
    }

    pub fn envelope_mode(self) -> &'static str {
        match self {
            Self::V0_3_1 => "wrapper",
            Self::E160c1cd => "entries",
        }
    }

    pub fn other(self) -> Self {
        if self == Self::V0_3_1 {
            Self::E160c1cd
        } else {
            Self::V0_3_1
        }
    }

    /// Like [`Self::shared`], with the hub agent's default delays before a snapshot.
    pub fn shared_with_delays(self) -> &'static Fleet {
        static OLDER: LazyLock<Fleet> =
            LazyLock::new(|| Fleet::with(Version::V0_3_1, true).taken_over());
        static NEWER: LazyLock<Fleet> =
            LazyLock::new(|| Fleet::with(Version::E160c1cd, true).taken_over());
        if self == Self::V0_3_1 { &OLDER } else { &NEWER }
    }

    /// A fleet that we serve, for the scenarios that touch only their own placement.
    pub fn shared(self) -> &'static Fleet {
        static OLDER: LazyLock<Fleet> = LazyLock::new(|| Fleet::served(Version::V0_3_1));
        static NEWER: LazyLock<Fleet> = LazyLock::new(|| Fleet::served(Version::E160c1cd));
        if self == Self::V0_3_1 { &OLDER } else { &NEWER }
    }
}

pub struct Fleet {
    pub kubefleet: KubeFleet,
    pub kubelet: Mutex<Kubelet>,
    pub members: [MemberCluster; 2],
    pub hub_agent: Process,
    setup: AgentSetup,
    _controller_manager: Process,
    pub hub: Hub,
}

/// The UID of each object on one member, by `plural/name`.
pub type Uids = BTreeMap<String, String>;

impl Fleet {
    /// KubeFleet alone.
    pub fn start(version: Version) -> Self {
        Self::with(version, false)
    }

    fn with(version: Version, delays_snapshots: bool) -> Self {
        let kubefleet = version.kubefleet();
        let hub = Hub::start(&HubOptions {
            crds: Crds::Given(Vec::new()),
            ..Default::default()
        })
        .unwrap();
        let setup = AgentSetup::with_webhooks(&hub, AGENTS_ACCOUNT, delays_snapshots).unwrap();
        kubefleet.install_on_hub(&hub, &setup).unwrap();
        let hub_agent = kubefleet.start_hub_agent(&hub, &setup).unwrap();
        let members = ["member-1", "member-2"].map(|name| {
            let mut member = MemberCluster::start(&kubefleet, name).unwrap();
            member.join(&kubefleet, &hub).unwrap();
            member
        });
        let _controller_manager = start_controller_manager(&hub).unwrap();
        Self {
            kubefleet,
            kubelet: Mutex::new(Kubelet::new(binary())),
            members,
            hub_agent,
            setup,
            _controller_manager,
            hub,
        }
    }

    pub fn served(version: Version) -> Self {
        Self::start(version).taken_over()
    }

    fn taken_over(self) -> Self {
        self.run(INSTALL).expect(0);
        self
    }

    /// Runs a command line, and returns once our pod is what its Deployment says.
    pub fn run(&self, line: &str) -> Ran {
        self.kubelet
            .lock()
            .unwrap()
            .run(&self.hub, &mut shell_command(&self.hub, line))
            .unwrap()
            .into()
    }

    /// Runs a command of the docs, again if need be, until it succeeds.
    pub fn follow(&mut self, line: &str) -> Ran {
        let succeeded = || {
            let ran = self.run(line);
            assert!(
                ran.code == 0 || line.starts_with("fleet-workgen "),
                "{line}: {ran:?}"
            );
            ensure!(ran.code == 0, "{ran:?}");
            Ok(ran)
        };
        let ran = wait_until(line, succeeded).unwrap();
        if line.starts_with("kubectl rollout restart") {
            self.restart_hub_agent();
        }
        ran
    }

    /// Its controllers must end on SIGTERM, even while the generator's workers sleep. Its scheduler waits for work that
    /// never comes, with or without us, so the process ends only when it is killed.
    pub fn restart_hub_agent(&mut self) {
        let ends = |agent: &Process| {
            agent
                .log()
                .matches("The controller manager has exited")
                .count()
        };
        let before = ends(&self.hub_agent);
        self.hub_agent.signal("TERM").unwrap();
        eventually(|| ends(&self.hub_agent), before + 1);
        self.hub_agent.kill();
        self.hub_agent = self
            .kubefleet
            .start_hub_agent(&self.hub, &self.setup)
            .unwrap();
    }

    pub fn upgrade_kubefleet(&mut self, version: Version) {
        self.kubefleet = version.kubefleet();
        self.kubefleet
            .install_on_hub(&self.hub, &self.setup)
            .unwrap();
        self.restart_hub_agent();
        for member in &mut self.members {
            member.start_agent(&self.kubefleet, &self.hub).unwrap();
        }
    }

    pub fn metrics(&self) -> String {
        let port = self
            .kubelet
            .lock()
            .unwrap()
            .pod
            .as_ref()
            .unwrap()
            .metrics_port;
        http_get(port, "/metrics").unwrap().1
    }

    pub fn metric(&self, prefix: &str) -> f64 {
        sum(&self.metrics(), prefix)
    }

    pub fn create(&self, objects: &[Value]) {
        objects
            .iter()
            .for_each(|object| drop(self.hub.create(object).unwrap()));
    }

    /// Changes an object on the hub.
    pub fn patch(&self, object: &Value, patch: Value) {
        self.hub.patch(&path_of(object), &patch).unwrap();
    }

    /// One field of an object on each member, or null.
    pub fn on_members(&self, object: &Value, pointer: &str) -> [Value; 2] {
        self.members.each_ref().map(|member| {
            let found = member.api.find(&path_of(object)).unwrap();
            found
                .and_then(|found| found.pointer(pointer).cloned())
                .unwrap_or_default()
        })
    }

    #[track_caller]
    pub fn expect_on_members(&self, object: &Value, pointer: &str, expected: Value) {
        eventually(|| json!(self.on_members(object, pointer)), expected);
    }

    /// A namespace and what is in it, on each member. What is being deleted counts as gone.
    pub fn uids(&self, namespace: &str) -> [Uids; 2] {
        let inside =
            ["configmaps", "services", "persistentvolumeclaims"].map(|plural| ("/api/v1", plural));
        let paths = inside.into_iter().chain([("/apis/apps/v1", "deployments")]);
        let paths =
            paths.map(|(root, plural)| (plural, format!("{root}/namespaces/{namespace}/{plural}")));
        let own = (
            "namespaces",
            format!("/api/v1/namespaces?fieldSelector=metadata.name={namespace}"),
        );
        let paths: Vec<_> = paths.chain([own]).collect();
        self.members.each_ref().map(|member| {
            let mut uids = Uids::new();
            for (plural, path) in &paths {
                for object in member.api.list(path).unwrap() {
                    let text = |field: &str| object["metadata"][field].as_str();
                    if text("deletionTimestamp").is_none() {
                        uids.insert(
                            format!("{plural}/{}", text("name").unwrap()),
                            text("uid").unwrap().into(),
                        );
                    }
                }
            }
            uids
        })
    }

    /// Waits until KubeFleet says that of the placement, at its present generation.
    #[track_caller]
    pub fn expect_condition(&self, object: &Value, type_: &str, status: &str) -> Value {
        let reached = wait_until(&format!("{type_}={status}"), || {
            let stored = self.hub.get(&path_of(object))?;
            let mut conditions = stored["status"]["conditions"]
                .as_array()
                .into_iter()
                .flatten();
            let found =
                conditions.find(|condition| condition["type"].as_str().unwrap().ends_with(type_));
            let is_current =
                |found: &&Value| found["observedGeneration"] == stored["metadata"]["generation"];
            let is_reached = found
                .filter(is_current)
                .is_some_and(|found| found["status"] == status);
            ensure!(is_reached, "the status is {}", stored["status"]);
            Ok(stored)
        });
        reached.unwrap()
    }

    /// A placement's bindings, by cluster.
    pub fn bindings(&self, placement: &str) -> Vec<Value> {
        let path = format!(
            "{}?labelSelector={}={placement}",
            collection_path(Kind::ClusterResourceBinding, ""),
            keys::PLACEMENT
        );
        let mut bindings = self.hub.list(&path).unwrap();
        bindings.sort_by_key(|binding| binding["spec"]["targetCluster"].to_string());
        bindings
    }

    /// The name of the AppliedWork that owns an object on each member, or null.
    pub fn owners(&self, object: &Value) -> [Value; 2] {
        self.on_members(object, "/metadata/ownerReferences/0/name")
    }

    /// Waits until a placement has so many Works for each member, records included, and no AppliedWork lacks its Work.
    #[track_caller]
    pub fn expect_at_rest(&self, placement: &str, works: usize) {
        let selector = format!("?labelSelector={}={placement}", keys::PLACEMENT);
        let on_hub = || {
            self.hub
                .list(&(collection_path(Kind::Work, "") + &selector))
                .unwrap()
                .len()
        };
        eventually(on_hub, 2 * works);
        for member in &self.members {
            let strays = || {
                let all = member
                    .api
                    .list("/apis/placement.kubernetes-fleet.io/v1beta1/appliedworks")
                    .unwrap();
                let names = all
                    .iter()
                    .map(|applied| applied["metadata"]["name"].as_str().unwrap());
                let namespace = keys::member_namespace(&member.name);
                let is_stray = |name: &&str| {
                    self.hub
                        .find(&object_path(Kind::Work, &namespace, name))
                        .unwrap()
                        .is_none()
                };
                names.filter(is_stray).map(String::from).collect::<Vec<_>>()
            };
            eventually(strays, Vec::<String>::new());
        }
    }

    /// Every Work's name, UID and generation.
    pub fn works(&self) -> Vec<[Value; 3]> {
        let works = self.hub.list(&collection_path(Kind::Work, "")).unwrap();
        works
            .iter()
            .map(|work| ["name", "uid", "generation"].map(|field| work["metadata"][field].clone()))
            .collect()
    }
}
