//! Which objects a Work lists, in its spec and in its status, at eight bytes each.

use workgen_api::{Condition, ConditionStatus, ConditionType, ManifestCondition};

use super::token::FREE_BITS;
pub(crate) use super::token::Token;
use crate::fingerprint;

pub(crate) const IN_SPEC: u64 = 1;
pub(crate) const GUARDED: u64 = 1 << 1;
/// Its manifest asks that no member ever lose it.
pub(crate) const KEPT: u64 = 1 << 2;
/// It is a Namespace or a CRD, whose deletion takes other objects along.
pub(crate) const CONTAINER: u64 = 1 << 3;
pub(crate) const IN_STATUS: u64 = 1 << 4;
/// Its entry in the status has no Applied condition.
pub(crate) const ONLY_COMPARED: u64 = 1 << 5;
/// Its entry says Applied=True, at any generation.
pub(crate) const APPLIED: u64 = 1 << 6;
/// Its entry shows that the object is this Work's, whether or not the member could apply it.
pub(crate) const OWNED: u64 = 1 << 7;
/// Its entry says that the member can't tell whether it is available.
pub(crate) const UNTRACKED: u64 = 1 << 8;
/// The member would delete it if the spec lacked it.
pub(crate) const DELETABLE: u64 = 1 << 9;
/// It has an entry that would not make the member delete it.
pub(crate) const UNDELETABLE: u64 = 1 << 10;
/// It has an active entry in version `v1`. Nearly all are, so only other versions take room of their own.
const ACTIVE_AT_V1: u64 = 1 << 11;
const OF_SPEC: u64 = IN_SPEC | GUARDED | KEPT | CONTAINER;
const FLAGS: u64 = (1 << FREE_BITS) - 1;

/// The member gives these reasons for Applied=False only once it has taken the object over.
const FAILED_AS_OWNER: [&str; 4] = [
    "FoundDrifts",
    "FoundDriftsInDegradedMode",
    "FailedToRunDriftDetection",
    "ManifestApplyFailed",
];
/// The member's reason for an object that it is about to apply, and so may have applied.
pub(crate) const PREPARING: &str = "PreparingToProcess";

/// An object in one version, which is how the member tells the entries of a status apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Versioned {
    pub object: Token,
    version: u64,
}

impl Versioned {
    pub fn new(object: Token, version: &str) -> Self {
        Self {
            object,
            version: fingerprint(&version),
        }
    }
}

/// What a manifest says, as far as a Work must remember it.
#[derive(Clone, Copy)]
pub(crate) struct Listed<'a> {
    pub token: Token,
    pub group: &'a str,
    pub kind: &'a str,
    pub namespace: &'a str,
    pub is_guarded: bool,
    pub is_kept: bool,
    /// The kind that it defines, if it is a CRD.
    pub defines: Option<Token>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Objects {
    /// Tokens with their flags, sorted.
    entries: Box<[u64]>,
    particulars: Option<Box<Particulars>>,
}

/// What few Works have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Particulars {
    /// Each kept object, once with its Namespace and once with its kind.
    needs: Vec<(Token, Token)>,
    /// Each CRD, with the kind that it defines.
    definitions: Vec<(Token, Token)>,
    active_at_other_versions: Vec<Versioned>,
}

