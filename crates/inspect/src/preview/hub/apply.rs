//! What applying a file would ask of the hub, in the way of the object's own deployer.
//!
//! A server-side apply is sent as it is, under that deployer's name, and the hub does the merging. For any other, a field
//! goes when an earlier version of the file had it, which `--base` or kubectl's annotation tells.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use workgen_core::ObjectId;

use super::managers::Applier;
use super::{LAST_APPLIED, without_bookkeeping};
use crate::facts::selected::comparable;
use crate::kinds;
use crate::kubefleet::snapshot::encode_string_data;
use crate::preview::deployers::{FLUX, add_tracking, stranded_keys};
use crate::preview::schema::Schema;
use crate::preview::{Kinds, admission, stored};

/// An object's annotations may take this much in all, and a client-side apply keeps the whole file in one.
pub const LARGEST_CLIENT_SIDE: usize = 256 << 10;

#[derive(Debug, PartialEq)]
pub enum Request {
    MergePatch(Value),
    Apply {
        manager: String,
        force: bool,
        object: Value,
    },
}

pub struct Update {
    /// `None` if the hub has the object as the file wants it.
    pub request: Option<Request>,
    /// What our model makes of the object, before the server's defaults.
    pub result: Value,
    /// The deployer keeps a copy of the file in an annotation.
    pub is_annotated: bool,
    /// The keys of a Secret that have left its file, and stay.
    pub stranded_keys: Vec<String>,
}

/// The body of a create.
pub fn creation(file: Value) -> Value {
    let mut object = without_bookkeeping(file);
    if ObjectId::of(&object).is_secret() {
        encode_string_data(&mut object);
    }
    object
}

pub fn update(live: &Value, file: Value, base: Option<Value>, kinds: &Kinds) -> Update {
    let id = ObjectId::of(live);
    let as_deployed = |mut file: Value| {
        add_tracking(&mut file, live);
        without_bookkeeping(file)
    };
    let file = as_deployed(file);
    let encoded = creation(file.clone());
    let applier = Applier::of(live, &encoded).or_else(|| Applier::of(live, &file));
    let annotated: Option<Value> = live["metadata"]["annotations"][LAST_APPLIED]
        .as_str()
        .and_then(|json| serde_json::from_str(json).ok());
    let is_annotated = applier.is_none() && annotated.is_some();
    let earlier: Vec<Value> = match &applier {
        Some(applier) => vec![without_bookkeeping(applier.last_applied(live))],
        None => base
            .into_iter()
            .chain(annotated.filter(Value::is_object))
            .map(as_deployed)
            .collect(),
    };
    let string_data = earlier.iter().map(|version| version["stringData"].clone());
    let string_data = Vec::from_iter(string_data.chain(applier.as_ref().map(Applier::string_data)));
    let stranded = string_data
        .iter()
        .flat_map(|earlier| stranded_keys(earlier, &file));
    let stranded =
        BTreeSet::from_iter(stranded.filter(|key| id.is_secret() && !live["data"][key].is_null()));

    let stored = without_bookkeeping(live.clone());
    let result = Merge {
        is_built_in: kinds::is_built_in(&id),
    }
    .of(&stored, &Vec::from_iter(&earlier), &encoded);
    // A list that is replaced loses its defaults, and those of a custom kind may be unknown.
    let was_applied = !earlier.is_empty()
        && earlier
            .iter()
            .all(|version| comparable(version.clone()) == comparable(file.clone()))
        && is_within(&encoded, &stored);
    let is_unchanged =
        was_applied || as_stored(&result, &id, kinds) == as_stored(&stored, &id, kinds);
    let request = match applier {
        _ if is_unchanged => None,
        Some(applier) => Some(Request::Apply {
            manager: applier.name.into(),
            force: applier.forces(),
            // Flux turns stringData into data itself.
            object: if applier.name == FLUX { encoded } else { file },
        }),
        None => Some(Request::MergePatch(merge_patch(&stored, &result))),
    };
    Update {
        request,
        result,
        is_annotated,
        stranded_keys: stranded.into_iter().map(String::from).collect(),
    }
}

fn as_stored(object: &Value, id: &ObjectId, kinds: &Kinds) -> Value {
    let mut object = comparable(object.clone());
    let kubefleets =
        admission::schema_of(id).filter(|_| id.group.ends_with(".kubernetes-fleet.io"));
    Schema::built_in(id)
        .into_iter()
        .for_each(|schema| stored::tidy(&mut object, schema));
    let schema = kubefleets
        .as_ref()
        .map(|(schema, _)| Schema::new(schema))
        .or_else(|| kinds.schema(id));
    schema
        .into_iter()
        .for_each(|schema| stored::fill_defaults(&mut object, schema));
    object
}

