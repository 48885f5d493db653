//! Stand-ins for the member agent. They apply nothing to a cluster, and write the statuses that a real one would.

mod owners;

use anyhow::Result;
use serde_json::{Value, json};
use workgen_api::split_api_version;

pub use self::owners::{Applied, Member};
use crate::{
    Client,
    objects::{EPOCH, condition},
    path_of,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    Available,
    Untrackable,
    /// Applied, with no word on availability yet.
    Applied,
    NotAvailable,
    /// Every object failed, and has a drift and a diff as well.
    ApplyFailed,
    /// Available, and every object has drifted.
    Drifted,
    /// Compared, and equal.
    Equal,
    /// Compared, and every object differs.
    Diffed,
    DiffFailed,
}

impl Report {
    /// What a member on which all is well says under the Work's strategy.
    pub fn success(work: &Value) -> Self {
        if work["spec"]["applyStrategy"]["type"] == "ReportDiff" {
            Self::Equal
        } else {
            Self::Available
        }
    }

    fn conditions(self, generation: &Value) -> Vec<Value> {
        let applied = ("Applied", "True", "Applied");
        let verdicts: &[_] = match self {
            Self::Available | Self::Drifted => &[applied, ("Available", "True", "Available")],
            Self::Untrackable => &[
                applied,
                (
                    "Available",
                    "True",
                    "SomeManifestsAreNotAvailabilityTrackable",
                ),
            ],
            Self::Applied => &[applied],
            Self::NotAvailable => &[applied, ("Available", "False", "ManifestNotAvailableYet")],
            Self::ApplyFailed => &[("Applied", "False", "FailedToApply")],
            Self::Equal | Self::Diffed => &[("DiffReported", "True", "DiffReported")],
            Self::DiffFailed => &[("DiffReported", "False", "FailedToReportDiff")],
        };
        verdicts
            .iter()
            .map(|(type_, status, reason)| condition(type_, status, reason, generation))
            .collect()
    }

    /// The status for the Work's present generation.
    pub fn status(self, work: &Value) -> Value {
        let manifests = work["spec"]["workload"]["manifests"]
            .as_array()
            .into_iter()
            .flatten();
        let has_workload = manifests
            .clone()
            .any(|manifest| manifest["kind"] == "Deployment");
        let differences =
            json!([{"path": "/metadata/labels/owner", "valueInMember": "someone-else"}]);
        let entry = |(ordinal, manifest): (usize, &Value)| {
            let (group, version) = split_api_version(manifest["apiVersion"].as_str().unwrap_or(""));
            let text = |name: &str| manifest["metadata"][name].as_str().unwrap_or("");
            // A real member finds these available as soon as they are applied.
            let is_passive = ["Namespace", "ServiceAccount", "Secret"]
                .contains(&manifest["kind"].as_str().unwrap_or(""))
                || manifest["kind"] == "ConfigMap" && has_workload;
            let verdict = if self == Self::NotAvailable && is_passive {
                Self::Available
            } else {
                self
            };
            let mut entry = json!({"conditions": verdict.conditions(&json!(1)), "identifier": {
                "ordinal": ordinal, "group": group, "version": version, "kind": manifest["kind"],
                "resource": format!("{}s", manifest["kind"].as_str().unwrap_or("").to_lowercase()),
                "namespace": text("namespace"), "name": text("name"),
            }});
            if matches!(self, Self::ApplyFailed | Self::Drifted) {
                entry["driftDetails"] = json!({
                    "observationTime": EPOCH, "firstDriftedObservedTime": EPOCH,
                    "observedInMemberClusterGeneration": 0, "observedDrifts": differences,
                });
            }
            if matches!(self, Self::ApplyFailed | Self::Diffed) {
                entry["diffDetails"] = json!({
                    "observationTime": EPOCH, "firstDiffedObservedTime": EPOCH,
                    "observedInMemberClusterGeneration": 1, "observedDiffs": differences,
                });
            }
            entry
        };
        let entries: Vec<_> = manifests.enumerate().map(entry).collect();
        json!({"conditions": self.conditions(&work["metadata"]["generation"]), "manifestConditions": entries})
    }
}

impl Client {
    /// Reports on a Work as it is now.
    pub fn report(&self, work: &Value, report: Report) -> Result<Value> {
        self.update(&format!("{}/status", path_of(work)), |work| {
            work["status"] = report.status(work)
        })
    }
}