impl Objects {
    pub fn of_spec<'a>(manifests: impl Iterator<Item = Listed<'a>>) -> Self {
        let mut entries = Vec::new();
        let mut particulars = Particulars::default();
        for listed in manifests {
            let is_namespace = listed.group.is_empty() && listed.kind == "Namespace";
            let flags = flag(GUARDED, listed.is_guarded)
                | flag(KEPT, listed.is_kept)
                | flag(CONTAINER, is_namespace || listed.defines.is_some());
            entries.push(listed.token.0 | IN_SPEC | flags);
            particulars
                .definitions
                .extend(listed.defines.map(|kind| (listed.token, kind)));
            if listed.is_kept {
                particulars
                    .needs
                    .push((listed.token, Token::of_namespace(listed.namespace)));
                particulars
                    .needs
                    .push((listed.token, Token::of_kind(listed.group, listed.kind)));
            }
        }
        Self::new(entries, particulars)
    }

    /// The same spec, with what this status lists in place of any earlier one.
    pub fn with_status(&self, reported: &[ManifestCondition]) -> Self {
        let mut entries: Vec<_> = self
            .having(IN_SPEC)
            .map(|(token, flags)| token.0 | flags & OF_SPEC)
            .collect();
        let mut particulars = self.particulars.as_deref().cloned().unwrap_or_default();
        particulars.active_at_other_versions.clear();
        for entry in reported {
            let id = &entry.identifier;
            let token = Token::new(&id.group, &id.kind, &id.namespace, &id.name);
            let flags = flags_of(&entry.conditions);
            let is_active = flags & (DELETABLE | ONLY_COMPARED) != 0;
            if is_active && id.version != "v1" {
                particulars
                    .active_at_other_versions
                    .push(Versioned::new(token, &id.version));
            }
            entries.push(token.0 | flags | flag(ACTIVE_AT_V1, is_active && id.version == "v1"));
        }
        Self::new(entries, particulars)
    }

    /// The same spec, with the status of an earlier version of its Work.
    pub fn with_status_of(&self, earlier: &Self) -> Self {
        let listed = self
            .having(IN_SPEC)
            .map(|(token, flags)| token.0 | flags & OF_SPEC);
        let reported = earlier
            .having(IN_STATUS)
            .map(|(token, flags)| token.0 | flags & !OF_SPEC);
        let other_versions = earlier
            .particulars
            .as_ref()
            .map(|rare| rare.active_at_other_versions.clone());
        let particulars = Particulars {
            active_at_other_versions: other_versions.unwrap_or_default(),
            ..self.particulars.as_deref().cloned().unwrap_or_default()
        };
        Self::new(listed.chain(reported).collect(), particulars)
    }

    fn new(mut entries: Vec<u64>, particulars: Particulars) -> Self {
        entries.sort_unstable();
        entries.dedup_by(|later, earlier| {
            let is_same = *later & !FLAGS == *earlier & !FLAGS;
            *earlier |= flag(*later, is_same);
            is_same
        });
        let particulars = (particulars != Particulars::default()).then(|| Box::new(particulars));
        Self {
            entries: entries.as_slice().into(),
            particulars,
        }
    }

    /// The objects that have any of these flags, each with all its flags.
    pub fn having(&self, flags: u64) -> impl Iterator<Item = (Token, u64)> {
        let matching = self.entries.iter().filter(move |entry| *entry & flags != 0);
        matching.map(|entry| (Token(entry & !FLAGS), entry & FLAGS))
    }

    pub fn has(&self, token: Token, flag: u64) -> bool {
        let found = self
            .entries
            .binary_search_by_key(&token.0, |entry| entry & !FLAGS);
        found.is_ok_and(|at| self.entries[at] & flag != 0)
    }

    /// The entries of the status that the member acts on once the spec lacks them: it deletes the object, or panics.
    pub fn active_entries(&self) -> impl Iterator<Item = Versioned> {
        let at_v1 = self
            .having(ACTIVE_AT_V1)
            .map(|(token, _)| Versioned::new(token, "v1"));
        at_v1.chain(
            self.particulars
                .iter()
                .flat_map(|rare| rare.active_at_other_versions.iter().copied()),
        )
    }

    /// Each kept object with a Namespace or kind that it can't exist without.
    pub fn needs(&self) -> &[(Token, Token)] {
        self.particulars.as_ref().map_or(&[], |rare| &rare.needs)
    }

    /// The Namespace or CRD of the spec that meets this need.
    pub fn provider(&self, need: Token) -> Option<Token> {
        let mut definitions = self.particulars.iter().flat_map(|rare| &rare.definitions);
        let crd = definitions
            .find(|(_, kind)| *kind == need)
            .map(|(crd, _)| *crd);
        crd.or_else(|| self.has(need, CONTAINER).then_some(need))
    }
}

fn flag(flag: u64, is_set: bool) -> u64 {
    if is_set { flag } else { 0 }
}

fn flags_of(conditions: &[Condition]) -> u64 {
    let applied = match ConditionType::Applied.find(conditions) {
        None => ONLY_COMPARED | UNDELETABLE,
        Some(applied) if applied.status == ConditionStatus::True => APPLIED | OWNED | DELETABLE,
        Some(applied) if applied.reason == PREPARING => DELETABLE,
        Some(applied) => UNDELETABLE | flag(OWNED, FAILED_AS_OWNER.contains(&&*applied.reason)),
    };
    let available = ConditionType::Available.find(conditions);
    IN_STATUS
        | applied
        | flag(
            UNTRACKED,
            available.is_some_and(|stated| stated.reason == "NotTrackable"),
        )
}
