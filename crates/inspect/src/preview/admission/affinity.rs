//! The webhook's rules for a ClusterResourcePlacement's affinity.

use serde_json::Value;
use workgen_core::{
    json::text_at,
    validate::{is_label_key, is_name},
};

use super::{
    placement::type_of,
    rules::{Rules, has, items},
};
use crate::preview::stored::quantity;

const OPERATORS: [&str; 6] = ["Gt", "Ge", "Lt", "Le", "Eq", "Ne"];

pub fn preferences(policy: &Value) -> impl Iterator<Item = &Value> {
    let listed =
        &policy["affinity"]["clusterAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"];
    items(listed).iter().map(|weighted| &weighted["preference"])
}

pub fn check(rules: &mut Rules, policy: &Value) {
    let required =
        &policy["affinity"]["clusterAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    for (term, position) in items(&required["clusterSelectorTerms"]).iter().zip(1..) {
        let place = format!("required term {position}");
        rules.check_label_selector(&place, &term["labelSelector"]);
        rules.refuse(
            has(term, "propertySorter"),
            format!("{place} can't have a propertySorter"),
        );
        check_requirements(
            rules,
            &place,
            items(&term["propertySelector"]["matchExpressions"]),
        );
    }
    for (term, position) in preferences(policy).zip(1..) {
        let place = format!("preferred term {position}");
        rules.refuse(
            type_of(policy) == "PickAll",
            "a preferred affinity does not go with placementType PickAll",
        );
        rules.check_label_selector(&place, &term["labelSelector"]);
        rules.refuse(
            has(term, "propertySelector"),
            format!("{place} can't have a propertySelector"),
        );
        if let Some(name) = term["propertySorter"]["name"].as_str() {
            rules.refuse(
                !is_property(name),
                format!("in {place}, {name:?} can't be a property's name"),
            );
        }
    }
}

fn is_property(name: &str) -> bool {
    if let Some(resource) = name.strip_prefix("resources.kubernetes-fleet.io/") {
        return is_label_key(name)
            && ["total-", "allocatable-", "available-"]
                .iter()
                .any(|way| resource.starts_with(way));
    }
    let path = name
        .split_once('/')
        .filter(|(domain, _)| is_name(domain))
        .map_or(name, |(_, path)| path);
    path.split('/').all(is_label_key)
}

struct Requirement<'a> {
    property: &'a str,
    operator: &'a str,
    amount: f64,
}

impl Requirement<'_> {
    fn is_met_by(&self, actual: f64) -> bool {
        match self.operator {
            "Gt" => actual > self.amount,
            "Ge" => actual >= self.amount,
            "Lt" => actual < self.amount,
            "Le" => actual <= self.amount,
            "Eq" => actual == self.amount,
            _ => actual != self.amount,
        }
    }
}

fn check_requirements(rules: &mut Rules, place: &str, written: &[Value]) {
    let mut requirements = Vec::new();
    for each in written {
        let (property, operator) = (text_at(each, "/name"), text_at(each, "/operator"));
        let amount = quantity::amount(text_at(each, "/values/0"));
        let mut refuse = |is_broken, what: &str| {
            rules.refuse(is_broken, format!("in {place}, {property:?} {what}"))
        };
        refuse(!is_property(property), "can't be a property's name");
        refuse(
            !OPERATORS.contains(&operator),
            &format!("needs one of the operators {}", OPERATORS.join(", ")),
        );
        refuse(
            amount.is_none(),
            "needs one value, a quantity such as 500m or 8Gi",
        );
        requirements.extend(amount.map(|amount| Requirement {
            property,
            operator,
            amount,
        }));
    }
    for Requirement { property, .. } in &requirements {
        let alike = || {
            requirements
                .iter()
                .filter(|other| other.property == *property)
        };
        // If any amount meets them all, one that is named does, or one just beside it.
        let mut samples =
            alike().flat_map(|each| [each.amount.next_down(), each.amount, each.amount.next_up()]);
        let can_be_met = samples.any(|sample| alike().all(|each| each.is_met_by(sample)));
        rules.newer_refuses(
            !can_be_met,
            format!("in {place}, no cluster can meet all requirements on {property:?}"),
        );
    }
}
