//! From the files in Git to what each cluster would get.

mod admission;
pub mod changes;
mod checks;
pub mod diagnostics;
pub mod objects;
mod patching;
pub mod report;
mod repository;
mod resource;
mod scheduling;
mod schema;
mod selection;
mod share;
mod stored;
mod versions;

use std::{collections::HashMap, sync::Arc};

use anyhow::Result;
use serde_json::Value;
use workgen_core::{Key, Manifest, Policy, fingerprint};

use self::{
    diagnostics::{Diagnostics, Severity},
    selection::Selection,
    share::{Bound, Share},
};
pub use self::{repository::Repository, versions::Kinds};
use crate::placeable::AgentFlags;

pub struct Options {
    /// For manifests without one.
    pub namespace: Option<String>,
    pub placement: Option<String>,
    pub cluster: Option<String>,
    /// Fail on a missing path, even if the hub might supply it.
    pub strict: bool,
    /// Of those in KubeFleet's own kinds.
    pub unknown_fields: Severity,
    pub policy: Policy,
    pub agent_flags: AgentFlags,
    /// Empty without a hub.
    pub hub_kinds: Kinds,
}

pub struct PlacementPreview {
    /// `None` stands for everything, in files without a placement.
    pub key: Option<Key>,
    pub title: String,
    policy: Value,
    /// The clusters that it would have are not known.
    is_refused: bool,
    /// Before any override.
    sources: Vec<Arc<Manifest>>,
    /// Clusters that get the same.
    groups: Vec<(Vec<String>, Share)>,
}

const WAYS_DIFFER: &str = "KubeFleet up to v0.3.1 applies overrides to an envelope, and later ones to its entries, \
                           which gives other results here. This shows the latter; choose with --envelope-overrides";

/// With `as_one`, all resources make one placement on every cluster.
pub fn preview(
    repository: &Repository,
    options: &Options,
    as_one: bool,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<PlacementPreview>> {
    if as_one {
        let text = "the input holds no placement, so everything goes to every cluster, with every override";
        diagnostics.add(Severity::Note, text.into());
    }
    let is_wanted =
        |key: &Key| options.placement.as_ref().is_none_or(|name| key.name() == name || key.to_string() == *name);
    let wanted = repository.placements.iter().filter(|placement| is_wanted(&placement.key)).map(Some);
    let way = options.policy.envelope_overrides.unwrap_or_default();
    let selections: Vec<_> = wanted
        .chain(as_one.then_some(None))
        .map(|placement| {
            let clusters = match placement {
                Some(placement) => scheduling::clusters(repository, placement, diagnostics),
                None => repository.clusters.iter().collect(),
            };
            Selection::new(repository, placement, clusters, way, diagnostics)
        })
        .collect();
    checks::check(repository, &selections, options.placement.is_none(), &options.policy.guard, diagnostics);
    selections.iter().map(|selection| on_each_cluster(repository, selection, options, diagnostics)).collect()
}

fn on_each_cluster(
    repository: &Repository,
    selection: &Selection,
    options: &Options,
    diagnostics: &mut Diagnostics,
) -> Result<PlacementPreview> {
    let quiet = &mut Diagnostics::default();
    let way_matters =
        options.policy.envelope_overrides.is_none() && selection.parts.iter().any(|part| !part.envelopes.is_empty());
    let other_way = way_matters.then(|| {
        Selection::new(repository, selection.placement, selection.clusters.clone(), selection.way.other(), quiet)
    });
    let other_way = other_way.as_ref().map(|other| Bound::new(repository, other, options)).transpose()?;
    let (bound, mut groups, mut positions) = (Bound::new(repository, selection, options)?, Vec::new(), HashMap::new());
    for cluster in
        selection.clusters.iter().filter(|cluster| options.cluster.as_ref().is_none_or(|name| cluster.name == *name))
    {
        let share = bound.share_of(cluster, diagnostics);
        if other_way.as_ref().is_some_and(|other| in_any_order(&other.share_of(cluster, quiet)) != in_any_order(&share))
        {
            diagnostics.add_on(&cluster.name, Severity::Warning, format!("{}: {WAYS_DIFFER}", selection.title));
        }
        let position = *positions.entry(fingerprint(&share.written())).or_insert(groups.len());
        if position == groups.len() {
            groups.push((Vec::new(), share));
        }
        groups[position].0.push(cluster.name.clone());
    }
    Ok(PlacementPreview {
        key: selection.placement.map(|placement| placement.key.clone()),
        title: selection.title.clone(),
        policy: selection.placement.map_or(Value::Null, |placement| placement.written["policy"].clone()),
        is_refused: selection.placement.is_some_and(|placement| placement.faults.is_refused()),
        sources: selection
            .parts
            .iter()
            .flat_map(|part| part.manifests())
            .map(|(manifest, _)| manifest.clone())
            .collect(),
        groups,
    })
}

fn in_any_order(share: &Share) -> Option<Vec<&str>> {
    let mut texts = share.written()?;
    texts.sort_unstable();
    Some(texts)
}
