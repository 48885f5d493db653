//! A member that keeps track of who owns its objects, as the real agent does.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use workgen_api::{Kind, keys};

use super::Report;
use crate::{Client, collection_path, objects::condition, path_of};

/// An object on a member.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Applied {
    /// Another one means that the object was deleted and created anew.
    pub uid: usize,
    /// The name of the Work that owns it, which need not be on the hub.
    pub work: String,
}

/// It sees only the Works as they are when it syncs.
#[derive(Clone)]
pub struct Member {
    namespace: String,
    /// By `Kind/name`.
    pub objects: BTreeMap<String, Applied>,
    /// One for each Work that it has seen, until it sees that Work deleted with its finalizer on.
    pub applied_works: BTreeSet<String>,
    /// Objects that it will not apply over a change made on the member.
    pub drifted: BTreeSet<String>,
    created: usize,
}

/// Why an object is not applied: a reason and a message.
type Refusal = (&'static str, String);

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn listed(work: &Value) -> Vec<String> {
    let name = |manifest: &Value| format!("{}/{}", text(&manifest["kind"]), text(&manifest["metadata"]["name"]));
    items(&work["spec"]["workload"]["manifests"]).iter().map(name).collect()
}

impl Member {
    pub fn new(cluster: &str) -> Self {
        let (objects, applied_works, drifted) = Default::default();
        Self { namespace: keys::member_namespace(cluster), objects, applied_works, drifted, created: 0 }
    }

    /// Deals with each Work twice, as the agent tries again what has failed.
    pub fn sync(&mut self, hub: &Client) -> Result<()> {
        for _ in 0..2 {
            let works = hub.list(&collection_path(Kind::Work, &self.namespace))?;
            let on_hub: Vec<_> = works.iter().map(|work| text(&work["metadata"]["name"])).collect();
            for work in &works {
                let mut dealt_with = work.clone();
                self.process(&mut dealt_with, &on_hub);
                store(hub, work, dealt_with)?;
            }
        }
        Ok(())
    }

    /// Deals with one Work, and leaves in it the finalizers and the status that the agent would write.
    pub fn process(&mut self, work: &mut Value, on_hub: &[&str]) {
        let name = text(&work["metadata"]["name"]).to_owned();
        let mut finalizers = items(&work["metadata"]["finalizers"]).to_vec();
        let has_finalizer = finalizers.contains(&keys::FINALIZER.into());
        if work["metadata"]["deletionTimestamp"].is_null() {
            finalizers.extend((!has_finalizer).then(|| keys::FINALIZER.into()));
            work["status"] = self.apply(work, &name, on_hub);
            self.applied_works.insert(name);
        } else if has_finalizer {
            finalizers.retain(|finalizer| finalizer != keys::FINALIZER);
            self.objects.retain(|_, object| object.work != name);
            self.applied_works.remove(&name);
        }
        work["metadata"]["finalizers"] = finalizers.into();
    }

    fn apply(&mut self, work: &Value, name: &str, on_hub: &[&str]) -> Value {
        let (objects, report) = (listed(work), Report::success(work));
        let mut status = report.status(work);
        if report == Report::Available {
            self.drop_unlisted(work, name, &objects);
        }
        for (position, object) in objects.into_iter().enumerate() {
            let owned = self.take_over(&object, work, on_hub);
            if report == Report::Available
                && let Err((reason, message)) = owned.and_then(|()| self.create_or_update(object, name))
            {
                let mut failure = condition("Applied", "False", reason, &json!(0));
                failure["message"] = message.into();
                status["manifestConditions"][position]["conditions"] = json!([failure]);
                status["conditions"] = Report::ApplyFailed.conditions(&work["metadata"]["generation"]).into();
            }
        }
        status
    }

    /// It goes by the Work's status, so what that doesn't show as applied stays, and is still the Work's.
    fn drop_unlisted(&mut self, work: &Value, name: &str, listed: &[String]) {
        for entry in items(&work["status"]["manifestConditions"]) {
            let object = format!("{}/{}", text(&entry["identifier"]["kind"]), text(&entry["identifier"]["name"]));
            let is_applied = |condition: &Value| condition["type"] == "Applied" && condition["status"] == "True";
            if !listed.contains(&object)
                && items(&entry["conditions"]).iter().any(is_applied)
                && self.objects.get(&object).is_some_and(|object| object.work == name)
            {
                self.objects.remove(&object);
            }
        }
    }

    /// It does this under ReportDiff too.
    fn take_over(&mut self, object: &str, work: &Value, on_hub: &[&str]) -> Result<(), Refusal> {
        let (name, strategy) = (text(&work["metadata"]["name"]), &work["spec"]["applyStrategy"]);
        let Some(Applied { work: owner, .. }) = self.objects.get_mut(object).filter(|object| object.work != name)
        else {
            return Ok(());
        };
        if strategy["whenToTakeOver"] == "Never" {
            return Err(("NotTakenOver", "It is not this Work's".into()));
        }
        if on_hub.contains(&owner.as_str()) {
            let message = match strategy["allowCoOwnership"] == true {
                true => "Another AppliedWork has it".into(),
                false => format!("Its owners are [{{APIVersion:v Kind:AppliedWork Name:{owner} UID:u}}]"),
            };
            return Err(("FailedToTakeOver", message));
        }
        *owner = name.into();
        Ok(())
    }

    fn create_or_update(&mut self, object: String, work: &str) -> Result<(), Refusal> {
        if self.objects.contains_key(&object) && self.drifted.contains(&object) {
            return Err(("FoundDrifts", "It was changed on the member".into()));
        }
        self.objects.entry(object).or_insert_with(|| {
            self.created += 1;
            Applied { uid: self.created, work: work.into() }
        });
        Ok(())
    }
}

/// A write that loses a race is left to the next sync.
fn store(hub: &Client, before: &Value, mut work: Value) -> Result<()> {
    let put = |path: String, work: &Value| {
        let reply = hub.request("PUT", &path, Some(work))?;
        ensure!([200, 404, 409].contains(&reply.code), "PUT {path}: {}", reply.code);
        (reply.code == 200).then(|| reply.json()).transpose()
    };
    if items(&work["metadata"]["finalizers"]) != items(&before["metadata"]["finalizers"]) {
        let Some(mut stored) = put(path_of(&work), &work)? else { return Ok(()) };
        work["metadata"] = stored["metadata"].take();
    }
    if work["status"] != before["status"] {
        put(format!("{}/status", path_of(&work)), &work)?;
    }
    Ok(())
}
