use std::{
    fmt,
    hash::{DefaultHasher, Hash, Hasher},
};

use serde::de::{self, DeserializeSeed, Deserializer};
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use crate::json::{GoNumber, go_number};

/// Stands for a JSON value, however it is spelled. Never stored on a hub.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Digest([u8; 16]);

impl Digest {
    fn of_bytes(bytes: &[u8]) -> Self {
        let mut digest = [0; 16];
        digest.copy_from_slice(&Sha256::digest(bytes)[..16]);
        Self(digest)
    }

    pub fn of_value(value: &Value) -> Self {
        let mut tokens = Vec::new();
        // A Value's keys are sorted, and nothing else can fail.
        let _ = Tokens(&mut tokens).deserialize(value);
        Self::of_bytes(&tokens)
    }

    /// The API server sorts keys, so this seldom needs to build the value.
    pub fn of_json(json: &str) -> Self {
        let mut tokens = Vec::with_capacity(json.len());
        if Tokens(&mut tokens).deserialize(&mut serde_json::Deserializer::from_str(json)).is_ok() {
            return Self::of_bytes(&tokens);
        }
        serde_json::from_str(json).map_or_else(|_| Self::of_bytes(json.as_bytes()), |value| Self::of_value(&value))
    }

    fn of_all(digests: &[Self]) -> Self {
        Self::of_bytes(&digests.iter().flat_map(|digest| digest.0).collect::<Vec<_>>())
    }
}

/// Stands for a Work's manifests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Content {
    pub in_order: Digest,
    pub in_any_order: Digest,
}

impl Content {
    pub(crate) fn of(mut manifests: Vec<Digest>) -> Self {
        let in_order = Digest::of_all(&manifests);
        manifests.sort_unstable();
        Self { in_order, in_any_order: Digest::of_all(&manifests) }
    }
}

/// A quick hash for comparisons within one process.
pub fn fingerprint(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Writes a value as unambiguous tokens, and fails on keys that aren't sorted.
struct Tokens<'a>(&'a mut Vec<u8>);

/// Ends a string. UTF-8 never holds this byte.
const END: u8 = 0xFF;

impl Tokens<'_> {
    fn push<E>(self, tag: u8, bytes: &[u8]) -> Result<(), E> {
        self.0.push(tag);
        self.0.extend_from_slice(bytes);
        self.0.push(END);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Tokens<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> de::Visitor<'de> for Tokens<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.push(b'n', &[])
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<(), E> {
        self.push(b'b', &[value.into()])
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<(), E> {
        self.push(b'i', &value.to_le_bytes())
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<(), E> {
        match i64::try_from(value) {
            Ok(value) => self.visit_i64(value),
            Err(_) => self.visit_f64(value as f64),
        }
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<(), E> {
        match go_number(value) {
            GoNumber::Integer(value) => self.visit_i64(value),
            GoNumber::Float(text) => self.push(b'f', text.as_bytes()),
        }
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<(), E> {
        self.push(b's', value.as_bytes())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.0.push(b'[');
        while items.next_element_seed(Tokens(self.0))?.is_some() {}
        self.push(b']', &[])
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        self.0.push(b'{');
        let mut previous: Option<std::ops::Range<usize>> = None;
        loop {
            let start = self.0.len();
            if fields.next_key_seed(Tokens(self.0))?.is_none() {
                return self.push(b'}', &[]);
            }
            let key = start..self.0.len() - 1;
            if previous.is_some_and(|previous| self.0[previous] >= self.0[key.clone()]) {
                return Err(de::Error::custom("unsorted keys"));
            }
            previous = Some(key);
            fields.next_value_seed(Tokens(self.0))?;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spelling_is_no_difference() {
        let plain = Digest::of_json(r#"{"a":[1,1000,"<"],"ab":18446744073709552000}"#);
        assert_eq!(plain, Digest::of_json(r#"{"ab": 18446744073709551615, "a": [1.0, 1e3, "\u003c"]}"#));
    }

    #[test]
    fn values_are_a_difference() {
        let texts =
            ["1", r#""1""#, "[1]", "[[1]]", "[[],1]", r#"["a","b"]"#, r#"["ab"]"#, r#"{"a":"b"}"#, "{}", "null"];
        let digests: std::collections::BTreeSet<_> = texts.iter().map(|text| Digest::of_json(text)).collect();
        assert_eq!(digests.len(), texts.len());
        assert_ne!(Digest::of_json("9007199254740993"), Digest::of_json("9007199254740992"));
    }
}
