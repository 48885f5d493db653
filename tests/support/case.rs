use std::cell::Cell;

use super::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Cluster,
    Namespaced,
}

/// One placement with one binding, on a cluster of its own. All three have the same name.
pub struct Case<'a> {
    pub hub: &'a Hub,
    rig: Option<&'a Rig>,
    pub name: String,
    /// Empty at cluster scope.
    pub namespace: &'static str,
    writes_seen: Cell<usize>,
}

pub const IN_PROGRESS: &str = "NoOverrideSpecified AllWorkSynced ApplyInProgress";
pub const OVERRIDDEN_IN_PROGRESS: &str = "OverriddenSucceeded AllWorkSynced ApplyInProgress";
pub const AVAILABLE: &str =
    "NoOverrideSpecified AllWorkSynced AllWorkHaveBeenApplied AllWorkAreAvailable";
pub const NOT_APPLIED: &str = "NoOverrideSpecified AllWorkSynced NotAllWorkHaveBeenApplied";
pub const DIFF_IN_PROGRESS: &str = "NoOverrideSpecified AllWorkSynced DiffReportInProgress";
pub const DIFF_REPORTED: &str = "NoOverrideSpecified AllWorkSynced AllWorkHaveDiffReported";
pub const WAITING: &str = "NoOverrideSpecified WorkNotSynchronizedYet";
pub const SYNC_FAILED: &str = "NoOverrideSpecified SyncWorkFailed";
pub const OVERRIDE_FAILED: &str = "OverriddenFailed";

/// Parts of one ConfigMap each, which hold these values.
pub fn parts(values: &[&str]) -> Vec<Vec<Value>> {
    values
        .iter()
        .enumerate()
        .map(|(n, value)| vec![config_map(&format!("c{n}"), value)])
        .collect()
}

/// The part of a binding's spec that lists this ResourceOverrideSnapshot.
pub fn listing(snapshot: &Value) -> Value {
    json!({"resourceOverrideSnapshots": [{"name": snapshot["metadata"]["name"], "namespace": "app"}]})
}

impl Rig {
    pub fn case(&self, scope: Scope) -> Case<'_> {
        Case {
            rig: Some(self),
            ..Case::on(&self.hub, scope)
        }
    }
}

impl<'a> Case<'a> {
    pub fn on(hub: &'a Hub, scope: Scope) -> Self {
        let name = unique_name();
        hub.add_cluster(&name, json!({"env": "prod"})).unwrap();
        Self::named(hub, scope, &name)
    }

    /// One that exists already.
    pub fn named(hub: &'a Hub, scope: Scope, name: &str) -> Self {
        let namespace = if scope == Scope::Cluster { "" } else { "app" };
        Self {
            hub,
            rig: None,
            name: name.into(),
            namespace,
            writes_seen: Cell::new(0),
        }
    }