fn is_within(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(fields), Value::Object(_)) => fields
            .iter()
            .all(|(name, field)| is_within(field, &whole[name])),
        (Value::Array(items), Value::Array(all)) => {
            items.len() == all.len()
                && items
                    .iter()
                    .zip(all)
                    .all(|(item, other)| is_within(item, other))
        }
        _ => part == whole,
    }
}

#[derive(Clone, Copy)]
struct Merge {
    /// Only then are some lists merged item by item.
    is_built_in: bool,
}

/// What tells apart the items of a list that Kubernetes merges.
fn item_key(list: &str, item: &Value) -> Option<Value> {
    match list {
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets" | "webhooks" => {
            item.get("name").cloned()
        }
        "volumeMounts" => item.get("mountPath").cloned(),
        "ports" => {
            let port = item.get("containerPort")?;
            Some(
                [
                    port.clone(),
                    item["protocol"].as_str().unwrap_or("TCP").into(),
                ]
                .into(),
            )
        }
        _ => None,
    }
}

impl Merge {
    fn of(self, live: &Value, earlier: &[&Value], file: &Value) -> Value {
        let (Value::Object(live_fields), Value::Object(file_fields)) = (live, file) else {
            return file.clone();
        };
        let within = |name: &str| {
            earlier
                .iter()
                .filter_map(|version| version.get(name))
                .collect::<Vec<_>>()
        };
        let mut result = Map::new();
        for (name, field) in live_fields
            .iter()
            .filter(|(name, _)| !file_fields.contains_key(*name))
        {
            match within(name) {
                versions if versions.is_empty() => drop(result.insert(name.clone(), field.clone())),
                // Others have entries in these too.
                versions
                    if ["labels", "annotations", "data"].contains(&name.as_str())
                        && field.is_object() =>
                {
                    result.insert(name.clone(), self.of(field, &versions, &Map::new().into()));
                }
                _ => {}
            }
        }
        for (name, field) in file_fields.iter().filter(|(_, field)| !field.is_null()) {
            let merged = match (&live[name], field) {
                // Another type of strategy can't keep the defaults of this one.
                (old, new)
                    if self.is_built_in
                        && name == "strategy"
                        && new["type"].is_string()
                        && old["type"] != new["type"] =>
                {
                    None
                }
                (Value::Array(old), Value::Array(new)) if self.is_built_in => {
                    self.of_list(name, old, &within(name), new)
                }
                (old, new) => Some(self.of(old, &within(name), new)),
            };
            result.insert(name.clone(), merged.unwrap_or_else(|| field.clone()));
        }
        result.into()
    }

    /// `None` for a list that is replaced whole.
    fn of_list(
        self,
        name: &str,
        live: &[Value],
        earlier: &[&Value],
        file: &[Value],
    ) -> Option<Value> {
        let keys = |items: &[Value]| {
            items
                .iter()
                .map(|item| item_key(name, item))
                .collect::<Option<Vec<_>>>()
        };
        let (live_keys, file_keys) = (keys(live)?, keys(file)?);
        let earlier: Vec<_> = earlier
            .iter()
            .map(|version| version.as_array())
            .collect::<Option<_>>()?;
        let earlier_items = |key: &Value| {
            let items = earlier.iter().flat_map(|items| items.iter());
            items
                .filter(|item| item_key(name, item).as_ref() == Some(key))
                .collect::<Vec<_>>()
        };
        let merged = file.iter().zip(&file_keys).map(|(item, key)| {
            match live_keys.iter().position(|known| known == key) {
                Some(position) => self.of(&live[position], &earlier_items(key), item),
                None => item.clone(),
            }
        });
        let mut items: Vec<_> = merged.collect();
        for (position, key) in live_keys.iter().enumerate() {
            if !file_keys.contains(key) && earlier_items(key).is_empty() {
                items.insert(position.min(items.len()), live[position].clone());
            }
        }
        Some(items.into())
    }
}

