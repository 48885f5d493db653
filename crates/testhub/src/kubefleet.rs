//! KubeFleet's real agents on loopback, from a folder that the user brings.

use std::{
    collections::BTreeSet,
    fs,
    net::IpAddr,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use workgen_api::{Kind, PLACEMENT_GROUP};

use crate::{
    Crds, Hub, HubOptions, Process, User, hub_agent, object_path,
    objects::{find_condition, object},
    path_of,
    pod_network::PodNetwork,
    read_documents, tool,
};

/// One version of KubeFleet.
#[derive(Clone)]
pub struct KubeFleet {
    folder: PathBuf,
    /// The hub agent's image tag.
    pub tag: String,
    crds: Vec<Value>,
}

/// How a hub agent is installed.
pub struct AgentSetup {
    /// KubeFleet's chart names it after the release.
    pub account: &'static str,
    /// Without its default delays, it makes a revision of each change at once.
    pub delays_snapshots: bool,
    /// Set if it serves its webhooks and its guard rail, as under KubeFleet's chart.
    webhooks: Option<PodNetwork>,
}

const WEBHOOK_SERVICE: &str = "fleetwebhook";
const WEBHOOK_PORT: u16 = 9443;
/// The agent writes its certificate here, whatever `TMPDIR` says.
const CERTIFICATE_FOLDER: &str = "/tmp/k8s-webhook-server";

impl AgentSetup {
    pub const WITHOUT_WEBHOOKS: Self = Self {
        account: hub_agent::ACCOUNT,
        delays_snapshots: false,
        webhooks: None,
    };

    /// The webhook server listens on every interface, so the agent gets a network of its own.
    pub fn with_webhooks(hub: &Hub, account: &'static str, delays_snapshots: bool) -> Result<Self> {
        hub.ensure(&crate::objects::namespace(hub_agent::NAMESPACE))?;
        let metadata = json!({"name": WEBHOOK_SERVICE, "namespace": hub_agent::NAMESPACE});
        let spec = json!({"ports": [{"port": WEBHOOK_PORT}]});
        let service = hub.create(
            &json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}),
        )?;
        let address = service["spec"]["clusterIP"]
            .as_str()
            .context("the Service has no address")?;
        let network = PodNetwork::new()?;
        network.let_in((address.parse::<IpAddr>()?, WEBHOOK_PORT).into())?;
        network.let_out(hub.url().trim_start_matches("https://").parse()?)?;
        Ok(Self {
            account,
            delays_snapshots,
            webhooks: Some(network),
        })
    }
}

/// At each start the agent makes a new certificate, and registers its webhooks anew.
fn webhooks_answer(hub: &Hub) -> Result<()> {
    let mut authorities = BTreeSet::new();
    let registered =
        hub.list("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations")?;
    for configuration in &registered {
        authorities.insert(configuration["webhooks"][0]["clientConfig"]["caBundle"].to_string());
    }
    ensure!(
        registered.len() == 2 && authorities.len() == 1,
        "the webhooks and the guard rail are not registered"
    );
    let placements =
        format!("/apis/{PLACEMENT_GROUP}/v1beta1/clusterresourceplacements?dryRun=All");
    let mut invalid = namespace_placement("probe");
    invalid["spec"]["policy"] =
        json!({"placementType": "PickFixed", "clusterNames": ["twice", "twice"]});
    let answer = hub.request("POST", &placements, Some(&invalid))?.body;
    let answer = String::from_utf8_lossy(&answer);
    ensure!(answer.contains("denied the request"), "{answer}");
    Ok(())
}

/// Without it no object ever leaves a member, and no namespace goes.
pub fn start_controller_manager(cluster: &Hub) -> Result<Process> {
    let mut command = Command::new(tool("kube-controller-manager")?);
    command
        .env_clear()
        .arg("--kubeconfig")
        .arg(cluster.kubeconfig(User::Admin)?);
    command.args([
        "--controllers=garbagecollector,namespace,pvc-protection",
        "--leader-elect=false",
    ]);
    // As on a real cluster, each controller is a ServiceAccount of kube-system, which the fence must let through.
    command.arg("--use-service-account-credentials");
    command.args([
        "--secure-port=0",
        "--kube-api-qps=200",
        "--kube-api-burst=400",
    ]);
    Process::start(
        &mut command,
        &cluster.folder().join("controller-manager.log"),
    )
}

