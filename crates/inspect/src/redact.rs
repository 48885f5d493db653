//! Replaces Secrets' values in a hub's objects so that equal values stay equal, and a dump audits as the hub does.

use std::collections::HashMap;

use serde_json::Value;
use sha2::{Digest, Sha256};
use workgen_core::{Cluster, overrides::fill_text};

use crate::secrets::{WITHHELD, for_each_value, is_safe, is_secret};

/// The fields in which a patch may set a Secret's value.
const CARRIERS: [&str; 3] = ["data", "stringData", "annotations"];

pub struct Redactor {
    /// Random, and never written, so that a short password can't be found by trying.
    salt: u128,
    pub clusters: Vec<Cluster>,
    /// What each patch value gives on each cluster, with what its replacement gives there.
    patched: HashMap<String, String>,
}

impl Redactor {
    pub fn new(salt: u128) -> Self {
        Self {
            salt,
            clusters: Vec::new(),
            patched: HashMap::new(),
        }
    }

    /// Valid base64. A long value keeps its length, on which the layout depends.
    fn stand_in(&self, text: &str) -> String {
        let hash = format!(
            "{:x}",
            Sha256::new()
                .chain_update(self.salt.to_le_bytes())
                .chain_update(text)
                .finalize()
        );
        let length = if text.len() > 1024 { text.len() } else { 16 };
        if text.is_empty() {
            String::new()
        } else {
            format!("redacted{}", &hash.repeat(length / 64 + 1)[..length])
        }
    }

    fn replace(&self, value: &mut Value) {
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), String::from);
        *value = self
            .patched
            .get(&text)
            .cloned()
            .unwrap_or_else(|| self.stand_in(&text))
            .into();
    }

    /// The clusters must be known by now, and all overrides must come before any snapshot or Work.
    pub fn redact(&mut self, object: &mut Value) {
        if let Some(annotations) = object
            .pointer_mut("/metadata/annotations")
            .and_then(Value::as_object_mut)
        {
            annotations.retain(|key, _| {
                key.starts_with("kubernetes-fleet.io/") && !key.contains("last-applied")
                    || key.starts_with("fleet-workgen/")
            });
        }
        let spec = if object["spec"]["overrideSpec"].is_object() {
            "/spec/overrideSpec"
        } else {
            "/spec"
        };
        match object
            .pointer_mut(spec)
            .filter(|spec| spec["policy"]["overrideRules"].is_array())
        {
            Some(spec) => self.redact_override(spec),
            None => self.redact_within(object, false),
        }
        // It is a hash of the values, without a salt.
        object
            .pointer_mut("/spec/overrideHash")
            .into_iter()
            .for_each(|hash| *hash = "AA==".into());
        object
            .pointer_mut("/metadata/annotations/kubernetes-fleet.io~1resource-hash")
            .into_iter()
            .for_each(|hash| self.replace(hash));
    }

    fn redact_override(&mut self, spec: &mut Value) {
        let selectors = ["resourceSelectors", "clusterResourceSelectors"]
            .into_iter()
            .filter_map(|list| spec[list].as_array())
            .flatten();
        let kinds: Vec<_> = selectors
            .filter_map(|selector| selector["kind"].as_str())
            .collect();
        if !kinds
            .iter()
            .any(|kind| ["Secret", "Namespace", "ResourceEnvelope"].contains(kind))
        {
            return;
        }
        let is_of_envelope = kinds.contains(&"ResourceEnvelope");
        let rules = spec["policy"]["overrideRules"]
            .as_array_mut()
            .into_iter()
            .flatten();
        for operation in rules
            .filter_map(|rule| rule.get_mut("jsonPatchOverrides")?.as_array_mut())
            .flatten()
        {
            let segments =
                workgen_core::overrides::segments(operation["path"].as_str().unwrap_or(""))
                    .unwrap_or_default();
            let skipped = if is_of_envelope && segments.first().is_some_and(|first| first == "data")
            {
                2
            } else {
                0
            };
            let path: Vec<_> = segments.iter().skip(skipped).map(String::as_str).collect();
            let Some(value) = operation.get_mut("value") else {
                continue;
            };
            for_each_value(value, &path, &mut |value, path| {
                if let Some(text) = value
                    .as_str()
                    .filter(|_| path.iter().any(|step| CARRIERS.contains(step)))
                {
                    *value = self.redact_template(text).into();
                }
            });
        }
    }

    /// Keeps the variables, so that the patch still gives each cluster its own value.
    fn redact_template(&mut self, template: &str) -> String {
        let (mut redacted, mut rest) = (String::new(), template);
        while let Some(start) = rest.find("${MEMBER-CLUSTER-") {
            let mut depth = 0;
            let is_end = |character| {
                depth += i32::from(character == '{') - i32::from(character == '}');
                depth == 0 && character == '}'
            };
            let Some(length) = rest[start..].find(is_end) else {
                break;
            };
            redacted += &(self.stand_in(&rest[..start]) + &rest[start..=start + length]);
            rest = &rest[start + length + 1..];
        }
        redacted += &self.stand_in(rest);
        for cluster in &self.clusters {
            if let (Ok(real), Ok(stand_in)) =
                (fill_text(template, cluster), fill_text(&redacted, cluster))
            {
                self.patched.insert(real, stand_in);
            }
        }
        redacted
    }

    /// A patch that may reach a Secret may reach other objects too, whose values must then change with it.
    fn redact_within(&self, value: &mut Value, is_in_carrier: bool) {
        if is_secret(value) {
            return for_each_value(value, &[], &mut |value, _| self.replace(value));
        }
        let is_listed_in_a_status = ["condition", "observedDrifts", "observedDiffs"]
            .iter()
            .any(|field| value.get(field).is_some());
        if value["kind"] == "Secret" && is_listed_in_a_status
            || value["identifier"]["kind"] == "Secret"
        {
            return self.redact_report(value);
        }
        match value {
            Value::Array(items) => items
                .iter_mut()
                .for_each(|item| self.redact_within(item, is_in_carrier)),
            Value::Object(fields) => {
                let is_in_carrier = is_in_carrier && !fields.contains_key("apiVersion");
                for (name, field) in fields.iter_mut().filter(|(name, _)| {
                    !is_in_carrier || !is_safe(&["metadata", "annotations", name])
                }) {
                    self.redact_within(field, is_in_carrier || CARRIERS.contains(&name.as_str()));
                }
            }
            Value::String(text) if is_in_carrier && self.patched.contains_key(text) => {
                self.replace(value)
            }
            _ => {}
        }
    }

    /// What a member says of a Secret.
    fn redact_report(&self, report: &mut Value) {
        match report {
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_report(item)),
            Value::Object(fields) => {
                fields.remove("backReportedStatus");
                for (name, field) in fields {
                    match name.as_str() {
                        "message" => *field = WITHHELD.into(),
                        "valueInHub" | "valueInMember" => self.replace(field),
                        _ => self.redact_report(field),
                    }
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_reference_to_a_secret_stays_as_it_is() {
        let link = json!({"kind": "Link", "spec": {"service": {"apiVersion": "v1", "kind": "Secret", "name": "db"}}});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "data": {"k": "dg=="}});
        let mut snapshot = json!({"spec": {"selectedResources": [link, secret]}});
        Redactor::new(1).redact(&mut snapshot);
        assert_eq!(snapshot["spec"]["selectedResources"][0], link);
        assert_ne!(
            snapshot["spec"]["selectedResources"][1]["data"]["k"],
            "dg=="
        );
    }
}
