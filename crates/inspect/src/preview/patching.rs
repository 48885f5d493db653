//! Runs the core's overrides, going on past errors, and allowing for what the server's defaults might supply.

use std::{borrow::Cow, sync::Arc};

use serde_json::{Value, json};
use workgen_api::PatchOp;
use workgen_core::{
    Cluster, EnvelopeOverrides, Failure, Manifest, envelope_kind,
    json::to_go_json,
    overrides::{Cause, Observer, PatchError, Program, Site, segments},
    validate::{is_label_key, is_label_value},
};

use super::{
    Share,
    checks::refusal,
    diagnostics::{Diagnostics, Severity},
    selection::Selection,
};

pub fn share_of(selection: &Selection, cluster: &Cluster, strict: bool, diagnostics: &mut Diagnostics) -> Share {
    let snapshots = selection.snapshots();
    let program = Program::new(&snapshots, cluster);
    let has_bad_entry = selection.body.envelopes.iter().any(|envelope| envelope.contents.is_err());
    let failed = !selection.body.faults.is_empty() || has_bad_entry;
    let mut watcher = Watcher { selection, cluster, strict, diagnostics, enveloped: false, failed };
    let mut share = Vec::new();
    for (manifest, enveloped) in selection.body.seen_by_overrides(selection.way) {
        watcher.enveloped = enveloped;
        match program.apply(manifest, &mut watcher) {
            Ok(placed) => {
                let is_unchecked = |placed: &&_| enveloped || !Arc::ptr_eq(placed, manifest);
                if let Some(fault) = placed.as_ref().filter(is_unchecked).and_then(|placed| metadata_fault(placed)) {
                    watcher.report(
                        Severity::Error,
                        format!("{}: the hub would refuse {}: {fault}", selection.title, manifest.id),
                    );
                }
                share.push(placed);
            }
            Err(failure) => watcher.report(Severity::Error, format!("{}: {failure}", selection.title)),
        }
    }
    if let Err(faults) =
        placed(selection, &share).map(drop).or_else(|faults| if watcher.failed { Ok(()) } else { Err(faults) })
    {
        faults.iter().for_each(|fault| watcher.report(Severity::Error, format!("{}: {fault}", selection.title)));
    }
    (!watcher.failed).then_some(share)
}

/// The manifests that reach the member, with the envelopes of a share unpacked.
pub fn placed(selection: &Selection, share: &[Option<Arc<Manifest>>]) -> Result<Vec<Arc<Manifest>>, Vec<Failure>> {
    if selection.way == EnvelopeOverrides::Entries {
        return Ok(share.iter().flatten().cloned().collect());
    }
    let (plain, wrappers) = share.split_at(selection.body.plain.len().min(share.len()));
    let mut manifests: Vec<_> = plain.iter().flatten().cloned().collect();
    for (envelope, wrapper) in selection.body.envelopes.iter().zip(wrappers) {
        if let Some(wrapper) = wrapper {
            manifests.extend(envelope.contents_as(wrapper)?.entries);
        }
    }
    Ok(manifests)
}

fn metadata_fault(manifest: &Manifest) -> Option<String> {
    let object = manifest.to_value();
    ["labels", "annotations"].into_iter().find_map(|field| match &object["metadata"][field] {
        Value::Null => None,
        Value::Object(entries) => {
            let is_valid = |(key, value): &(&String, &Value)| match value {
                _ if field == "labels" => {
                    is_label_key(key) && (value.is_null() || value.as_str().is_some_and(is_label_value))
                }
                _ => is_label_key(&key.to_lowercase()) && (value.is_null() || value.is_string()),
            };
            let (key, _) = entries.iter().find(|entry| !is_valid(entry))?;
            Some(format!("{key:?} in metadata.{field} is not a valid key with a valid string"))
        }
        _ => Some(format!("metadata.{field} is not a map")),
    })
}

struct Watcher<'a> {
    selection: &'a Selection<'a>,
    cluster: &'a Cluster,
    strict: bool,
    diagnostics: &'a mut Diagnostics,
    /// Whether the manifest at hand came in an envelope, and so gets no defaults.
    enveloped: bool,
    failed: bool,
}

