use std::fmt::{Display, Write};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use workgen_api::{Kind, VERSION};
use workgen_core::{
    Key,
    validate::{is_name, is_namespace},
};

/// What a request is aimed at.
#[derive(Clone)]
pub struct Target {
    pub(super) uri: String,
    /// For the request metric.
    pub(super) kind: &'static str,
    pub(super) accept: &'static str,
}

impl Target {
    pub fn path(kind: &'static str, uri: String) -> Self {
        Self { uri, kind, accept: super::JSON }
    }

    /// An empty namespace means all.
    pub fn collection(kind: Kind, namespace: &str) -> Self {
        let scope = if namespace.is_empty() { "" } else { "/namespaces/" };
        let uri = ["/apis/", kind.group(), "/", VERSION, scope, namespace, "/", kind.plural()].concat();
        Self::path(kind.name(), uri)
    }

    /// `None` if no such object can exist. Names come from others' specs, and must not reach another path.
    pub fn object(kind: Kind, key: &Key) -> Option<Self> {
        let scope_fits = if kind.is_namespaced() { is_namespace(key.namespace()) } else { !key.is_namespaced() };
        (scope_fits && is_name(key.name())).then(|| Self::stored(kind, key))
    }

    /// An object whose key came from the server.
    pub fn stored(kind: Kind, key: &Key) -> Self {
        Self::collection(kind, key.namespace()).child(key.name())
    }

    pub fn child(mut self, segment: &str) -> Self {
        self.uri.extend(["/", segment]);
        self
    }

    pub fn query(mut self, name: &str, value: impl Display) -> Self {
        let separator = if self.uri.contains('?') { '&' } else { '?' };
        // Writing to a String can't fail.
        let _ = write!(self.uri, "{separator}{name}={}", utf8_percent_encode(&value.to_string(), NON_ALPHANUMERIC));
        self
    }

    pub fn list_of_metadata(self) -> Self {
        Self { accept: "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1", ..self }
    }

    pub fn watch_of_metadata(self) -> Self {
        Self { accept: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1", ..self }
    }
}
