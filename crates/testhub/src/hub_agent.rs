//! A stand-in for the generator in KubeFleet's hub agent. It runs as that agent's ServiceAccount, looks only at stamps,
//! and rewrites a status whenever it looks at a binding. Like the real one, it has a fixed number of workers, each of
//! which sleeps for as long as a `Retry-After` says.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use workgen_api::{Kind, keys};

use crate::{
    Client, Hub, collection_path,
    objects::{condition, find_condition},
    path_of,
};

pub const NAMESPACE: &str = "fleet-system";
pub const ACCOUNT: &str = "hub-agent-sa";
pub const FIELD_MANAGER: &str = "hubagent";

/// One write that it sent.
#[derive(Clone, Debug)]
pub struct Attempt {
    /// Such as `update work` or `update status`.
    pub what: &'static str,
    pub code: u16,
    /// Whether the server stored a change.
    pub landed: bool,
    /// The server's words, for a refusal.
    pub message: String,
    pub retry_after: Option<Duration>,
}

pub struct HubAgent {
    pub client: Client,
    /// `fleet-workgen render` stands in for its rendering.
    product: PathBuf,
    scratch: PathBuf,
    /// For each binding, its generation and its Works' versions when it was last dealt with.
    seen: HashMap<String, Value>,
    pub workers: usize,
    /// The bindings whose worker sleeps, and until when.
    asleep: HashMap<String, Instant>,
}

/// The agent's Deployment, as KubeFleet's chart labels it.
pub fn deployment(namespace: &str, account: &str, image: &str) -> Value {
    let labels = json!({"app.kubernetes.io/name": "hub-agent"});
    let container = json!({"name": "hub-agent", "image": image, "args": ["--max-fleet-size=100"]});
    let pod = json!({"serviceAccountName": account, "containers": [container]});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": "agent", "namespace": namespace, "labels": labels},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
    })
}

impl HubAgent {
    /// A new one is a restarted one: it looks at every binding again.
    pub fn start(hub: &Hub, product: &Path) -> Result<Self> {
        let client =
            Client::new(&hub.kubeconfig_with_token(&hub.add_admin_account(NAMESPACE, ACCOUNT)?)?)?;
        let scratch = hub.folder().join("hub-agent.json");
        Ok(Self {
            client,
            product: product.into(),
            scratch,
            seen: HashMap::new(),
            workers: 100,
            asleep: HashMap::new(),
        })
    }

