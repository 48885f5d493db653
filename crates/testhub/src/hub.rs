use std::{
    fs,
    ops::Deref,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicU64, Ordering},
};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;
use workgen_api::{Kind, crd};

use crate::{
    Client, Process, Request, Versions, audit, collection_path, free_port, path_of,
    process::Reaper, tool, tool_of, wait_until,
};

/// Who a kubeconfig is for. The audit log leaves out only `Admin`.
#[derive(Clone, Copy, Debug)]
pub enum User {
    Admin,
    /// May do everything.
    Generator,
    /// May do nothing until a role is bound to `restricted`.
    Restricted,
}

#[derive(Clone, Default)]
pub enum Crds {
    #[default]
    Ours,
    Given(Vec<Value>),
}

impl Crds {
    pub fn from_path(path: &Path) -> Result<Self> {
        Ok(Self::Given(read_documents(path)?))
    }

    /// The definitions of the kinds that the generator works with.
    pub fn definitions(&self) -> Vec<Value> {
        let is_needed = |crd: &&Value| {
            Kind::GENERATORS
                .iter()
                .any(|kind| crd["spec"]["names"]["kind"] == kind.name())
        };
        match self {
            Self::Ours => Kind::GENERATORS.map(crd::definition).into(),
            Self::Given(crds) => crds.iter().filter(is_needed).cloned().collect(),
        }
    }
}

/// The documents of a YAML file, or of all those in a folder, with `List`s taken apart.
pub fn read_documents(path: &Path) -> Result<Vec<Value>> {
    let mut documents = Vec::new();
    if path.is_dir() {
        let mut files = fs::read_dir(path)?
            .map(|entry| Ok(entry?.path()))
            .collect::<Result<Vec<_>>>()?;
        files.sort();
        for file in files
            .iter()
            .filter(|file| file.extension().is_some_and(|ending| ending == "yaml"))
        {
            documents.extend(read_documents(file)?);
        }
        return Ok(documents);
    }
    let text =
        fs::read_to_string(path).with_context(|| format!("can't read {}", path.display()))?;
    for mut document in serde_saphyr::from_str_multiple::<Value, Vec<_>>(&text)? {
        match document.get_mut("items").and_then(Value::as_array_mut) {
            Some(items) => documents.append(items),
            None => documents.push(document),
        }
    }
    Ok(documents)
}

/// Many small Go programs run side by side. With one thread each and fewer collections, a start takes a third less CPU.
pub const FRUGAL_GO: [(&str, &str); 2] = [("GOMAXPROCS", "1"), ("GOGC", "200")];

#[derive(Clone, Default)]
pub struct HubOptions {
    pub crds: Crds,
    pub versions: Versions,
    pub without_watch_cache: bool,
    pub without_audit_log: bool,
    /// For the benchmark. Otherwise the servers run with [`FRUGAL_GO`].
    pub is_measured: bool,
    /// Further flags for the API server.
    pub server_flags: &'static [&'static str],
}

struct Server {
    process: Process,
    command: Command,
    log: PathBuf,
}

impl Server {
    fn start(mut command: Command, log: PathBuf) -> Result<Self> {
        let process = Process::start(&mut command, &log)?;
        Ok(Self {
            process,
            command,
            log,
        })
    }

    fn restart(&mut self) -> Result<()> {
        self.process.kill();
        self.process = Process::start(&mut self.command, &self.log)?;
        Ok(())
    }
}

/// A running etcd and kube-apiserver. It derefs to a client with every permission.
pub struct Hub {
    client: Client,
    api_server: Mutex<Server>,
    etcd: Mutex<Server>,
    /// The URLs for etcd's clients and its peers.
    etcd_urls: [String; 2],
    url: String,
    versions: Versions,
    secret: u128,
    /// Where the present test's part of the audit log begins.
    audit_start: AtomicU64,
    _reaper: Reaper,
    folder: TempDir,
}