impl KubeFleet {
    /// The folder holds `hubagent`, `memberagent`, and the CRDs in `crds/`.
    pub fn in_folder(folder: &Path, tag: &str) -> Result<Self> {
        let lacks = |name| format!("{} has no {name}: see docs/testing.md", folder.display());
        for name in ["hubagent", "memberagent", "crds"] {
            ensure!(folder.join(name).exists(), lacks(name));
        }
        let crds = read_documents(&folder.join("crds"))?;
        for kind in ["ClusterResourcePlacement", "AppliedWork"] {
            ensure!(
                crds.iter().any(|crd| crd["spec"]["names"]["kind"] == kind),
                lacks(&format!("CRD for {kind}"))
            );
        }
        Ok(Self {
            folder: folder.canonicalize()?,
            tag: tag.into(),
            crds,
        })
    }

    fn crds_for(&self, is_member: bool) -> Vec<Value> {
        self.crds
            .iter()
            .filter(|crd| (crd["spec"]["names"]["kind"] == "AppliedWork") == is_member)
            .cloned()
            .collect()
    }

    /// What `helm upgrade --install` of KubeFleet's chart does: the CRDs, and the agent's Deployment.
    pub fn install_on_hub(&self, hub: &Hub, setup: &AgentSetup) -> Result<()> {
        hub.install(&self.crds_for(false))?;
        hub.add_admin_account(hub_agent::NAMESPACE, setup.account)?;
        let image = format!("kubefleet/hub-agent:{}", self.tag);
        let deployment = hub_agent::deployment(hub_agent::NAMESPACE, setup.account, &image);
        hub.ensure(&deployment)?;
        hub.patch(&path_of(&deployment), &deployment).map(drop)
    }

    /// It runs as its ServiceAccount. Returns once its webhooks answer, if it has any.
    pub fn start_hub_agent(&self, hub: &Hub, setup: &AgentSetup) -> Result<Process> {
        let program = self.folder.join("hubagent");
        let mut command = match setup.webhooks {
            Some(_) => with_own_certificate_folder(&program)?,
            None => Command::new(program),
        };
        let token = hub.token_of(hub_agent::NAMESPACE, setup.account)?;
        command
            .env("KUBECONFIG", hub.kubeconfig_with_token(&token)?)
            .env("POD_NAMESPACE", hub_agent::NAMESPACE);
        command.args([
            "--metrics-bind-address=0",
            "--health-probe-bind-address=0",
            "--enable-pprof=false",
            "--leader-elect=false",
            "--force-delete-wait-time=30s",
        ]);
        if !setup.delays_snapshots {
            command.args([
                "--resource-snapshot-creation-minimum-interval=0s",
                "--resource-changes-collection-duration=0s",
            ]);
        }
        let log = hub.folder().join("hubagent.log");
        let Some(network) = &setup.webhooks else {
            return Process::start(command.arg("--enable-webhook=false"), &log);
        };
        command.args([
            "--enable-webhook=true",
            "--enable-guard-rail=true",
            "--webhook-client-connection-type=service",
        ]);
        command.arg(format!("--webhook-service-name={WEBHOOK_SERVICE}"));
        command.arg(format!(
            "--whitelisted-users=system:serviceaccount:{}:{}",
            hub_agent::NAMESPACE,
            setup.account
        ));
        let mut agent = network.inside(move || Process::start(&mut command, &log))?;
        agent.wait_for("the hub agent's webhooks", || webhooks_answer(hub))?;
        Ok(agent)
    }
}

