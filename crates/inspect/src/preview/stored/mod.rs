//! What the API server stores of a manifest. A test holds this model to a real one.

mod defaults;
pub mod quantity;

use serde_json::{Map, Value};

use super::schema::Schema;

/// Calls `visit` on each value before its children, so that what it adds is visited too.
fn walk(value: &mut Value, schema: Schema, visit: &impl Fn(&mut Value, Schema)) {
    visit(value, schema);
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| walk(item, schema.item(), visit)),
        Value::Object(fields) => {
            for (name, field) in fields {
                schema
                    .field(name)
                    .into_iter()
                    .for_each(|schema| walk(field, schema, visit));
            }
        }
        _ => {}
    }
}

/// Drops the empty values that a built-in kind does not keep, and respells its quantities.
pub fn tidy(object: &mut Value, schema: Schema) {
    walk(object, schema, &|value, schema| match value {
        _ if schema.name == "Quantity" => quantity::respell(value),
        Value::Object(fields) => fields.retain(|name, field| !is_dropped(schema, name, field)),
        _ => {}
    });
}

/// Go drops a field's zero value unless the field is a pointer, and schemas don't say which are. Most booleans and
/// numbers are, and most strings are not.
fn is_dropped(parent: Schema, name: &str, value: &Value) -> bool {
    const PLAIN: &str = "hostNetwork hostPID hostIPC readOnly stdin stdinOnce tty paused publishNotReadyAddresses \
        globalDefault minReadySeconds hostPort nodePort";
    const POINTERS: &str =
        "storageClassName runtimeClassName ingressClassName volumeAttributesClassName appProtocol";
    let Some(schema) = parent
        .property(name)
        .filter(|_| parent.required().all(|required| required != name))
    else {
        return false;
    };
    let is_in = |list: &str| list.split(' ').any(|listed| listed == name);
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => {
            entries.is_empty() && schema.node.get("additionalProperties").is_some()
        }
        Value::String(text) => {
            text.is_empty()
                && schema.node["type"] == "string"
                && (!is_in(POINTERS) || parent.name == "PersistentVolumeSpec")
        }
        _ if *value != false && *value != 0 => false,
        _ => match parent.name {
            "Probe" => name != "terminationGracePeriodSeconds",
            "CSIVolumeSource" | "AzureDiskVolumeSource" => false,
            _ => is_in(PLAIN),
        },
    }
}

/// Adds a built-in kind's defaults, or those that a CRD's schema declares.
pub fn fill_defaults(object: &mut Value, schema: Schema) {
    walk(object, schema, &|value, schema| {
        let declared = schema.node["properties"].as_object().into_iter().flatten();
        let declared: Map<_, _> = declared
            .filter_map(|(name, of)| Some((name.clone(), of.get("default")?.clone())))
            .collect();
        defaults::fill(value, declared.into());
        if value.is_object() {
            defaults::apply(schema.name, value);
        }
    });
}

/// Whether something that no file tells of may supply this path on a hub.
pub fn depends_on_the_hub(kind: &str, object: &Value, path: &[String]) -> bool {
    const UNMODELLED_VOLUMES: [&str; 4] = ["azureDisk", "iscsi", "rbd", "scaleIO"];
    let path: Vec<_> = path.iter().map(String::as_str).collect();
    match (kind, &path[..]) {
        ("PersistentVolumeClaim", ["spec", "storageClassName"])
        | ("Service", ["spec", "ipFamilies", ..]) => true,
        ("ClusterRole", ["rules", ..]) => object.get("aggregationRule").is_some(),
        (_, [.., volume, _]) => UNMODELLED_VOLUMES.contains(volume),
        _ => false,
    }
}

/// A patched object less the defaults that no patch has touched, and so as close to the files as it can be.
pub fn without_defaults(patched: &mut Value, stored: &Value, written: &Value) {
    match (patched, stored) {
        (Value::Object(fields), _) => {
            fields.retain(|name, field| {
                written.get(name).is_some() || stored.get(name) != Some(field)
            });
            fields
                .iter_mut()
                .for_each(|(name, field)| without_defaults(field, &stored[name], &written[name]));
        }
        (Value::Array(items), Value::Array(sources)) if written.is_array() => {
            let is_as_long = items.len() == sources.len();
            for (at, item) in items.iter_mut().enumerate() {
                // A patch may have moved it.
                let is_it = |source: &Value| {
                    source == item || source["name"].is_string() && source["name"] == item["name"]
                };
                let stayed = sources.get(at).is_some_and(is_it).then_some(at);
                if let Some(from) = stayed
                    .or_else(|| sources.iter().position(is_it))
                    .or(is_as_long.then_some(at))
                {
                    without_defaults(item, &sources[from], &written[from]);
                }
            }
        }
        _ => {}
    }
}
