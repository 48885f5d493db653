//! A short name for an object on a member. Hubs store it, so it is the same in every release.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::json::to_json;

/// Stands for one object on a member, in whatever version it is written: the first six bytes of a hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Token(pub(super) u64);

/// The bits that a token leaves free.
pub(super) const FREE_BITS: u32 = 16;

impl Token {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        let mut bytes = [0; 8];
        bytes[..6].copy_from_slice(&Sha256::digest(to_json(&[group, kind, namespace, name]))[..6]);
        Self(u64::from_be_bytes(bytes))
    }

    pub fn of_namespace(name: &str) -> Self {
        Self::new("", "Namespace", "", name)
    }

    /// Stands for a kind, and so for whichever CRD defines it.
    pub fn of_kind(group: &str, kind: &str) -> Self {
        Self::new(group, kind, "", "")
    }

    fn parse(text: &str) -> Option<Self> {
        let mut bytes = [0; 8];
        hex::decode_to_slice(text, &mut bytes[..6]).ok()?;
        Some(Self(u64::from_be_bytes(bytes)))
    }

    /// Reads an annotation's list, and sorts it.
    pub fn parse_list(list: &str) -> Box<[Self]> {
        let mut tokens: Vec<_> = list.split(',').filter_map(Self::parse).collect();
        tokens.sort_unstable();
        tokens.into()
    }

    pub fn list(tokens: &[Self]) -> String {
        tokens
            .iter()
            .map(Self::to_string)
            .collect::<Vec<_>>()
            .join(",")
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:012x}", self.0 >> FREE_BITS)
    }
}

impl From<Token> for String {
    fn from(token: Token) -> Self {
        token.to_string()
    }
}

impl TryFrom<String> for Token {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("expected 12 hex digits")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_does_not_depend_on_the_build() {
        let token = Token::new("apps", "Deployment", "app", "web");
        assert_eq!(token.to_string(), "34971beea3dc");
        assert_eq!(*Token::parse_list("34971beea3dc,other"), [token]);
    }
}
