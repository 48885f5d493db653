//! RFC 6902 `add`, `remove` and `replace`, with the negative indices and loose spellings that KubeFleet accepts.

use serde_json::Value;
use workgen_api::{PatchOp, keys};

use crate::{
    MAX_DEPTH,
    json::{
        depth,
        scan::{self, Place},
        to_go_json,
    },
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PatchError {
    #[error("the path must start with / and have no empty segment")]
    BadPath,
    #[error("{0} does not exist")]
    Missing(String),
    #[error("{0} is neither an object nor an array")]
    NotAContainer(String),
    #[error("{0} is not an index within the array")]
    BadIndex(String),
    #[error("the result would be nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
}

/// The unescaped segments of a path.
pub fn segments(path: &str) -> Result<Vec<String>, PatchError> {
    let unescape = |segment: &str| {
        (!segment.is_empty()).then(|| segment.replace("~1", "/").replace("~0", "~"))
    };
    path.strip_prefix('/')
        .and_then(|path| path.split('/').map(unescape).collect())
        .ok_or(PatchError::BadPath)
}

/// An operation with its variables filled in, ready for any number of manifests.
pub(super) struct Patch<'a> {
    op: PatchOp,
    path: &'a str,
    segments: Vec<String>,
    pub value: String,
    is_too_deep: bool,
    /// The last segment as a key, with its colon.
    key: String,
    /// Whether it leaves a manifest's identity, consent and stored spelling of `metadata` as they are.
    pub is_plain: bool,
}

impl<'a> Patch<'a> {
    pub fn new(op: PatchOp, path: &'a str, value: &Value) -> Result<Self, PatchError> {
        let segments = segments(path)?;
        let is_too_deep = op != PatchOp::Remove && segments.len() + depth(value) > MAX_DEPTH;
        let is_plain = match &segments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["metadata", "labels" | "annotations", key] => {
                op != PatchOp::Remove && value.is_string() && *key != keys::ALLOW_RECREATE
            }
            [first, ..] => !["apiVersion", "kind", "metadata"].contains(first),
            [] => false,
        };
        let key = to_go_json(&segments.last().cloned().into()) + ":";
        Ok(Self {
            op,
            path,
            segments,
            value: to_go_json(value),
            is_too_deep,
            key,
            is_plain,
        })
    }

    /// Splices the change into a text in the API server's spelling, which the result has too.
    pub fn apply(&self, json: &str) -> Result<String, PatchError> {
        let prefix = |count: usize| {
            self.path
                .split('/')
                .take(count + 1)
                .collect::<Vec<_>>()
                .join("/")
        };
        let mut start = 0;
        for (found, segment) in self.segments.iter().enumerate() {
            let is_last = found + 1 == self.segments.len();
            if is_last && self.is_too_deep {
                return Err(PatchError::TooDeep);
            }
            let adds = is_last && self.op == PatchOp::Add;
            let (entry, value) = match json.as_bytes().get(start) {
                Some(b'{') => match scan::find_field(json, start, segment) {
                    Some(Place::Found { key, value }) => (key, value),
                    Some(Place::Absent(at)) if adds => return Ok(self.insert(json, at, &self.key)),
                    _ => return Err(PatchError::Missing(prefix(found + 1))),
                },
                Some(b'[') => {
                    let items = scan::items(json, start).unwrap_or_default();
                    let at = if adds && segment == "-" {
                        Some(items.len())
                    } else {
                        index(segment, items.len() + usize::from(adds))
                    };
                    let at = at.ok_or_else(|| PatchError::BadIndex(prefix(found + 1)))?;
                    let item = items
                        .get(at)
                        .map_or(items.last().map_or(start + 1, |last| last.end), |item| {
                            item.start
                        });
                    if adds {
                        return Ok(self.insert(json, item, ""));
                    }
                    (item, item)
                }
                _ => return Err(PatchError::NotAContainer(prefix(found))),
            };
            if is_last {
                let (before, after) = (
                    &json[..entry],
                    &json[scan::value_end(json, value).unwrap_or(value)..],
                );
                return Ok(match (self.op, after.strip_prefix(',')) {
                    (PatchOp::Remove, Some(after)) => [before, after].concat(),
                    (PatchOp::Remove, None) => {
                        [before.strip_suffix(',').unwrap_or(before), after].concat()
                    }
                    _ => [&json[..value], &self.value, after].concat(),
                });
            }
            start = value;
        }
        Err(PatchError::BadPath)
    }

    /// `at` is the start of an entry, or the bracket that closes them.
    fn insert(&self, json: &str, at: usize, key: &str) -> String {
        let (before, after) = json.split_at(at);
        let is_at_the_end = after.starts_with(['}', ']']);
        let comma_before = if is_at_the_end && !before.ends_with(['{', '[']) {
            ","
        } else {
            ""
        };
        [
            before,
            comma_before,
            key,
            &self.value,
            if is_at_the_end { "" } else { "," },
            after,
        ]
        .concat()
    }
}

