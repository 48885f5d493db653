//! Keeps Secrets' values out of what is printed. Only what is known to be safe of a Secret is shown.

use serde_json::Value;
use workgen_api::keys;

pub const MASK: &str = "(masked)";
const MASK_CHANGED: &str = "(masked, changed)";
/// In place of a member's message about a Secret, which may quote a value in any form.
pub const WITHHELD: &str = "(the message is withheld, since it may quote the Secret)";

#[derive(Clone, Copy)]
pub struct Secrets {
    pub shown: bool,
}

impl Secrets {
    /// Masks every Secret in a value. Where `before` has another value in the same place, the mask says so.
    pub fn mask(self, value: &Value, before: Option<&Value>) -> Value {
        let mut masked = value.clone();
        if !self.shown {
            mask_within(&mut masked, before);
        }
        masked
    }
}

/// Whether a Secret's field at this path says nothing of its values. Tools keep copies in annotations of any name.
pub(crate) fn is_safe(path: &[&str]) -> bool {
    match path {
        ["apiVersion" | "kind" | "type" | "immutable"]
        | [
            "metadata",
            "name" | "namespace" | "labels" | "finalizers",
            ..,
        ] => true,
        ["metadata", "annotations", key] => {
            [keys::ALLOW_RECREATE, "kubernetes.io/service-account.name"].contains(key)
        }
        _ => false,
    }
}

/// Visits each value of a Secret that is not known to be safe, with its path.
pub(crate) fn for_each_value(
    value: &mut Value,
    path: &[&str],
    visit: &mut impl FnMut(&mut Value, &[&str]),
) {
    match value {
        Value::Object(fields) => fields
            .iter_mut()
            .for_each(|(name, field)| for_each_value(field, &[path, &[name]].concat(), visit)),
        _ if is_safe(path) => {}
        _ => visit(value, path),
    }
}

/// A reference to a Secret has its kind too, but its name at the top, and nothing that could hold a value.
pub(crate) fn is_secret(value: &Value) -> bool {
    value["kind"] == "Secret"
        && ["metadata", "data", "stringData"]
            .iter()
            .any(|field| value.get(field).is_some())
}

fn mask_within(value: &mut Value, before: Option<&Value>) {
    // A patch may have changed the kind.
    if is_secret(value) || before.is_some_and(is_secret) {
        return for_each_value(value, &[], &mut |value, path| {
            let earlier = before.and_then(|before| {
                path.iter()
                    .try_fold(before, |parent, name| parent.get(name))
            });
            *value = if earlier.is_some_and(|earlier| earlier != value) {
                MASK_CHANGED
            } else {
                MASK
            }
            .into();
        });
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| mask_within(item, None)),
        Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| {
            mask_within(field, before.and_then(|before| before.get(name)))
        }),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_reference_to_a_secret_is_shown_and_a_secret_is_not() {
        let secrets = Secrets { shown: false };
        for reference in [
            json!({"kind": "Secret", "name": "a"}),
            json!({"apiVersion": "v1", "kind": "Secret", "name": "a"}),
        ] {
            let holder = json!({"kind": "Gateway", "spec": {"refs": [reference]}});
            assert_eq!(secrets.mask(&holder, None), holder);
        }
        let nested = json!({"items": [{"kind": "Secret", "data": {"k": "v"}}]});
        assert_eq!(secrets.mask(&nested, None)["items"][0]["data"]["k"], MASK);
    }
}
