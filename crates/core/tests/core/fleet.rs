//! One binding with its inputs and its Works, in memory.

use std::{collections::BTreeMap, sync::Arc};

pub use serde_json::{Value, json};
use workgen_api::{Metadata, keys};
use workgen_core::overrides::Override;
pub use workgen_core::*;

#[derive(Clone)]
pub struct Fleet {
    pub binding: Value,
    pub cluster: Arc<Cluster>,
    /// The revision that the binding names. It is pruned if there is no part.
    pub parts: Vec<Vec<Value>>,
    /// How many of the last parts are not on the hub.
    pub missing_parts: usize,
    /// The rules of one override of the namespace `app`.
    pub rules: Value,
    /// As JSON, by name. They are decoded afresh at each look, as by a process that didn't write them.
    pub works: BTreeMap<String, Value>,
    pub policy: Policy,
    /// Gives out UIDs and resourceVersions.
    pub version: u64,
}

pub fn object(kind: &str, name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "app"}, "data": {"k": value}})
}

pub fn config_map(name: &str, value: &str) -> Value {
    object("ConfigMap", name, value)
}

pub fn envelope(name: &str, entries: &[Value]) -> Value {
    let data: BTreeMap<_, _> = entries
        .iter()
        .enumerate()
        .map(|(n, entry)| (format!("k{n}"), entry))
        .collect();
    let metadata = json!({"name": name, "namespace": "app"});
    json!({"apiVersion": "placement.kubernetes-fleet.io/v1", "kind": "ResourceEnvelope", "metadata": metadata, "data": data})
}

pub fn condition(type_: &str, status: &str, generation: &Value) -> Value {
    json!({"type": type_, "status": status, "reason": "R", "observedGeneration": generation, "lastTransitionTime": "t"})
}

pub fn snapshot_meta(name: &str, labels: Value, annotations: Value) -> Arc<SnapshotMeta> {
    let metadata = json!({"name": name, "uid": name, "labels": labels, "annotations": annotations});
    Arc::new(SnapshotMeta::new(
        serde_json::from_value::<Metadata>(metadata).unwrap(),
    ))
}

impl Hub for Fleet {
    fn work(&self, key: &Key) -> Option<Arc<Work>> {
        Some(Arc::new(
            Work::decode(
                &self.works.get(key.name())?.to_string(),
                &self.policy.guard,
                None,
            )
            .unwrap(),
        ))
    }

    fn has_binding(&self, _: &Key) -> bool {
        true
    }

    fn binding(&self, _: &Key) -> Option<Arc<Binding>> {
        None
    }

    fn works_in(&self, _: &str) -> Vec<Arc<Work>> {
        self.works
            .keys()
            .filter_map(|name| self.work(&Key::new("", name)))
            .collect()
    }

    fn records_in(&self, _: &str) -> Vec<Arc<Work>> {
        let records = self
            .works
            .keys()
            .filter(|name| name.starts_with("hand-over"));
        records
            .filter_map(|name| self.work(&Key::new("", name)))
            .collect()
    }

    fn hold(&self, _: &str) -> Option<String> {
        self.cluster.hold.clone()
    }
}

impl Fleet {
    /// Bound to revision 1 of these parts, with the gate open and no Work yet.
    pub fn new(parts: Vec<Vec<Value>>) -> Self {
        let binding = json!({
            "apiVersion": "v", "kind": "k", "spec": {"state": "Bound", "targetCluster": "c"},
            "metadata": {"name": "b", "uid": "u", "generation": 0, "labels": {keys::PLACEMENT: "p"}, "finalizers": [keys::FINALIZER]},
        });
        let cluster = Arc::new(Cluster {
            name: "c".into(),
            labels: [("env".into(), "prod".into())].into(),
            hold: None,
        });
        let mut fleet = Self {
            binding,
            cluster,
            parts: Vec::new(),
            missing_parts: 0,
            rules: json!([]),
            works: BTreeMap::new(),
            policy: Policy::default(),
            version: 0,
        };
        fleet.roll_out(parts);
        fleet
    }

    /// Two parts of one ConfigMap each, with their Works written.
    pub fn served() -> Self {
        let mut fleet = Self::new(vec![vec![config_map("a", "1")], vec![config_map("b", "1")]]);
        fleet.serve();
        fleet
    }

    pub fn change_spec(&mut self, field: &str, value: Value) {
        let generation = json!(self.binding["metadata"]["generation"].as_i64().unwrap() + 1);
        self.binding["status"]["conditions"] =
            json!([condition("RolloutStarted", "True", &generation)]);
        (
            self.binding["spec"][field],
            self.binding["metadata"]["generation"],
        ) = (value, generation);
    }

    pub fn roll_out(&mut self, parts: Vec<Vec<Value>>) {
        self.parts = parts;
        self.change_spec(
            "resourceSnapshotName",
            format!(
                "{}-{}-snapshot",
                self.binding().placement(),
                self.binding().generation() + 1
            )
            .into(),
        );
    }

    pub fn binding(&self) -> Binding {
        Binding::decode(&self.binding.to_string()).unwrap()
    }

    pub fn works(&self) -> Vec<Arc<Work>> {
        let works = self
            .works
            .keys()
            .filter_map(|name| self.work(&Key::new("", name)));
        works
            .filter(|work| work.labels.owner == Some(Key::new("", "b")))
            .collect()
    }

