use sha2::{Digest, Sha256};
use workgen_api::{BindingSpec, Metadata, keys};

use crate::json::to_go_json;

const HASH_OF_NULL: &str = "74234e98afe7498fb5daf1f36ac2d78acc339464f950703b8c019892f982b90b";
/// KubeFleet's generator writes this for a literal `[]`.
const HASH_OF_EMPTY_LIST: &str = "4f53cda18c2baa0c0354bb5f9a3ecbe5ed12ab4d8e11ba873c2f11161202b945";

/// What a Work says that it was rendered from. Old KubeFleet releases left some out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stamps {
    pub index: Option<Box<str>>,
    pub snapshot: Option<Box<str>>,
    cluster_overrides: Option<Box<str>>,
    resource_overrides: Option<Box<str>>,
}

impl Stamps {
    /// The stamps that a binding asks for, less the index, which only a snapshot knows.
    pub fn wanted(spec: &BindingSpec) -> Self {
        Self {
            index: None,
            snapshot: Some(spec.resource_snapshot_name.as_str().into()),
            cluster_overrides: Some(list_hash(&spec.cluster_resource_override_snapshots)),
            resource_overrides: Some(list_hash(&spec.resource_override_snapshots)),
        }
    }

    pub(crate) fn with_index(&self, index: &str) -> Self {
        Self {
            index: Some(index.into()),
            ..self.clone()
        }
    }

    pub(crate) fn take_from(metadata: &mut Metadata) -> Self {
        let mut annotation = |key| metadata.annotations.remove(key).map(String::into_boxed_str);
        Self {
            snapshot: annotation(keys::STAMP_SNAPSHOT),
            cluster_overrides: annotation(keys::STAMP_CLUSTER_OVERRIDES),
            resource_overrides: annotation(keys::STAMP_RESOURCE_OVERRIDES),
            index: metadata
                .labels
                .remove(keys::STAMP_INDEX)
                .map(String::into_boxed_str),
        }
    }

    pub(crate) fn put_into(&self, metadata: &mut Metadata) {
        let entry = |key: &str, value: &Option<Box<str>>| {
            Some((key.to_owned(), value.as_deref()?.to_owned()))
        };
        metadata
            .labels
            .extend(entry(keys::STAMP_INDEX, &self.index));
        metadata
            .annotations
            .extend(entry(keys::STAMP_SNAPSHOT, &self.snapshot));
        metadata.annotations.extend(entry(
            keys::STAMP_CLUSTER_OVERRIDES,
            &self.cluster_overrides,
        ));
        metadata.annotations.extend(entry(
            keys::STAMP_RESOURCE_OVERRIDES,
            &self.resource_overrides,
        ));
    }

    pub(crate) fn matches(&self, wanted: &Self) -> bool {
        self.index == wanted.index
            && self.snapshot == wanted.snapshot
            && self.cluster_overrides.is_some()
            && self.resource_overrides.is_some()
            && self.same_overrides(wanted)
    }

    /// The master snapshot's name, inferred from the index where it isn't stamped.
    pub fn snapshot_name(&self, placement: &str) -> Option<String> {
        let inferred = || Some(format!("{placement}-{}-snapshot", self.index.as_deref()?));
        self.snapshot.as_deref().map(String::from).or_else(inferred)
    }

    /// Whether a Work can be taken as written for this spec when its snapshots are gone.
    pub fn vouch_for(&self, wanted: &Self, placement: &str) -> bool {
        self.snapshot_name(placement).as_deref() == wanted.snapshot.as_deref()
            && self.same_overrides(wanted)
    }

    fn same_overrides(&self, wanted: &Self) -> bool {
        fn canonical(hash: &Option<Box<str>>) -> &str {
            hash.as_deref()
                .filter(|hash| *hash != HASH_OF_EMPTY_LIST)
                .unwrap_or(HASH_OF_NULL)
        }
        canonical(&self.cluster_overrides) == canonical(&wanted.cluster_overrides)
            && canonical(&self.resource_overrides) == canonical(&wanted.resource_overrides)
    }
}

fn list_hash<T: serde::Serialize>(list: &[T]) -> Box<str> {
    if list.is_empty() {
        return HASH_OF_NULL.into();
    }
    hex::encode(Sha256::digest(to_go_json(&serde_json::json!(list)))).into()
}

#[cfg(test)]
mod tests {
    use workgen_api::NamespacedName;

    use super::*;

    #[test]
    fn hashes_are_kubefleets() {
        assert_eq!(hex::encode(Sha256::digest("null")), HASH_OF_NULL);
        assert_eq!(hex::encode(Sha256::digest("[]")), HASH_OF_EMPTY_LIST);
        assert_eq!(
            &*list_hash(&["cro-a-0", "cro-b-3"]),
            "8d6e78b416702f8e7f8f1e1e5a2a2232b22f61e68adf780dc8fcf7c82df966fd"
        );
        assert_eq!(
            &*list_hash(&[NamespacedName {
                name: "ro-1".into(),
                namespace: "app".into()
            }]),
            "6e18436a541d2f5a00ec28fd9234a935a8d5102661cbf6bc91adc5882de40ba0"
        );
    }
}
