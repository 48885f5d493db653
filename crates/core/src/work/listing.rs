//! Reads from a manifest's text what its Work must remember of it.

use std::borrow::Cow;

use workgen_api::{keys, split_api_version};

use super::objects::{Listed, Token};
use crate::{Guard, json::scan};

/// The names in a manifest that is in the API server's spelling.
pub(super) struct Names<'a> {
    json: &'a str,
    api_version: Cow<'a, str>,
    kind: Cow<'a, str>,
    namespace: Cow<'a, str>,
    name: Cow<'a, str>,
}

impl<'a> Names<'a> {
    pub fn of(json: &'a str) -> Self {
        let metadata = scan::field(json, 0, "metadata");
        let in_metadata = |field| metadata.map_or("".into(), |at| scan::text(json, at, field));
        Self {
            json,
            api_version: scan::text(json, 0, "apiVersion"),
            kind: scan::text(json, 0, "kind"),
            namespace: in_metadata("namespace"),
            name: in_metadata("name"),
        }
    }

    pub fn listed(&self, guard: &Guard) -> Listed<'_> {
        let group = split_api_version(&self.api_version).0;
        Listed {
            token: Token::new(group, &self.kind, &self.namespace, &self.name),
            group,
            kind: &self.kind,
            namespace: &self.namespace,
            is_guarded: guard.covers(&self.kind),
            is_kept: is_kept(self.json),
            defines: defined_kind(group, &self.kind, self.json),
        }
    }
}

/// A misspelled wish to keep an object must not delete it, so only an empty value and `false` say no.
pub(crate) fn is_kept(json: &str) -> bool {
    let annotations =
        scan::field(json, 0, "metadata").and_then(|at| scan::field(json, at, "annotations"));
    let value = annotations.map_or("".into(), |at| scan::text(json, at, keys::KEEP));
    !value.is_empty() && !value.trim().eq_ignore_ascii_case("false")
}

pub(crate) fn defined_kind(group: &str, kind: &str, json: &str) -> Option<Token> {
    if (group, kind) != ("apiextensions.k8s.io", "CustomResourceDefinition") {
        return None;
    }
    let spec = scan::field(json, 0, "spec")?;
    let names = scan::field(json, spec, "names")?;
    Some(Token::of_kind(
        &scan::text(json, spec, "group"),
        &scan::text(json, names, "kind"),
    ))
}
