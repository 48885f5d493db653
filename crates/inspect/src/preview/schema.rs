//! Checks an object against an OpenAPI schema, as the API server does: Kubernetes' own, a CRD's, or ours of KubeFleet.

use std::{collections::HashMap, sync::LazyLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::api::{
    admissionregistration::v1 as admission, apps::v1 as apps, autoscaling, batch::v1 as batch,
    core::v1 as core, networking::v1 as networking, node::v1 as node, policy::v1 as policy,
    rbac::v1 as rbac, scheduling::v1 as scheduling, storage::v1 as storage,
};
use serde_json::{Map, Value};
use workgen_core::ObjectId;

use super::stored::quantity;
use crate::words::text::did_you_mean;

struct BuiltIn {
    /// By group, version and kind.
    roots: HashMap<[&'static str; 3], Value>,
    definitions: Map<String, Value>,
}

/// The kinds that people place. `stored` must know the defaults of each.
static BUILT_IN: LazyLock<BuiltIn> = LazyLock::new(|| {
    let mut generator = schemars::SchemaGenerator::default();
    macro_rules! roots {
        ($($kind:ty),*) => { [$((type_of::<$kind>(), generator.subschema_for::<$kind>().to_value())),*] };
    }
    let roots = roots!(
        core::Namespace,
        core::ConfigMap,
        core::Secret,
        core::ServiceAccount,
        core::Service,
        core::ResourceQuota,
        core::LimitRange,
        core::PersistentVolume,
        core::PersistentVolumeClaim,
        apps::Deployment,
        apps::StatefulSet,
        apps::DaemonSet,
        apps::ReplicaSet,
        batch::Job,
        batch::CronJob,
        autoscaling::v1::HorizontalPodAutoscaler,
        autoscaling::v2::HorizontalPodAutoscaler,
        policy::PodDisruptionBudget,
        networking::Ingress,
        networking::IngressClass,
        networking::NetworkPolicy,
        rbac::Role,
        rbac::RoleBinding,
        rbac::ClusterRole,
        rbac::ClusterRoleBinding,
        scheduling::PriorityClass,
        storage::StorageClass,
        node::RuntimeClass,
        admission::MutatingWebhookConfiguration,
        admission::ValidatingWebhookConfiguration
    );
    BuiltIn {
        roots: roots.into(),
        definitions: generator.take_definitions(false),
    }
});

fn type_of<K: k8s_openapi::Resource>() -> [&'static str; 3] {
    [K::GROUP, K::VERSION, K::KIND]
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FaultKind {
    UnknownField,
    WrongType,
    /// A required field, a choice or a bound.
    Rule,
}

/// It never quotes a value, which might be a Secret's.
#[derive(PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    pub text: String,
}

#[derive(Clone, Copy)]
pub struct Schema<'a> {
    /// Kubernetes' name for the type, such as `PodSpec`. Empty for one without a name.
    pub name: &'a str,
    pub node: &'a Value,
}

impl<'a> Schema<'a> {
    pub fn new(node: &'a Value) -> Self {
        let reference = node["$ref"]
            .as_str()
            .and_then(|reference| reference.rsplit('/').next());
        match reference
            .and_then(|reference| Some((reference, BUILT_IN.definitions.get(reference)?)))
        {
            Some((reference, node)) => Self {
                name: reference.rsplit('.').next().unwrap_or(""),
                node,
            },
            None => Self { name: "", node },
        }
    }

    pub fn built_in(id: &ObjectId) -> Option<Schema<'static>> {
        let is_it = |(type_, _): &(&[&str; 3], _)| **type_ == [&id.group, &id.version, &id.kind];
        BUILT_IN
            .roots
            .iter()
            .find(is_it)
            .map(|(_, root)| Schema::new(root))
    }

    pub fn property(self, name: &str) -> Option<Self> {
        self.node["properties"].get(name).map(Self::new)
    }

    /// A property, or an entry of a map.
    pub fn field(self, name: &str) -> Option<Self> {
        self.property(name)
            .or_else(|| self.node.get("additionalProperties").map(Self::new))
    }

    pub fn item(self) -> Self {
        Self::new(&self.node["items"])
    }

    pub fn required(self) -> impl Iterator<Item = &'a str> {
        self.node["required"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
    }

    pub fn faults(self, object: &Value) -> Vec<Fault> {
        let mut faults = Vec::new();
        self.check(object, "", &mut faults);
        faults
    }

    fn check(self, value: &Value, path: &str, faults: &mut Vec<Fault>) {
        if let Some(wanted) = self.other_type_than(value) {
            let is_misspelt = self.name == "Quantity" && value.is_string();
            let actual = if is_misspelt {
                "spelt otherwise"
            } else {
                type_name(value)
            };
            let text = format!("{path} must be {wanted}, and is {actual}");
            return faults.push(Fault {
                kind: FaultKind::WrongType,
                text,
            });
        }
        faults.extend(self.broken_rule(value).map(|rule| Fault {
            kind: FaultKind::Rule,
            text: format!("{path} {rule}"),
        }));
        match value {
            Value::Array(items) => items
                .iter()
                .enumerate()
                .for_each(|(at, item)| self.item().check(item, &format!("{path}[{at}]"), faults)),
            Value::Object(fields) => self.check_fields(fields, path, faults),
            _ => {}
        }
    }

    fn check_fields(self, fields: &Map<String, Value>, path: &str, faults: &mut Vec<Fault>) {
        let within = |name: &str| {
            if path.is_empty() {
                name.into()
            } else {
                format!("{path}.{name}")
            }
        };
        let is_whole_object =
            path.is_empty() || self.node["x-kubernetes-embedded-resource"] == true;
        let closed = self.node["properties"]
            .as_object()
            .filter(|_| self.node["x-kubernetes-preserve-unknown-fields"] != true);
        for (name, field) in fields.iter().filter(|(_, field)| !field.is_null()) {
            match (self.field(name), closed) {
                _ if path.is_empty() && name == "status" => {}
                (Some(schema), _) => schema.check(field, &within(name), faults),
                _ if is_whole_object
                    && ["apiVersion", "kind", "metadata"].contains(&name.as_str()) => {}
                (None, Some(known)) => {
                    let text = format!(
                        "unknown field {}{}",
                        within(name),
                        did_you_mean(name, known.keys().map(String::as_str))
                    );
                    faults.push(Fault {
                        kind: FaultKind::UnknownField,
                        text,
                    });
                }
                (None, None) => {}
            }
        }
        let has_default = |name: &str| self.node["properties"][name].get("default").is_some();
        let missing = self
            .required()
            .filter(|name| fields.get(*name).is_none_or(Value::is_null) && !has_default(name));
        faults.extend(missing.map(|name| Fault {
            kind: FaultKind::Rule,
            text: format!("{} is required", within(name)),
        }));
    }

    fn other_type_than(self, value: &Value) -> Option<&'static str> {
        let is_integer = value.is_i64() || value.is_u64();
        let is_base64 = |text: &str| {
            BASE64_STANDARD
                .decode(text.replace(['\r', '\n'], ""))
                .is_ok()
        };
        let (fits, wanted) = match self.node["type"].as_str() {
            _ if value.is_null() => return None,
            _ if self.name == "Quantity" => {
                let is_spelled_so = value
                    .as_str()
                    .is_some_and(|text| quantity::amount(text.trim()).is_some());
                (
                    value.is_number() || is_spelled_so,
                    "a quantity, such as 500m or 512Mi",
                )
            }
            _ if self.node["x-kubernetes-int-or-string"] == true => (
                is_integer || value.is_string(),
                "a whole number or a string",
            ),
            Some("string") if self.node["format"] == "byte" => {
                (value.as_str().is_some_and(is_base64), "base64")
            }
            Some("string") => (value.is_string(), "a string"),
            Some("integer") => (is_integer, "a whole number"),
            Some("number") => (value.is_number(), "a number"),
            Some("boolean") => (value.is_boolean(), "true or false"),
            Some("array") => (value.is_array(), "a list"),
            Some("object") => (value.is_object(), "a map"),
            _ => return None,
        };
        (!fits).then_some(wanted)
    }

    fn broken_rule(self, value: &Value) -> Option<String> {
        if let Some(choices) = self.node["enum"]
            .as_array()
            .filter(|choices| !value.is_null() && !choices.contains(value))
        {
            return Some(format!(
                "must be one of {}",
                choices
                    .iter()
                    .map(Value::to_string)
                    .collect::<Vec<_>>()
                    .join(", ")
            ));
        }
        let (size, least, most, words) = match value {
            Value::Number(number) => (number.as_f64()?, "minimum", "maximum", ["be", ""]),
            Value::Array(items) => (
                items.len() as f64,
                "minItems",
                "maxItems",
                ["have", " entries"],
            ),
            Value::Object(fields) => (
                fields.len() as f64,
                "minProperties",
                "maxProperties",
                ["have", " entries"],
            ),
            _ => return None,
        };
        let below = self.node[least]
            .as_f64()
            .filter(|least| size < *least)
            .map(|bound| (bound, "more"));
        let (bound, side) = below.or(self.node[most]
            .as_f64()
            .filter(|most| size > *most)
            .map(|bound| (bound, "less")))?;
        Some(format!("must {} {bound}{} or {side}", words[0], words[1]))
    }
}

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}
