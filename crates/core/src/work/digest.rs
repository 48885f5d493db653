use std::hash::{DefaultHasher, Hash, Hasher};

use sha2::{Digest as _, Sha256};

/// Stands for a JSON text in the API server's spelling. Never stored on a hub.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Digest([u8; 16]);

impl Digest {
    pub(crate) fn of(bytes: impl AsRef<[u8]>) -> Self {
        let mut digest = [0; 16];
        digest.copy_from_slice(&Sha256::digest(bytes)[..16]);
        Self(digest)
    }

    fn of_all(digests: &[Self]) -> Self {
        Self::of(
            digests
                .iter()
                .flat_map(|digest| digest.0)
                .collect::<Vec<_>>(),
        )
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
        Self {
            in_order,
            in_any_order: Digest::of_all(&manifests),
        }
    }
}

/// A quick hash for comparisons within one process.
pub fn fingerprint(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
