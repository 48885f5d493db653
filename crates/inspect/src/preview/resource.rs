//! A manifest on its way from Git, through the hub, into a snapshot.

use std::rc::Rc;

use serde_json::Value;
use workgen_api::Labels;
use workgen_core::{ObjectId, envelope_kind, json::to_go_json};

use super::{
    diagnostics::{Faults, Severity},
    objects::{Entry, Origin},
    schema::{FaultKind, Schema},
    stored,
    versions::{Kinds, convert},
};
use crate::{
    kinds,
    kubefleet::snapshot,
    object::{Location, drop_nulls},
};

/// An object in one version, as JSON.
pub struct Forms {
    /// As a snapshot would hold it, if the API server had no defaults.
    written: Box<str>,
    stored: Box<str>,
}

impl Forms {
    fn new(written: &Value, is_stored: bool, kinds: &Kinds) -> Rc<Self> {
        let mut stored = written.clone();
        let schema = kinds.schema(&ObjectId::of(written)).filter(|_| !is_stored);
        schema
            .into_iter()
            .for_each(|schema| stored::fill_defaults(&mut stored, schema));
        Rc::new(Self {
            written: written.to_string().into(),
            stored: to_go_json(&stored).into(),
        })
    }

    pub fn written(&self) -> Value {
        serde_json::from_str(&self.written).unwrap_or_default()
    }

    pub fn stored(&self) -> Value {
        serde_json::from_str(&self.stored).unwrap_or_default()
    }

    pub fn stored_json(&self) -> &str {
        &self.stored
    }
}

pub struct Resource {
    /// In the version in which it is written.
    pub id: ObjectId,
    pub labels: Labels,
    pub forms: Rc<Forms>,
    pub at: Location,
    pub faults: Faults,
    pub lacks_namespace: bool,
    /// The change does not touch it.
    pub is_on_the_hub: bool,
    is_stored: bool,
    /// Where a custom kind has a null that server-side apply would keep, and client-side apply would not.
    pub doubtful_nulls: Vec<String>,
}

impl Resource {
    pub fn new(
        mut written: Value,
        entry: &Entry,
        mut labels: Labels,
        mut faults: Faults,
        kinds: &Kinds,
    ) -> Self {
        let (id, is_stored) = (ObjectId::of(&written), entry.is_stored());
        let mut doubtful_nulls = Vec::new();
        if !is_stored && envelope_kind(&id).is_none() {
            if !kinds::is_built_in(&id) {
                find_free_form_nulls(&written, kinds.schema(&id), "", &mut doubtful_nulls);
            }
            drop_nulls(&mut written);
        }
        let mut add = |severity, text: &str| {
            faults
                .0
                .push((severity, format!("{}: {id}: {text}", entry.at)))
        };
        if entry.origin == Origin::Files && !entry.is_encrypted {
            let found = kinds
                .schema(&id)
                .map(|schema| schema.faults(&written))
                .unwrap_or_default();
            found
                .iter()
                .for_each(|fault| add(severity_of(fault.kind, &id), &fault.text));
            kinds
                .why_unserved(&id)
                .inspect(|why| add(Severity::Error, why));
        }
        // The hub does not look into an envelope, but the member will.
        for inner in envelope_kind(&id)
            .and(written["data"].as_object())
            .into_iter()
            .flat_map(|data| data.values())
        {
            let inner_id = ObjectId::of(inner);
            let found = Schema::built_in(&inner_id)
                .map(|schema| schema.faults(inner))
                .unwrap_or_default();
            let wrong = found
                .iter()
                .filter(|fault| fault.kind == FaultKind::WrongType);
            wrong.for_each(|fault| {
                add(Severity::Warning, &format!("in {inner_id}, {}", fault.text))
            });
        }
        snapshot::strip(&mut written, &id);
        Schema::built_in(&id)
            .filter(|_| !is_stored)
            .into_iter()
            .for_each(|schema| stored::tidy(&mut written, schema));
        labels.extend(
            id.is_namespace()
                .then(|| (snapshot::NAMESPACE_LABEL.into(), id.name.clone())),
        );
        let (forms, at) = (Forms::new(&written, is_stored, kinds), entry.at.clone());
        Self {
            id,
            labels,
            forms,
            at,
            faults,
            lacks_namespace: entry.lacks_namespace,
            is_on_the_hub: entry.origin == Origin::Hub,
            is_stored,
            doubtful_nulls,
        }
    }

    pub fn in_version(&self, version: &str, kinds: &Kinds) -> Rc<Forms> {
        if version == self.id.version {
            return self.forms.clone();
        }
        let mut written = self.forms.written();
        convert(&mut written, version);
        Forms::new(&written, self.is_stored, kinds)
    }
}

/// `schema` is `None` where the object is free-form.
fn find_free_form_nulls(
    value: &Value,
    schema: Option<Schema>,
    pointer: &str,
    found: &mut Vec<String>,
) {
    match value {
        Value::Null if schema.is_none_or(|schema| schema.node["nullable"] == true) => {
            found.push(pointer.into())
        }
        Value::Array(items) => {
            for (at, item) in items.iter().enumerate().filter(|(_, item)| !item.is_null()) {
                find_free_form_nulls(
                    item,
                    schema.map(Schema::item),
                    &format!("{pointer}/{at}"),
                    found,
                );
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                let pointer = format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"));
                find_free_form_nulls(
                    field,
                    schema.and_then(|schema| schema.field(name)),
                    &pointer,
                    found,
                );
            }
        }
        _ => {}
    }
}

/// The hub may be newer than our schemas, and Kubernetes fills in some fields that its schemas call required.
fn severity_of(fault: FaultKind, id: &ObjectId) -> Severity {
    match fault {
        FaultKind::UnknownField => Severity::Warning,
        FaultKind::Rule if kinds::is_built_in(id) => Severity::Warning,
        FaultKind::Rule | FaultKind::WrongType => Severity::Error,
    }
}
