use std::{collections::BTreeMap, fmt};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, IgnoredAny},
};

use crate::{DecodeError, FieldTracking, Rest, decode};

pub type Labels = BTreeMap<String, String>;

/// Object metadata, with only the gist of `managedFields`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Metadata {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub resource_version: String,
    #[serde(skip_serializing_if = "is_zero")]
    pub generation: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_timestamp: Option<String>,
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub annotations: Labels,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
    #[serde(skip_serializing_if = "FieldTracking::is_left_alone")]
    pub managed_fields: FieldTracking,
    #[serde(flatten)]
    pub rest: Rest,
}

fn is_zero(number: &i64) -> bool {
    *number == 0
}

impl Metadata {
    pub fn created(&self) -> Option<&str> {
        self.rest.get("creationTimestamp")?.as_str()
    }

    /// Reads an object's metadata and stops there, so it is quick on a large object and works on a broken one.
    pub fn of(object: &str) -> Result<Self, DecodeError> {
        peek_metadata(object)
    }
}

/// Reads an object's `metadata` field as `T`, without looking at what follows it.
pub fn peek_metadata<'a, T: Deserialize<'a>>(object: &'a str) -> Result<T, DecodeError> {
    struct UpToMetadata<'s, T>(&'s mut Option<T>);

    impl<'de, T: Deserialize<'de>> de::Visitor<'de> for UpToMetadata<'_, T> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
            while let Some(key) = map.next_key::<&str>()? {
                if key == "metadata" {
                    *self.0 = Some(map.next_value()?);
                    break;
                }
                map.next_value::<IgnoredAny>()?;
            }
            Ok(())
        }
    }

    #[derive(Deserialize)]
    struct Whole<T> {
        metadata: T,
    }

    let mut found = None;
    // Stopping early is an error to the parser; a real fault is met again, and named, below.
    let _ = serde_json::Deserializer::from_str(object).deserialize_map(UpToMetadata(&mut found));
    found.map_or_else(
        || decode::<Whole<T>>(object).map(|whole| whole.metadata),
        Ok,
    )
}
