//! Ends the API server's tracking of who set which field, where nobody relies on it.
//!
//! That tracking makes each update dearer for the server, and is over half of a binding's size. Once an update has
//! emptied `managedFields`, the server keeps none for any later update, until someone applies the object server-side.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Stands for an object's `managedFields`. A write that leaves them out keeps them, and so does one of the status.
#[derive(Clone, Copy, Debug, Default)]
pub struct FieldTracking {
    /// There are entries, and none is of a server-side apply, which needs them to remove what it no longer sets.
    is_dispensable: bool,
}

impl FieldTracking {
    pub(crate) fn is_left_alone(&self) -> bool {
        !self.is_dispensable
    }
}

/// It says nothing about the object itself.
impl PartialEq for FieldTracking {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Entry {
    #[serde(skip_serializing)]
    operation: Option<Operation>,
}

#[derive(Deserialize, PartialEq)]
enum Operation {
    Update,
    #[serde(other)]
    Apply,
}

impl<'de> Deserialize<'de> for FieldTracking {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let entries = Option::<Vec<Entry>>::deserialize(deserializer)?.unwrap_or_default();
        let is_applied = entries
            .iter()
            .any(|entry| entry.operation == Some(Operation::Apply));
        Ok(Self {
            is_dispensable: !entries.is_empty() && !is_applied,
        })
    }
}

impl Serialize for FieldTracking {
    /// One empty entry is how a write asks for none. An empty list would keep them.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        [Entry::default()].serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use crate::Metadata;

    #[test]
    fn a_write_clears_the_entries_unless_one_is_of_an_apply() {
        for (stored, sent) in [
            (r#"{}"#, "{}"),
            (
                r#"{"managedFields":[{"operation":"Update","fieldsV1":{}}]}"#,
                r#"{"managedFields":[{}]}"#,
            ),
            (r#"{"managedFields":[{}]}"#, r#"{"managedFields":[{}]}"#),
            (
                r#"{"managedFields":[{"operation":"Update"},{"operation":"Apply"}]}"#,
                "{}",
            ),
        ] {
            let metadata: Metadata = serde_json::from_str(stored).unwrap();
            assert_eq!(serde_json::to_string(&metadata).unwrap(), sent);
        }
    }
}
