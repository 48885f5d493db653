//! What a reviewer wants before the diffs: the images that change, and the edits that many objects share.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    diff,
    preview::report::{Action, Change, PlacementReport},
    secrets::Secrets,
};

/// An edit counts as repeated from this many objects on.
const LEAST_REPEATS: usize = 3;

/// A change keeps its objects masked already.
const AS_THEY_ARE: Secrets = Secrets { shown: true };

#[derive(Serialize)]
pub struct ImageChange {
    /// `None` for a new container.
    pub old: Option<String>,
    pub new: String,
    pub objects: BTreeSet<String>,
    pub clusters: BTreeSet<String>,
}

/// An item of a list goes by its name, if it has one.
fn label(position: usize, item: &Value) -> String {
    item["name"]
        .as_str()
        .map_or_else(|| position.to_string(), String::from)
}

fn find_images(value: &Value, path: &str, found: &mut BTreeMap<String, String>) {
    match value {
        Value::String(image) if path.ends_with(".image") => {
            drop(found.insert(path.into(), image.clone()))
        }
        Value::Array(items) => items.iter().enumerate().for_each(|(at, item)| {
            find_images(item, &format!("{path}[{}]", label(at, item)), found)
        }),
        Value::Object(fields) => {
            let others = fields
                .iter()
                .filter(|(name, _)| !["data", "labels", "annotations"].contains(&name.as_str()));
            others.for_each(|(name, field)| find_images(field, &format!("{path}.{name}"), found))
        }
        _ => {}
    }
}

/// Those that replace another come first.
pub fn images(placements: &[PlacementReport]) -> Vec<ImageChange> {
    let mut found = BTreeMap::<_, [BTreeSet<String>; 2]>::new();
    for group in placements.iter().flat_map(|placement| &placement.groups) {
        for change in &group.changes {
            let [mut before, after] = change.sides().map(|object| {
                let mut images = BTreeMap::new();
                find_images(&object, "", &mut images);
                images
            });
            for (path, new) in after {
                let old = before.remove(&path);
                if old.as_ref() != Some(&new) {
                    let [objects, clusters] = found.entry((old.is_none(), old, new)).or_default();
                    objects.insert(change.object.clone());
                    clusters.extend(group.clusters.iter().cloned());
                }
            }
        }
    }
    found
        .into_iter()
        .map(|((_, old, new), [objects, clusters])| ImageChange {
            old,
            new,
            objects,
            clusters,
        })
        .collect()
}

/// One field that changes, with the name of what it is in. The values are JSON, and `null` where there is none.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Edit {
    parent: String,
    field: String,
    values: [String; 2],
}

/// Visits each edit, and takes it out of both sides if `visit` says so.
fn for_each_edit(
    parent: &str,
    before: &mut Value,
    after: &mut Value,
    visit: &mut dyn FnMut(Edit) -> bool,
) {
    let (Value::Object(before), Value::Object(after)) = (before, after) else {
        return;
    };
    for field in before
        .keys()
        .chain(after.keys())
        .cloned()
        .collect::<BTreeSet<_>>()
    {
        match (before.get_mut(&field), after.get_mut(&field)) {
            (old, new) if old == new => {}
            (Some(old @ Value::Object(_)), Some(new @ Value::Object(_))) => {
                for_each_edit(&field, old, new, visit)
            }
            (Some(Value::Array(old)), Some(Value::Array(new))) if are_same_items(old, new) => {
                for (at, (old, new)) in old.iter_mut().zip(new).enumerate() {
                    for_each_edit(&format!("{field}[{}]", label(at, old)), old, new, visit);
                }
            }
            (old, new) => {
                let values =
                    [old, new].map(|value| value.map_or("null".into(), |value| value.to_string()));
                if visit(Edit {
                    parent: parent.into(),
                    field: field.clone(),
                    values,
                }) {
                    before.remove(&field);
                    after.remove(&field);
                }
            }
        }
    }
}

fn are_same_items(old: &[Value], new: &[Value]) -> bool {
    old.len() == new.len()
        && old
            .iter()
            .zip(new)
            .all(|(old, new)| old.is_object() && new.is_object() && old["name"] == new["name"])
}

/// The edits that several objects share, each with those objects.
pub struct Repeats(BTreeMap<Edit, BTreeSet<String>>);

pub struct Repeat {
    pub diff: Vec<String>,
    pub objects: Vec<String>,
}

impl Repeats {
    pub fn find(placements: &[PlacementReport]) -> Self {
        let changes = placements
            .iter()
            .flat_map(|placement| &placement.groups)
            .flat_map(|group| &group.changes);
        let mut edits = BTreeMap::<_, BTreeSet<_>>::new();
        for change in changes.filter(|change| change.action == Action::Changed) {
            let [mut before, mut after] = change.sides();
            let is_crd = change.kind == "CustomResourceDefinition";
            for_each_edit("", &mut before, &mut after, &mut |edit| {
                // Out of its place, a piece of a schema tells nothing.
                if !is_crd || ["labels", "annotations"].contains(&edit.parent.as_str()) {
                    edits.entry(edit).or_default().insert(change.object.clone());
                }
                false
            });
        }
        edits.retain(|_, objects| objects.len() >= LEAST_REPEATS);
        Self(edits)
    }

    /// The most widespread first.
    pub fn list(&self) -> Result<Vec<Repeat>> {
        let repeat = |(
            Edit {
                parent,
                field,
                values,
            },
            objects,
        ): (&Edit, &BTreeSet<String>)| {
            let [before, after] = values.each_ref().map(|json| {
                match serde_json::from_str(json).unwrap_or_default() {
                    Value::Null => None,
                    value => Some(json!({field: value})),
                }
            });
            let lines = diff::unified("", before.as_ref(), after.as_ref(), AS_THEY_ARE)?
                .into_iter()
                .skip(3);
            let indent = if parent.is_empty() { "" } else { "  " };
            let lines = lines.map(|line| format!("{}{indent}{}", &line[..1], &line[1..]));
            let diff = (!parent.is_empty())
                .then(|| format!(" {parent}:"))
                .into_iter()
                .chain(lines)
                .collect();
            Ok(Repeat {
                diff,
                objects: objects.iter().cloned().collect(),
            })
        };
        let mut repeats = self.0.iter().map(repeat).collect::<Result<Vec<_>>>()?;
        repeats.sort_by_key(|repeat| std::cmp::Reverse(repeat.objects.len()));
        Ok(repeats)
    }

    /// Empty if the change has nothing else.
    pub fn diff_without(&self, change: &Change) -> Result<Vec<String>> {
        let ([mut before, mut after], mut has_any) = (change.sides(), false);
        for_each_edit("", &mut before, &mut after, &mut |edit| {
            let is_repeated = self
                .0
                .get(&edit)
                .is_some_and(|objects| objects.contains(&change.object));
            has_any |= is_repeated;
            is_repeated
        });
        if !has_any {
            return Ok(change.diff.clone());
        }
        // The sides are one cluster's, and the change's own diff has only the context that holds for all.
        let common: HashSet<_> = change.diff.iter().collect();
        let mut lines = diff::unified(&change.object, Some(&before), Some(&after), AS_THEY_ARE)?;
        lines.retain(|line| !line.starts_with(' ') || common.contains(line));
        Ok(lines)
    }
}
