//! Files to what a hub would hold of them.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde_json::Value;
use workgen_api::{Family, Kind, WorkObject, crd, decode};
use workgen_core::json::{text_at, to_go_json};
use workgen_core::overrides::Override;
use workgen_core::{Binding, Key, ObjectId, PartBody};
use workgen_hub::Dump;
use workgen_inspect::facts::Facts;
use workgen_inspect::facts::unread::Unread;
use workgen_inspect::object::{Object, drop_nulls};

use super::{Budget, Reader};

/// The object that `dump` adds. It has the time, and tells what the hub had none of from what was not read.
pub const HEADER: (&str, &str) = ("fleet-workgen/v1", "Dump");

/// The objects that one placement selects, with its name and namespace.
pub const SELECTION: (&str, &str) = (HEADER.0, "Selection");

#[derive(Default)]
pub struct Files {
    pub dump: Dump,
    pub facts: Facts,
    families: BTreeSet<Family>,
    has_header: bool,
}

/// The newest time in an object's metadata or status. A spec may hold times that are yet to come.
fn newest_time(value: &Value) -> Option<Timestamp> {
    let of_field = |(name, field): (&String, &Value)| match field {
        _ if ["spec", "annotations", "labels", "backReportedStatus"].contains(&name.as_str()) => {
            None
        }
        Value::String(time)
            if ["Time", "Timestamp", "Heartbeat", "time"]
                .iter()
                .any(|end| name.ends_with(end)) =>
        {
            time.parse().ok()
        }
        _ => newest_time(field),
    };
    match value {
        Value::Object(fields) => fields.iter().filter_map(of_field).max(),
        Value::Array(items) => items.iter().filter_map(newest_time).max(),
        _ => None,
    }
}

pub fn read_dump(paths: &[PathBuf], warning: impl Fn(String)) -> Result<Files> {
    let mut files = Files::default();
    let each = &mut |object| files.add(object, &warning);
    Reader {
        excluded: &[],
        budget: &mut Budget::default(),
        warn: &mut |text| warning(text),
        each,
        empty_files: &mut Vec::new(),
    }
    .read(paths)?;
    files.finish()
}

static SCHEMAS: LazyLock<[Value; Kind::GENERATORS.len()]> =
    LazyLock::new(|| Kind::GENERATORS.map(crd::object_schema));

impl Files {
    pub fn add(&mut self, mut object: Object, warning: impl Fn(String)) -> Result<()> {
        let type_ = (
            text_at(&object.value, "/apiVersion"),
            text_at(&object.value, "/kind"),
        );
        if type_ == SELECTION {
            let id = ObjectId::of(&object.value);
            self.facts
                .selected
                .insert(Key::new(&id.namespace, &id.name), object.decode()?);
            return Ok(());
        }
        if type_ == HEADER {
            return self.add_header(&object);
        }
        let Some(kind) = Kind::of(type_.0, type_.1) else {
            return Ok(());
        };
        self.note_time(&object);
        self.families.insert(kind.family());
        if kind.is_generators() {
            return self.add_generators(kind, object, warning);
        }
        drop_nulls(&mut object.value);
        object.settle_metadata(kind.is_namespaced())?;
        self.facts.add(kind, &object.value.to_string());
        Ok(())
    }

    fn note_time(&mut self, object: &Object) {
        self.facts.now = self
            .facts
            .now
            .max(newest_time(&object.value).unwrap_or_default());
    }

    fn add_header(&mut self, header: &Object) -> Result<()> {
        self.note_time(header);
        self.has_header = true;
        self.facts.hub = header.decode()?;
        let names = header.value["notPermitted"]
            .as_array()
            .into_iter()
            .flatten();
        let kinds = names.filter_map(|name| Kind::ALL.iter().find(|kind| *name == kind.name()));
        self.facts
            .gaps
            .kinds
            .extend(kinds.map(|kind| (*kind, Unread::Forbidden)));
        Ok(())
    }

    fn add_generators(
        &mut self,
        kind: Kind,
        mut object: Object,
        warning: impl Fn(String),
    ) -> Result<()> {
        fill_defaults(&mut object.value, &SCHEMAS[kind as usize]);
        let key = Key::of(&object.settle_metadata(kind.is_namespaced())?);
        // Copied objects share a UID and written ones lack it, but the index tells objects apart by it.
        let metadata = &mut object.value["metadata"];
        metadata["uid"] = format!("{kind}/{key}").into();
        metadata["resourceVersion"] = "1".into();
        if metadata["generation"].is_null() {
            metadata["generation"] = 1.into();
        }
        let json = to_go_json(&object.value);
        self.facts.add(kind, &json);
        let fault = match kind.family() {
            Family::Work => decode::<WorkObject>(&json).err(),
            Family::Binding => Binding::decode(&json).err(),
            Family::Snapshot => PartBody::decode(&json).err(),
            Family::OverrideSnapshot => Override::decode(key.clone(), &json).err(),
            _ => None,
        };
        if let Some(fault) = fault {
            warning(format!("{}: {fault}", object.describe()));
        }
        let state = text_at(&object.value, "/spec/state");
        if kind.is_binding() && !["Scheduled", "Bound", "Unscheduled"].contains(&state) {
            warning(format!(
                "{}: spec.state {state:?} is not Scheduled, Bound or Unscheduled, so it is not served",
                object.describe()
            ));
        }
        if self
            .dump
            .insert((kind, key), json.clone())
            .is_some_and(|earlier| earlier != json)
        {
            warning(format!(
                "{} is there twice, and this one counts",
                object.describe()
            ));
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Self> {
        let has_stored_placement = self
            .facts
            .placements
            .values()
            .any(|placement| placement.metadata.generation > 0);
        ensure!(
            !self.dump.is_empty() || has_stored_placement,
            "the input holds no binding, snapshot, MemberCluster or Work; for the files in Git, use preview"
        );
        for &kind in Kind::ALL {
            let is_expected = !kind.is_generators() && kind != Kind::InternalMemberCluster;
            if is_expected && !self.has_header && !self.families.contains(&kind.family()) {
                self.facts.gaps.kinds.insert(kind, Unread::NotInDump);
            }
        }
        Ok(self)
    }
}

/// Drops nulls and fills in defaults wherever the schema knows the field, as the API server does.
fn fill_defaults(value: &mut Value, schema: &Value) {
    match (value, schema["properties"].as_object()) {
        (Value::Array(items), _) => items
            .iter_mut()
            .for_each(|item| fill_defaults(item, &schema["items"])),
        (Value::Object(fields), Some(properties)) => {
            fields.retain(|name, field| !field.is_null() || !properties.contains_key(name));
            for (name, property) in properties {
                match (fields.get_mut(name), property.get("default")) {
                    (Some(field), _) => fill_defaults(field, property),
                    (None, Some(default)) => drop(fields.insert(name.clone(), default.clone())),
                    (None, None) => {}
                }
            }
        }
        _ => {}
    }
}
