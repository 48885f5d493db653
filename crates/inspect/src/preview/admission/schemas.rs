//! The fields of KubeFleet's kinds that people write.

use serde_json::{Map, Value, json};
use workgen_core::ObjectId;

/// A name that ends in `!` is required.
fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    let required: Vec<_> = fields.iter().filter_map(|(name, _)| name.strip_suffix('!')).collect();
    let properties: Map<_, _> = fields.into_iter().map(|(name, of)| (name.trim_end_matches('!').into(), of)).collect();
    json!({"type": "object", "properties": properties, "required": required})
}

fn list(items: Value, least: usize, most: usize) -> Value {
    json!({"type": "array", "items": items, "minItems": least, "maxItems": most})
}

fn text() -> Value {
    json!({"type": "string"})
}

fn choice(choices: &str) -> Value {
    json!({"type": "string", "enum": choices.split(' ').collect::<Vec<_>>()})
}

fn number(least: i32, most: i32) -> Value {
    json!({"type": "integer", "minimum": least, "maximum": most})
}

fn meta(name: &str) -> Value {
    json!({"$ref": format!("#/$defs/io.k8s.apimachinery.pkg.apis.meta.v1.{name}")})
}

fn cluster_term() -> Value {
    let requirement = object([("name!", text()), ("operator!", text()), ("values!", list(text(), 0, 1))]);
    object([
        ("labelSelector", meta("LabelSelector")),
        ("propertySelector", object([("matchExpressions!", list(requirement, 0, usize::MAX))])),
        ("propertySorter", object([("name!", text()), ("sortOrder!", choice("Ascending Descending"))])),
    ])
}

fn cluster_selector() -> Value {
    object([("clusterSelectorTerms!", list(cluster_term(), 0, 10))])
}

fn resource_selector() -> Value {
    object([
        ("group!", text()),
        ("version!", text()),
        ("kind!", text()),
        ("name", text()),
        ("labelSelector", meta("LabelSelector")),
        ("selectionScope", choice("NamespaceOnly NamespaceWithResources NamespaceWithResourceSelectors")),
    ])
}

fn scheduling_policy() -> Value {
    let preference = object([("preference!", cluster_term()), ("weight!", number(-100, 100))]);
    let affinity = object([
        ("requiredDuringSchedulingIgnoredDuringExecution", cluster_selector()),
        ("preferredDuringSchedulingIgnoredDuringExecution", list(preference, 0, usize::MAX)),
    ]);
    let toleration = object([
        ("key", text()),
        ("operator", choice("Equal Exists")),
        ("value", text()),
        ("effect", choice("NoSchedule")),
    ]);
    let spread = object([
        ("topologyKey!", text()),
        ("maxSkew", number(1, i32::MAX)),
        ("whenUnsatisfiable", choice("DoNotSchedule ScheduleAnyway")),
    ]);
    object([
        ("placementType", choice("PickAll PickN PickFixed")),
        ("clusterNames", list(text(), 0, 100)),
        ("numberOfClusters", number(0, i32::MAX)),
        ("affinity", object([("clusterAffinity", affinity)])),
        ("tolerations", list(toleration, 0, 100)),
        ("topologySpreadConstraints", list(spread, 0, usize::MAX)),
    ])
}

fn strategy(version: &str) -> Value {
    let (flag, amount) = (json!({"type": "boolean"}), json!({"x-kubernetes-int-or-string": true}));
    let apply = object([
        ("type", choice("ClientSideApply ServerSideApply ReportDiff")),
        ("comparisonOption", choice("PartialComparison FullComparison")),
        ("whenToApply", choice("Always IfNotDrifted")),
        ("whenToTakeOver", choice("Always IfNoDiff Never")),
        ("allowCoOwnership", flag.clone()),
        ("serverSideApplyConfig", object([("force", flag)])),
    ]);
    let rolling =
        [("maxSurge", amount.clone()), ("maxUnavailable", amount), ("unavailablePeriodSeconds", number(0, i32::MAX))];
    let mut strategy = object([
        ("type", choice("RollingUpdate External")),
        ("rollingUpdate", object(rolling)),
        ("applyStrategy", apply),
    ]);
    if version == "v1beta1" {
        strategy["properties"]["deleteStrategy"] = object([("propagationPolicy", choice("Abandon Delete"))]);
        strategy["properties"]["reportBackStrategy"] =
            object([("type", choice("Disabled Mirror")), ("destination", choice("OriginalResource WorkAPI"))]);
    }
    strategy
}

fn override_spec(selectors: &str, selector: Value) -> Value {
    let operation = object([("op!", choice("add remove replace")), ("path!", text()), ("value", json!({}))]);
    let rule = object([
        ("clusterSelector", cluster_selector()),
        ("overrideType", choice("JSONPatch Delete")),
        ("jsonPatchOverrides", list(operation, 1, 20)),
    ]);
    object([
        (selectors, list(selector, 1, 20)),
        ("placement", object([("name!", text()), ("scope", choice("Cluster Namespaced"))])),
        ("policy!", object([("overrideRules!", list(rule, 1, 20))])),
    ])
}

fn member_cluster() -> Value {
    object([
        ("identity!", object([("kind!", text()), ("name!", text()), ("namespace", text()), ("apiGroup", text())])),
        ("heartbeatPeriodSeconds", number(1, 600)),
        ("taints", list(object([("key!", text()), ("value", text()), ("effect!", choice("NoSchedule"))]), 0, 100)),
        ("deleteOptions", object([("validationMode", choice("Skip Strict"))])),
    ])
}

/// A kind's schema, and the versions in which KubeFleet serves it.
pub(super) fn of(id: &ObjectId) -> Option<(Value, &'static [&'static str])> {
    const STABLE: &[&str] = &["v1", "v1beta1"];
    const OF_OVERRIDES: &[&str] = &["v1", "v1beta1", "v1alpha1"];
    let named = || object([("group!", text()), ("version!", text()), ("kind!", text()), ("name!", text())]);
    let (content, versions) = match id.kind.as_str() {
        // A name and labels are all that a preview needs, and often all that a repository has.
        "MemberCluster" => (("spec", member_cluster()), STABLE),
        "ClusterResourcePlacement" | "ResourcePlacement" => {
            let spec = object([
                ("resourceSelectors!", list(resource_selector(), 1, 100)),
                ("policy", scheduling_policy()),
                ("strategy", strategy(&id.version)),
                ("revisionHistoryLimit", number(1, 1000)),
                ("statusReportingScope", choice("ClusterScopeOnly NamespaceAccessible")),
            ]);
            (("spec!", spec), STABLE)
        }
        "ClusterResourceOverride" => {
            (("spec!", override_spec("clusterResourceSelectors!", resource_selector())), OF_OVERRIDES)
        }
        "ResourceOverride" => (("spec!", override_spec("resourceSelectors!", named())), OF_OVERRIDES),
        "ClusterResourceEnvelope" | "ResourceEnvelope" => {
            (("data!", json!({"type": "object", "minProperties": 1, "maxProperties": 50})), &["v1beta1"][..])
        }
        _ => return None,
    };
    Some((object([("metadata", meta("ObjectMeta")), content]), versions))
}
