//! Files to what a hub would hold of them.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde_json::Value;
use workgen_api::{Kind, Resource, WorkObject, crd, decode};
use workgen_core::{
    Binding, Key, PartBody,
    json::{text_at, to_go_json},
    overrides::Override,
};
use workgen_hub::Dump;
use workgen_inspect::{
    facts::Facts,
    object::{Object, drop_nulls},
};

use super::{Budget, Reader};
use crate::Unread;

/// The object that `dump` adds. It has the time, and tells what the hub had none of from what was not read.
pub const HEADER: (&str, &str) = ("fleet-workgen/v1", "Dump");

/// The objects that one placement selects, with its name and namespace.
pub const SELECTION: (&str, &str) = (HEADER.0, "Selection");

pub struct Files {
    pub dump: Dump,
    pub surroundings: Facts,
    /// What `dump` could not read.
    pub unread: BTreeMap<&'static str, Unread>,
}

/// The newest time in an object's metadata or status. A spec may hold times that are yet to come.
fn newest_time(value: &Value) -> Option<Timestamp> {
    let of_field = |(name, field): (&String, &Value)| match field {
        _ if ["spec", "annotations", "labels", "backReportedStatus"].contains(&name.as_str()) => None,
        Value::String(time) if ["Time", "Timestamp", "Heartbeat", "time"].iter().any(|end| name.ends_with(end)) => {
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
    let schemas = Kind::ALL.map(crd::object_schema);
    let (mut dump, mut surroundings, mut unread) = (Dump::new(), Facts::default(), BTreeMap::new());
    let (mut families, mut has_header) = (BTreeSet::new(), false);
    let each = &mut |mut object: Object| {
        let (api_version, kind) = (text_at(&object.value, "/apiVersion"), text_at(&object.value, "/kind"));
        let (resource, known) = (Resource::of(api_version, kind), Kind::of(api_version, kind));
        if (api_version, kind) == SELECTION {
            let placement =
                Key::new(text_at(&object.value, "/metadata/namespace"), text_at(&object.value, "/metadata/name"));
            surroundings.selected.insert(placement, object.decode()?);
            return Ok(());
        } else if (api_version, kind) == HEADER {
            has_header = true;
            surroundings.hub = object.decode()?;
            let listed = |resource: &Resource| {
                object.value["notPermitted"].as_array().is_some_and(|kinds| kinds.contains(&resource.kind.into()))
            };
            unread.extend(Resource::all().filter(listed).map(|resource| (resource.kind, Unread::Forbidden)));
        } else if resource.is_none() {
            return Ok(());
        }
        surroundings.now = surroundings.now.max(newest_time(&object.value).unwrap_or_default());
        let Some(resource) = resource else { return Ok(()) };
        families.insert(resource.family());
        let Some(kind) = known else {
            drop_nulls(&mut object.value);
            object.settle_metadata(resource.is_namespaced())?;
            surroundings.add(resource, &object.value.to_string());
            return Ok(());
        };
        fill_defaults(&mut object.value, &schemas[kind as usize]);
        let key = Key::of(&object.settle_metadata(kind.is_namespaced())?);
        // Copied objects share a UID and written ones lack it, but the index tells objects apart by it.
        let metadata = &mut object.value["metadata"];
        (metadata["uid"], metadata["resourceVersion"]) = (format!("{kind}/{key}").into(), "1".into());
        if metadata["generation"].is_null() {
            metadata["generation"] = 1.into();
        }
        let json = to_go_json(&object.value);
        surroundings.add(resource, &json);
        let fault = match kind {
            Kind::MemberCluster => None,
            Kind::Work => decode::<WorkObject>(&json).err(),
            Kind::ClusterResourceBinding | Kind::ResourceBinding => Binding::decode(&json).err(),
            Kind::ClusterResourceSnapshot | Kind::ResourceSnapshot => PartBody::decode(&json).err(),
            _ => Override::decode(key.clone(), &json).err(),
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
        if dump.insert((kind, key), json.clone()).is_some_and(|earlier| earlier != json) {
            warning(format!("{} is there twice, and this one counts", object.describe()));
        }
        Ok(())
    };
    Reader { excluded: &[], budget: &mut Budget::default(), warn: &mut |text| warning(text), each }.read(paths)?;
    ensure!(
        !dump.is_empty() || surroundings.placements.values().any(|placement| placement.metadata.generation > 0),
        "the input holds no binding, snapshot, MemberCluster or Work; for the files in Git, use preview"
    );
    for resource in
        Resource::RELATED.into_iter().filter(|resource| !has_header && !families.contains(resource.family()))
    {
        surroundings.unread.insert(resource.family().into(), "none is in the dump".into());
    }
    Ok(Files { dump, surroundings, unread })
}

/// Drops nulls and fills in defaults wherever the schema knows the field, as the API server does.
fn fill_defaults(value: &mut Value, schema: &Value) {
    match (value, schema["properties"].as_object()) {
        (Value::Array(items), _) => items.iter_mut().for_each(|item| fill_defaults(item, &schema["items"])),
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