impl Watcher<'_> {
    fn report(&mut self, severity: Severity, message: String) {
        self.failed |= severity == Severity::Error;
        self.diagnostics.add_on(&self.cluster.name, severity, message);
    }

    fn report_at(&mut self, site: Site, severity: Severity, text: &str) {
        let source = self.selection.overrides.iter().find(|each| each.snapshot.key == site.snapshot.key);
        let source = source.map_or("", |each| &each.described);
        let operation = site.operation.map_or(String::new(), |(n, operation)| {
            format!(", operation {n} ({} {})", operation.op.as_str(), operation.path)
        });
        self.report(
            severity,
            format!(
                "{source}, rule {}{operation}, on {} of {}: {text}",
                site.rule, site.manifest, self.selection.title
            ),
        );
    }

    fn may_be_defaulted(&self, site: Site) -> bool {
        let in_metadata = |path: &str| path.split('/').nth(1) == Some("metadata");
        !self.strict
            && !self.enveloped
            && envelope_kind(site.manifest).is_none()
            && site.operation.is_some_and(|(_, operation)| !in_metadata(&operation.path))
    }

    fn warn_of_missing(&mut self, site: Site) {
        let text = "the path is not in the files, so this works only if one of the API server's defaults supplies it";
        self.report_at(site, Severity::Warning, text);
    }
}

impl Observer for Watcher<'_> {
    fn before(&mut self, site: Site<'_>, patched: &mut Cow<str>, value: &str) {
        let (document, value) = (
            &mut serde_json::from_str::<Value>(patched).unwrap_or_default(),
            serde_json::from_str::<Value>(value).unwrap_or_default(),
        );
        let Some((_, operation)) = site.operation else { return };
        if refusal(&operation.path).is_some() {
            // The checks have said so, once for all clusters.
            self.failed = true;
            return;
        }
        let is_whole_map =
            ["/metadata/labels", "/metadata/annotations"].iter().any(|map| operation.path.ends_with(map));
        if let Some(Value::Object(present)) =
            document.pointer(&operation.path).filter(|_| is_whole_map && operation.op == PatchOp::Add)
        {
            let lost: Vec<_> = present.keys().filter(|key| value.get(key).is_none()).map(String::as_str).collect();
            if !lost.is_empty() {
                self.report_at(
                    site,
                    Severity::Warning,
                    &format!("it replaces the whole map, and so wipes {}", lost.join(", ")),
                );
            }
        }
        let path = segments(&operation.path).unwrap_or_default();
        if self.may_be_defaulted(site) && operation.op != PatchOp::Remove && supply(document, &path, operation.op) {
            *patched = to_go_json(document).into();
            self.warn_of_missing(site);
        }
    }

    fn failed(&mut self, site: Site<'_>, cause: Cause) -> Result<(), Failure> {
        let is_missing = match &cause {
            Cause::Patch(PatchError::Missing(_)) => true,
            Cause::Patch(PatchError::BadIndex(path)) => {
                path.rsplit('/').next().is_some_and(|last| last.parse::<i64>().is_ok())
            }
            _ => false,
        };
        match site.operation {
            Some((_, operation)) if refusal(&operation.path).is_some() => self.failed = true,
            _ if is_missing && self.may_be_defaulted(site) => self.warn_of_missing(site),
            _ => self.report_at(site, Severity::Error, &cause.to_string()),
        }
        Ok(())
    }
}

/// Adds the fields that a path lacks, so that the patch shows. Says whether there were any.
fn supply(document: &mut Value, path: &[String], op: PatchOp) -> bool {
    let Some((segment, rest)) = path.split_first().filter(|_| path.len() <= workgen_core::MAX_DEPTH) else {
        return false;
    };
    match document {
        Value::Object(fields) => match fields.get_mut(segment) {
            Some(child) => supply(child, rest, op),
            None if rest.is_empty() && op == PatchOp::Add => false,
            None => {
                let is_index = |segment: &String| segment == "-" || segment.parse::<i64>().is_ok();
                let mut child = if rest.first().is_some_and(is_index) { json!([]) } else { json!({}) };
                supply(&mut child, rest, op);
                fields.insert(segment.clone(), child);
                true
            }
        },
        Value::Array(items) => {
            let at = segment
                .parse::<isize>()
                .ok()
                .and_then(|n| if n < 0 { items.len().checked_add_signed(n) } else { Some(n.unsigned_abs()) });
            at.and_then(|at| items.get_mut(at)).is_some_and(|child| supply(child, rest, op))
        }
        _ => false,
    }
}