/// One of `places` positions. A negative number counts from the end.
fn index(segment: &str, places: usize) -> Option<usize> {
    let number: isize = segment.parse().ok()?;
    let at = if number < 0 {
        places.checked_add_signed(number)?
    } else {
        number.unsigned_abs()
    };
    (at < places).then_some(at)
}

#[cfg(test)]
mod tests {
    use PatchOp::*;
    use serde_json::json;

    use super::*;

    fn patched(op: PatchOp, path: &str) -> Result<Value, PatchError> {
        let patch = Patch::new(op, path, &json!(9))?;
        patch
            .apply(r#"{"l":[1,2,{"k":3}],"nil":null}"#)
            .map(|json| serde_json::from_str(&json).unwrap())
    }

    #[test]
    fn indices_follow_the_dialect() {
        for (op, path, list) in [
            (Add, "/l/-", json!([1, 2, {"k": 3}, 9])),
            (Add, "/l/-1", json!([1, 2, {"k": 3}, 9])),
            (Add, "/l/-4", json!([9, 1, 2, {"k": 3}])),
            (Add, "/l/3", json!([1, 2, {"k": 3}, 9])),
            (Add, "/l/-0", json!([9, 1, 2, {"k": 3}])),
            (Replace, "/l/+1", json!([1, 9, {"k": 3}])),
            (Replace, "/l/-1/k", json!([1, 2, {"k": 9}])),
            (Remove, "/l/01", json!([1, {"k": 3}])),
            (Remove, "/l/-3", json!([2, {"k": 3}])),
        ] {
            assert_eq!(patched(op, path).unwrap()["l"], list, "{path}");
        }
    }

    #[test]
    fn errors_say_how_far_the_path_leads() {
        for (op, path, message) in [
            (Add, "/l/-5", "/l/-5 is not an index within the array"),
            (Add, "/l/4", "/l/4 is not an index within the array"),
            (Remove, "/l/-", "/l/- is not an index within the array"),
            (Replace, "/l/-/k", "/l/- is not an index within the array"),
            (Add, "/a/b/c", "/a does not exist"),
            (Replace, "/a", "/a does not exist"),
            (Add, "/nil/k", "/nil is neither an object nor an array"),
        ] {
            assert_eq!(patched(op, path).unwrap_err().to_string(), message);
        }
        for path in ["", "/", "l", "/l/", "//l"] {
            assert_eq!(patched(Add, path), Err(PatchError::BadPath));
        }
    }

    #[test]
    fn the_result_is_spelled_as_the_server_spells_it() {
        let before = json!({"<\"": {"a": "}\\", "c": {}}, "l": [], "z": [0]});
        for (op, path, changed, after) in [
            (
                Add,
                "/<\"/b&",
                "<\"",
                json!({"a": "}\\", "b&": {"y": 1}, "c": {}}),
            ),
            (
                Add,
                "/<\"/d",
                "<\"",
                json!({"a": "}\\", "c": {}, "d": {"y": 1}}),
            ),
            (
                Add,
                "/<\"/c/only",
                "<\"",
                json!({"a": "}\\", "c": {"only": {"y": 1}}}),
            ),
            (Add, "/<\"/a", "<\"", json!({"a": {"y": 1}, "c": {}})),
            (Remove, "/<\"/a", "<\"", json!({"c": {}})),
            (Remove, "/<\"/c", "<\"", json!({"a": "}\\"})),
            (Add, "/l/0", "l", json!([{"y": 1}])),
            (Remove, "/z/0", "z", json!([])),
        ] {
            let mut expected = before.clone();
            expected[changed] = after;
            let patch = Patch::new(op, path, &json!({"y": 1.0})).unwrap();
            assert_eq!(
                patch.apply(&to_go_json(&before)).unwrap(),
                to_go_json(&expected),
                "{path}"
            );
        }
    }

    #[test]
    fn a_lone_tilde_stands_for_itself() {
        assert_eq!(
            segments("/a~1b/~01/~x/~").unwrap(),
            ["a/b", "~1", "~x", "~"]
        );
    }
}
