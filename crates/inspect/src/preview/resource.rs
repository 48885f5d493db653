//! A manifest on its way from Git, through the hub, into a snapshot.

use std::rc::Rc;

use serde_json::Value;
use workgen_api::Labels;
use workgen_core::{ObjectId, envelope_kind};

use super::{
    diagnostics::{Faults, Severity},
    schema::{FaultKind, Schema},
    stored,
    versions::Kinds,
};
use crate::{
    kinds,
    object::{Location, Object},
    snapshot,
};

pub struct Forms {
    /// As a snapshot would hold it, if the API server had no defaults.
    pub written: Value,
    pub stored: Value,
}

pub struct Resource {
    /// In the version of the snapshot.
    pub id: ObjectId,
    pub labels: Labels,
    pub forms: Rc<Forms>,
    pub at: Location,
    pub faults: Faults,
    /// It is in `default` only because nothing named a namespace.
    pub lacks_namespace: bool,
}

impl Resource {
    pub fn new(object: Object, mut labels: Labels, mut faults: Faults, kinds: &Kinds) -> Self {
        let (described, Object { value: mut written, at }) = (object.describe(), object);
        let mut id = ObjectId::of(&written);
        let mut add = |severity, text: &str| faults.0.push((severity, format!("{described}: {text}")));
        let found = kinds.schema(&id).map(|schema| schema.faults(&written)).unwrap_or_default();
        found.iter().for_each(|fault| add(severity_of(fault.kind, &id), &fault.text));
        if let Some(why) = kinds.why_unserved(&id) {
            add(Severity::Error, &why);
        } else if !id.namespace.is_empty()
            && let Some(preferred) = kinds.convert_to_preferred(&mut written)
        {
            let text = format!(
                "KubeFleet reads it in the hub's preferred version, {preferred}, and only an override that selects that version reaches it"
            );
            add(Severity::Warning, &text);
            id = ObjectId::of(&written);
        }
        // The hub does not look into an envelope, but the member will.
        for entry in envelope_kind(&id).and(written["data"].as_object()).into_iter().flat_map(|data| data.values()) {
            let entry_id = ObjectId::of(entry);
            let found = Schema::built_in(&entry_id).map(|schema| schema.faults(entry)).unwrap_or_default();
            let wrong = found.iter().filter(|fault| fault.kind == FaultKind::WrongType);
            wrong.for_each(|fault| add(Severity::Warning, &format!("in {entry_id}, {}", fault.text)));
        }
        snapshot::strip(&mut written, &id);
        Schema::built_in(&id).into_iter().for_each(|schema| stored::tidy(&mut written, schema));
        let mut stored = written.clone();
        kinds.schema(&id).into_iter().for_each(|schema| stored::fill_defaults(&mut stored, schema));
        labels.extend(id.is_namespace().then(|| (snapshot::NAMESPACE_LABEL.into(), id.name.clone())));
        Self { id, labels, forms: Rc::new(Forms { written, stored }), at, faults, lacks_namespace: false }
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