    pub fn rendering(&self) -> Rendering {
        let binding = self.binding();
        let labels = json!({keys::PLACEMENT: binding.placement(), keys::RESOURCE_INDEX: binding.spec.resource_snapshot_name.split('-').nth(1)});
        let meta = |position: usize| {
            let annotations = json!({keys::PART_COUNT: self.parts.len().to_string(), keys::SUBINDEX: position.saturating_sub(1).to_string()});
            snapshot_meta(&position.to_string(), labels.clone(), annotations)
        };
        let metas: Vec<_> = (0..self.parts.len()).map(meta).collect();
        let Some(master) = metas.first() else {
            return FailureKind::Missing.because("it is pruned").into();
        };
        let body = |resources: &Vec<Value>| {
            let mut body = PartBody::default();
            resources
                .iter()
                .for_each(|resource| body.add(resource.clone()));
            Arc::new(body)
        };
        let spec = json!({
            "clusterResourceSelectors": [{"version": "v1", "kind": "Namespace", "name": "app"}],
            "policy": {"overrideRules": self.rules},
        });
        let revision = match Revision::assemble(master, &metas[..metas.len() - self.missing_parts])
        {
            Ok(revision) => revision,
            Err(failure) => return failure.into(),
        };
        let inputs = Inputs {
            revision,
            bodies: self.parts.iter().map(body).collect(),
            overrides: vec![Arc::new(Override {
                key: Key::new("", "o"),
                spec: serde_json::from_value(spec).unwrap(),
            })],
        };
        render(&binding, &inputs, &self.cluster, &self.policy, &())
    }

    pub fn plan(&self) -> Plan {
        plan(
            &self.binding(),
            &self.rendering(),
            &self.works(),
            self,
            &self.policy,
        )
    }

    pub fn stored(&self, work: &Work) -> Option<String> {
        self.works.get(work.name()).map(Value::to_string)
    }

    /// Stores a Work as the API server would, and says whether that raised its generation.
    pub fn store(&mut self, body: &[u8]) -> bool {
        let mut new: Value = serde_json::from_slice(body).unwrap();
        let name = name_of(&new);
        let old = self.works.remove(&name).unwrap_or_default();
        let is_raised = new["spec"] != old["spec"];
        self.version += 1;
        new["metadata"]["resourceVersion"] = self.version.to_string().into();
        new["metadata"]["uid"] = old["metadata"]["uid"]
            .as_str()
            .unwrap_or(&self.version.to_string())
            .into();
        new["metadata"]["generation"] =
            (old["metadata"]["generation"].as_i64().unwrap_or(0) + i64::from(is_raised)).into();
        new["status"] = old["status"].clone();
        self.works.insert(name, new);
        is_raised
    }

    pub fn write(&mut self, write: &Write) -> bool {
        let stored = write.existing.as_ref().and_then(|work| self.stored(work));
        self.store(&write.body(stored.as_deref()).unwrap())
    }

    pub fn serve(&mut self) -> Plan {
        let plan = self.plan();
        for write in &plan.writes {
            self.write(write);
        }
        self.works
            .retain(|name, _| plan.deletes.iter().all(|work| work.name() != name));
        plan
    }

    pub fn work_mut(&mut self, name: &str) -> &mut Value {
        self.works.get_mut(name).unwrap()
    }

    /// The member says these, such as `Applied=True`, of a Work as it is and of each object in it.
    pub fn report(&mut self, name: &str, verdicts: &str) {
        let work = self.work_mut(name);
        let verdicts = verdicts
            .split_whitespace()
            .filter_map(|verdict| verdict.split_once('='));
        let conditions: Vec<_> = verdicts
            .map(|(type_, status)| condition(type_, status, &work["metadata"]["generation"]))
            .collect();
        let entry = |manifest: &Value| {
            let id = json!({"version": "v1", "kind": manifest["kind"], "namespace": "app", "name": manifest["metadata"]["name"]});
            json!({"identifier": id, "conditions": conditions})
        };
        let entries: Vec<_> = manifests(work).iter().map(entry).collect();
        work["status"] = json!({"conditions": conditions, "manifestConditions": entries});
    }
}

pub fn manifests(work: &Value) -> &[Value] {
    work["spec"]["workload"]["manifests"]
        .as_array()
        .map_or(&[], Vec::as_slice)
}

pub fn name_of(object: &Value) -> String {
    object["metadata"]["name"].as_str().unwrap().into()
}

pub fn consenting(mut object: Value, work: &str) -> Value {
    object["metadata"]["annotations"] = json!({keys::ALLOW_RECREATE: work});
    object
}

/// Each Work with its objects and how many of them are displaced. An envelope's Work is shown by its envelope.
pub fn shape(fleet: &Fleet) -> String {
    let describe = |(name, work): (&String, &Value)| {
        let name = work["metadata"]["labels"][keys::ENVELOPE_NAME]
            .as_str()
            .unwrap_or(name);
        let mark = work["metadata"]["annotations"][keys::DISPLACED]
            .as_str()
            .unwrap_or("");
        format!(
            "{name}[{}]{mark}",
            manifests(work)
                .iter()
                .map(name_of)
                .collect::<Vec<_>>()
                .join(" ")
        )
    };
    fleet
        .works
        .iter()
        .map(describe)
        .collect::<Vec<_>>()
        .join(" ")
}
