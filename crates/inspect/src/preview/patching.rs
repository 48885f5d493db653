//! Watches the core's overrides at work, and goes on past errors so that all are listed.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use serde_json::Value;
use workgen_api::{PatchOp, PatchOperation};
use workgen_core::{
    Failure, Manifest, envelope_kind,
    json::to_go_json,
    overrides::{Cause, Observer, PatchError, Program, Site, segments},
    validate::{is_label_key, is_label_value},
};

use super::{
    Options,
    admission::refusal,
    diagnostics::{Faults, Severity},
    repository::Repository,
    selection::Selection,
    stored,
};

pub struct Watcher<'a> {
    pub repository: &'a Repository,
    pub selection: &'a Selection<'a>,
    pub options: &'a Options,
    pub faults: Faults,
    pub targets: PatchTargets,
}

/// By override, path and object: what an operation's indices hit.
pub type PatchTargets = BTreeMap<[String; 3], PatchTarget>;

#[derive(Clone)]
pub struct PatchTarget {
    /// The operation, with its file and line.
    pub site: String,
    pub item: String,
}

/// What tells an item from the others in its list. An argument such as `--level=2` goes by its flag.
fn name_of(item: &Value) -> Option<String> {
    const NAMING: [&str; 7] = [
        "name",
        "mountPath",
        "containerPort",
        "port",
        "key",
        "host",
        "path",
    ];
    match NAMING.iter().find_map(|field| item.get(field)) {
        Some(name) => Some(name.to_string()),
        None => Some(format!(
            "{:?}",
            item.as_str()
                .filter(|text| text.starts_with('-'))?
                .split('=')
                .next()?
        )),
    }
}

/// The names of the items that a path goes through by their index.
fn items_on(path: &[String], document: &Value) -> Vec<String> {
    let (mut here, mut names) = (document, Vec::new());
    for segment in path {
        here = match (here, segment.parse::<isize>()) {
            (Value::Array(items), Ok(index)) => {
                let position = if index < 0 {
                    items.len().wrapping_add_signed(index)
                } else {
                    index.unsigned_abs()
                };
                names.extend(items.get(position).and_then(name_of));
                &here[position]
            }
            _ => &here[segment],
        };
    }
    names
}

impl Watcher<'_> {
    /// An entry of an envelope gets no defaults, and the hub has not checked it.
    pub fn apply(
        &mut self,
        program: &Program,
        source: &Arc<Manifest>,
        enveloped: bool,
    ) -> Result<Option<Arc<Manifest>>, Failure> {
        let placed = program.apply(
            source,
            &mut OnManifest {
                watcher: self,
                source,
                enveloped,
            },
        )?;
        let Some(changed) = placed
            .as_ref()
            .filter(|placed| enveloped || !Arc::ptr_eq(placed, source))
        else {
            return Ok(placed);
        };
        let (object, title, id) = (changed.to_value(), &self.selection.title, &source.id);
        if let Some(fault) = metadata_fault(&object) {
            self.faults.0.push((
                Severity::Error,
                format!("{title}: the hub would refuse {id}: {fault}"),
            ));
        } else if let Some(schema) = self
            .repository
            .kinds
            .schema(id)
            .filter(|_| !Arc::ptr_eq(changed, source))
        {
            let found = schema.faults(&object);
            let earlier = if found.is_empty() {
                Vec::new()
            } else {
                schema.faults(&source.to_value())
            };
            for fault in found.iter().filter(|fault| !earlier.contains(fault)) {
                let text = format!(
                    "{title}: after its overrides, a member may refuse {id}: {}",
                    fault.text
                );
                self.faults.0.push((Severity::Warning, text));
            }
        }
        Ok(placed)
    }
}

fn metadata_fault(object: &Value) -> Option<String> {
    ["labels", "annotations"]
        .into_iter()
        .find_map(|field| match &object["metadata"][field] {
            Value::Null => None,
            Value::Object(entries) => {
                let is_valid = |(key, value): &(&String, &Value)| match value {
                    _ if field == "labels" => {
                        is_label_key(key)
                            && (value.is_null() || value.as_str().is_some_and(is_label_value))
                    }
                    _ => {
                        is_label_key(&key.to_lowercase()) && (value.is_null() || value.is_string())
                    }
                };
                let (key, _) = entries.iter().find(|entry| !is_valid(entry))?;
                Some(format!(
                    "{key:?} in metadata.{field} is not a valid key with a valid string"
                ))
            }
            _ => Some(format!("metadata.{field} is not a map")),
        })
}

struct OnManifest<'a, 'w> {
    watcher: &'a mut Watcher<'w>,
    source: &'a Manifest,
    enveloped: bool,
}

