//! The newest write that we have heard of. If the hub still has that in its history, it has all that we know.

use workgen_api::{Kind, Metadata};
use workgen_core::{Binding, Key};

#[derive(Clone)]
pub struct Witness {
    pub kind: Kind,
    pub key: Key,
    pub version: u64,
    /// The [summary](Self::summary) of the object after that write, or `None` if it was a deletion.
    pub json: Option<String>,
}

impl Witness {
    /// A binding whole, and of another object its text up to the spec, which may be large.
    pub(super) fn summary(kind: Kind, json: &str) -> String {
        let end = (!kind.is_binding()).then(|| memchr::memmem::find(json.as_bytes(), br#"},"spec":{"#)).flatten();
        json[..end.map_or(json.len(), |end| end + 1)].into()
    }

    /// `then` is the object as the hub says that it was at our witness's version.
    pub fn is_confirmed_by(&self, then: Option<&str>) -> bool {
        let facts = |json: &str| {
            let spec = self.kind.is_binding().then(|| Binding::decode(json).ok().map(|binding| binding.spec));
            (Metadata::of(json), spec)
        };
        self.json.as_deref().map(facts) == then.map(facts)
    }
}
