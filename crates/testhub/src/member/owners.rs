//! A member that keeps track of who owns its objects, as the real agent does.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use workgen_api::{Kind, keys, split_api_version};

use super::Report;
use crate::{Client, collection_path, objects::condition, path_of};

/// An object on a member.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Applied {
    /// Another one means that the object was deleted and created anew.
    pub uid: usize,
    /// The name of the Work that owns it, which need not be on the hub. Empty if it has no owner.
    pub work: String,
    /// As it was last applied.
    pub manifest: Value,
    /// It has been taken over, which leaves a second field manager on it.
    was_taken_over: bool,
}

/// It sees only the Works as they are when it syncs.
#[derive(Clone, Default)]
pub struct Member {
    namespace: String,
    /// By `Kind/name`.
    pub objects: BTreeMap<String, Applied>,
    /// One for each Work that it has seen, until it sees that Work deleted with its finalizer on.
    pub applied_works: BTreeSet<String>,
    /// Objects that it will not apply over a change made on the member.
    pub drifted: BTreeSet<String>,
    /// Objects with a field that someone else manages, so that a server-side apply of a change conflicts.
    pub contested: BTreeSet<String>,
    /// The `apiVersion`s that it doesn't know.
    pub unserved: BTreeSet<String>,
    /// A policy refuses every change of an object's owner.
    pub refuses_take_overs: bool,
    /// A workload with an image of this tag never becomes available.
    pub missing_image_tag: Option<&'static str>,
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

fn name_of(manifest: &Value) -> String {
    format!(
        "{}/{}",
        text(&manifest["kind"]),
        text(&manifest["metadata"]["name"])
    )
}

impl Member {
    pub fn new(cluster: &str) -> Self {
        Self {
            namespace: keys::member_namespace(cluster),
            ..Self::default()
        }
    }

    /// Deals with each Work twice, as the agent tries again what has failed.
    pub fn sync(&mut self, hub: &Client) -> Result<()> {
        for _ in 0..2 {
            let works = hub.list(&collection_path(Kind::Work, &self.namespace))?;
            let on_hub: Vec<_> = works
                .iter()
                .map(|work| text(&work["metadata"]["name"]))
                .collect();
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
            self.delete_applied_work(&name);
        }
        work["metadata"]["finalizers"] = finalizers.into();
    }

    /// The garbage collector takes all that it owns. Among that may be another AppliedWork, whatever its finalizers.
    fn delete_applied_work(&mut self, name: &str) {
        self.applied_works.remove(name);
        let owned = self
            .objects
            .iter()
            .filter(|(_, object)| object.work == name)
            .map(|(object, _)| object.clone());
        for object in owned.collect::<Vec<_>>() {
            self.delete(&object);
            if let Some(other) = object.strip_prefix("AppliedWork/") {
                self.delete_applied_work(other);
            }
        }
    }

    /// A Namespace takes its contents, and a CRD its objects.
    fn delete(&mut self, object: &str) {
        let Some(Applied { manifest: gone, .. }) = self.objects.remove(object) else {
            return;
        };
        self.objects
            .retain(|_, Applied { manifest, .. }| match text(&gone["kind"]) {
                "Namespace" => manifest["metadata"]["namespace"] != gone["metadata"]["name"],
                "CustomResourceDefinition" => manifest["kind"] != gone["spec"]["names"]["kind"],
                _ => true,
            });
    }

    fn apply(&mut self, work: &Value, name: &str, on_hub: &[&str]) -> Value {
        let manifests = items(&work["spec"]["workload"]["manifests"]);
        let report = Report::success(work);
        let lacks_image = |tag| work["spec"].to_string().contains(&format!(":{tag}\""));
        let is_stuck =
            report == Report::Available && self.missing_image_tag.is_some_and(lacks_image);
        let mut status = if is_stuck {
            Report::NotAvailable
        } else {
            report
        }
        .status(work);
        let is_known = |stated: &Value| {
            stated["type"] == "Applied"
                && stated["observedGeneration"] == work["metadata"]["generation"]
        };
        if report == Report::Available && !items(&work["status"]["conditions"]).iter().any(is_known)
        {
            self.drop_unlisted(work, name, manifests);
        }
        for (position, manifest) in manifests.iter().enumerate() {
            let entry = &mut status["manifestConditions"][position];
            let owned = if self.unserved.contains(text(&manifest["apiVersion"])) {
                entry["identifier"]["resource"] = "".into();
                Err(("DecodingErred", "No such version is served".into()))
            } else {
                self.take_over(&name_of(manifest), work, on_hub)
            };
            if report == Report::Available
                && let Err((reason, message)) =
                    owned.and_then(|()| self.create_or_update(manifest, work))
            {
                let mut failure = condition("Applied", "False", reason, &json!(0));
                failure["message"] = message.into();
                entry["conditions"] = json!([failure]);
                status["conditions"] = Report::ApplyFailed
                    .conditions(&work["metadata"]["generation"])
                    .into();
            }
        }
        status
    }