impl OnManifest<'_, '_> {
    fn describe(&self, site: Site) -> String {
        let Watcher {
            repository,
            selection,
            ..
        } = &self.watcher;
        let mut listed = selection
            .overrides
            .iter()
            .map(|at| &repository.overrides[*at]);
        let source = listed
            .find(|each| each.snapshot.key == site.snapshot.key)
            .map_or("", |each| &each.described);
        let operation = site.operation.map_or(String::new(), |(n, operation)| {
            format!(
                ", operation {n} ({} {})",
                operation.op.as_str(),
                operation.path
            )
        });
        format!(
            "{source}, rule {}{operation}, on {} of {}",
            site.rule, site.manifest, selection.title
        )
    }

    fn report_at(&mut self, site: Site, severity: Severity, text: &str) {
        let message = format!("{}: {text}", self.describe(site));
        self.watcher.faults.0.push((severity, message));
    }

    fn note_target(&mut self, site: Site, operation: &PatchOperation, patched: &str) {
        let mut path = segments(&operation.path).unwrap_or_default();
        if operation.op == PatchOp::Add {
            // At the end of its path, an index says where to insert, and hits no item.
            path.pop();
        }
        if !self.watcher.options.is_compared
            || path.iter().all(|segment| segment.parse::<isize>().is_err())
        {
            return;
        }
        let names = items_on(&path, &serde_json::from_str(patched).unwrap_or_default());
        if !names.is_empty() {
            let key = [
                site.snapshot.key.to_string(),
                operation.path.clone(),
                site.manifest.to_string(),
            ];
            let target = PatchTarget {
                site: self.describe(site),
                item: names.join(" / "),
            };
            self.watcher.targets.entry(key).or_insert(target);
        }
    }

    /// Puts back a null that only client-side apply drops, if the operation needs it.
    fn restore_null(&mut self, site: Site, path: &str, patched: &mut Cow<str>) -> Option<()> {
        let repository = self.watcher.repository;
        let resource = &repository.resources[repository
            .position_of(&self.source.id)
            .filter(|_| !self.enveloped)?];
        let (parent, _) = path
            .rsplit_once('/')
            .filter(|_| resource.doubtful_nulls.iter().any(|null| null == path))?;
        let mut document: Value = serde_json::from_str(patched).ok()?;
        document
            .pointer_mut(parent)?
            .as_object_mut()?
            .entry(segments(path).ok()?.pop()?)
            .or_insert(Value::Null);
        *patched = to_go_json(&document).into();
        let text = "the path is null in the files. Server-side apply keeps it, but client-side apply drops it, and this then fails";
        self.report_at(site, Severity::Warning, text);
        Some(())
    }

    /// Whether a hub may have a path that the model lacks.
    fn may_be_supplied(&self, path: &str) -> bool {
        let (id, path) = (&self.source.id, segments(path).unwrap_or_default());
        let is_as_written = self.enveloped
            || envelope_kind(id).is_some()
            || path.first().is_some_and(|first| first == "metadata");
        let is_unknown = || self.watcher.repository.kinds.schema(id).is_none();
        !is_as_written
            && (is_unknown()
                || stored::depends_on_the_hub(&id.kind, &self.source.to_value(), &path))
    }
}

impl Observer for OnManifest<'_, '_> {
    fn before(&mut self, site: Site<'_>, patched: &mut Cow<str>, value: &str) {
        let Some((_, operation)) = site.operation else {
            return;
        };
        self.note_target(site, operation, patched);
        if operation.op != PatchOp::Add {
            self.restore_null(site, &operation.path, patched);
            return;
        }
        if !["/metadata/labels", "/metadata/annotations"]
            .iter()
            .any(|map| operation.path.ends_with(map))
        {
            return;
        }
        let [document, value] =
            [&**patched, value].map(|json| serde_json::from_str::<Value>(json).unwrap_or_default());
        let present = document
            .pointer(&operation.path)
            .and_then(Value::as_object)
            .into_iter()
            .flat_map(|map| map.keys());
        let lost: Vec<_> = present
            .filter(|key| value.get(key).is_none())
            .map(String::as_str)
            .collect();
        if !lost.is_empty() {
            self.report_at(
                site,
                Severity::Warning,
                &format!(
                    "it replaces the whole map, and so wipes {}",
                    lost.join(", ")
                ),
            );
        }
    }

    fn failed(&mut self, site: Site<'_>, cause: Cause) -> Result<(), Failure> {
        let is_missing = match &cause {
            Cause::Patch(PatchError::Missing(_)) => true,
            Cause::Patch(PatchError::BadIndex(path)) => path
                .rsplit('/')
                .next()
                .is_some_and(|last| last.parse::<i64>().is_ok()),
            _ => false,
        };
        match site.operation {
            // The checks have said so, once for all clusters.
            Some((_, operation)) if refusal(&operation.path).is_some() => {}
            Some((_, operation))
                if is_missing
                    && !self.watcher.options.strict
                    && self.may_be_supplied(&operation.path) =>
            {
                let text = format!(
                    "{cause} in the files, so this is not shown. It works only if one of the hub's defaults supplies the path"
                );
                self.report_at(site, Severity::Warning, &text);
            }
            _ => self.report_at(site, Severity::Error, &cause.to_string()),
        }
        Ok(())
    }
}