fn merge_patch(from: &Value, to: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (from, to) else {
        return to.clone();
    };
    let removed = old
        .keys()
        .filter(|name| !new.contains_key(*name))
        .map(|name| (name.clone(), Value::Null));
    let changed = new
        .iter()
        .filter(|(name, field)| old.get(*name) != Some(field));
    removed
        .chain(changed.map(|(name, field)| (name.clone(), merge_patch(&from[name], field))))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn settings(data: Value) -> Value {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c", "namespace": "n"}, "data": data})
    }

    fn patch(live: &Value, file: Value, base: Option<Value>) -> Option<Value> {
        update(live, file, base, &Kinds::default())
            .request
            .map(|request| match request {
                Request::MergePatch(patch) => patch,
                Request::Apply { manager, force, .. } => {
                    json!({"manager": manager, "force": force})
                }
            })
    }

    #[test]
    fn a_field_goes_only_if_an_earlier_version_had_it() {
        let (earlier, file) = (
            settings(json!({"a": "1", "b": "2"})),
            settings(json!({"a": "1"})),
        );
        let live = settings(json!({"a": "1", "b": "2", "others": "3"}));
        let mut annotated = live.clone();
        annotated["metadata"]["annotations"] = json!({LAST_APPLIED: earlier.to_string()});
        assert_eq!(patch(&live, file.clone(), None), None);
        for (live, base) in [(&live, Some(earlier.clone())), (&annotated, None)] {
            assert_eq!(
                patch(live, file.clone(), base),
                Some(json!({"data": {"b": null}})),
                "{live}"
            );
            assert_eq!(patch(live, earlier.clone(), None), None);
        }
    }

    #[test]
    fn the_manager_that_owns_the_file_applies_it() {
        let owning = |manager: &str, operation: &str, keys: &[&str]| {
            let keys: Value = keys
                .iter()
                .map(|key| (format!("f:{key}"), json!({})))
                .collect();
            json!({"manager": manager, "operation": operation, "fieldsV1": {"f:data": keys}})
        };
        let applied = |manager: &str, force| json!({"manager": manager, "force": force});
        let merged = json!({"data": {"a": "new"}});
        for (managers, expected) in [
            (
                vec![owning("kubectl", "Apply", &["a", "b"])],
                applied("kubectl", false),
            ),
            (
                vec![
                    owning(FLUX, "Apply", &["a"]),
                    owning("other", "Apply", &["others"]),
                ],
                applied(FLUX, true),
            ),
            (
                vec![
                    owning("helm", "Apply", &["gone"]),
                    owning("kubectl-edit", "Update", &["a", "b"]),
                ],
                applied("helm", false),
            ),
            (
                vec![owning("ci", "Apply", &["a", "b"])],
                applied("ci", false),
            ),
            (
                vec![
                    owning("helm", "Update", &["a", "b"]),
                    owning("other", "Apply", &["others"]),
                ],
                merged,
            ),
        ] {
            let mut live = settings(json!({"a": "1", "b": "2", "others": "3"}));
            live["metadata"]["managedFields"] = managers.into();
            assert_eq!(
                patch(&live, settings(json!({"a": "new", "b": "2"})), None),
                Some(expected),
                "{live}"
            );
            assert_eq!(
                patch(&live, settings(json!({"a": "1", "b": "2"})), None),
                None,
                "{live}"
            );
        }
    }

    #[test]
    fn containers_merge_by_name_and_keep_what_others_have_added() {
        let deployment = |containers: Value| {
            let spec = json!({"template": {"spec": {"containers": containers}}});
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "d"}, "spec": spec})
        };
        let web = |image: &str, cpu: Value| json!({"name": "web", "image": image, "resources": {"limits": {"cpu": cpu}}});
        let (proxy, old) = (
            json!({"name": "proxy", "image": "p:1"}),
            json!({"name": "old", "image": "o:1"}),
        );
        let live = deployment(json!([proxy, web("w:1", json!("500m")), old]));
        assert_eq!(
            patch(&live, deployment(json!([web("w:1", json!(0.5))])), None),
            None
        );
        let (base, new) = (
            deployment(json!([web("w:1", json!("500m")), old])),
            web("w:2", json!("500m")),
        );
        let patch = patch(&live, deployment(json!([new])), Some(base)).unwrap();
        assert_eq!(
            patch["spec"]["template"]["spec"]["containers"],
            json!([proxy, new])
        );
    }

    #[test]
    fn a_field_that_leaves_a_replaced_list_is_a_change_and_a_default_is_not() {
        let placement = |selector: Value| {
            let api_version = "placement.kubernetes-fleet.io/v1beta1";
            json!({"apiVersion": api_version, "kind": "ResourcePlacement", "metadata": {"name": "p"}, "spec": {"resourceSelectors": [selector]}})
        };
        let live = placement(
            json!({"kind": "Secret", "name": "s", "selectionScope": "NamespaceWithResources"}),
        );
        assert_eq!(
            patch(
                &live,
                placement(json!({"kind": "Secret", "name": "s"})),
                None
            ),
            None
        );
        assert!(patch(&live, placement(json!({"kind": "Secret"})), None).is_some());
    }
}
