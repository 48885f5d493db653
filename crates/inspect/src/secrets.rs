//! Keeps Secrets' values out of what is printed.

use serde_json::Value;

pub const MASK: &str = "(masked)";
const MASK_CHANGED: &str = "(masked, changed)";
/// It holds a copy of the whole Secret.
const LAST_APPLIED: &str = "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";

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

fn mask_within(value: &mut Value, before: Option<&Value>) {
    // A patch may have changed the kind.
    if value["kind"] == "Secret" || before.is_some_and(|before| before["kind"] == "Secret") {
        for pointer in ["/data", "/stringData", LAST_APPLIED] {
            if let Some(part) = value.pointer_mut(pointer) {
                mask_leaves(part, before.and_then(|before| before.pointer(pointer)));
            }
        }
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| mask_within(item, None)),
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, field)| mask_within(field, before.and_then(|before| before.get(name))))
        }
        _ => {}
    }
}

fn mask_leaves(value: &mut Value, before: Option<&Value>) {
    match value {
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, field)| mask_leaves(field, before.and_then(|before| before.get(name))))
        }
        _ => *value = if before.is_some_and(|before| before != value) { MASK_CHANGED } else { MASK }.into(),
    }
}

/// A message with all that it quotes replaced, since that is where a server echoes values.
pub fn without_quotations(message: &str) -> String {
    let unescaped = message.replace("\\\"", "");
    let parts: Vec<_> =
        unescaped.split('"').enumerate().map(|(n, part)| if n % 2 == 0 { part } else { MASK }).collect();
    parts.join("\"")
}