impl Deref for Hub {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Hub {
    pub fn start(options: &HubOptions) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("workgen-hub-").tempdir()?;
        let reaper = Reaper::new("sleep 1; rm -rf \"$1\"", folder.path())?;
        let (dir, secret, port) = (folder.path(), fastrand::u128(..), free_port()?);
        write_credentials(dir, secret)?;
        let etcd_urls = [free_port()?, free_port()?].map(|port| format!("http://127.0.0.1:{port}"));
        let etcd = Server::start(
            etcd_command(dir, &etcd_urls, options)?,
            dir.join("etcd.log"),
        )?;
        let command = api_server_command(dir, port, &etcd_urls[0], options)?;
        let api_server = Server::start(command, dir.join("apiserver.log"))?;

        let url = format!("https://127.0.0.1:{port}");
        let client = Client::new(&write_kubeconfig(dir, &url, &format!("{secret:x}-Admin"))?)?;
        let hub = Self {
            client,
            api_server: Mutex::new(api_server),
            etcd: Mutex::new(etcd),
            etcd_urls,
            url,
            versions: options.versions,
            secret,
            audit_start: AtomicU64::new(0),
            _reaper: reaper,
            folder,
        };
        hub.wait_ready()?;
        hub.install(&options.crds.definitions())?;
        Ok(hub)
    }

    fn wait_ready(&self) -> Result<()> {
        let ready = || {
            self.request("GET", "/readyz", None)?
                .success()
                .and_then(|_| self.get("/api/v1/namespaces/default"))
        };
        self.api_server
            .lock()
            .process
            .wait_for("the API server's being ready", ready)
            .map(drop)
    }

    /// Creates the CRDs, or replaces those that are there.
    pub fn install(&self, crds: &[Value]) -> Result<()> {
        for crd in crds {
            match self.find(&path_of(crd))? {
                Some(_) => {
                    self.update(&path_of(crd), |stored| stored["spec"] = crd["spec"].clone())?
                }
                None => self.create(crd)?,
            };
        }
        for crd in crds {
            let text = |pointer| crd.pointer(pointer).and_then(Value::as_str).unwrap_or("");
            let stored = crd["spec"]["versions"]
                .as_array()
                .into_iter()
                .flatten()
                .find(|each| each["storage"] == true);
            let version = stored
                .and_then(|version| version["name"].as_str())
                .context("a CRD stores no version")?;
            let (group, plural) = (
                format!("/apis/{}/{version}", text("/spec/group")),
                text("/spec/names/plural"),
            );
            wait_until(plural, || {
                ensure!(
                    self.get(&group)?
                        .to_string()
                        .contains(&format!("\"{plural}\"")),
                    "not in discovery"
                );
                self.get(&format!("{group}/{plural}"))
            })?;
        }
        Ok(())
    }

    /// Waits until all of our kinds can be listed. The lists aren't parsed: one may hold an undecodable object.
    pub fn wait_for_kinds(&self) -> Result<()> {
        Kind::GENERATORS.iter().try_for_each(|kind| {
            wait_until(kind.plural(), || {
                self.request("GET", &collection_path(*kind, ""), None)?
                    .success()
                    .map(drop)
            })
        })
    }

    /// Kills the API server and starts it again on the same port and etcd.
    pub fn restart_api_server(&self) -> Result<()> {
        self.api_server.lock().restart()?;
        self.wait_ready()
    }

