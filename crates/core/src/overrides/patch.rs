//! RFC 6902 `add`, `remove` and `replace`, with the negative indices and loose spellings that KubeFleet accepts.

use serde_json::Value;
use workgen_api::PatchOp;

use super::Document;
use crate::{
    MAX_DEPTH,
    json::{depth, to_go_json},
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
    let unescape = |segment: &str| (!segment.is_empty()).then(|| segment.replace("~1", "/").replace("~0", "~"));
    path.strip_prefix('/').and_then(|path| path.split('/').map(unescape).collect()).ok_or(PatchError::BadPath)
}

/// An operation with its variables filled in, ready for any number of manifests.
pub(super) struct Patch<'a> {
    op: PatchOp,
    path: &'a str,
    pub segments: Vec<String>,
    pub value: String,
    is_too_deep: bool,
}

impl<'a> Patch<'a> {
    pub fn new(op: PatchOp, path: &'a str, value: &Value) -> Result<Self, PatchError> {
        let segments = segments(path)?;
        let is_too_deep = op != PatchOp::Remove && segments.len() + depth(value) > MAX_DEPTH;
        Ok(Self { op, path, segments, value: to_go_json(value), is_too_deep })
    }

    pub fn apply<'d>(&'d self, document: &mut Document<'d>) -> Result<(), PatchError> {
        let (last, parents) = self.segments.split_last().ok_or(PatchError::BadPath)?;
        let prefix = |count: usize| self.path.split('/').take(count + 1).collect::<Vec<_>>().join("/");
        let missing = |found: usize| PatchError::Missing(prefix(found + 1));
        let bad_index = |found: usize| PatchError::BadIndex(prefix(found + 1));

        let mut parent = document;
        for (found, segment) in parents.iter().enumerate() {
            parent = match parent.open() {
                Document::Object(fields) => fields.get_mut(&**segment).ok_or_else(|| missing(found))?,
                Document::Array(items) => {
                    index(segment, items.len()).and_then(|at| items.get_mut(at)).ok_or_else(|| bad_index(found))?
                }
                Document::Text(_) => return Err(PatchError::NotAContainer(prefix(found))),
            };
        }
        if self.is_too_deep {
            return Err(PatchError::TooDeep);
        }
        let (found, last, value) = (parents.len(), last.as_str(), Document::of_text(&self.value));
        match (parent.open(), self.op) {
            (Document::Object(fields), PatchOp::Add) => drop(fields.insert(last.into(), value)),
            (Document::Object(fields), PatchOp::Remove) => drop(fields.remove(last).ok_or_else(|| missing(found))?),
            (Document::Object(fields), PatchOp::Replace) => {
                *fields.get_mut(last).ok_or_else(|| missing(found))? = value
            }
            (Document::Array(items), PatchOp::Add) if last == "-" => items.push(value),
            (Document::Array(items), op) => {
                let places = items.len() + usize::from(op == PatchOp::Add);
                let at = index(last, places).ok_or_else(|| bad_index(found))?;
                match op {
                    PatchOp::Add => items.insert(at, value),
                    PatchOp::Remove => drop(items.remove(at)),
                    PatchOp::Replace => items[at] = value,
                }
            }
            (Document::Text(_), _) => return Err(PatchError::NotAContainer(prefix(found))),
        }
        Ok(())
    }
}

/// One of `places` positions. A negative number counts from the end.
fn index(segment: &str, places: usize) -> Option<usize> {
    let number: isize = segment.parse().ok()?;
    let at = if number < 0 { places.checked_add_signed(number)? } else { number.unsigned_abs() };
    (at < places).then_some(at)
}

#[cfg(test)]
mod tests {
    use PatchOp::*;
    use serde_json::json;

    use super::*;

    fn patched(op: PatchOp, path: &str) -> Result<Value, PatchError> {
        let patch = Patch::new(op, path, &json!(9))?;
        let mut document = Document::of_text(r#"{"l":[1,2,{"k":3}],"nil":null}"#);
        patch.apply(&mut document).map(|()| document.to_value())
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
        let patch = Patch::new(Add, "/<\"/b&", &json!({"y": 1.0, "x": ">"})).unwrap();
        let text = to_go_json(&json!({"<\"": {"a": [], "c": {}}, "z": 1e21}));
        let mut document = Document::of_text(&text);
        patch.apply(&mut document).unwrap();
        assert_eq!(document.to_json(0), to_go_json(&document.to_value()));
        assert_eq!(document.to_value()["<\""]["b&"], json!({"x": ">", "y": 1}));
    }

    #[test]
    fn a_lone_tilde_stands_for_itself() {
        assert_eq!(segments("/a~1b/~01/~x/~").unwrap(), ["a/b", "~1", "~x", "~"]);
    }
}
