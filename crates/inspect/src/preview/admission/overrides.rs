//! The rules for overrides, each alone and beside the others of its kind.

use std::collections::HashMap;

use serde_json::Value;
use workgen_core::{ObjectId, json::text_at, overrides::segments};

use super::rules::{Rules, has, has_repeats, items};
use crate::preview::{
    diagnostics::Severity,
    objects::{Entry, Objects, Origin},
};

/// Of ClusterResourceOverrides on a hub, and of ResourceOverrides in a namespace.
const MOST_OVERRIDES: usize = 100;

/// Why KubeFleet's webhook would refuse a patch of this path, if it would.
pub fn refusal(path: &str) -> Option<String> {
    let segments = match segments(path) {
        Ok(segments) => segments,
        Err(fault) => return Some(fault.to_string()),
    };
    if segments.iter().any(|segment| segment.trim().is_empty()) {
        return Some("KubeFleet's webhook refuses a path with a blank segment".into());
    }
    match (
        segments.first()?.as_str(),
        segments.get(1).map(String::as_str),
    ) {
        ("metadata", Some("labels" | "annotations")) => None,
        ("metadata", _) => Some(
            "KubeFleet's webhook refuses a patch of metadata other than labels and annotations"
                .into(),
        ),
        (field @ ("kind" | "apiVersion" | "status"), _) => {
            Some(format!("KubeFleet's webhook refuses a patch of {field}"))
        }
        _ => None,
    }
}

fn selectors_of<'a>(id: &ObjectId, spec: &'a Value) -> &'a [Value] {
    items(
        &spec[if id.namespace.is_empty() {
            "clusterResourceSelectors"
        } else {
            "resourceSelectors"
        }],
    )
}

pub fn check(rules: &mut Rules, id: &ObjectId, spec: &Value, earlier: Option<&Value>) {
    let selectors = selectors_of(id, spec);
    rules.webhook_refuses(
        has_repeats(selectors),
        "KubeFleet's webhook refuses a repeated selector",
    );
    if id.namespace.is_empty() {
        let is_loose = selectors
            .iter()
            .any(|each| text_at(each, "/name").is_empty() || has(each, "labelSelector"));
        rules.webhook_refuses(
            is_loose,
            "KubeFleet's webhook refuses a selector without a name, or with a labelSelector",
        );
        rules.refuse(
            spec["placement"]["scope"] == "Namespaced",
            "spec.placement.scope can't be Namespaced here",
        );
    }
    for (rule, position) in items(&spec["policy"]["overrideRules"]).iter().zip(1..) {
        check_rule(rules, &format!("rule {position}"), rule);
    }
    let placement = |spec: &Value| {
        (
            spec["placement"]["name"].clone(),
            spec["placement"]["scope"] == "Namespaced",
        )
    };
    rules.refuse(
        id.version != "v1alpha1"
            && earlier.is_some_and(|earlier| placement(earlier) != placement(spec)),
        "spec.placement can't be added, changed or removed; it takes a new override",
    );
}

fn check_rule(rules: &mut Rules, place: &str, rule: &Value) {
    let mut refuse = |is_broken, what: &str| {
        rules.webhook_refuses(
            is_broken,
            format!("in {place}, KubeFleet's webhook refuses {what}"),
        )
    };
    let (patches, deletes) = (
        items(&rule["jsonPatchOverrides"]),
        rule["overrideType"] == "Delete",
    );
    refuse(
        deletes && !patches.is_empty(),
        "Delete with jsonPatchOverrides",
    );
    refuse(
        !deletes && rule["jsonPatchOverrides"].is_null(),
        "a patch rule without jsonPatchOverrides",
    );
    refuse(
        patches
            .iter()
            .any(|patch| patch["op"] == "remove" && !patch["value"].is_null()),
        "remove with a value",
    );
    let terms = items(&rule["clusterSelector"]["clusterSelectorTerms"]);
    for term in terms {
        let of_properties = ["propertySelector", "propertySorter"]
            .into_iter()
            .find(|field| has(term, field));
        refuse(
            of_properties.is_some(),
            &format!("a {}", of_properties.unwrap_or("")),
        );
        refuse(
            of_properties.is_none() && !has(term, "labelSelector"),
            "a term without a labelSelector",
        );
    }
    terms
        .iter()
        .for_each(|term| rules.check_label_selector(place, &term["labelSelector"]));
}

/// The overrides that have been checked so far.
#[derive(Default)]
pub struct Neighbours<'a> {
    /// By namespace and selector, the first that has it.
    holders: HashMap<(&'a str, [String; 4]), &'a ObjectId>,
    /// By namespace, how many the change has added.
    added: HashMap<&'a str, usize>,
}

impl<'a> Neighbours<'a> {
    pub fn check(
        &mut self,
        rules: &mut Rules,
        id: &'a ObjectId,
        entry: &Entry,
        objects: &Objects,
        base: &Objects,
    ) {
        let is_written = |id: &ObjectId| {
            base.get(id)
                .is_none_or(|earlier| !earlier.is_same_as(&objects[id]))
        };
        // A dry run is judged beside what the hub holds, but not beside the rest of the change.
        let is_unjudged_beside = |id: &ObjectId, other: &ObjectId| match objects[id].origin {
            Origin::Files => is_written(id),
            Origin::DryRun => is_written(id) && is_written(other),
            Origin::Hub | Origin::Refused(_) => false,
        };
        let object = entry.value();
        for selector in selectors_of(id, &object["spec"])
            .iter()
            .filter(|each| !text_at(each, "/name").is_empty())
        {
            let target = ["/group", "/version", "/kind", "/name"]
                .map(|field| text_at(selector, field).to_owned());
            let named = format!("{} {}", target[2], target[3]);
            let holder = *self.holders.entry((&id.namespace, target)).or_insert(id);
            if holder != id {
                let is_refused = rules.has_webhooks
                    && (is_unjudged_beside(id, holder) || is_unjudged_beside(holder, id));
                let text = format!(
                    "it selects {named}, as does {holder} ({}). KubeFleet's webhook refuses two overrides of one kind on one object \
                     (see --no-webhooks)",
                    objects[holder].at
                );
                rules.broken.push((
                    if is_refused {
                        Severity::Error
                    } else {
                        Severity::Warning
                    },
                    text,
                ));
            }
        }
        if !base.contains_key(id) && !matches!(entry.origin, Origin::Refused(_)) {
            let is_alike =
                |other: &&ObjectId| (&other.kind, &other.namespace) == (&id.kind, &id.namespace);
            let kept = base
                .keys()
                .filter(is_alike)
                .filter(|other| objects.contains_key(other))
                .count();
            let added = self.added.entry(&id.namespace).or_default();
            *added += 1;
            let scope = if id.namespace.is_empty() {
                "on a hub"
            } else {
                "in a namespace"
            };
            rules.webhook_refuses(
                kept + *added > MOST_OVERRIDES,
                format!(
                    "KubeFleet's webhook refuses more than {MOST_OVERRIDES} of this kind {scope}"
                ),
            );
        }
    }
}
