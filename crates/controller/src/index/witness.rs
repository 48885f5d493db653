//! The newest write that we have heard of. If the hub still has that in its history, it has all that we know.

use workgen_api::{Kind, Metadata};
use workgen_core::{Binding, Key};

#[derive(Clone)]
pub struct Witness {
    pub kind: Kind,
    pub key: Key,
    pub version: u64,
    /// The object after that write, or `None` if it was a deletion.
    pub json: Option<String>,
}

impl Witness {
    /// `then` is the object as the hub says that it was at our witness's version.
    pub fn is_borne_out_by(&self, then: Option<&str>) -> bool {
        let gist = |json: &str| {
            let spec = self.kind.is_binding().then(|| Binding::decode(json).ok().map(|binding| binding.spec));
            (Metadata::of(json), spec)
        };
        self.json.as_deref().map(gist) == then.map(gist)
    }
}
