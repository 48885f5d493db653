//! The objects that a hub would hold once some files are applied. They are kept as text, which takes a tenth of the memory.

use std::{
    collections::{BTreeMap, HashSet},
    rc::Rc,
};

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;
use workgen_core::{ObjectId, json::text_at};

use super::{
    Options,
    diagnostics::{Diagnostics, Severity},
    versions::Kinds,
};
use crate::object::{Location, Object};

/// Who has judged an object.
#[derive(Clone, PartialEq, Eq)]
pub enum Origin {
    /// Nobody, so our model of the hub does.
    Files,
    /// The hub holds it so already.
    Hub,
    /// The hub would store it so.
    DryRun,
    /// The hub refuses it, for this reason.
    Refused(String),
}

#[derive(Clone)]
pub struct Entry {
    json: Rc<str>,
    pub at: Location,
    pub origin: Origin,
    /// It is in `default` only because nothing named a namespace.
    pub lacks_namespace: bool,
    /// SOPS has encrypted its values.
    pub is_encrypted: bool,
}

impl Entry {
    pub fn new(object: &Value, at: Location, origin: Origin) -> Self {
        Self {
            json: object.to_string().into(),
            at,
            origin,
            lacks_namespace: false,
            is_encrypted: false,
        }
    }

    pub fn with_origin(&self, origin: Origin) -> Self {
        Self {
            origin,
            ..self.clone()
        }
    }

    pub fn replace(&mut self, object: &Value) {
        self.json = object.to_string().into();
    }

    pub fn value(&self) -> Value {
        // We wrote this text ourselves, within the parser's depth limit.
        serde_json::from_str(&self.json).unwrap_or_default()
    }

    pub fn open(&self) -> Object {
        Object {
            value: self.value(),
            at: self.at.clone(),
        }
    }

    /// In bytes of JSON.
    pub fn size(&self) -> usize {
        self.json.len()
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.json == other.json
    }

    /// Whether its text is what an API server has stored, or would.
    pub fn is_stored(&self) -> bool {
        matches!(self.origin, Origin::Hub | Origin::DryRun)
    }
}

/// By identity, which has no version.
pub type Objects = BTreeMap<ObjectId, Entry>;

pub fn identity(id: &ObjectId) -> ObjectId {
    ObjectId {
        version: String::new(),
        ..id.clone()
    }
}

/// Objects as they are read. Their namespaces can be settled only once all CRDs and placements are known.
pub struct Input {
    entries: Vec<Entry>,
    kinds: Kinds,
    /// Without a CRD, only a placement's selectors tell that a custom kind takes no namespace.
    selected_at_cluster_scope: HashSet<String>,
}

impl Input {
    pub fn new(options: &Options) -> Self {
        Self {
            entries: Vec::new(),
            kinds: options.hub_kinds.clone(),
            selected_at_cluster_scope: HashSet::new(),
        }
    }

    pub fn add(&mut self, Object { value, at }: Object) {
        self.kinds.learn_from(&value);
        if value["kind"] == "ClusterResourcePlacement"
            && let Some(selectors) = value["spec"]["resourceSelectors"].as_array()
            && selectors
                .iter()
                .all(|each| each["selectionScope"] != "NamespaceWithResourceSelectors")
        {
            self.selected_at_cluster_scope
                .extend(selectors.iter().map(|each| text_at(each, "/kind").into()));
        }
        self.entries.push(Entry::new(&value, at, Origin::Files));
    }

    pub fn settle(self, options: &Options, diagnostics: &mut Diagnostics) -> Result<Objects> {
        let mut objects = Objects::new();
        for entry in self.entries {
            let mut object = entry.open();
            let mut warn = |text: String| diagnostics.add(Severity::Warning, text);
            if let Some(why) = why_skipped(&object.value) {
                warn(format!("{}: skipped, as {why}", object.at));
                continue;
            }
            let id = ObjectId::of(&object.value);
            let may_be_namespaced = options.namespace.is_some()
                && !id.kind.starts_with("Cluster")
                && !self.selected_at_cluster_scope.contains(&id.kind);
            let is_namespaced = self
                .kinds
                .is_namespaced(&id)
                .unwrap_or(!id.namespace.is_empty() || may_be_namespaced);
            let mut lacks_namespace = is_namespaced && id.namespace.is_empty();
            if let (true, Some(namespace), Some(Value::Object(metadata))) = (
                lacks_namespace,
                &options.namespace,
                object.value.get_mut("metadata"),
            ) {
                metadata.insert("namespace".into(), namespace.as_str().into());
                lacks_namespace = false;
            }
            object.settle_metadata(is_namespaced)?;
            let is_encrypted = take_off_sops(&mut object.value);
            if is_encrypted {
                warn(format!(
                    "{} is encrypted with SOPS, so its values are not checked",
                    object.describe()
                ));
            }
            let settled = Entry {
                lacks_namespace,
                is_encrypted,
                ..Entry::new(&object.value, entry.at, Origin::Files)
            };
            let id = identity(&ObjectId::of(&object.value));
            if let Some(earlier) = objects
                .get(&id)
                .filter(|earlier| !earlier.is_same_as(&settled))
            {
                warn(format!(
                    "{} is also at {}, and this one counts",
                    object.describe(),
                    earlier.at
                ));
            }
            objects.insert(id, settled);
        }
        Ok(objects)
    }
}

fn is_ciphertext(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.starts_with("ENC["))
}

fn why_skipped(object: &Value) -> Option<String> {
    let (kind, metadata) = (&object["kind"], &object["metadata"]);
    if is_ciphertext(kind) || is_ciphertext(&metadata["name"]) {
        return Some("SOPS has encrypted even its name".into());
    }
    let is_unnamed = metadata["name"].is_null() && metadata["generateName"].is_string();
    is_unnamed.then(|| {
        format!(
            "a {} with generateName has no name before it is created",
            text_at(object, "/kind")
        )
    })
}

/// Gives the object the shape that it has once it is decrypted on its way to the hub. Says whether it was encrypted.
fn take_off_sops(object: &mut Value) -> bool {
    if !is_ciphertext(&object["sops"]["mac"]) {
        return false;
    }
    object.as_object_mut().map(|fields| fields.remove("sops"));
    if object["kind"] == "Secret"
        && let Some(Value::Object(data)) = object.get_mut("data")
    {
        for value in data.values_mut().filter(|value| is_ciphertext(value)) {
            *value = BASE64_STANDARD.encode(value.to_string()).into();
        }
    }
    true
}
