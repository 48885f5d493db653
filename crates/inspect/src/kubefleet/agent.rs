//! Which objects a hub agent places, by its version and its flags.

use serde::{Deserialize, Serialize};
use workgen_api::{CLUSTER_GROUP, PLACEMENT_GROUP};
use workgen_core::{ObjectId, envelope_kind};

#[derive(Clone, Debug, Default)]
pub struct Agent {
    pub flags: AgentFlags,
    /// Otherwise the flags are taken to be the defaults.
    pub are_flags_known: bool,
    /// Whether it is v0.3.1 or older. `None` if nothing tells.
    pub is_v0_3: Option<bool>,
}

impl Agent {
    pub fn places_kind(&self, type_: &ObjectId) -> bool {
        let is_placed = match (type_.group.as_str(), type_.kind.as_str()) {
            ("", "Pod" | "Node" | "Event") => false,
            ("events.k8s.io" | "coordination.k8s.io" | "metrics.k8s.io" | CLUSTER_GROUP, _) => {
                false
            }
            (PLACEMENT_GROUP, "StagedUpdateRun" | "StagedUpdateStrategy" | "ApprovalRequest") => {
                self.is_v0_3 == Some(true)
            }
            (PLACEMENT_GROUP, _) => envelope_kind(type_).is_some(),
            ("networking.fleet.azure.com", kind) => {
                kind != "ServiceImport" && !kind.starts_with("TrafficManager")
            }
            _ => true,
        };
        is_placed && !self.flags.leaves_out(type_)
    }

    /// It follows no change in such a namespace, and refuses to place one whole.
    pub fn skips_namespace(&self, namespace: &str) -> bool {
        let mut named = self
            .flags
            .skipped_namespaces
            .split(';')
            .filter(|name| !name.is_empty());
        is_reserved(namespace) || named.any(|name| name == namespace)
    }

    /// For how many more seconds it puts a new revision off, even for an update run, which then takes the latest one.
    /// The time for collecting changes starts when it first looks at one, and marks the latest revision.
    pub fn puts_revision_off_for(&self, since_made: i64, since_marked: Option<i64>) -> i64 {
        let interval = self.flags.seconds_between_revisions.unwrap_or(30);
        let collection = self.flags.seconds_of_collecting.unwrap_or(15);
        (interval - since_made)
            .max(collection - since_marked.unwrap_or(0))
            .max(0)
    }
}

