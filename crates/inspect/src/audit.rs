//! What a takeover would write, and how a Work differs from what it should be.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};
use workgen_core::{
    Decision, ObjectId, Rendering, WantedWork,
    audit::{Assessment, FindingKind},
};

use crate::{diff, secrets::Secrets};

/// The writes that the controller would make if it started now.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Takeover {
    pub create_works: usize,
    pub update_works: usize,
    pub delete_works: usize,
    pub update_finalizers: usize,
    pub change_statuses: usize,
    /// Only messages, list order or an in-progress reason would change.
    pub reword_statuses: usize,
}

impl Takeover {
    pub fn add(&mut self, assessment: &Assessment) {
        let Some(binding) = &assessment.binding else {
            return;
        };
        if let Some(Decision::CleanUp(live)) = &assessment.decision {
            self.delete_works += live.len();
            self.update_finalizers += 1;
        }
        let Some(plan) = assessment.plan() else {
            return;
        };
        let creates = plan
            .writes
            .iter()
            .filter(|write| write.existing.is_none())
            .count();
        self.create_works += creates;
        self.update_works += plan.writes.len() - creates;
        self.delete_works += plan.deletes.len();
        self.update_finalizers += usize::from(!binding.has_finalizer());
        if assessment
            .findings
            .iter()
            .any(|finding| finding.kind == FindingKind::Status)
        {
            self.change_statuses += 1;
        } else if plan.is_empty()
            && assessment
                .status
                .as_ref()
                .is_some_and(|status| status != binding.status())
        {
            self.reword_statuses += 1;
        }
    }
}

/// The lines of a diff of two Works, manifest by manifest.
pub fn work_changes(
    stored: Option<&[u8]>,
    wanted: Option<&[u8]>,
    secrets: Secrets,
) -> Result<Vec<String>> {
    // One that is nested too deeply to parse is shown as absent.
    let pieces = |json: Option<&[u8]>| {
        json.and_then(|json| serde_json::from_slice(json).ok())
            .map(split_work)
            .unwrap_or_default()
    };
    diff_pieces(&pieces(stored), &pieces(wanted), secrets)
}

/// The lines of a diff from a rendering to what the other envelope override mode gives.
pub fn other_mode_changes(rendering: &Rendering, secrets: Secrets) -> Result<Vec<String>> {
    let Some(modes) = &rendering.modes else {
        return Ok(Vec::new());
    };
    let other = match &modes.in_other_mode {
        Ok(other) => other,
        Err(failure) => return Ok(vec![format!("it fails: {failure}")]),
    };
    let manifests = |works: &[Arc<WantedWork>]| {
        let manifests = works.iter().flat_map(|work| &work.manifests);
        manifests
            .map(|manifest| (manifest.id.to_string(), manifest.to_value()))
            .collect()
    };
    diff_pieces(
        &manifests(rendering.works.as_deref().unwrap_or_default()),
        &manifests(other),
        secrets,
    )
}

fn diff_pieces(
    before: &BTreeMap<String, Value>,
    after: &BTreeMap<String, Value>,
    secrets: Secrets,
) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for title in before
        .keys()
        .chain(after.keys().filter(|title| !before.contains_key(*title)))
    {
        lines.extend(diff::unified(
            title,
            before.get(title),
            after.get(title),
            secrets,
        )?);
    }
    Ok(lines)
}

/// A Work's own fields, and each manifest by its name, so that like is compared with like.
fn split_work(work: Value) -> BTreeMap<String, Value> {
    let manifests = work["spec"]["workload"]["manifests"]
        .as_array()
        .into_iter()
        .flatten();
    let mut pieces = BTreeMap::new();
    let mut order = Vec::new();
    for manifest in manifests {
        let mut title = ObjectId::of(manifest).to_string();
        while pieces.contains_key(&title) {
            title.push_str(" (again)");
        }
        order.push(title.clone());
        pieces.insert(title, manifest.clone());
    }
    let metadata = &work["metadata"];
    if metadata["labels"][workgen_api::keys::ENVELOPE_KIND].is_string() {
        order.sort();
    }
    let own = json!({
        "labels": metadata["labels"], "annotations": metadata["annotations"],
        "applyStrategy": work["spec"]["applyStrategy"], "manifests": order,
    });
    pieces.insert("(the Work)".into(), own);
    pieces
}
