//! What a hub refuses of KubeFleet's own kinds: by their CRDs, and by KubeFleet's webhooks.

mod schemas;

use serde_json::Value;
use workgen_core::{ObjectId, json::text_at, overrides::segments};

use super::schema::{Fault, FaultKind, Schema};
use crate::text::did_you_mean;

/// `None` for a kind that people don't write.
pub fn faults(object: &Value, id: &ObjectId) -> Option<Vec<Fault>> {
    let (schema, versions) = schemas::of(id)?;
    let mut faults = Schema::new(&schema).faults(object);
    if !versions.contains(&id.version.as_str()) {
        let text = format!("unknown version {}; KubeFleet serves {}", id.version, versions.join(", "));
        faults.push(Fault { kind: FaultKind::UnknownField, text });
    }
    let mut rules = Rules(Vec::new());
    if id.kind.ends_with("Placement") {
        rules.placement(&object["spec"], id);
    } else if id.kind.ends_with("Override") {
        rules.override_(&object["spec"], id);
    }
    let has_short_name = id.kind.ends_with("Placement") || id.kind == "MemberCluster";
    rules.refuse(has_short_name && id.name.len() > 63, "its name takes up to 63 characters");
    faults.extend(rules.0.into_iter().map(|text| Fault { kind: FaultKind::Rule, text }));
    Some(faults)
}

/// For a kind in one of KubeFleet's groups that KubeFleet does not have.
pub fn unknown_kind(kind: &str) -> Option<String> {
    const WRITTEN: [&str; 7] = [
        "MemberCluster",
        "ClusterResourcePlacement",
        "ResourcePlacement",
        "ClusterResourceOverride",
        "ResourceOverride",
        "ClusterResourceEnvelope",
        "ResourceEnvelope",
    ];
    const OTHER_ENDINGS: &str = "Work ResourceBinding Snapshot StagedUpdateRun StagedUpdateStrategy ApprovalRequest \
        PlacementEviction PlacementDisruptionBudget PlacementStatus InternalMemberCluster";
    let is_known = WRITTEN.contains(&kind) || OTHER_ENDINGS.split(' ').any(|ending| kind.ends_with(ending));
    (!is_known).then(|| format!("KubeFleet has no such kind{}", did_you_mean(kind, WRITTEN.into_iter())))
}

