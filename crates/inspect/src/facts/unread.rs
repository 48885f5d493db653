//! What a command could not read. That is unknown, and never taken for absent.

use std::collections::BTreeMap;

use workgen_api::{DecodeError, Family, Kind};
use workgen_core::{Binding, Key};

/// Why a kind was not read, or not all of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unread {
    NotServed,
    Forbidden,
    OnlyIn(String),
    /// A dump without a header doesn't say whether the hub had none, or they were left out.
    NotInDump,
}

impl Unread {
    pub fn is_withheld(&self) -> bool {
        matches!(self, Self::Forbidden | Self::OnlyIn(_))
    }
}

#[derive(Default)]
pub struct Gaps {
    pub kinds: BTreeMap<Kind, Unread>,
    pub undecodable: BTreeMap<(Kind, Key), DecodeError>,
}

impl Gaps {
    /// The families of which something may have been missed.
    pub fn families(&self) -> BTreeMap<Family, &Unread> {
        // Older hubs lack the namespaced kinds, and then there is nothing of them to miss.
        let is_missed =
            |(kind, why): &(&Kind, &Unread)| **why != Unread::NotServed || !kind.is_namespaced();
        self.kinds
            .iter()
            .filter(is_missed)
            .map(|(kind, why)| (kind.family(), why))
            .collect()
    }

    pub fn has_read(&self, family: Family) -> bool {
        !self.families().contains_key(&family)
    }

    /// Whether all objects of a kind in this namespace were seen.
    pub fn sees(&self, kind: Kind, namespace: &str) -> bool {
        match self.kinds.get(&kind) {
            None | Some(Unread::NotServed | Unread::NotInDump) => true,
            Some(Unread::Forbidden) => false,
            Some(Unread::OnlyIn(permitted)) => permitted == namespace,
        }
    }

    /// Whether the binding's Works and all its inputs were seen.
    pub fn sees_all_of(&self, binding: &Binding) -> bool {
        self.sees(Kind::Work, &binding.member_namespace())
            && self.sees(Kind::MemberCluster, "")
            && self.sees(binding.key.snapshot_kind(), binding.key.namespace())
            && binding
                .override_snapshots()
                .all(|(kind, key)| self.sees(kind, key.namespace()))
    }

    pub fn sees_cluster_scope(&self) -> bool {
        !self.kinds.contains_key(&Kind::ClusterResourceBinding)
    }
}
