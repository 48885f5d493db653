use serde_json::{Map, Value};

/// Does to a manifest's `metadata` what the API server does when it stores a Work, and says whether that changed it.
/// What the server would refuse is left for it to refuse.
pub fn normalize_metadata(manifest: &mut Value) -> bool {
    let Some(metadata) = manifest.get_mut("metadata") else {
        return false;
    };
    let before = metadata.clone();
    match metadata {
        Value::Null => *metadata = Value::Object(Map::new()),
        Value::Object(fields) => fields.retain(|name, value| !value.is_null() && keep(name, value)),
        _ => {}
    }
    *metadata != before
}

fn keep(name: &str, value: &mut Value) -> bool {
    match (name, value) {
        ("name" | "generateName" | "namespace" | "selfLink" | "uid" | "resourceVersion", value) => {
            value != ""
        }
        ("generation", value) => value.as_f64() != Some(0.0),
        ("labels" | "annotations", Value::Object(entries)) => {
            entries.values_mut().for_each(null_to_empty);
            !entries.is_empty()
        }
        ("finalizers", Value::Array(items)) => {
            items.iter_mut().for_each(null_to_empty);
            !items.is_empty()
        }
        ("ownerReferences", Value::Array(owners)) => {
            const FIELDS: [&str; 6] = [
                "apiVersion",
                "kind",
                "name",
                "uid",
                "controller",
                "blockOwnerDeletion",
            ];
            for owner in owners.iter_mut().filter_map(Value::as_object_mut) {
                owner.retain(|name, value| FIELDS.contains(&name.as_str()) && !value.is_null());
            }
            !owners.is_empty()
        }
        ("managedFields", Value::Array(items)) => !items.is_empty(),
        ("creationTimestamp" | "deletionTimestamp", Value::String(time)) => {
            if let Ok(parsed) = time.parse::<jiff::Timestamp>() {
                *time = format!("{parsed:.0}");
            }
            time != "0001-01-01T00:00:00Z"
        }
        (
            "labels"
            | "annotations"
            | "finalizers"
            | "ownerReferences"
            | "managedFields"
            | "creationTimestamp"
            | "deletionTimestamp"
            | "deletionGracePeriodSeconds",
            _,
        ) => true,
        _ => false,
    }
}

fn null_to_empty(value: &mut Value) {
    if value.is_null() {
        *value = "".into();
    }
}
