//! CRDs generated from our types, for hubs without KubeFleet.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Value, json};

use crate::{
    BindingSpec, BindingStatus, ConditionType, Kind, OverrideSnapshotSpec, ResourceSnapshotSpec,
    VERSION, WorkSpec, WorkStatus, cluster::MemberClusterSpec, keys,
    snapshot::ResourceSnapshotStatus,
};

/// The CustomResourceDefinition of a kind.
pub fn definition(kind: Kind) -> Value {
    let schema = object_schema(kind);
    let mut version = json!({"name": VERSION, "served": true, "storage": true});
    if schema["properties"].get("status").is_some() {
        version["subresources"] = json!({"status": {}});
    }
    version["additionalPrinterColumns"] = columns(kind).into();
    version["schema"] = json!({"openAPIV3Schema": schema});

    let category = if kind == Kind::MemberCluster {
        "fleet-cluster"
    } else {
        "fleet-placement"
    };
    let mut names = json!({
        "kind": kind.name(),
        "listKind": format!("{kind}List"),
        "plural": kind.plural(),
        "singular": kind.name().to_lowercase(),
        "categories": ["fleet", category],
    });
    if let Some(short) = short_name(kind) {
        names["shortNames"] = json!([short]);
    }
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{}", kind.plural(), kind.group())},
        "spec": {
            "group": kind.group(),
            "names": names,
            "scope": if kind.is_namespaced() { "Namespaced" } else { "Cluster" },
            "versions": [version],
        },
    })
}

/// The OpenAPI schema of a whole object of this kind.
pub fn object_schema(kind: Kind) -> Value {
    let (spec, status) = match kind {
        Kind::ClusterResourceBinding | Kind::ResourceBinding => (
            schema_of::<BindingSpec>(),
            Some(schema_of::<BindingStatus>()),
        ),
        Kind::ClusterResourceSnapshot | Kind::ResourceSnapshot => (
            schema_of::<ResourceSnapshotSpec>(),
            Some(schema_of::<ResourceSnapshotStatus>()),
        ),
        Kind::ClusterResourceOverrideSnapshot => {
            (override_schema_without("resourceSelectors"), None)
        }
        Kind::ResourceOverrideSnapshot => {
            (override_schema_without("clusterResourceSelectors"), None)
        }
        Kind::MemberCluster => (
            schema_of::<MemberClusterSpec>(),
            Some(json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})),
        ),
        Kind::Work => (schema_of::<WorkSpec>(), Some(schema_of::<WorkStatus>())),
        // The other kinds are KubeFleet's own business, and we have no schema of them.
        _ => (
            json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}),
            None,
        ),
    };
    let mut schema = json!({"type": "object", "properties": {
        "apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": {"type": "object"}, "spec": spec,
    }});
    if let Some(status) = status {
        schema["properties"]["status"] = status;
    }
    if kind != Kind::Work {
        schema["required"] = json!(["spec"]);
    }
    schema
}

fn override_schema_without(selectors: &str) -> Value {
    let mut schema = schema_of::<OverrideSnapshotSpec>();
    let spec = &mut schema["properties"]["overrideSpec"];
    if let Some(properties) = spec["properties"].as_object_mut() {
        properties.remove(selectors);
    }
    if let Some(required) = spec["required"].as_array_mut() {
        required.retain(|name| name != selectors);
    }
    schema
}

fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().for_serialize().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value();
    make_structural(&mut schema);
    schema
}

/// Kubernetes wants one type a node, and a default only where KubeFleet has one: serde's are merely empty values.
fn make_structural(schema: &mut Value) {
    let Some(node) = schema.as_object_mut() else {
        return;
    };
    node.remove("title");
    node.remove("readOnly");
    if let Some(Value::Array(types)) = node.get("type") {
        let type_ = types
            .iter()
            .find(|type_| *type_ != "null")
            .cloned()
            .unwrap_or_default();
        node.insert("type".into(), type_);
    }
    if let Some(Value::Array(choices)) = node.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    let is_real = |default: &Value| {
        default.as_str().is_some_and(|s| !s.is_empty()) || default.as_i64() > Some(0)
    };
    if node.get("default").is_some_and(|default| !is_real(default)) {
        node.remove("default");
    }
    if let Some(Value::Object(properties)) = node.get_mut("properties") {
        properties.values_mut().for_each(make_structural);
    }
    if let Some(items) = node.get_mut("items") {
        make_structural(items);
    }
}

fn short_name(kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::ClusterResourceBinding => Some("crb"),
        Kind::ResourceBinding => Some("rb"),
        Kind::ClusterResourceSnapshot => Some("crs"),
        Kind::ResourceSnapshot => Some("rs"),
        Kind::MemberCluster => Some("cluster"),
        _ => None,
    }
}

fn columns(kind: Kind) -> Vec<Value> {
    let text = |name: &str, path: &str| json!({"name": name, "type": "string", "jsonPath": path});
    let condition = |name: &str| {
        text(
            name,
            &format!(r#".status.conditions[?(@.type=="{name}")].status"#),
        )
    };
    let label = |name: &str, key: &str| {
        text(
            name,
            &format!(".metadata.labels.{}", key.replace('.', r"\.")),
        )
    };
    let ours = ConditionType::OURS.map(|type_| condition(type_.as_str()));
    let mut columns = match kind {
        Kind::ClusterResourceBinding | Kind::ResourceBinding => {
            [text("Cluster", ".spec.targetCluster")]
                .into_iter()
                .chain(ours)
                .collect()
        }
        Kind::Work => ours.into_iter().skip(2).collect(),
        Kind::ClusterResourceSnapshot | Kind::ResourceSnapshot => {
            vec![
                label("Placement", keys::PLACEMENT),
                label("Index", keys::RESOURCE_INDEX),
            ]
        }
        Kind::MemberCluster => vec![condition("Joined")],
        _ => Vec::new(),
    };
    columns.push(json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}));
    columns
}