    fn etcdctl(&self, arguments: &[&str]) -> Result<()> {
        let mut etcdctl = Command::new(tool("etcdctl")?);
        let output = etcdctl
            .current_dir(self.folder())
            .env_clear()
            .env("ETCD_UNSUPPORTED_ARCH", "arm64")
            .args(arguments)
            .output()?;
        ensure!(
            output.status.success(),
            "etcdctl failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(())
    }

    pub fn back_up_etcd(&self) -> Result<()> {
        self.etcdctl(&[
            "--endpoints",
            &self.etcd_urls[0],
            "snapshot",
            "save",
            "backup.db",
        ])
    }

    /// Stops both servers, and starts them on the last backup, with no bump of the revision.
    pub fn restore_etcd(&self) -> Result<()> {
        {
            let (mut etcd, peer) = (self.etcd.lock(), &self.etcd_urls[1]);
            self.api_server.lock().process.kill();
            etcd.process.kill();
            fs::remove_dir_all(self.folder().join("etcd"))?;
            let cluster = [
                format!("--initial-cluster=default={peer}"),
                format!("--initial-advertise-peer-urls={peer}"),
            ];
            self.etcdctl(&[
                "snapshot",
                "restore",
                "backup.db",
                "--data-dir=etcd",
                &cluster[0],
                &cluster[1],
            ])?;
            etcd.restart()?;
        }
        self.restart_api_server()?;
        self.wait_for_kinds()
    }

    pub fn api_server_id(&self) -> u32 {
        self.api_server.lock().process.id()
    }

    pub fn etcd_id(&self) -> u32 {
        self.etcd.lock().process.id()
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// For logs and other files that should go with the hub.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn kubeconfig(&self, user: User) -> Result<PathBuf> {
        self.kubeconfig_with_token(&format!("{:x}-{user:?}", self.secret))
    }

    pub fn kubeconfig_with_token(&self, token: &str) -> Result<PathBuf> {
        write_kubeconfig(self.folder(), &self.url, token)
    }

    /// A token of a ServiceAccount that exists.
    pub fn token_of(&self, namespace: &str, account: &str) -> Result<String> {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let reply = self
            .request(
                "POST",
                &path,
                Some(&json!({"spec": {"expirationSeconds": 86_400}})),
            )?
            .json()?;
        Ok(reply["status"]["token"]
            .as_str()
            .context("no token")?
            .into())
    }

    /// Creates a ServiceAccount without any role, and returns a token of it.
    pub fn add_account(&self, namespace: &str, account: &str) -> Result<String> {
        self.ensure(&crate::objects::namespace(namespace))?;
        let metadata = json!({"name": account, "namespace": namespace});
        self.ensure(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}))?;
        self.token_of(namespace, account)
    }

    /// Creates a ServiceAccount that may do everything, and returns a token of it.
    pub fn add_admin_account(&self, namespace: &str, account: &str) -> Result<String> {
        const RBAC: &str = "rbac.authorization.k8s.io";
        let token = self.add_account(namespace, account)?;
        let subject = json!({"kind": "ServiceAccount", "name": account, "namespace": namespace});
        self.ensure(&json!({
            "apiVersion": format!("{RBAC}/v1"), "kind": "ClusterRoleBinding", "metadata": {"name": account},
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"}, "subjects": [subject],
        }))?;
        let client = Client::new(&self.kubeconfig_with_token(&token)?)?;
        wait_until("the role to take effect", || {
            client.get("/api/v1/namespaces/default")
        })?;
        Ok(token)
    }

    /// The finished requests, by anyone but `Admin`, whose record holds `text`. A write whose sender still awaits the
    /// answer may be stored already, and yet be missing here.
    pub fn requests(&self, text: &str) -> Result<Vec<Request>> {
        let start = self.audit_start.load(Ordering::Relaxed);
        audit::read(&self.folder().join("audit.log"), start, text)
    }

    pub(crate) fn forget_requests(&self) -> Result<()> {
        let length = fs::metadata(self.folder().join("audit.log"))?.len();
        self.audit_start.store(length, Ordering::Relaxed);
        Ok(())
    }

    pub(crate) fn etcd_url(&self) -> &str {
        &self.etcd_urls[0]
    }

    /// kubectl or helm, aimed at this hub and at none of the user's own settings.
    pub fn command(&self, program: &str) -> Result<Command> {
        let versions = if program == "helm" {
            self.versions
        } else {
            Versions::Newest
        };
        let mut command = Command::new(tool_of(versions, program)?);
        command
            .env_clear()
            .envs(FRUGAL_GO)
            .env("HOME", self.folder())
            .env("KUBECONFIG", self.kubeconfig(User::Admin)?);
        Ok(command)
    }
}

