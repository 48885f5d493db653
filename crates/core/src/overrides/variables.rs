use serde_json::Value;

use crate::{Cluster, validate::is_label_key};

pub(super) const NAME: &str = "${MEMBER-CLUSTER-NAME}";
pub(super) const LABEL: &str = "${MEMBER-CLUSTER-LABEL-KEY-";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VariableError {
    #[error("the cluster has no label {0:?}")]
    MissingLabel(String),
    /// The text is withheld: it may be the rest of a secret, up to some unrelated brace.
    #[error("a label variable names no valid label key")]
    BadKey,
    #[error("a label variable is not closed")]
    Unclosed,
}

pub(super) fn mentions(value: &Value, variable: &str) -> bool {
    match value {
        Value::String(text) => text.contains(variable),
        Value::Array(items) => items.iter().any(|item| mentions(item, variable)),
        Value::Object(fields) => fields
            .iter()
            .any(|(key, value)| key.contains(variable) || mentions(value, variable)),
        _ => false,
    }
}

/// A patch value with the cluster's name and labels in every string and key.
pub(super) fn fill(value: &Value, cluster: &Cluster) -> Result<Value, VariableError> {
    Ok(match value {
        Value::String(text) => fill_text(text, cluster)?.into(),
        Value::Array(items) => items
            .iter()
            .map(|item| fill(item, cluster))
            .collect::<Result<_, _>>()?,
        Value::Object(fields) => {
            let mut filled = serde_json::Map::new();
            for (key, value) in fields {
                filled.insert(fill_text(key, cluster)?, fill(value, cluster)?);
            }
            filled.into()
        }
        other => other.clone(),
    })
}

pub fn fill_text(text: &str, cluster: &Cluster) -> Result<String, VariableError> {
    let named = text.replace(NAME, &cluster.name);
    let (mut filled, mut rest) = (String::new(), named.as_str());
    while let Some((before, variable)) = rest.split_once(LABEL) {
        let (key, after) = variable.split_once('}').ok_or(VariableError::Unclosed)?;
        let unknown = || {
            if is_label_key(key) {
                VariableError::MissingLabel(key.into())
            } else {
                VariableError::BadKey
            }
        };
        filled.push_str(before);
        filled.push_str(cluster.labels.get(key).ok_or_else(unknown)?);
        rest = after;
    }
    Ok(filled + rest)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn cluster() -> Cluster {
        Cluster {
            hold: None,
            name: "m1".into(),
            labels: [("env".into(), "prod".into()), ("m1".into(), "own".into())].into(),
        }
    }

    #[test]
    fn fills_keys_and_nested_strings() {
        let value = json!({
            "${MEMBER-CLUSTER-NAME}": "earlier",
            "m1": ["${MEMBER-CLUSTER-LABEL-KEY-env}/${MEMBER-CLUSTER-LABEL-KEY-${MEMBER-CLUSTER-NAME}}", "${HOME}"],
        });
        assert_eq!(
            fill(&value, &cluster()).unwrap(),
            json!({"m1": ["prod/own", "${HOME}"]})
        );
    }

    #[test]
    fn errors_show_only_label_keys() {
        let error = |text: &str| fill(&json!(text), &cluster()).unwrap_err();
        assert_eq!(
            error("${MEMBER-CLUSTER-LABEL-KEY-zone}"),
            VariableError::MissingLabel("zone".into())
        );
        assert_eq!(
            error("${MEMBER-CLUSTER-LABEL-KEY-env"),
            VariableError::Unclosed
        );
        assert_eq!(
            error("${MEMBER-CLUSTER-LABEL-KEY-env password=hunter2}"),
            VariableError::BadKey
        );
    }
}
