//! Every version of every binding and Work, from the server itself, replayed in etcd's order against the invariants.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use crate::support::*;

/// The inputs come first, so that a history's starting state has them before the bindings.
const KINDS: [Kind; 5] = [
    Kind::MemberCluster,
    Kind::ResourceOverrideSnapshot,
    Kind::ClusterResourceBinding,
    Kind::ResourceBinding,
    Kind::Work,
];

/// The member namespace that goes missing and terminates. Its bindings may rightly fail.
pub const SHAKY_CLUSTER: &str = "shaky";

/// Where the override `local` has the value that tells its versions apart.
pub const MARK: &str = "/spec/overrideSpec/policy/overrideRules/0/jsonPatchOverrides/0/value";

/// An object of every revision.
pub const WANDERER: &str = "wanderer";

/// Revision `index` has so many parts, and an envelope if it is odd.
pub fn part_count(index: u32) -> u32 {
    1 + index % 3
}

/// The Works that a binding's spec calls for, as paths.
fn wanted(binding: &Value) -> Vec<String> {
    let (spec, metadata) = (&binding["spec"], &binding["metadata"]);
    let index: u32 = text(&spec["resourceSnapshotName"])
        .split('-')
        .nth(1)
        .unwrap()
        .parse()
        .unwrap();
    let prefix = metadata["namespace"]
        .as_str()
        .map_or(String::new(), |namespace| format!("{namespace}."));
    let base = prefix + text(&metadata["labels"][keys::PLACEMENT]);
    let mut names = vec![format!("{base}-work")];
    names.extend((1..part_count(index)).map(|part| format!("{base}-{}", part - 1)));
    names.extend((index % 2 == 1).then(|| format!("{base}-work-envelope-18363eb6b1cb0964")));
    names
        .iter()
        .map(|name| {
            object_path(
                Kind::Work,
                &keys::member_namespace(text(&spec["targetCluster"])),
                name,
            )
        })
        .collect()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

fn is_deleting(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

fn lists_wanderer(work: &Value) -> bool {
    work["spec"]["workload"]["manifests"]
        .as_array()
        .is_some_and(|all| {
            all.iter()
                .any(|manifest| manifest["metadata"]["name"] == WANDERER)
        })
}

fn has_finalizer(binding: &Value) -> bool {
    binding["metadata"]["finalizers"]
        .as_array()
        .is_some_and(|all| all.contains(&keys::FINALIZER.into()))
}

fn owner_of(work: &Value) -> &str {
    text(&work["metadata"]["labels"][keys::OWNER_NAME])
}

/// A collection without the override `deep`, which this side can't decode either.
fn readable(kind: Kind) -> String {
    format!(
        "{}?fieldSelector=metadata.name!%3Ddeep",
        collection_path(kind, "")
    )
}

type Events = BTreeMap<u64, (String, Value)>;

pub struct History {
    /// What the hub held when the recording began.
    start: Vec<Value>,
    events: Arc<Mutex<Events>>,
    gaps: Arc<Mutex<usize>>,
    tasks: tokio::task::JoinSet<()>,
}

impl History {
    /// The hub must have no watch cache, so that a watch can resume across a restart of the API server.
    pub fn record(hub: &Hub) -> Self {
        let began =
            text(&hub.get("/api/v1/namespaces").unwrap()["metadata"]["resourceVersion"]).to_owned();
        let then = |kind| {
            hub.list(&format!(
                "{}&resourceVersion={began}&resourceVersionMatch=Exact",
                readable(kind)
            ))
            .unwrap()
        };
        let mut history = Self {
            start: KINDS.map(then).concat(),
            events: Arc::default(),
            gaps: Arc::default(),
            tasks: Default::default(),
        };
        for collection in KINDS.map(readable) {
            let mut version = began.clone();
            let (client, events, gaps) = (
                Client::clone(hub),
                history.events.clone(),
                history.gaps.clone(),
            );
            let follow = async move {
                loop {
                    let from = version.clone();
                    let each = |line: &[u8]| {
                        let mut event: Value = serde_json::from_slice(line)?;
                        *gaps.lock().unwrap() += usize::from(event["object"]["code"] == 410);
                        ensure!(event["type"] != "ERROR");
                        version = text(&event["object"]["metadata"]["resourceVersion"]).into();
                        if event["type"] != "BOOKMARK" {
                            events.lock().unwrap().insert(
                                version.parse()?,
                                (text(&event["type"]).into(), event["object"].take()),
                            );
                        }
                        Ok(())
                    };
                    // It fails while the API server is down.
                    let _ = client.watch(&collection, &from, each).await;
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            };
            history.tasks.spawn_on(follow, runtime().handle());
        }
        history
    }

    fn replay(&self) -> Replay {
        let mut replay = Replay::default();
        self.start
            .iter()
            .for_each(|object| replay.apply("ADDED", object));
        replay.violations.clear();
        self.events
            .lock()
            .unwrap()
            .values()
            .for_each(|(type_, object)| replay.apply(type_, object));
        replay
    }

    /// Replays all up to the hub's present state, which must come to rest. Returns the violations.
    pub fn check(&self, hub: &Hub) -> Vec<String> {
        let caught_up = wait_until("the history to be whole", || {
            let replay = self.replay();
            let mut present = 0;
            for kind in KINDS.into_iter().skip(2) {
                for object in hub.list(&collection_path(kind, ""))? {
                    let known = if kind == Kind::Work {
                        replay.works.get(&path_of(&object))
                    } else {
                        replay.bindings.get(text(&object["metadata"]["name"]))
                    };
                    ensure!(known == Some(&object), "{} is behind", path_of(&object));
                    present += 1;
                }
            }
            ensure!(present == replay.works.len() + replay.bindings.len());
            Ok(replay.violations)
        });
        assert_eq!(*self.gaps.lock().unwrap(), 0, "the history has a gap");
        caught_up.unwrap()
    }
}

#[derive(Default)]
struct Replay {
    bindings: HashMap<String, Value>,
    works: HashMap<String, Value>,
    /// For each binding, the Works that every spec since its last WorkSynchronized wanted. No read can rule out a
    /// change of spec between the generator's last look and its delete, so only these are certainly wanted.
    certain: HashMap<String, Vec<String>>,
    /// UID, generation and type of each True that a member has reported.
    reported: HashSet<(String, i64, String)>,
    /// Each cluster's label `zone`, and the mark that the override sets.
    zones: HashMap<String, String>,
    mark: String,
    /// A binding and a revision, with each zone and each mark that there was while the binding named that revision.
    given: HashSet<[String; 3]>,
    violations: Vec<String>,
}

impl Replay {
    fn apply(&mut self, type_: &str, object: &Value) {
        let mut found = Ok(());
        match (text(&object["kind"]), text(&object["metadata"]["name"])) {
            ("Work", _) => found = self.work(type_, object),
            ("MemberCluster", name) => drop(self.zones.insert(
                name.into(),
                text(&object["metadata"]["labels"]["zone"]).into(),
            )),
            ("ResourceOverrideSnapshot", "local") => {
                self.mark = text(object.pointer(MARK).unwrap()).into()
            }
            ("ResourceOverrideSnapshot", _) => {}
            _ => found = self.binding(type_, object),
        }
        for (name, binding) in &self.bindings {
            let spec = &binding["spec"];
            let inputs = [&self.zones[text(&spec["targetCluster"])], &self.mark];
            self.given.extend(
                inputs.map(|input| {
                    [name, text(&spec["resourceSnapshotName"]), input].map(String::from)
                }),
            );
        }
        let version = text(&object["metadata"]["resourceVersion"]);
        self.violations.extend(
            found
                .err()
                .map(|error| format!("{} at {version}: {error:#}", path_of(object))),
        );
    }

    fn work(&mut self, type_: &str, work: &Value) -> Result<()> {
        let (path, metadata) = (path_of(work), &work["metadata"]);
        let before = if type_ == "DELETED" {
            self.works.remove(&path)
        } else {
            self.works.insert(path.clone(), work.clone())
        };
        for condition in work["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|c| c["status"] == "True")
        {
            let generation = condition["observedGeneration"].as_i64().unwrap();
            self.reported.insert((
                text(&metadata["uid"]).into(),
                generation,
                text(&condition["type"]).into(),
            ));
        }
        let owner = self.bindings.get(owner_of(work));
        if type_ == "ADDED" {
            ensure!(
                owner.is_some_and(has_finalizer),
                "created without its binding's finalizer"
            );
        }
        let has_new_manifests = before
            .as_ref()
            .is_none_or(|before| before["spec"]["workload"] != work["spec"]["workload"]);
        let manifests = work["spec"]["workload"]["manifests"]
            .as_array()
            .filter(|_| has_new_manifests);
        for patched in manifests
            .into_iter()
            .flatten()
            .filter(|manifest| manifest["metadata"]["name"] == "c0")
        {
            let (data, revision) = (
                &patched["data"],
                text(&metadata["annotations"][keys::STAMP_SNAPSHOT]),
            );
            let was_given = |field| {
                self.given
                    .contains(&[owner_of(work), revision, text(&data[field])].map(String::from))
            };
            let is_of_its_revision = data["k"] == metadata["labels"][keys::STAMP_INDEX];
            ensure!(
                is_of_its_revision && was_given("zone") && was_given("mark"),
                "its inputs never gave {data} at {revision}"
            );
        }
        let held_it = before
            .as_ref()
            .is_some_and(|before| lists_wanderer(before) && !is_deleting(before));
        let is_deletion = (type_ == "DELETED" || is_deleting(work))
            && before.is_some_and(|before| !is_deleting(&before));
        let lost_it = held_it && (is_deletion || !lists_wanderer(work));
        if lost_it && owner.is_some_and(|binding| !is_deleting(binding)) {
            anyhow::bail!("an object left the Work that held it");
        }
        if is_deletion && owner.is_some_and(|binding| !is_deleting(binding)) {
            ensure!(
                !self.certain[owner_of(work)].contains(&path),
                "a wanted Work was deleted"
            );
        }
        Ok(())
    }

    fn binding(&mut self, type_: &str, binding: &Value) -> Result<()> {
        let name = text(&binding["metadata"]["name"]);
        let before = if type_ == "DELETED" {
            self.bindings.remove(name)
        } else {
            self.bindings.insert(name.into(), binding.clone())
        };
        if type_ == "DELETED" || !has_finalizer(binding) {
            let left = self
                .works
                .values()
                .find(|work| owner_of(work) == name && !is_deleting(work));
            // A delete can race with the finalizer, and the generator then removes what it has just created.
            ensure!(
                left.is_none() || before.is_some_and(|before| !is_deleting(&before)),
                "a live Work outlasts the finalizer"
            );
            self.certain.insert(name.into(), wanted(binding));
            return Ok(());
        }
        let now_wanted = wanted(binding);
        self.certain
            .entry(name.into())
            .or_default()
            .retain(|path| now_wanted.contains(path));
        let ours = |binding: &Value| {
            workgen_api::ConditionType::OURS
                .map(|type_| find_condition(binding, type_.as_str()).cloned())
        };
        if before.is_some_and(|before| ours(&before) == ours(binding)) {
            return Ok(());
        }
        let current = reasons(binding);
        ensure!(
            !current.is_empty(),
            "a status was written for another generation"
        );
        let may_fail = binding["spec"]["targetCluster"] == SHAKY_CLUSTER;
        ensure!(
            may_fail || !current.contains("Failed"),
            "False from a passing fault: {}",
            binding["status"]
        );
        if current.contains("AllWorkSynced") {
            self.certain.insert(name.into(), now_wanted.clone());
            let holders = self.works.values().filter(|work| {
                owner_of(work) == name && !is_deleting(work) && lists_wanderer(work)
            });
            ensure!(
                holders.count() == 1,
                "synchronized, but an object is not listed exactly once"
            );
            now_wanted
                .iter()
                .try_for_each(|path| self.vouches(binding, path).with_context(|| path.clone()))?;
        }
        Ok(())
    }

    /// Whether a Work bears out all that its binding's status says.
    fn vouches(&self, binding: &Value, path: &str) -> Result<()> {
        let work = self
            .works
            .get(path)
            .filter(|work| !is_deleting(work))
            .context("synchronized without this Work")?;
        let metadata = &work["metadata"];
        ensure!(
            metadata["annotations"][keys::STAMP_SNAPSHOT]
                == binding["spec"]["resourceSnapshotName"],
            "synchronized at another revision"
        );
        ensure!(
            work["spec"]["applyStrategy"] == binding["spec"]["applyStrategy"],
            "synchronized with another strategy: {}",
            work["spec"]["applyStrategy"]
        );
        for type_ in ["Applied", "Available", "DiffReported"] {
            let report = (
                text(&metadata["uid"]).into(),
                metadata["generation"].as_i64().unwrap(),
                type_.into(),
            );
            let claimed = find_condition(binding, type_)
                .is_some_and(|condition| condition["status"] == "True");
            ensure!(
                !claimed || self.reported.contains(&report),
                "{type_} is True from a stale report"
            );
        }
        Ok(())
    }
}
