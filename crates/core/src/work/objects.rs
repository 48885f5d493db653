//! Which objects a Work lists, in its spec and in its status, at eight bytes each.

use workgen_api::{ConditionStatus, ConditionType, ManifestCondition};

use crate::fingerprint;

/// Stands for one object on a member, in whatever version it is written. Its low bits are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Token(u64);

pub(crate) const IN_SPEC: u64 = 1;
pub(crate) const GUARDED: u64 = 2;
pub(crate) const IN_STATUS: u64 = 4;
/// Its entry in the status has no Applied condition.
pub(crate) const ONLY_COMPARED: u64 = 8;
/// Its entry says Applied=True, at any generation.
pub(crate) const APPLIED: u64 = 16;
/// Its entry shows that the object is this Work's, whether or not the member could apply it.
pub(crate) const OWNED: u64 = 32;
/// Its entry says that the member can't tell whether it is available.
pub(crate) const UNTRACKED: u64 = 64;
const OF_SPEC: u64 = IN_SPEC | GUARDED;
const FLAGS: u64 = 127;

/// The member gives these reasons for Applied=False only once it has taken the object over.
const FAILED_AS_OWNER: [&str; 4] =
    ["FoundDrifts", "FoundDriftsInDegradedMode", "FailedToRunDriftDetection", "ManifestApplyFailed"];

impl Token {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self(fingerprint(&(group, kind, namespace, name)) & !FLAGS)
    }
}

/// Tokens with their flags, sorted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Objects(Box<[u64]>);

impl Objects {
    /// Takes each object with whether it is guarded.
    pub fn of_spec(objects: impl Iterator<Item = (Token, bool)>) -> Self {
        Self::merged(objects.map(|(token, is_guarded)| token.0 | if is_guarded { OF_SPEC } else { IN_SPEC }).collect())
    }

    /// The same spec, with what this status lists in place of any earlier one.
    pub fn with_status(&self, entries: &[ManifestCondition]) -> Self {
        let reported = entries.iter().map(|entry| {
            let id = &entry.identifier;
            let applied = match ConditionType::Applied.find(&entry.conditions) {
                None => ONLY_COMPARED,
                Some(applied) if applied.status == ConditionStatus::True => APPLIED | OWNED,
                Some(applied) if FAILED_AS_OWNER.contains(&&*applied.reason) => OWNED,
                Some(_) => 0,
            };
            let available = ConditionType::Available.find(&entry.conditions);
            let untracked = if available.is_some_and(|stated| stated.reason == "NotTrackable") { UNTRACKED } else { 0 };
            Token::new(&id.group, &id.kind, &id.namespace, &id.name).0 | IN_STATUS | applied | untracked
        });
        Self::merged(self.having(IN_SPEC).map(|(token, flags)| token.0 | flags & OF_SPEC).chain(reported).collect())
    }

    fn merged(mut entries: Vec<u64>) -> Self {
        entries.sort_unstable();
        entries.dedup_by(|later, earlier| {
            let is_same = *later & !FLAGS == *earlier & !FLAGS;
            *earlier |= if is_same { *later } else { 0 };
            is_same
        });
        Self(entries.as_slice().into())
    }

    /// The objects that have any of these flags, each with all its flags.
    pub fn having(&self, flags: u64) -> impl Iterator<Item = (Token, u64)> {
        self.0.iter().filter(move |entry| *entry & flags != 0).map(|entry| (Token(entry & !FLAGS), entry & FLAGS))
    }

    pub fn has(&self, token: Token, flag: u64) -> bool {
        self.0.binary_search_by_key(&token.0, |entry| entry & !FLAGS).is_ok_and(|at| self.0[at] & flag != 0)
    }
}