    pub fn rig(&self) -> &'a Rig {
        self.rig.unwrap()
    }

    /// A fault on this case's requests alone.
    pub fn fault(
        &self,
        methods: &'static str,
        text: &str,
        fault: Fault,
        times: usize,
    ) -> RuleHandle {
        self.rig()
            .proxy
            .add(Rule::new(methods, &[&self.name, text], fault).times(times))
    }

    pub fn new_binding(&self) -> Value {
        binding(self.namespace, &self.name, &self.name, &self.name)
    }

    pub fn path(&self) -> String {
        path_of(&self.new_binding())
    }

    pub fn revision(&self, index: u32, parts: &[Vec<Value>]) -> Vec<Value> {
        revision(self.namespace, &self.name, index, parts)
    }

    pub fn publish(&self, index: u32, parts: &[Vec<Value>]) -> Vec<Value> {
        self.revision(index, parts)
            .iter()
            .map(|snapshot| self.hub.create(snapshot).unwrap())
            .collect()
    }

    /// Creates the binding with these fields in its spec, and leaves the gate shut.
    pub fn create(&self, spec: Value) {
        let mut binding = self.new_binding();
        binding["spec"]
            .as_object_mut()
            .unwrap()
            .extend(spec.as_object().unwrap().clone());
        self.hub.create(&binding).unwrap();
    }

    pub fn bind(&self, spec: Value) {
        self.create(spec);
        self.hub.open_gate(&self.path()).unwrap();
    }

    /// Returns the snapshots.
    pub fn place(&self, parts: &[Vec<Value>]) -> Vec<Value> {
        let snapshots = self.publish(0, parts);
        self.bind(json!({}));
        self.expect(IN_PROGRESS);
        snapshots
    }

    pub fn place_available(&self, parts: &[Vec<Value>]) -> Vec<Value> {
        let snapshots = self.place(parts);
        self.report(Report::Available);
        self.expect(AVAILABLE);
        snapshots
    }

    /// Creates a ResourceOverrideSnapshot too, and lists it.
    pub fn place_overridden(&self, snapshot: &Value, parts: &[Vec<Value>]) {
        self.hub.ensure(snapshot).unwrap();
        self.publish(0, parts);
        self.bind(listing(snapshot));
        self.expect(OVERRIDDEN_IN_PROGRESS);
    }

    /// Sets the cluster's label `env`, which starts as `prod`.
    pub fn relabel(&self, env: Value) {
        let patch = json!({"metadata": {"labels": {"env": env}}});
        self.hub
            .patch(&object_path(Kind::MemberCluster, "", &self.name), &patch)
            .unwrap();
    }

    pub fn roll(&self, spec: Value) {
        self.hub.roll(&self.path(), spec).unwrap();
    }

    pub fn roll_out(&self, index: u32, parts: &[Vec<Value>]) {
        self.publish(index, parts);
        self.roll(json!({"resourceSnapshotName": master_name(&self.name, index)}));
    }

    pub fn switch(&self, type_: &str) {
        self.roll(json!({"applyStrategy": {"type": type_}}));
    }

    pub fn binding(&self) -> Value {
        self.hub.get(&self.path()).unwrap()
    }

    pub fn is_gone(&self) -> bool {
        self.hub.find(&self.path()).unwrap().is_none()
    }

    pub fn reasons(&self) -> String {
        reasons(&self.binding())
    }

    /// Waits until our conditions have these reasons at the present generation.
    #[track_caller]
    pub fn expect(&self, expected: &str) -> Value {
        let reached = wait_until(expected, || {
            let binding = self.binding();
            ensure!(
                reasons(&binding) == expected,
                "the status is {}",
                binding["status"]
            );
            Ok(binding)
        });
        reached.unwrap()
    }

    /// Waits until our last condition has this reason, and returns its message.
    #[track_caller]
    pub fn expect_message(&self, expected: &str, part: &str) -> String {
        let found = wait_until(part, || {
            let binding = self.expect(expected);
            let last = binding["status"]["conditions"]
                .as_array()
                .unwrap()
                .iter()
                .rfind(|c| c["type"] != "RolloutStarted");
            let message = last.unwrap()["message"].as_str().unwrap().to_owned();
            ensure!(message.contains(part), "the message is {message:?}");
            Ok(message)
        });
        found.unwrap()
    }

    pub fn member_namespace(&self) -> String {
        keys::member_namespace(&self.name)
    }

    /// Sorted by name, so the master's comes after the parts'.
    pub fn works(&self) -> Vec<Value> {
        self.hub
            .list(&collection_path(Kind::Work, &self.member_namespace()))
            .unwrap()
    }

    /// `suffix` is `work` for the master's, or a subindex.
    pub fn work_name(&self, suffix: &str) -> String {
        format!(
            "{}{}{}-{suffix}",
            self.namespace,
            if self.namespace.is_empty() { "" } else { "." },
            self.name
        )
    }

    pub fn work_path(&self, suffix: &str) -> String {
        object_path(
            Kind::Work,
            &self.member_namespace(),
            &self.work_name(suffix),
        )
    }

    pub fn work(&self, suffix: &str) -> Value {
        self.hub.get(&self.work_path(suffix)).unwrap()
    }

    /// The value in each ConfigMap of each Work.
    pub fn values(&self) -> Vec<String> {
        let works = self.works();
        let manifests = works
            .iter()
            .flat_map(|work| work["spec"]["workload"]["manifests"].as_array())
            .flatten();
        manifests
            .filter_map(|manifest| manifest["data"]["k"].as_str().map(String::from))
            .collect()
    }

    pub fn strategies(&self) -> Vec<String> {
        self.works()
            .iter()
            .map(|work| {
                work["spec"]["applyStrategy"]["type"]
                    .as_str()
                    .unwrap_or("none")
                    .into()
            })
            .collect()
    }

    pub fn report(&self, report: Report) {
        self.works()
            .iter()
            .for_each(|work| drop(self.hub.report(work, report).unwrap()));
    }

    /// Makes a Work outlive its deletion, as the finalizer of an offline member does.
    pub fn pin(&self, path: &str, pinned: bool) {
        let finalizers = if pinned {
            json!([keys::FINALIZER])
        } else {
            Value::Null
        };
        self.hub
            .patch(path, &json!({"metadata": {"finalizers": finalizers}}))
            .unwrap();
    }

    /// Admission reads namespaces and policies from a cache.
    pub fn wait_until_works_are_refused(&self, code: u16) {
        let probe = object(Kind::Work, &self.member_namespace(), "probe", json!({}));
        let dry_run = collection_path(Kind::Work, &self.member_namespace()) + "?dryRun=All";
        eventually(
            || {
                self.hub
                    .request("POST", &dry_run, Some(&probe))
                    .unwrap()
                    .code
            },
            code,
        );
    }

    /// The generator's requests for this case. A write shows on the hub before it shows in the audit log, so this
    /// first waits until the generator has all its answers.
    pub fn requests(&self) -> Vec<Request> {
        self.rig().settle();
        self.hub.requests(&self.name).unwrap()
    }

    /// The generator's writes to this case's binding and Works since the last call, by the server's audit log.
    pub fn new_writes(&self) -> Vec<String> {
        let writes: Vec<_> = self
            .requests()
            .iter()
            .filter(|r| r.is_write() && r.is_on_binding_or_work())
            .map(Request::brief)
            .collect();
        writes[self.writes_seen.replace(writes.len())..].to_vec()
    }

    #[track_caller]
    pub fn expect_no_writes(&self) {
        assert_eq!(self.new_writes(), [""; 0]);
    }

    /// Each Event on the binding, as `Type Reason`.
    pub fn events(&self) -> Vec<String> {
        let events = self
            .hub
            .list(&format!(
                "/api/v1/events?fieldSelector=involvedObject.name={}",
                self.name
            ))
            .unwrap();
        let brief = |event: &Value| {
            format!(
                "{} {}",
                event["type"].as_str().unwrap(),
                event["reason"].as_str().unwrap()
            )
        };
        let mut events: Vec<_> = events.iter().map(brief).collect();
        events.sort();
        events
    }
}

/// The reasons of our conditions at the present generation. It also checks what must hold of every status.
pub fn reasons(binding: &Value) -> String {
    use workgen_api::{ConditionType, Reason};
    let conditions = binding["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    let is_ours = |c: &&Value| {
        ConditionType::OURS
            .iter()
            .any(|type_| c["type"] == type_.as_str())
    };
    let ours: Vec<_> = conditions.filter(is_ours).collect();
    assert!(
        ours.iter()
            .all(|c| c["observedGeneration"] == ours[0]["observedGeneration"]),
        "mixed generations: {ours:?}"
    );
    assert!(
        ours.iter().rev().skip(1).all(|c| c["status"] == "True"),
        "a condition follows one that isn't True: {ours:?}"
    );
    let current = ours
        .iter()
        .filter(|c| c["observedGeneration"] == binding["metadata"]["generation"]);
    let checked = current.map(|condition| {
        let reason = condition["reason"].as_str().unwrap();
        let (type_, status) = Reason::parse(reason).unwrap().meaning();
        assert_eq!(
            (&condition["type"], &condition["status"]),
            (&json!(type_.as_str()), &json!(status.as_str()))
        );
        reason
    });
    checked.collect::<Vec<_>>().join(" ")
}
