//! The fields of KubeFleet's kinds that people write.

use serde_json::{Map, Value, json};
use workgen_core::ObjectId;

/// A name that ends in `!` is required.
fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    let required: Vec<_> = fields
        .iter()
        .filter_map(|(name, _)| name.strip_suffix('!'))
        .collect();
    let properties: Map<_, _> = fields
        .into_iter()
        .map(|(name, of)| (name.trim_end_matches('!').into(), of))
        .collect();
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

fn or_else(default: impl Into<Value>, mut schema: Value) -> Value {
    schema["default"] = default.into();
    schema
}

fn count_or_percentage() -> Value {
    json!({"x-kubernetes-int-or-string": true})
}

fn number(least: i32, most: i32) -> Value {
    json!({"type": "integer", "minimum": least, "maximum": most})
}

fn meta(name: &str) -> Value {
    json!({"$ref": format!("#/$defs/io.k8s.apimachinery.pkg.apis.meta.v1.{name}")})
}

fn cluster_term() -> Value {
    let requirement = object([
        ("name!", text()),
        ("operator!", text()),
        ("values!", list(text(), 0, 1)),
    ]);
    object([
        ("labelSelector", meta("LabelSelector")),
        (
            "propertySelector",
            object([("matchExpressions!", list(requirement, 0, usize::MAX))]),
        ),
        (
            "propertySorter",
            object([("name!", text()), ("sortOrder!", text())]),
        ),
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
        (
            "selectionScope",
            or_else(
                "NamespaceWithResources",
                choice("NamespaceOnly NamespaceWithResources NamespaceWithResourceSelectors"),
            ),
        ),
    ])
}

