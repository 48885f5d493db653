//! Who has deployed an object, by its `managedFields`.

use serde_json::{Map, Value};
use workgen_core::json::text_at;

use super::LAST_APPLIED;
use crate::preview::deployers::{ARGO_CD, FLUX, FLUX_HELM};

/// The field manager that has applied an object's file server-side.
pub struct Applier<'a> {
    pub name: &'a str,
    fields: &'a Value,
}

impl<'a> Applier<'a> {
    /// That is the one that owns the most of the file. A known deployer stays so when hand edits have taken more.
    pub fn of(live: &'a Value, file: &Value) -> Option<Self> {
        let entries = live["metadata"]["managedFields"].as_array()?.iter();
        let entries = entries.filter(|entry| entry["subresource"].is_null());
        let owned = |entry: &Value| count_owned(&entry["fieldsV1"], file);
        let most = entries.clone().map(owned).max()?;
        let best = entries
            .filter(|entry| entry["operation"] == "Apply")
            .max_by_key(|entry| owned(entry))?;
        let applier = Self {
            name: text_at(best, "/manager"),
            fields: &best["fieldsV1"],
        };
        let is_known = ["kubectl", "helm"].contains(&applier.name) || applier.forces();
        let is_deployer = match owned(best) {
            0 => is_known && live["metadata"]["annotations"][LAST_APPLIED].is_null(),
            owned => is_known || owned == most,
        };
        is_deployer.then_some(applier)
    }

    /// Whether it takes fields from others, where kubectl and Helm stop at the conflict.
    pub fn forces(&self) -> bool {
        [ARGO_CD, FLUX, FLUX_HELM].contains(&self.name)
    }

    /// The file that it applied last, as far as the object still tells.
    pub fn last_applied(&self, live: &Value) -> Value {
        owned_part(self.fields, live)
    }

    /// The keys of a Secret that it gave as `stringData`, without their values.
    pub fn string_data(&self) -> Value {
        let members = self.fields["f:stringData"]
            .as_object()
            .into_iter()
            .flat_map(Map::keys);
        members
            .filter_map(|member| Some((member.strip_prefix("f:")?, Value::Null)))
            .collect()
    }
}

/// A list counts as one field.
fn count_owned(field_set: &Value, file: &Value) -> usize {
    let Some(fields) = file.as_object() else {
        return 1;
    };
    let owned =
        fields
            .iter()
            .filter_map(|(name, field)| match field_set.get(format!("f:{name}"))? {
                Value::Object(inner) if inner.is_empty() => Some(1),
                inner => Some(count_owned(inner, field)),
            });
    owned.sum()
}

/// A set without members stands for the whole value, as for a selector, which is replaced as one.
fn owned_part(field_set: &Value, live: &Value) -> Value {
    let members = |prefix: &'static str| {
        let members = field_set.as_object().into_iter().flatten();
        members.filter_map(move |(member, inner)| Some((member.strip_prefix(prefix)?, inner)))
    };
    match live {
        Value::Object(fields)
            if field_set
                .as_object()
                .is_some_and(|members| !members.is_empty()) =>
        {
            members("f:")
                .filter_map(|(name, inner)| Some((name, owned_part(inner, fields.get(name)?))))
                .collect()
        }
        Value::Array(items) if members("k:").next().is_some() => members("k:")
            .filter_map(|(key, inner)| {
                let key: Map<String, Value> = serde_json::from_str(key).ok()?;
                let item = items
                    .iter()
                    .find(|item| key.iter().all(|(name, value)| item[name] == *value))?;
                let mut part = owned_part(inner, item).as_object()?.clone();
                part.extend(key);
                Some(Value::Object(part))
            })
            .collect(),
        whole => whole.clone(),
    }
}