fn write_credentials(dir: &Path, secret: u128) -> Result<()> {
    let serving = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    fs::write(dir.join("tls.crt"), serving.cert.pem())?;
    fs::write(dir.join("tls.key"), serving.signing_key.serialize_pem())?;
    let signing = rcgen::KeyPair::generate()?;
    fs::write(dir.join("sa.key"), signing.serialize_pem())?;
    fs::write(dir.join("sa.pub"), signing.public_key_pem())?;
    let tokens = format!(
        "{secret:x}-Admin,admin,1,system:masters\n{secret:x}-Generator,generator,2,system:masters\n\
         {secret:x}-Restricted,restricted,3\n"
    );
    fs::write(dir.join("tokens.csv"), tokens)?;
    Ok(fs::write(dir.join("audit-policy.json"), audit::POLICY)?)
}

pub(crate) fn write_kubeconfig(dir: &Path, url: &str, token: &str) -> Result<PathBuf> {
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "hub",
        "clusters": [{"name": "hub", "cluster": {"server": url, "certificate-authority": dir.join("tls.crt")}}],
        "users": [{"name": "hub", "user": {"token": token}}],
        "contexts": [{"name": "hub", "context": {"cluster": "hub", "user": "hub"}}],
    });
    let (_, path) = tempfile::Builder::new()
        .prefix("kubeconfig-")
        .tempfile_in(dir)?
        .keep()?;
    fs::write(&path, config.to_string())?;
    Ok(path)
}

fn etcd_command(dir: &Path, [url, peer]: &[String; 2], options: &HubOptions) -> Result<Command> {
    let mut command = Command::new(tool("etcd")?);
    command
        .env("ETCD_UNSUPPORTED_ARCH", "arm64")
        .arg("--data-dir")
        .arg(dir.join("etcd"))
        .args([
            &format!("--listen-client-urls={url}"),
            &format!("--advertise-client-urls={url}"),
            &format!("--listen-peer-urls={peer}"),
            &format!("--initial-advertise-peer-urls={peer}"),
            &format!("--initial-cluster=default={peer}"),
            "--unsafe-no-fsync",
            "--election-timeout=500",
            "--quota-backend-bytes=8589934592",
        ]);
    if !options.is_measured {
        command.envs(FRUGAL_GO);
    }
    Ok(command)
}

fn api_server_command(
    dir: &Path,
    port: u16,
    etcd_url: &str,
    options: &HubOptions,
) -> Result<Command> {
    let mut command = Command::new(tool_of(options.versions, "kube-apiserver")?);
    command.current_dir(dir).args([
        &format!("--etcd-servers={etcd_url}"),
        &format!("--secure-port={port}"),
        &format!("--watch-cache={}", !options.without_watch_cache),
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--authorization-mode=RBAC",
        "--token-auth-file=tokens.csv",
        "--cert-dir=.",
        "--tls-cert-file=tls.crt",
        "--tls-private-key-file=tls.key",
        "--service-account-issuer=https://127.0.0.1",
        "--service-account-key-file=sa.pub",
        "--service-account-signing-key-file=sa.key",
        // The server calls a webhook at its Service's address, so those are on loopback too, and differ between hubs.
        &format!(
            "--service-cluster-ip-range=127.{}.{}.0/24",
            fastrand::u8(1..255),
            fastrand::u8(..)
        ),
    ]);
    if options.versions == Versions::Newest {
        // It keeps asking etcd for the progress of its watches, which the etcd of conda-forge is too old to tell.
        command.arg("--feature-gates=SizeBasedListCostEstimate=false");
    }
    command.args(options.server_flags);
    if !options.is_measured {
        command.envs(FRUGAL_GO);
    }
    if !options.without_audit_log {
        command.args([
            "--audit-policy-file=audit-policy.json",
            "--audit-log-path=audit.log",
        ]);
    }
    Ok(command)
}
