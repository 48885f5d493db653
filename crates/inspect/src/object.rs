//! An object that was read from a file.

use std::{fmt, rc::Rc};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use workgen_api::Metadata;
use workgen_core::{
    ObjectId,
    json::text_at,
    validate::{is_label_key, is_label_value, is_name, is_namespace},
};

#[derive(Clone, Debug, Serialize)]
pub struct Location {
    pub file: Rc<str>,
    pub line: usize,
}

impl Location {
    /// For an object that is in no file.
    pub fn on_the_hub() -> Self {
        Self {
            file: "on the hub".into(),
            line: 0,
        }
    }

    /// Every message about a place in a file starts with `FILE:LINE: `.
    pub fn leading(message: &str) -> Option<Self> {
        let (file, line) = message.split_once(": ")?.0.rsplit_once(':')?;
        Some(Self {
            file: file.into(),
            line: line.parse().ok()?,
        })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.line == 0 {
            f.write_str(&self.file)
        } else {
            write!(f, "{}:{}", self.file, self.line)
        }
    }
}

/// One Kubernetes object, with `apiVersion` and `kind`.
pub struct Object {
    pub value: Value,
    pub at: Location,
}

impl Object {
    pub fn describe(&self) -> String {
        format!("{}: {}", self.at, ObjectId::of(&self.value))
    }

    pub fn decode<T: DeserializeOwned>(&self) -> Result<T> {
        workgen_api::decode(&self.value.to_string()).with_context(|| self.describe())
    }

    /// Checks the metadata, and gives the object the namespace that `kubectl apply` would.
    pub fn settle_metadata(&mut self, namespaced: bool) -> Result<Metadata> {
        #[derive(Deserialize)]
        struct WithMetadata {
            metadata: Metadata,
        }
        self.value
            .get_mut("metadata")
            .into_iter()
            .for_each(drop_nulls);
        let mut metadata = self.decode::<WithMetadata>()?.metadata;
        ensure!(
            !metadata.name.is_empty(),
            "{}: metadata.name is missing",
            self.describe()
        );
        let is_kubefleets = text_at(&self.value, "/apiVersion").contains(".kubernetes-fleet.io/");
        ensure!(
            !is_kubefleets || is_name(&metadata.name),
            "{}: metadata.name is not a valid name",
            self.describe()
        );
        let is_bad_namespace = self.value["kind"] == "Namespace" && !is_namespace(&metadata.name);
        ensure!(
            !is_bad_namespace,
            "{}: metadata.name is not a valid name",
            self.describe()
        );
        if let Some((key, _)) = metadata
            .labels
            .iter()
            .find(|(key, value)| !is_label_key(key) || !is_label_value(value))
        {
            bail!(
                "{}: the label {key:?} has an invalid key or value",
                self.describe()
            );
        }
        match (namespaced, metadata.namespace.as_str()) {
            (false, _) => metadata.namespace.clear(),
            (true, "") => metadata.namespace = "default".into(),
            (true, given) => {
                ensure!(
                    is_namespace(given),
                    "{}: metadata.namespace is not a valid name",
                    self.describe()
                )
            }
        }
        if let Some(fields) = self.value["metadata"].as_object_mut() {
            fields.remove("namespace");
            fields.extend(
                namespaced.then(|| ("namespace".into(), metadata.namespace.as_str().into())),
            );
        }
        Ok(metadata)
    }
}

/// Drops null fields, as the API server does from all but free-form parts of an object.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            for (name, field) in fields {
                match (name.as_str(), field) {
                    ("value", _) => {}
                    (
                        "labels" | "annotations" | "matchLabels" | "data" | "stringData",
                        Value::Object(entries),
                    ) => {
                        entries
                            .values_mut()
                            .filter(|entry| entry.is_null())
                            .for_each(|entry| *entry = "".into());
                    }
                    (_, field) => drop_nulls(field),
                }
            }
        }
        _ => {}
    }
}
