//! What a Work says of the layout. Its stamps can't tell an object that was left out on purpose from one that someone
//! removed, so the marks do.

use sha2::{Digest, Sha256};
use workgen_api::{Metadata, keys};

use crate::{ObjectId, json::to_json};

/// Stands for an object on the hub, so unlike a token it is the same in every release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct ObjectHash([u8; 6]);

impl ObjectHash {
    fn of(id: &ObjectId) -> Self {
        let mut hash = [0; 6];
        hash.copy_from_slice(&Sha256::digest(to_json(&[&id.group, &id.kind, &id.namespace, &id.name]))[..6]);
        Self(hash)
    }

    fn parse(text: &str) -> Option<Self> {
        let mut hash = [0; 6];
        hex::decode_to_slice(text, &mut hash).ok()?;
        Some(Self(hash))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Marks {
    /// How many of its objects are away from their home.
    pub displaced: u32,
    /// The objects whose home it is, and that other Works hold, sorted. Every Work of a binding with a displaced object
    /// has this list, even if it is empty, since the admission policy that guards them can see only one Work at a time.
    elsewhere: Option<Box<[ObjectHash]>>,
}

impl Marks {
    /// These marks, with more objects that are held elsewhere.
    pub(crate) fn and_elsewhere<'a>(&self, objects: impl IntoIterator<Item = &'a ObjectId>) -> Self {
        let mut hashes: Vec<_> = self.hashes().iter().copied().chain(objects.into_iter().map(ObjectHash::of)).collect();
        hashes.sort_unstable();
        Self { displaced: self.displaced, elsewhere: Some(hashes.into()) }
    }

    /// These marks, with more objects that are away from their home.
    pub(crate) fn and_displaced(&self, count: usize) -> Self {
        Self { displaced: self.displaced.saturating_add(count as u32), ..self.guarded() }
    }

    /// These marks, and at least the one that brings a Work under the guard.
    pub(crate) fn guarded(&self) -> Self {
        self.and_elsewhere([])
    }

    pub fn is_marked(&self) -> bool {
        self.displaced > 0 || self.elsewhere.is_some()
    }

    pub(crate) fn is_elsewhere(&self, object: &ObjectId) -> bool {
        !self.hashes().is_empty() && self.hashes().binary_search(&ObjectHash::of(object)).is_ok()
    }

    pub(crate) fn count_elsewhere(&self) -> usize {
        self.hashes().len()
    }

    fn hashes(&self) -> &[ObjectHash] {
        self.elsewhere.as_deref().unwrap_or_default()
    }

    pub(crate) fn take_from(metadata: &mut Metadata) -> Self {
        let displaced = metadata.annotations.remove(keys::DISPLACED).map_or(0, |count| count.parse().unwrap_or(1));
        let elsewhere = metadata.annotations.remove(keys::ELSEWHERE).map(|list| {
            let mut hashes: Vec<_> = list.split(',').filter_map(ObjectHash::parse).collect();
            hashes.sort_unstable();
            hashes.into()
        });
        Self { displaced, elsewhere }
    }

    pub(crate) fn put_into(&self, metadata: &mut Metadata) {
        if self.displaced > 0 {
            metadata.annotations.insert(keys::DISPLACED.into(), self.displaced.to_string());
        }
        if let Some(hashes) = &self.elsewhere {
            let list: Vec<_> = hashes.iter().map(|hash| hex::encode(hash.0)).collect();
            metadata.annotations.insert(keys::ELSEWHERE.into(), list.join(","));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_objects_hash_does_not_depend_on_the_build_or_its_version() {
        let id = |version: &str| ObjectId {
            group: "apps".into(),
            version: version.into(),
            kind: "Deployment".into(),
            namespace: "app".into(),
            name: "web".into(),
        };
        let mut metadata = Metadata::default();
        Marks::default().and_elsewhere([&id("v1")]).put_into(&mut metadata);
        assert_eq!(metadata.annotations[keys::ELSEWHERE], "34971beea3dc");
        assert!(Marks::take_from(&mut metadata).is_elsewhere(&id("v2")));
    }
}