    /// Sweeps again and again while `action` runs.
    pub fn run_during(&mut self, action: impl FnOnce()) -> Result<Vec<Attempt>> {
        struct Stop<'a>(&'a AtomicBool);
        impl Drop for Stop<'_> {
            fn drop(&mut self) {
                self.0.store(true, Ordering::Relaxed);
            }
        }
        let stopped = AtomicBool::new(false);
        std::thread::scope(|scope| {
            let sweeper = scope.spawn(|| {
                let mut attempts = Vec::new();
                while !stopped.load(Ordering::Relaxed) {
                    attempts.extend(self.sweep()?);
                    std::thread::sleep(Duration::from_millis(20));
                }
                Ok(attempts)
            });
            let stop = Stop(&stopped);
            action();
            drop(stop);
            sweeper.join().ok().context("the stand-in panicked")?
        })
    }

    /// Deals with each binding that has changed, or whose last attempt failed, for as long as a worker is awake.
    pub fn sweep(&mut self) -> Result<Vec<Attempt>> {
        let (mut attempts, all_works) = (Vec::new(), self.list(&[Kind::Work])?);
        self.asleep.retain(|_, until| Instant::now() < *until);
        for binding in self.list(&[Kind::ClusterResourceBinding, Kind::ResourceBinding])? {
            if self.asleep.len() >= self.workers || self.asleep.contains_key(&path_of(&binding)) {
                continue;
            }
            let metadata = &binding["metadata"];
            let works: Vec<_> = all_works
                .iter()
                .filter(|work| belongs_to(work, &binding))
                .collect();
            let versions: Vec<_> = works
                .iter()
                .map(|work| &work["metadata"]["resourceVersion"])
                .collect();
            let state = json!([metadata["uid"], metadata["generation"], versions]);
            let started = find_condition(&binding, "RolloutStarted");
            let is_open = started
                .is_some_and(|started| started["observedGeneration"] == metadata["generation"]);
            let is_deleting = metadata["deletionTimestamp"].is_string();
            if (is_open || is_deleting) && self.seen.get(&path_of(&binding)) != Some(&state) {
                let made = if is_deleting {
                    self.clean_up(&binding, &works)?
                } else {
                    self.serve(&binding, &works)?
                };
                if made.iter().all(|attempt| attempt.code < 300) {
                    self.seen.insert(path_of(&binding), state);
                }
                if let Some(wait) = made.iter().find_map(|attempt| attempt.retry_after) {
                    self.asleep.insert(path_of(&binding), Instant::now() + wait);
                }
                attempts.extend(made);
            }
        }
        Ok(attempts)
    }

    /// Before it lets a member go, the hub agent updates each of its Works with no finalizers, whether it had any or not.
    pub fn release_works(&self, cluster: &str) -> Result<Vec<Attempt>> {
        let works = self.client.list(&collection_path(
            Kind::Work,
            &keys::member_namespace(cluster),
        ))?;
        let release = |mut work: Value| {
            work["metadata"]["finalizers"] = Value::Null;
            self.write("update work", &work)
        };
        works.into_iter().map(release).collect()
    }

    /// The answers to dry runs of its generator's writes: a status, a Work's deletion, and the finalizer's removal.
    pub fn probe(&self, binding: &Value, work: &Value) -> Result<[u16; 3]> {
        let (mut reworded, mut released) = (binding.clone(), binding.clone());
        reworded["status"]["conditions"][1]["message"] = "probe".into();
        released["metadata"]["finalizers"] = json!([]);
        let dry_run = |method, path: String, body| {
            Ok(self
                .client
                .request(method, &(path + "?dryRun=All"), body)?
                .code)
        };
        let status: Result<u16> = dry_run("PUT", path_of(binding) + "/status", Some(&reworded));
        Ok([
            status?,
            dry_run("DELETE", path_of(work), None)?,
            dry_run("PUT", path_of(binding), Some(&released))?,
        ])
    }

    fn list(&self, kinds: &[Kind]) -> Result<Vec<Value>> {
        let lists = kinds
            .iter()
            .map(|kind| self.client.list(&collection_path(*kind, "")));
        Ok(lists.collect::<Result<Vec<_>>>()?.concat())
    }

    /// Sends `create work`, `update status` or the like.
    pub fn write(&self, what: &'static str, object: &Value) -> Result<Attempt> {
        let path = path_of(object);
        let (method, path) = match what {
            "create work" => (
                "POST",
                path.rsplit_once('/')
                    .map_or("", |(collection, _)| collection)
                    .into(),
            ),
            "delete work" => ("DELETE", path),
            "update status" => ("PUT", path + "/status"),
            _ => ("PUT", path),
        };
        let body = (method != "DELETE").then_some(object);
        let reply = self.client.request(
            method,
            &format!("{path}?fieldManager={FIELD_MANAGER}"),
            body,
        )?;
        let answer: Value = serde_json::from_slice(&reply.body)?;
        let is_same = method == "PUT"
            && answer["metadata"]["resourceVersion"] == object["metadata"]["resourceVersion"];
        let message = answer["message"].as_str().unwrap_or("").into();
        Ok(Attempt {
            what,
            code: reply.code,
            landed: reply.code < 300 && !is_same,
            message,
            retry_after: reply.retry_after,
        })
    }

    fn clean_up(&self, binding: &Value, works: &[&Value]) -> Result<Vec<Attempt>> {
        if !works.is_empty() {
            return works
                .iter()
                .map(|work| self.write("delete work", work))
                .collect();
        }
        let mut released = binding.clone();
        released["metadata"]["finalizers"] = json!([]);
        Ok(vec![self.write("remove finalizer", &released)?])
    }

    fn serve(&self, binding: &Value, works: &[&Value]) -> Result<Vec<Attempt>> {
        let (mut attempts, mut binding) = (Vec::new(), binding.clone());
        if binding["metadata"]["finalizers"].is_null() {
            binding["metadata"]["finalizers"] = json!([keys::FINALIZER]);
            attempts.push(self.write("add finalizer", &binding)?);
            let Some(stored) = self.client.find(&path_of(&binding))? else {
                return Ok(attempts);
            };
            binding = stored;
        }
        let wanted = self.render(&binding)?;
        let mut is_in_line = true;
        for work in &wanted {
            let Some(stored) = works.iter().find(|stored| is_same_work(stored, work)) else {
                attempts.push(self.write("create work", work)?);
                is_in_line = false;
                continue;
            };
            let stamp =
                |work: &Value| work["metadata"]["annotations"][keys::STAMP_SNAPSHOT].clone();
            if stamp(stored) != stamp(work)
                || stored["spec"]["applyStrategy"] != work["spec"]["applyStrategy"]
            {
                let mut updated = (*stored).clone();
                updated["spec"] = work["spec"].clone();
                for map in ["labels", "annotations"] {
                    for (key, value) in work["metadata"][map].as_object().into_iter().flatten() {
                        updated["metadata"][map][key] = value.clone();
                    }
                }
                attempts.push(self.write("update work", &updated)?);
                is_in_line = false;
            }
        }
        for unexpected in works
            .iter()
            .filter(|stored| wanted.iter().all(|work| !is_same_work(stored, work)))
        {
            attempts.push(self.write("delete work", unexpected)?);
        }
        binding["status"]["conditions"] = conditions(&binding, is_in_line.then_some(works));
        attempts.push(self.write("update status", &binding)?);
        Ok(attempts)
    }

    fn render(&self, binding: &Value) -> Result<Vec<Value>> {
        let inputs = Kind::GENERATORS
            .into_iter()
            .filter(|kind| !kind.is_binding() && *kind != Kind::Work);
        let items = [
            vec![binding.clone()],
            self.list(&inputs.collect::<Vec<_>>())?,
        ]
        .concat();
        std::fs::write(
            &self.scratch,
            json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string(),
        )?;
        let output = Command::new(&self.product)
            .args(["render", "-o", "json", "-f"])
            .arg(&self.scratch)
            .output()?;
        Ok(serde_json::from_value(
            serde_json::from_slice::<Value>(&output.stdout)?["items"].take(),
        )?)
    }
}

