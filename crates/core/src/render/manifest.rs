use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use workgen_api::{ResourceId, keys, split_api_version};

use crate::{
    Digest, Failure, FailureKind, Guard, Key, envelope_kind,
    json::{depth, normalize_metadata, text_at, to_go_json},
    work::{
        listing,
        objects::{Listed, Token, Versioned},
    },
};

/// The deepest nesting that a manifest may have. Real CRDs, the deepest objects in use, stay below 60.
pub const MAX_DEPTH: usize = 100;

/// What a manifest says that it is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ObjectId {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl ObjectId {
    pub fn of(object: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or("").to_owned();
        let (group, version) = split_api_version(object["apiVersion"].as_str().unwrap_or(""));
        Self {
            group: group.into(),
            version: version.into(),
            kind: text(&object["kind"]),
            namespace: text(&object["metadata"]["namespace"]),
            name: text(&object["metadata"]["name"]),
        }
    }

    pub fn reported(id: &ResourceId) -> Self {
        let ResourceId {
            group,
            version,
            kind,
            namespace,
            name,
            ..
        } = id.clone();
        Self {
            group,
            version,
            kind,
            namespace,
            name,
        }
    }

    /// Builds nothing but the identity, so it works at any depth of nesting.
    pub(crate) fn of_json(json: &str) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Head {
            api_version: String,
            kind: String,
            metadata: Names,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Names {
            namespace: String,
            name: String,
        }
        let Head {
            api_version,
            kind,
            metadata,
        } = serde_json::from_str(json).unwrap_or_default();
        let (group, version) = split_api_version(&api_version);
        Self {
            group: group.into(),
            version: version.into(),
            kind,
            namespace: metadata.namespace,
            name: metadata.name,
        }
    }

    pub(crate) fn token(&self) -> Token {
        Token::new(&self.group, &self.kind, &self.namespace, &self.name)
    }

    pub fn is_namespace(&self) -> bool {
        self.group.is_empty() && self.kind == "Namespace"
    }

    pub fn is_crd(&self) -> bool {
        self.group == "apiextensions.k8s.io" && self.kind == "CustomResourceDefinition"
    }

    /// Whether its deletion takes other objects along.
    pub fn is_container(&self) -> bool {
        self.is_namespace() || self.is_crd()
    }

    pub fn is_secret(&self) -> bool {
        self.group.is_empty() && self.kind == "Secret"
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.kind.is_empty() {
            "(no kind)"
        } else {
            &self.kind
        };
        let name = if self.name.is_empty() {
            "(no name)"
        } else {
            &self.name
        };
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{kind} {}{slash}{name}", self.namespace)
    }
}

/// One object for a member, spelled as the API server will store it in a Work.
#[derive(Debug)]
pub struct Manifest {
    pub id: Arc<ObjectId>,
    pub(crate) token: Token,
    pub(crate) digest: Digest,
    /// The value of the allow-recreate annotation.
    pub(crate) consent: Option<String>,
    stored: Box<str>,
    /// The text that patches see, where storing changes it.
    source: Option<String>,
}

impl Manifest {
    pub fn new(mut object: Value) -> Result<Arc<Self>, Failure> {
        let id = ObjectId::of(&object);
        // An envelope is never placed. Its entries are, and they are checked when it is opened.
        if envelope_kind(&id).is_none() && depth(&object) > MAX_DEPTH {
            return Err(too_deep(&id));
        }
        let mut json = to_go_json(&object);
        let source = normalize_metadata(&mut object)
            .then(|| std::mem::replace(&mut json, to_go_json(&object)));
        let consent = object["metadata"]["annotations"][keys::ALLOW_RECREATE]
            .as_str()
            .map(String::from);
        Ok(Arc::new(Self {
            token: id.token(),
            id: Arc::new(id),
            digest: Digest::of(&json),
            consent,
            stored: json.into(),
            source,
        }))
    }

    /// This manifest with a patched text. If the patches were plain, all that was known of it still holds.
    pub(crate) fn patched(&self, json: String, is_plain: bool) -> Result<Arc<Self>, Failure> {
        if !is_plain || self.source.is_some() {
            return Self::new(serde_json::from_str(&json).map_err(|_| too_deep(&self.id))?);
        }
        let (id, consent) = (self.id.clone(), self.consent.clone());
        Ok(Arc::new(Self {
            id,
            token: self.token,
            digest: Digest::of(&json),
            consent,
            stored: json.into(),
            source: None,
        }))
    }

    /// Whether it asks that no member ever lose the object.
    pub fn is_kept(&self) -> bool {
        listing::is_kept(self.json())
    }

    pub(crate) fn listed(&self, guard: &Guard) -> Listed<'_> {
        let ObjectId {
            group,
            kind,
            namespace,
            ..
        } = &*self.id;
        Listed {
            token: self.token,
            group,
            kind,
            namespace,
            is_guarded: guard.covers(kind),
            is_kept: self.is_kept(),
            defines: listing::defined_kind(group, kind, self.json()),
        }
    }

    pub(crate) fn versioned(&self) -> Versioned {
        Versioned::new(self.token, &self.id.version)
    }

    pub fn json(&self) -> &str {
        &self.stored
    }

    pub(crate) fn source(&self) -> &str {
        self.source.as_deref().unwrap_or(&self.stored)
    }

    /// The manifest as it was given.
    pub fn to_value(&self) -> Value {
        // We wrote this text ourselves, within the parser's depth limit.
        serde_json::from_str(self.source()).unwrap_or_default()
    }

    /// Whether it may be deleted and created anew in order to go to this Work.
    pub(crate) fn consents_to(&self, work: &Key) -> bool {
        self.consent
            .as_deref()
            .is_some_and(|to| to == "*" || to == work.name())
    }

    pub(crate) fn has_type(&self) -> bool {
        !self.id.version.is_empty() && !self.id.kind.is_empty()
    }

    pub(crate) fn weight(&self) -> usize {
        const BOOKKEEPING: usize = 400;
        BOOKKEEPING + self.stored.len() + self.source.as_ref().map_or(0, String::len)
    }
}

pub(crate) fn declares_type(object: &Value) -> bool {
    !text_at(object, "/apiVersion").is_empty() && !text_at(object, "/kind").is_empty()
}

pub(crate) fn too_deep(id: &ObjectId) -> Failure {
    FailureKind::Check.because(format!("{id} is nested more than {MAX_DEPTH} levels deep"))
}
