//! Label and cluster selectors, validated as Kubernetes validates them.

use workgen_api::{ClusterSelector, LabelSelector, Labels};

use crate::validate::{is_label_key, is_label_value};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the label selector is invalid at key {key:?}: {fault}")]
pub struct InvalidSelector {
    key: String,
    fault: &'static str,
}

/// The first requirement that the labels don't meet, in words; `None` if they meet all.
pub fn unmet(selector: &LabelSelector, labels: &Labels) -> Result<Option<String>, InvalidSelector> {
    let pairs = selector
        .match_labels
        .iter()
        .map(|(key, value)| (key, "In", std::slice::from_ref(value)));
    let expressions = selector
        .match_expressions
        .iter()
        .map(|e| (&e.key, e.operator.as_str(), e.values.as_slice()));
    let mut first = None;
    for (key, operator, values) in pairs.chain(expressions) {
        let invalid = |fault| {
            Err(InvalidSelector {
                key: key.clone(),
                fault,
            })
        };
        let actual = labels.get(key);
        let listed = actual.is_some_and(|actual| values.contains(actual));
        let met = match (operator, values.is_empty()) {
            _ if !is_label_key(key) => return invalid("not a valid label key"),
            _ if !values.iter().all(|value| is_label_value(value)) => {
                return invalid("not a valid label value");
            }
            ("In", false) => listed,
            ("NotIn", false) => !listed,
            ("Exists", true) => actual.is_some(),
            ("DoesNotExist", true) => actual.is_none(),
            ("In" | "NotIn", true) => return invalid("In and NotIn need values"),
            ("Exists" | "DoesNotExist", false) => {
                return invalid("Exists and DoesNotExist take no values");
            }
            _ => return invalid("the operator is not In, NotIn, Exists or DoesNotExist"),
        };
        if !met && first.is_none() {
            let wanted = if values.is_empty() {
                String::new()
            } else {
                format!(" ({})", values.join(", "))
            };
            let actual = actual.map_or("absent".into(), |value| format!("{value:?}"));
            first = Some(format!(
                "it wants {key} {operator}{wanted}, and the label is {actual}"
            ));
        }
    }
    Ok(first)
}

pub fn matches(selector: &LabelSelector, labels: &Labels) -> Result<bool, InvalidSelector> {
    Ok(unmet(selector, labels)?.is_none())
}

/// Whether an override rule is for a cluster with these labels.
pub fn rule_matches(
    selector: Option<&ClusterSelector>,
    labels: &Labels,
) -> Result<bool, InvalidSelector> {
    let Some(selector) = selector else {
        return Ok(false);
    };
    for term in selector
        .cluster_selector_terms
        .iter()
        .filter_map(|term| term.label_selector.as_ref())
    {
        if matches(term, labels)? {
            return Ok(true);
        }
    }
    Ok(selector.cluster_selector_terms.is_empty())
}
