//! The rules for placements. Those of the CRDs hold for both kinds, but only a ClusterResourcePlacement has a webhook.

use serde_json::Value;
use workgen_core::{
    ObjectId,
    json::text_at,
    validate::{is_label_key, is_label_value, is_name},
};

use super::{
    affinity,
    rules::{Rules, has, has_repeats, items, percentage},
};

pub fn type_of(policy: &Value) -> &str {
    policy["placementType"].as_str().unwrap_or("PickAll")
}

pub fn check(rules: &mut Rules, id: &ObjectId, spec: &Value, earlier: Option<&Value>) {
    let has_webhook = rules.has_webhooks && id.namespace.is_empty();
    check_crd_rules(rules, id, spec, has_webhook);
    for rule in broken_shared_rules(spec) {
        if has_webhook {
            rules.refuse(true, rule)
        } else {
            rules.newer_refuses(true, rule)
        }
    }
    if has_webhook {
        check_webhook_rules(rules, id, spec);
    }
    if let Some(earlier) = earlier {
        check_update(rules, id, has_webhook, spec, earlier);
    }
}

fn is_named(selector: &Value) -> bool {
    !text_at(selector, "/name").is_empty()
}

fn check_crd_rules(rules: &mut Rules, id: &ObjectId, spec: &Value, has_webhook: bool) {
    let of_namespaces: Vec<_> = items(&spec["resourceSelectors"])
        .iter()
        .filter(|each| each["kind"] == "Namespace")
        .collect();
    let opens = of_namespaces
        .iter()
        .any(|selector| selector["selectionScope"] == "NamespaceWithResourceSelectors");
    let is_one_named = matches!(of_namespaces[..], [only] if is_named(only));
    rules.refuse(
        opens && !is_one_named,
        "NamespaceWithResourceSelectors needs exactly one Namespace selector, with a name",
    );
    rules.older_refuses(
        opens && id.version == "v1",
        "NamespaceWithResourceSelectors needs the version v1beta1",
    );
    let is_accessible =
        spec["statusReportingScope"] == "NamespaceAccessible" && id.namespace.is_empty();
    rules.refuse(
        is_accessible && of_namespaces.len() != 1,
        "NamespaceAccessible needs exactly one Namespace selector",
    );

    let (report_back, rolling) = (
        &spec["strategy"]["reportBackStrategy"],
        &spec["strategy"]["rollingUpdate"],
    );
    rules.refuse(
        report_back["type"] == "Mirror" && !has(report_back, "destination"),
        "Mirror needs a destination",
    );
    for field in ["maxSurge", "maxUnavailable"] {
        // The CRD lets a quoted or negative count through, and the webhook does not.
        let is_valid = match &rolling[field] {
            Value::String(text) if is_digits(text) => !has_webhook,
            Value::String(text) => percentage(text).is_some(),
            amount => amount.as_i64().is_none_or(|count| count >= 0) || !has_webhook,
        };
        rules.refuse(
            !is_valid,
            format!(
                "rollingUpdate.{field} must be a count without quotes, or a percentage up to 100%"
            ),
        );
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The rules that the webhook has in both versions, and the CRDs only after v0.3.1.
fn broken_shared_rules(spec: &Value) -> Vec<String> {
    let (policy, mut broken) = (&spec["policy"], Vec::new());
    let mut rule = |is_broken: bool, text: &str| broken.extend(is_broken.then(|| text.to_owned()));
    let type_ = type_of(policy);
    let foreign: &[_] = match type_ {
        "PickFixed" => &[
            "affinity",
            "numberOfClusters",
            "topologySpreadConstraints",
            "tolerations",
        ],
        "PickN" => &["clusterNames"],
        _ => &[
            "clusterNames",
            "numberOfClusters",
            "topologySpreadConstraints",
        ],
    };
    for field in foreign {
        let hint = if *field == "clusterNames" {
            "; it needs PickFixed"
        } else {
            ""
        };
        rule(
            has(policy, field),
            &format!("spec.policy.{field} does not go with placementType {type_}{hint}"),
        );
    }
    rule(
        type_ == "PickN" && !has(policy, "numberOfClusters"),
        "PickN needs spec.policy.numberOfClusters",
    );
    for Toleration {
        key, exists, value, ..
    } in tolerations(policy)
    {
        rule(
            exists && !value.is_empty(),
            "a toleration with the operator Exists takes no value",
        );
        rule(
            !exists && key.is_empty(),
            "a toleration without a key needs the operator Exists",
        );
    }
    for spread in items(&policy["topologySpreadConstraints"]) {
        let is_known = ["", "DoNotSchedule", "ScheduleAnyway"]
            .contains(&text_at(spread, "/whenUnsatisfiable"));
        rule(
            !is_known,
            "whenUnsatisfiable must be DoNotSchedule or ScheduleAnyway",
        );
    }
    for sorter in affinity::preferences(policy)
        .map(|term| &term["propertySorter"])
        .filter(|sorter| !sorter.is_null())
    {
        rule(
            !["Ascending", "Descending"].contains(&text_at(sorter, "/sortOrder")),
            "sortOrder must be Ascending or Descending",
        );
    }
    let has_both = items(&spec["resourceSelectors"])
        .iter()
        .any(|each| is_named(each) && has(each, "labelSelector"));
    rule(
        has_both,
        "a resource selector takes a name or a labelSelector, and not both",
    );
    let period = spec["strategy"]["rollingUpdate"]["unavailablePeriodSeconds"].as_i64();
    rule(
        period.is_some_and(i64::is_negative),
        "unavailablePeriodSeconds must be 0 or more",
    );
    broken
}

fn check_webhook_rules(rules: &mut Rules, id: &ObjectId, spec: &Value) {
    let (policy, strategy) = (&spec["policy"], &spec["strategy"]);
    rules.refuse(id.name.len() > 63, "its name takes up to 63 characters");
    for (selector, position) in items(&spec["resourceSelectors"]).iter().zip(1..) {
        rules.check_label_selector(
            &format!("resource selector {position}"),
            &selector["labelSelector"],
        );
    }
    let names = items(&policy["clusterNames"]);
    let is_a_cluster = |name: &Value| {
        name.as_str()
            .is_none_or(|name| is_name(name) && name.len() <= 63)
    };
    rules.refuse(
        has_repeats(names),
        "spec.policy.clusterNames has a repeated name",
    );
    rules.refuse(
        !names.iter().all(is_a_cluster),
        "spec.policy.clusterNames has a name that no cluster can have",
    );
    rules.older_refuses(
        type_of(policy) == "PickFixed" && names.is_empty(),
        "PickFixed needs spec.policy.clusterNames",
    );

    let tolerations = tolerations(policy);
    let is_spelled_well = |each: &Toleration| {
        (each.key.is_empty() || is_label_key(each.key)) && is_label_value(each.value)
    };
    rules.refuse(
        !tolerations.iter().all(is_spelled_well),
        "a toleration's key and value must be spelt like a label's",
    );
    rules.refuse(
        has_repeats(&tolerations),
        "spec.policy.tolerations has a repeated toleration",
    );
    affinity::check(rules, policy);

    let apply = &strategy["applyStrategy"];
    rules.refuse(
        strategy["type"] == "External" && has(strategy, "rollingUpdate"),
        "rollingUpdate does not go with the External strategy",
    );
    rules.refuse(
        has(apply, "serverSideApplyConfig") && apply["type"] != "ServerSideApply",
        "serverSideApplyConfig needs the type ServerSideApply",
    );
}

fn check_update(
    rules: &mut Rules,
    id: &ObjectId,
    has_webhook: bool,
    spec: &Value,
    earlier: &Value,
) {
    let (policy, earlier_policy) = (&spec["policy"], &earlier["policy"]);
    // The webhook fills in a missing policy or strategy. Without it, a rule runs only on a field that both sides have.
    let is_compared = |field| has_webhook || has(spec, field) && has(earlier, field);
    let (was, is) = (type_of(earlier_policy), type_of(policy));
    rules.refuse(
        is_compared("policy") && was != is,
        format!("spec.policy.placementType can't be changed from {was} to {is}; it takes a new placement"),
    );
    rules.refuse(
        !has_webhook && has(earlier, "policy") && !has(spec, "policy"),
        "spec.policy can't be removed",
    );
    let is_external = |spec: &Value| spec["strategy"]["type"] == "External";
    rules.refuse(
        is_compared("strategy") && is_external(earlier) && !is_external(spec),
        "spec.strategy.type can't be changed once it is External",
    );
    if id.namespace.is_empty() {
        let is_accessible = |spec: &Value| spec["statusReportingScope"] == "NamespaceAccessible";
        rules.refuse(
            is_accessible(earlier) != is_accessible(spec),
            "spec.statusReportingScope can't be changed",
        );
        let kept = tolerations(policy);
        let loses_one = tolerations(earlier_policy)
            .iter()
            .any(|toleration| !kept.contains(toleration));
        rules.webhook_refuses(
            loses_one,
            "a toleration can be added, but not changed or removed",
        );
    }
}

#[derive(PartialEq)]
pub struct Toleration<'a> {
    key: &'a str,
    exists: bool,
    value: &'a str,
    effect: &'a str,
}

impl Toleration<'_> {
    pub fn tolerates(&self, taint: &Value) -> bool {
        let is_for_key = self.key.is_empty() || self.key == text_at(taint, "/key");
        is_for_key && (self.exists || self.value == text_at(taint, "/value"))
    }
}

pub fn tolerations(policy: &Value) -> Vec<Toleration<'_>> {
    let listed = items(&policy["tolerations"]).iter().map(|each| Toleration {
        key: text_at(each, "/key"),
        exists: each["operator"] == "Exists",
        value: text_at(each, "/value"),
        effect: text_at(each, "/effect"),
    });
    listed.collect()
}