fn scheduling_policy() -> Value {
    let preference = object([
        ("preference!", cluster_term()),
        ("weight!", number(-100, 100)),
    ]);
    let affinity = object([
        (
            "requiredDuringSchedulingIgnoredDuringExecution",
            cluster_selector(),
        ),
        (
            "preferredDuringSchedulingIgnoredDuringExecution",
            list(preference, 0, usize::MAX),
        ),
    ]);
    let toleration = object([
        ("key", text()),
        ("operator", or_else("Equal", choice("Equal Exists"))),
        ("value", text()),
        ("effect", choice("NoSchedule")),
    ]);
    let spread = object([
        ("topologyKey!", text()),
        ("maxSkew", or_else(1, number(1, i32::MAX))),
        ("whenUnsatisfiable", or_else("DoNotSchedule", text())),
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
    let (flag, amount) = (json!({"type": "boolean"}), count_or_percentage());
    let apply = object([
        ("type", choice("ClientSideApply ServerSideApply ReportDiff")),
        (
            "comparisonOption",
            choice("PartialComparison FullComparison"),
        ),
        ("whenToApply", choice("Always IfNotDrifted")),
        ("whenToTakeOver", choice("Always IfNoDiff Never")),
        ("allowCoOwnership", flag.clone()),
        ("serverSideApplyConfig", object([("force", flag)])),
    ]);
    let rolling = [
        ("maxSurge", amount.clone()),
        ("maxUnavailable", amount),
        ("unavailablePeriodSeconds", number(i32::MIN, i32::MAX)),
    ];
    let mut strategy = object([
        ("type", choice("RollingUpdate External")),
        ("rollingUpdate", object(rolling)),
        ("applyStrategy", apply),
    ]);
    if version == "v1beta1" {
        strategy["properties"]["deleteStrategy"] =
            object([("propagationPolicy", choice("Abandon Delete"))]);
        strategy["properties"]["reportBackStrategy"] = object([
            ("type!", choice("Disabled Mirror")),
            ("destination", choice("OriginalResource WorkAPI")),
        ]);
    }
    strategy
}

fn override_spec(selectors: &str, selector: Value) -> Value {
    let operation = object([
        ("op!", choice("add remove replace")),
        ("path!", text()),
        ("value", json!({})),
    ]);
    let rule = object([
        ("clusterSelector", cluster_selector()),
        (
            "overrideType",
            or_else("JSONPatch", choice("JSONPatch Delete")),
        ),
        ("jsonPatchOverrides", list(operation, 1, 20)),
    ]);
    object([
        (selectors, list(selector, 1, 20)),
        (
            "placement",
            object([("name!", text()), ("scope", choice("Cluster Namespaced"))]),
        ),
        ("policy!", object([("overrideRules!", list(rule, 1, 20))])),
    ])
}

fn staged_strategy() -> Value {
    let task = || {
        object([
            ("type!", choice("TimedWait Approval")),
            ("waitTime", text()),
        ])
    };
    let stage = object([
        ("name!", text()),
        ("labelSelector", meta("LabelSelector")),
        ("sortingLabelKey", text()),
        ("maxConcurrency", or_else(1, count_or_percentage())),
        ("beforeStageTasks", list(task(), 0, 1)),
        ("afterStageTasks", list(task(), 0, 2)),
    ]);
    object([("stages!", list(stage, 0, 31))])
}

fn staged_run() -> Value {
    object([
        ("placementName!", text()),
        ("stagedRolloutStrategyName!", text()),
        ("resourceSnapshotIndex", text()),
        ("state", choice("Initialize Run Stop")),
    ])
}

fn member_cluster(version: &str) -> Value {
    let mut spec = object([
        (
            "identity!",
            object([
                ("kind!", text()),
                ("name!", text()),
                ("namespace", text()),
                ("apiGroup", text()),
            ]),
        ),
        ("heartbeatPeriodSeconds", number(1, 600)),
        (
            "taints",
            list(
                object([
                    ("key!", text()),
                    ("value", text()),
                    ("effect!", choice("NoSchedule")),
                ]),
                0,
                100,
            ),
        ),
    ]);
    if version == "v1beta1" {
        spec["properties"]["deleteOptions"] = object([("validationMode", choice("Skip Strict"))]);
    }
    spec
}

/// A kind's schema, and the versions in which KubeFleet serves it.
pub fn of(id: &ObjectId) -> Option<(Value, &'static [&'static str])> {
    const STABLE: &[&str] = &["v1", "v1beta1"];
    const WITH_ALPHA: &[&str] = &["v1", "v1beta1", "v1alpha1"];
    let named = || {
        object([
            ("group!", text()),
            ("version!", text()),
            ("kind!", text()),
            ("name!", text()),
        ])
    };
    let (content, versions) = match id.kind.as_str() {
        // A name and labels are all that a preview needs, and often all that a repository has.
        "MemberCluster" => (("spec", member_cluster(&id.version)), STABLE),
        "ClusterResourcePlacement" | "ResourcePlacement" => {
            let spec = object([
                ("resourceSelectors!", list(resource_selector(), 1, 100)),
                ("policy", scheduling_policy()),
                ("strategy", strategy(&id.version)),
                ("revisionHistoryLimit", number(1, 1000)),
                (
                    "statusReportingScope",
                    choice("ClusterScopeOnly NamespaceAccessible"),
                ),
            ]);
            (("spec!", spec), STABLE)
        }
        "ClusterResourceOverride" => (
            (
                "spec!",
                override_spec("clusterResourceSelectors!", resource_selector()),
            ),
            WITH_ALPHA,
        ),
        "ResourceOverride" => (
            ("spec!", override_spec("resourceSelectors!", named())),
            WITH_ALPHA,
        ),
        "ClusterResourceEnvelope" | "ResourceEnvelope" => (
            ("data!", json!({"type": "object", "maxProperties": 50})),
            &["v1beta1"][..],
        ),
        "ClusterStagedUpdateStrategy" => (("spec!", staged_strategy()), WITH_ALPHA),
        "StagedUpdateStrategy" => (("spec!", staged_strategy()), STABLE),
        "ClusterStagedUpdateRun" => (("spec!", staged_run()), WITH_ALPHA),
        "StagedUpdateRun" => (("spec!", staged_run()), STABLE),
        "ClusterResourcePlacementDisruptionBudget" => {
            let spec = object([
                ("maxUnavailable", count_or_percentage()),
                ("minAvailable", count_or_percentage()),
            ]);
            (("spec!", spec), WITH_ALPHA)
        }
        "ClusterResourcePlacementEviction" => (
            (
                "spec!",
                object([("placementName!", text()), ("clusterName!", text())]),
            ),
            WITH_ALPHA,
        ),
        _ => return None,
    };
    Some((
        object([("metadata", meta("ObjectMeta")), content]),
        versions,
    ))
}
