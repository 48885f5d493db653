//! JSON as the API server spells and stores it.

mod go;
pub(crate) mod scan;
mod stored;

pub(crate) use go::respelled;
pub use go::to_go_json;
pub use stored::normalize_metadata;

use serde::Serialize;
use serde_json::Value;

/// Compact JSON of one of our own types. Serializing fails only on map keys that aren't strings, and ours all are.
pub fn to_json<T: Serialize + ?Sized>(value: &T) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// The string at a JSON pointer, or `""`.
pub fn text_at<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or("")
}

/// How many levels of objects and arrays a value has.
pub fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