/// Every cluster has these namespaces of its own.
pub fn is_reserved(namespace: &str) -> bool {
    namespace == "default" || namespace.starts_with("fleet-") || namespace.starts_with("kube-")
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AgentFlags {
    /// The hub takes Pods and ReplicaSets, and places no claims.
    pub enable_workload: bool,
    pub disable_webhooks: bool,
    skipped_apis: String,
    allowed_apis: String,
    skipped_namespaces: String,
    seconds_between_revisions: Option<i64>,
    seconds_of_collecting: Option<i64>,
}

impl AgentFlags {
    pub fn parse(arguments: &[String]) -> Self {
        // Go's flags take one dash or two, and their value after `=` or as the next word.
        let value_of = |flag: &str| {
            let position = arguments
                .iter()
                .rposition(|word| word.trim_start_matches('-').split('=').next() == Some(flag))?;
            let next = arguments
                .get(position + 1)
                .filter(|next| !next.starts_with('-'))
                .map_or("", String::as_str);
            Some(
                arguments[position]
                    .split_once('=')
                    .map_or(next, |(_, value)| value)
                    .to_owned(),
            )
        };
        let seconds = |flag| {
            Some(
                value_of(flag)?
                    .parse::<jiff::SignedDuration>()
                    .ok()?
                    .as_secs(),
            )
        };
        Self {
            enable_workload: value_of("enable-workload").is_some_and(|value| value != "false"),
            disable_webhooks: value_of("enable-webhook").is_some_and(|value| value == "false"),
            skipped_apis: value_of("skipped-propagating-apis").unwrap_or_default(),
            allowed_apis: value_of("allowed-propagating-apis").unwrap_or_default(),
            skipped_namespaces: value_of("skipped-propagating-namespaces").unwrap_or_default(),
            seconds_between_revisions: seconds("resource-snapshot-creation-minimum-interval"),
            seconds_of_collecting: seconds("resource-changes-collection-duration"),
        }
    }

    fn leaves_out(&self, type_: &ObjectId) -> bool {
        if self.enable_workload && type_.group.is_empty() && type_.kind == "PersistentVolumeClaim" {
            return true;
        }
        if self.allowed_apis.is_empty() {
            lists(&self.skipped_apis, type_)
        } else {
            !lists(&self.allowed_apis, type_)
        }
    }
}

/// Entries are separated by `;`. Each is `GROUP`, `GROUP/VERSION` or `GROUP/VERSION/KIND,KIND`, and `v1` has no group.
fn lists(apis: &str, type_: &ObjectId) -> bool {
    let api_version = if type_.group.is_empty() {
        type_.version.clone()
    } else {
        format!("{}/{}", type_.group, type_.version)
    };
    apis.split(';').map(str::trim).any(|entry| {
        let kinds = entry
            .strip_prefix(&api_version)
            .and_then(|rest| rest.strip_prefix('/'));
        let has_kind = |kinds: &str| {
            kinds
                .split(',')
                .any(|kind| kind.rsplit('/').next() == Some(&type_.kind))
        };
        !entry.is_empty() && entry == type_.group
            || entry == api_version
            || kinds.is_some_and(has_kind)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_flag_leaves_out_what_it_names() {
        for (arguments, api_version, kind, is_left_out) in [
            ("", "v1", "PersistentVolumeClaim", false),
            ("--enable-workload", "v1", "PersistentVolumeClaim", true),
            (
                "--enable-workload=false",
                "v1",
                "PersistentVolumeClaim",
                false,
            ),
            (
                "--skipped-propagating-apis=batch;v1/Secret,ConfigMap",
                "v1",
                "ConfigMap",
                true,
            ),
            (
                "--skipped-propagating-apis=batch;v1/Secret",
                "batch/v1",
                "Job",
                true,
            ),
            (
                "-skipped-propagating-apis apps/v1/Deployment",
                "apps/v1",
                "StatefulSet",
                false,
            ),
            (
                "--allowed-propagating-apis=apps/v1",
                "apps/v1",
                "Deployment",
                false,
            ),
            ("--allowed-propagating-apis=apps/v1", "v1", "Secret", true),
        ] {
            let flags = AgentFlags::parse(
                &arguments
                    .split_whitespace()
                    .map(String::from)
                    .collect::<Vec<_>>(),
            );
            let type_ = ObjectId::of(&json!({"apiVersion": api_version, "kind": kind}));
            assert_eq!(flags.leaves_out(&type_), is_left_out, "{arguments}: {kind}");
        }
    }

    #[test]
    fn only_v0_3_places_staged_runs_and_a_flag_skips_namespaces() {
        let run = ObjectId {
            group: PLACEMENT_GROUP.into(),
            kind: "StagedUpdateRun".into(),
            ..ObjectId::default()
        };
        let places = |is_v0_3| {
            Agent {
                is_v0_3,
                ..Agent::default()
            }
            .places_kind(&run)
        };
        assert_eq!(
            [Some(true), Some(false), None].map(places),
            [true, false, false]
        );

        let flags = AgentFlags::parse(&["--skipped-propagating-namespaces=a;b".into()]);
        let agent = Agent {
            flags,
            ..Agent::default()
        };
        assert_eq!(
            ["b", "kube-x", "c", ""].map(|name| agent.skips_namespace(name)),
            [true, true, false, false]
        );
    }
}