    /// It goes by the Work's status, and tells versions apart. What that doesn't show as applied stays the Work's.
    fn drop_unlisted(&mut self, work: &Value, name: &str, manifests: &[Value]) {
        for entry in items(&work["status"]["manifestConditions"]) {
            let id = &entry["identifier"];
            let object = format!("{}/{}", text(&id["kind"]), text(&id["name"]));
            let is_it = |manifest: &Value| {
                let api_version = text(&manifest["apiVersion"]);
                name_of(manifest) == object
                    && split_api_version(api_version).1 == text(&id["version"])
                    && !self.unserved.contains(api_version)
            };
            if manifests.iter().any(is_it) {
                continue;
            }
            let applied = items(&entry["conditions"])
                .iter()
                .find(|stated| stated["type"] == "Applied");
            assert!(
                applied.is_some(),
                "the real agent panics on the entry of {object}"
            );
            let may_be_applied = applied
                .is_some_and(|it| it["status"] == "True" || it["reason"] == "PreparingToProcess");
            if may_be_applied
                && self
                    .objects
                    .get(&object)
                    .is_some_and(|object| object.work == name)
            {
                self.drop_object(&object);
            }
        }
    }

    fn drop_object(&mut self, object: &str) {
        let orphans = self.objects[object].manifest["metadata"]["finalizers"] == json!(["orphan"]);
        self.delete(object);
        if let Some(applied_work) = object.strip_prefix("AppliedWork/") {
            let freed = self
                .objects
                .values_mut()
                .filter(|object| orphans && object.work == applied_work);
            freed.for_each(|object| object.work.clear());
            self.delete_applied_work(applied_work);
        }
    }

    /// It does this under ReportDiff too.
    fn take_over(&mut self, object: &str, work: &Value, on_hub: &[&str]) -> Result<(), Refusal> {
        let (name, strategy) = (
            text(&work["metadata"]["name"]),
            &work["spec"]["applyStrategy"],
        );
        let Some(object) = self
            .objects
            .get_mut(object)
            .filter(|object| object.work != name)
        else {
            return Ok(());
        };
        if strategy["whenToTakeOver"] == "Never" {
            return Err(("NotTakenOver", "It is not this Work's".into()));
        }
        if on_hub.contains(&object.work.as_str()) {
            let message = match strategy["allowCoOwnership"] == true {
                true => "Another AppliedWork has it".into(),
                false => format!(
                    "Its owners are [{{APIVersion:v Kind:AppliedWork Name:{} UID:u}}]",
                    object.work
                ),
            };
            return Err(("FailedToTakeOver", message));
        }
        if self.refuses_take_overs {
            return Err(("FailedToTakeOver", "A policy denies it".into()));
        }
        object.work = name.into();
        object.was_taken_over = true;
        Ok(())
    }

    fn create_or_update(&mut self, manifest: &Value, work: &Value) -> Result<(), Refusal> {
        let name = name_of(manifest);
        let Some(object) = self.objects.get_mut(&name) else {
            self.created += 1;
            let work = text(&work["metadata"]["name"]).into();
            let object = Applied {
                uid: self.created,
                work,
                manifest: manifest.clone(),
                was_taken_over: false,
            };
            self.objects.insert(name, object);
            return Ok(());
        };
        if self.drifted.contains(&name) {
            return Err(("FoundDrifts", "It was changed on the member".into()));
        }
        let strategy = &work["spec"]["applyStrategy"];
        let is_careful = strategy["type"] == "ServerSideApply"
            && strategy["serverSideApplyConfig"]["force"] != true;
        if is_careful && object.manifest != *manifest {
            let managers = [
                ("work-api-agent", object.was_taken_over),
                ("someone", self.contested.contains(&name)),
            ];
            let conflicts = managers.iter().filter(|(_, conflicts)| *conflicts);
            let message: String = conflicts
                .map(|(manager, _)| format!("conflicts with {manager:?}:\n- .data.k\n"))
                .collect();
            if !message.is_empty() {
                return Err((
                    "ManifestApplyFailed",
                    format!("Apply failed with conflicts: {message}"),
                ));
            }
        }
        object.manifest = manifest.clone();
        Ok(())
    }
}

/// A write that loses a race is left to the next sync.
fn store(hub: &Client, before: &Value, mut work: Value) -> Result<()> {
    let put = |path: String, work: &Value| {
        let reply = hub.request("PUT", &path, Some(work))?;
        ensure!(
            [200, 404, 409].contains(&reply.code),
            "PUT {path}: {}",
            reply.code
        );
        (reply.code == 200).then(|| reply.json()).transpose()
    };
    if items(&work["metadata"]["finalizers"]) != items(&before["metadata"]["finalizers"]) {
        let Some(mut stored) = put(path_of(&work), &work)? else {
            return Ok(());
        };
        work["metadata"] = stored["metadata"].take();
    }
    if work["status"] != before["status"] {
        put(format!("{}/status", path_of(&work)), &work)?;
    }
    Ok(())
}