/// Agents that run at once would otherwise replace each other's certificates.
fn with_own_certificate_folder(program: &Path) -> Result<Command> {
    fs::create_dir_all(CERTIFICATE_FOLDER)?;
    let script = format!(r#"mount -t tmpfs tmpfs {CERTIFICATE_FOLDER} && exec "$0" "$@""#);
    let mut command = Command::new("unshare");
    command
        .env_remove("TMPDIR")
        .args(["--mount", "sh", "-c", &script])
        .arg(program);
    Ok(command)
}

/// A member: an API server, kube-controller-manager and the member agent.
pub struct MemberCluster {
    pub name: String,
    /// `None` while the member is offline.
    pub agent: Option<Process>,
    _controller_manager: Process,
    pub api: Hub,
}

impl MemberCluster {
    pub fn start(kubefleet: &KubeFleet, name: &str) -> Result<Self> {
        let api = Hub::start(&HubOptions {
            crds: Crds::Given(Vec::new()),
            without_audit_log: true,
            ..Default::default()
        })?;
        api.install(&kubefleet.crds_for(true))?;
        Ok(Self {
            name: name.into(),
            agent: None,
            _controller_manager: start_controller_manager(&api)?,
            api,
        })
    }

    /// Its MemberCluster on the hub.
    pub fn path(&self) -> String {
        object_path(Kind::MemberCluster, "", &self.name)
    }

    pub fn join(&mut self, kubefleet: &KubeFleet, hub: &Hub) -> Result<()> {
        let identity =
            json!({"kind": "ServiceAccount", "name": self.name, "namespace": hub_agent::NAMESPACE});
        let spec = json!({"identity": identity, "heartbeatPeriodSeconds": 15});
        hub.create(&object(Kind::MemberCluster, "", &self.name, spec))?;
        // An agent that starts before it has its role waits long for its next try.
        let (namespace, path) = (workgen_api::keys::member_namespace(&self.name), self.path());
        crate::wait_until("the member's role", || {
            let bindings = hub.list(&format!(
                "/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}/rolebindings"
            ))?;
            ensure!(!bindings.is_empty(), "the hub agent has made none");
            Ok(())
        })?;
        self.start_agent(kubefleet, hub)?
            .wait_for("the member's joining", || {
                let cluster = hub.get(&path)?;
                let joined = find_condition(&cluster, "Joined").context("no word on joining")?;
                ensure!(joined["status"] == "True", "{joined}");
                Ok(())
            })
    }

    /// Starts the agent, in place of any that runs.
    pub fn start_agent(&mut self, kubefleet: &KubeFleet, hub: &Hub) -> Result<&mut Process> {
        self.agent = None;
        self.api.install(&kubefleet.crds_for(true))?;
        let token = self.api.folder().join("hub-token");
        fs::write(&token, hub.add_account(hub_agent::NAMESPACE, &self.name)?)?;
        let mut command = Command::new(kubefleet.folder.join("memberagent"));
        command
            .env_clear()
            .env("KUBECONFIG", self.api.kubeconfig(User::Admin)?);
        command
            .env("HUB_SERVER_URL", hub.url())
            .env("CA_BUNDLE", hub.folder().join("tls.crt"));
        command
            .env("MEMBER_CLUSTER_NAME", &self.name)
            .env("CONFIG_PATH", token)
            .args([
                "--metrics-bind-address=0",
                "--health-probe-bind-address=0",
                "--hub-metrics-bind-address=0",
                "--hub-health-probe-bind-address=0",
                "--enable-pprof=false",
                "--leader-elect=false",
            ]);
        Ok(self.agent.insert(Process::start(
            &mut command,
            &self.api.folder().join("memberagent.log"),
        )?))
    }
}

/// An object of KubeFleet's placement group. An empty namespace means cluster scope.
pub fn placement_object(kind: &str, namespace: &str, name: &str, spec: Value) -> Value {
    let metadata = json!({"name": name, "namespace": namespace});
    json!({"apiVersion": format!("{PLACEMENT_GROUP}/v1beta1"), "kind": kind, "metadata": metadata, "spec": spec})
}

/// A ClusterResourcePlacement of the namespace of its name, on every cluster at once.
pub fn namespace_placement(name: &str) -> Value {
    let spec = json!({
        "resourceSelectors": [{"group": "", "version": "v1", "kind": "Namespace", "name": name}],
        "policy": {"placementType": "PickAll"},
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "100%", "unavailablePeriodSeconds": 1}},
    });
    placement_object("ClusterResourcePlacement", "", name, spec)
}