/// Why KubeFleet's webhook would refuse a patch of this path, if it would.
pub fn refusal(path: &str) -> Option<String> {
    let segments = match segments(path) {
        Ok(segments) => segments,
        Err(fault) => return Some(fault.to_string()),
    };
    match (segments.first()?.as_str(), segments.get(1).map(String::as_str)) {
        ("metadata", Some("labels" | "annotations")) => None,
        ("metadata", _) => {
            Some("KubeFleet's webhook refuses a patch of metadata other than labels and annotations".into())
        }
        (field @ ("kind" | "apiVersion" | "status"), _) => {
            Some(format!("KubeFleet's webhook refuses a patch of {field}"))
        }
        _ => None,
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn has(value: &Value, name: &str) -> bool {
    !value[name].is_null()
}

fn has_repeats(list: &[Value]) -> bool {
    (1..list.len()).any(|at| list[..at].contains(&list[at]))
}

struct Rules(Vec<String>);

impl Rules {
    fn refuse(&mut self, is_broken: bool, rule: impl Into<String>) {
        self.0.extend(is_broken.then(|| rule.into()));
    }

    fn placement(&mut self, spec: &Value, id: &ObjectId) {
        self.scheduling(&spec["policy"]);
        self.strategy(&spec["strategy"]);
        let selectors = items(&spec["resourceSelectors"]);
        let is_named = |selector: &Value| !text_at(selector, "/name").is_empty();
        let has_both = selectors.iter().any(|selector| is_named(selector) && has(selector, "labelSelector"));
        self.refuse(has_both, "a resource selector takes a name or a labelSelector, and not both");
        let of_namespaces: Vec<_> = selectors.iter().filter(|selector| selector["kind"] == "Namespace").collect();
        let opens = of_namespaces.iter().any(|selector| selector["selectionScope"] == "NamespaceWithResourceSelectors");
        let is_one_named = matches!(of_namespaces[..], [only] if is_named(only));
        self.refuse(
            opens && !is_one_named,
            "NamespaceWithResourceSelectors needs exactly one Namespace selector, with a name",
        );
        let is_accessible = spec["statusReportingScope"] == "NamespaceAccessible" && id.namespace.is_empty();
        self.refuse(
            is_accessible && of_namespaces.len() != 1,
            "NamespaceAccessible needs exactly one Namespace selector",
        );
    }

    fn scheduling(&mut self, policy: &Value) {
        let type_ = policy["placementType"].as_str().unwrap_or("PickAll");
        let foreign: &[_] = match type_ {
            "PickFixed" => &["affinity", "numberOfClusters", "topologySpreadConstraints", "tolerations"],
            "PickN" => &["clusterNames"],
            _ => &["clusterNames", "numberOfClusters", "topologySpreadConstraints"],
        };
        for field in foreign {
            let hint = if *field == "clusterNames" { "; it needs PickFixed" } else { "" };
            self.refuse(
                has(policy, field),
                format!("spec.policy.{field} does not go with placementType {type_}{hint}"),
            );
        }
        self.refuse(type_ == "PickN" && !has(policy, "numberOfClusters"), "PickN needs spec.policy.numberOfClusters");
        self.refuse(has_repeats(items(&policy["clusterNames"])), "spec.policy.clusterNames has a repeated name");
        for toleration in items(&policy["tolerations"]) {
            let (exists, lacks) = (toleration["operator"] == "Exists", |field| text_at(toleration, field).is_empty());
            self.refuse(exists && !lacks("/value"), "a toleration with the operator Exists takes no value");
            self.refuse(!exists && lacks("/key"), "a toleration without a key needs the operator Exists");
        }
    }

    fn strategy(&mut self, strategy: &Value) {
        let (apply, report_back) = (&strategy["applyStrategy"], &strategy["reportBackStrategy"]);
        self.refuse(
            strategy["type"] == "External" && has(strategy, "rollingUpdate"),
            "rollingUpdate does not go with the External strategy",
        );
        self.refuse(
            has(apply, "serverSideApplyConfig") && apply["type"] != "ServerSideApply",
            "serverSideApplyConfig needs the type ServerSideApply",
        );
        self.refuse(report_back["type"] == "Mirror" && !has(report_back, "destination"), "Mirror needs a destination");
        for field in ["maxSurge", "maxUnavailable"] {
            let is_valid = match &strategy["rollingUpdate"][field] {
                Value::String(text) => match text.strip_suffix('%') {
                    Some(percent) => percent.parse::<u8>().is_ok_and(|percent| percent <= 100),
                    None => text.parse::<u32>().is_ok(),
                },
                amount => amount.as_i64().is_none_or(|count| count >= 0),
            };
            self.refuse(!is_valid, format!("rollingUpdate.{field} must be a count, or a percentage up to 100%"));
        }
    }

    fn override_(&mut self, spec: &Value, id: &ObjectId) {
        let is_cluster_scoped = id.namespace.is_empty();
        let selectors = items(&spec[if is_cluster_scoped { "clusterResourceSelectors" } else { "resourceSelectors" }]);
        self.refuse(has_repeats(selectors), "KubeFleet's webhook refuses a repeated selector");
        if is_cluster_scoped {
            let is_loose = selectors.iter().any(|each| text_at(each, "/name").is_empty() || has(each, "labelSelector"));
            self.refuse(is_loose, "KubeFleet's webhook refuses a selector without a name, or with a labelSelector");
            self.refuse(spec["placement"]["scope"] == "Namespaced", "spec.placement.scope can't be Namespaced here");
        }
        for (rule, position) in items(&spec["policy"]["overrideRules"]).iter().zip(1..) {
            let mut refuse = |is_broken, what: &str| {
                self.refuse(is_broken, format!("in rule {position}, KubeFleet's webhook refuses {what}"))
            };
            let (patches, deletes) = (items(&rule["jsonPatchOverrides"]), rule["overrideType"] == "Delete");
            refuse(deletes && !patches.is_empty(), "Delete with jsonPatchOverrides");
            refuse(!deletes && !has(rule, "jsonPatchOverrides"), "a patch rule without jsonPatchOverrides");
            refuse(patches.iter().any(|patch| patch["op"] == "remove" && has(patch, "value")), "remove with a value");
            for term in items(&rule["clusterSelector"]["clusterSelectorTerms"]) {
                let of_properties = ["propertySelector", "propertySorter"].into_iter().find(|field| has(term, field));
                refuse(of_properties.is_some(), &format!("a {}", of_properties.unwrap_or("")));
                refuse(of_properties.is_none() && !has(term, "labelSelector"), "a term without a labelSelector");
            }
        }
    }
}
