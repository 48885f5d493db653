//! Files to what a hub would hold of them.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use workgen_api::{Kind, Metadata, WorkObject, crd, decode};
use workgen_controller::Dump;
use workgen_core::{
    Binding, Key, PartBody,
    json::{text_at, to_go_json},
    overrides::Override,
    validate::{is_label_key, is_label_value, is_name, is_namespace},
};

use super::{Object, drop_nulls};
use crate::output::warning;

pub fn read_dump(paths: &[PathBuf]) -> Result<Dump> {
    let schemas = Kind::ALL.map(crd::object_schema);
    let mut dump = Dump::new();
    super::read(paths, |mut object| {
        let Some(kind) = Kind::of(text_at(&object.value, "/apiVersion"), text_at(&object.value, "/kind")) else {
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
        let fault = match kind {
            Kind::MemberCluster => None,
            Kind::Work => decode::<WorkObject>(&json).err(),
            Kind::ClusterResourceBinding | Kind::ResourceBinding => Binding::decode(&json).err(),
            Kind::ClusterResourceSnapshot | Kind::ResourceSnapshot => PartBody::decode(&json).err(),
            _ => Override::decode(key.clone(), &json).err(),
        };
        if let Some(fault) = fault {
            warning(format_args!("{}: {fault}", object.describe()));
        }
        let state = text_at(&object.value, "/spec/state");
        if kind.is_binding() && !["Scheduled", "Bound", "Unscheduled"].contains(&state) {
            warning(format_args!(
                "{}: spec.state {state:?} is not Scheduled, Bound or Unscheduled, so it is not served",
                object.describe()
            ));
        }
        if dump.insert((kind, key), json.clone()).is_some_and(|earlier| earlier != json) {
            warning(format_args!("{} is there twice, and this one counts", object.describe()));
        }
        Ok(())
    })?;
    ensure!(
        !dump.is_empty(),
        "the input holds no binding, snapshot, MemberCluster or Work; for the files in Git, use preview"
    );
    Ok(dump)
}

impl Object {
    /// Checks the metadata, and gives the object the namespace that `kubectl apply` would.
    pub fn settle_metadata(&mut self, namespaced: bool) -> Result<Metadata> {
        #[derive(Deserialize)]
        struct WithMetadata {
            metadata: Metadata,
        }
        self.value.get_mut("metadata").into_iter().for_each(drop_nulls);
        let mut metadata = self.decode::<WithMetadata>()?.metadata;
        ensure!(!metadata.name.is_empty(), "{}: metadata.name is missing", self.describe());
        let is_kubefleets = text_at(&self.value, "/apiVersion").contains(".kubernetes-fleet.io/");
        ensure!(!is_kubefleets || is_name(&metadata.name), "{}: metadata.name is not a valid name", self.describe());
        let is_bad_namespace = self.value["kind"] == "Namespace" && !is_namespace(&metadata.name);
        ensure!(!is_bad_namespace, "{}: metadata.name is not a valid name", self.describe());
        if let Some((key, _)) = metadata.labels.iter().find(|(key, value)| !is_label_key(key) || !is_label_value(value))
        {
            bail!("{}: the label {key:?} has an invalid key or value", self.describe());
        }
        match (namespaced, metadata.namespace.as_str()) {
            (false, _) => metadata.namespace.clear(),
            (true, "") => metadata.namespace = "default".into(),
            (true, given) => {
                ensure!(is_namespace(given), "{}: metadata.namespace is not a valid name", self.describe())
            }
        }
        if let Some(fields) = self.value["metadata"].as_object_mut() {
            fields.remove("namespace");
            fields.extend(namespaced.then(|| ("namespace".into(), metadata.namespace.as_str().into())));
        }
        Ok(metadata)
    }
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
