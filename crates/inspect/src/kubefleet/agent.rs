//! Which objects a hub agent places, by its flags.

use serde::{Deserialize, Serialize};
use workgen_core::ObjectId;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AgentFlags {
    /// The hub takes Pods and ReplicaSets, and places no claims.
    pub enable_workload: bool,
    pub disable_webhooks: bool,
    skipped_apis: String,
    allowed_apis: String,
}

impl AgentFlags {
    pub fn parse(arguments: &[String]) -> Self {
        // Go's flags take one dash or two, and their value after `=` or as the next word.
        let value_of = |flag: &str| {
            let position =
                arguments.iter().rposition(|word| word.trim_start_matches('-').split('=').next() == Some(flag))?;
            let next = arguments.get(position + 1).filter(|next| !next.starts_with('-')).map_or("", String::as_str);
            Some(arguments[position].split_once('=').map_or(next, |(_, value)| value).to_owned())
        };
        Self {
            enable_workload: value_of("enable-workload").is_some_and(|value| value != "false"),
            disable_webhooks: value_of("enable-webhook").is_some_and(|value| value == "false"),
            skipped_apis: value_of("skipped-propagating-apis").unwrap_or_default(),
            allowed_apis: value_of("allowed-propagating-apis").unwrap_or_default(),
        }
    }

    pub fn leaves_out(&self, type_: &ObjectId) -> bool {
        if self.enable_workload && type_.group.is_empty() && type_.kind == "PersistentVolumeClaim" {
            return true;
        }
        if self.allowed_apis.is_empty() { lists(&self.skipped_apis, type_) } else { !lists(&self.allowed_apis, type_) }
    }
}

/// Entries are separated by `;`. Each is `GROUP`, `GROUP/VERSION` or `GROUP/VERSION/KIND,KIND`, and `v1` has no group.
fn lists(apis: &str, type_: &ObjectId) -> bool {
    let api_version =
        if type_.group.is_empty() { type_.version.clone() } else { format!("{}/{}", type_.group, type_.version) };
    apis.split(';').map(str::trim).any(|entry| {
        let kinds = entry.strip_prefix(&api_version).and_then(|rest| rest.strip_prefix('/'));
        let has_kind = |kinds: &str| kinds.split(',').any(|kind| kind.rsplit('/').next() == Some(&type_.kind));
        !entry.is_empty() && entry == type_.group || entry == api_version || kinds.is_some_and(has_kind)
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
            ("--enable-workload=false", "v1", "PersistentVolumeClaim", false),
            ("--skipped-propagating-apis=batch;v1/Secret,ConfigMap", "v1", "ConfigMap", true),
            ("--skipped-propagating-apis=batch;v1/Secret", "batch/v1", "Job", true),
            ("-skipped-propagating-apis apps/v1/Deployment", "apps/v1", "StatefulSet", false),
            ("--allowed-propagating-apis=apps/v1", "apps/v1", "Deployment", false),
            ("--allowed-propagating-apis=apps/v1", "v1", "Secret", true),
        ] {
            let flags = AgentFlags::parse(&arguments.split_whitespace().map(String::from).collect::<Vec<_>>());
            let type_ = ObjectId::of(&json!({"apiVersion": api_version, "kind": kind}));
            assert_eq!(flags.leaves_out(&type_), is_left_out, "{arguments}: {kind}");
        }
    }
}