fn belongs_to(work: &Value, binding: &Value) -> bool {
    let (labels, owner) = (&work["metadata"]["labels"], &binding["metadata"]);
    labels[keys::OWNER_NAME] == owner["name"] && labels[keys::OWNER_NAMESPACE] == owner["namespace"]
}

fn is_same_work(stored: &Value, wanted: &Value) -> bool {
    let envelope = |work: &Value| work["metadata"]["labels"][keys::ENVELOPE_NAME].clone();
    path_of(stored) == path_of(wanted)
        || envelope(wanted).is_string() && envelope(stored) == envelope(wanted)
}

/// RolloutStarted as it is, and the rest in its own words. It knows only Works in progress and available ones.
fn conditions(binding: &Value, works: Option<&[&Value]>) -> Value {
    let is_available = |work: &&Value| {
        find_condition(work, "Available").is_some_and(|c| {
            c["status"] == "True" && c["observedGeneration"] == work["metadata"]["generation"]
        })
    };
    let has_overrides = binding["spec"]["resourceOverrideSnapshots"].is_array();
    let mut verdicts = vec![
        (
            "Overridden",
            "True",
            if has_overrides {
                "OverriddenSucceeded"
            } else {
                "NoOverrideSpecified"
            },
        ),
        ("WorkSynchronized", "True", "AllWorkSynced"),
    ];
    if works.is_some_and(|works| works.iter().all(is_available)) {
        verdicts.extend([
            ("Applied", "True", "AllWorkHaveBeenApplied"),
            ("Available", "True", "AllWorkAreAvailable"),
        ]);
    } else {
        verdicts.push(("Applied", "False", "ApplyInProgress"));
    }
    let own = verdicts.into_iter().map(|(type_, status, reason)| {
        let mut condition = condition(type_, status, reason, &binding["metadata"]["generation"]);
        // Without managedFields, the generators are told apart by how the first message opens.
        condition["message"] = if type_ == "Overridden" {
            "No override rules, or some"
        } else {
            "in other words"
        }
        .into();
        condition["lastTransitionTime"] = format!("{:.0}", jiff::Timestamp::now()).into();
        condition
    });
    find_condition(binding, "RolloutStarted")
        .cloned()
        .into_iter()
        .chain(own)
        .collect()
}
