//! From the files in Git to what each cluster would get.

mod admission;
pub mod changes;
mod checks;
pub mod deployers;
pub mod diagnostics;
pub mod hub;
pub mod ignore;
mod member_refusals;
pub mod modes;
mod needs;
pub mod objects;
mod orders;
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

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;
use workgen_core::json::to_json;
use workgen_core::{EnvelopeMode, Key, Manifest, Policy, fingerprint};

use self::diagnostics::{Diagnostics, Severity};
use self::hub::choices::Choices;
use self::orders::Order;
use self::repository::Placement;
use self::scheduling::Schedule;
use self::selection::Selection;
use self::share::{Bound, Share};
use crate::kubefleet::agent::Agent;
use crate::kubefleet::overrides::override_of;

pub use self::{repository::Repository, versions::Kinds};

pub struct Options {
    /// For manifests without one.
    pub namespace: Option<String>,
    pub placement: Option<String>,
    pub cluster: Option<String>,
    /// Fail on a missing path, even if the hub might supply it.
    pub strict: bool,
    /// Of those in KubeFleet's own kinds.
    pub unknown_fields: Severity,
    /// Otherwise one that was not read may bring what the others need.
    pub has_all_placements: bool,
    /// There is a base.
    pub is_compared: bool,
    pub policy: Policy,
    pub agent: Agent,
    /// Empty without a hub.
    pub hub_kinds: Kinds,
}

pub struct PlacementPreview {
    /// `None` stands for everything, in files without a placement.
    pub key: Option<Key>,
    /// Set if the placement is shown once for each envelope override mode.
    pub mode: Option<EnvelopeMode>,
    pub title: String,
    /// As written.
    spec: Value,
    schedule: Schedule,
    /// A fingerprint of the selected objects.
    revision: u64,
    overrides: BTreeSet<ListedOverride>,
    /// The clusters that it would have are not known.
    is_refused: bool,
    /// The evictions and update runs that the change brings.
    orders: Vec<Order>,
    /// Before any override.
    sources: Vec<Arc<Manifest>>,
    /// Clusters that get the same.
    groups: Vec<(Vec<String>, Share)>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ListedOverride {
    name: String,
    names_placement: bool,
    fingerprint: u64,
}

/// With `as_one`, all resources make one placement on every cluster.
fn preview<'a>(
    repository: &'a Repository,
    options: &Options,
    mode: EnvelopeMode,
    as_one: bool,
    choices: Option<&Choices>,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<PlacementPreview>> {
    if as_one {
        let text = "the input holds no placement, so everything goes to every cluster, with every override";
        diagnostics.add(Severity::Note, text.into());
    }
    let select = |placement: Option<&'a Placement>, diagnostics: &mut Diagnostics| {
        let (clusters, schedule) = match placement {
            Some(placement) => choices
                .and_then(|choices| choices.clusters(repository, placement, diagnostics))
                .unwrap_or_else(|| scheduling::offline(repository, placement, diagnostics)),
            None => (repository.clusters.iter().collect(), Schedule::default()),
        };
        (
            Selection::new(repository, placement, clusters, mode, diagnostics),
            schedule,
        )
    };
    let (wanted, others): (Vec<_>, _) = repository
        .placements
        .iter()
        .partition(|placement| options.asks_for(&placement.key));
    let wanted = wanted.into_iter().map(Some).chain(as_one.then_some(None));
    let (selections, schedules): (Vec<_>, Vec<_>) = wanted
        .map(|placement| select(placement, diagnostics))
        .unzip();
    checks::check(repository, &selections, options, diagnostics);
    if options.has_all_placements {
        // Only a ClusterResourcePlacement can bring a namespace or a CRD.
        let others = others
            .into_iter()
            .filter(|placement| !placement.key.is_namespaced());
        let others: Vec<_> = others
            .map(|placement| select(Some(placement), &mut Diagnostics::default()).0)
            .collect();
        needs::check(repository, &selections, &others, diagnostics);
    }
    let previews = selections.iter().zip(schedules);
    previews
        .map(|(selection, schedule)| {
            on_each_cluster(repository, selection, schedule, options, diagnostics)
        })
        .collect()
}

impl PlacementPreview {
    /// What makes a preview from before a change and one from after it a pair.
    pub fn subject(&self) -> (Option<&Key>, Option<EnvelopeMode>) {
        (self.key.as_ref(), self.mode)
    }

    fn has_new_run(&self) -> bool {
        self.orders.iter().any(Order::is_run)
    }

    pub fn fails_anywhere(&self) -> bool {
        self.is_refused || self.groups.iter().any(|(_, share)| share.fails)
    }
}

impl Options {
    pub fn asks_for(&self, placement: &Key) -> bool {
        self.placement
            .as_ref()
            .is_none_or(|name| placement.name() == name || placement.to_string() == *name)
    }
}

fn on_each_cluster(
    repository: &Repository,
    selection: &Selection,
    schedule: Schedule,
    options: &Options,
    diagnostics: &mut Diagnostics,
) -> Result<PlacementPreview> {
    let bound = Bound::new(repository, selection, options)?;
    let mut groups = Vec::new();
    let mut positions = HashMap::new();
    for cluster in selection.clusters.iter().filter(|cluster| {
        options
            .cluster
            .as_ref()
            .is_none_or(|name| cluster.name == *name)
    }) {
        let share = bound.share_of(cluster, diagnostics);
        let position = *positions
            .entry(fingerprint(&share.written()))
            .or_insert(groups.len());
        if position == groups.len() {
            groups.push((Vec::new(), share));
        }
        groups[position].0.push(cluster.name.clone());
    }
    report_member_refusals(selection, &groups, diagnostics);
    let is_for_it = |order: &&Order| {
        selection
            .placement
            .is_some_and(|placement| placement.key == order.placement)
    };
    let listed = |at: &usize| {
        let snapshot = &repository.overrides[*at].snapshot;
        ListedOverride {
            name: override_of(&snapshot.key).to_string(),
            names_placement: snapshot.spec.placement.is_some(),
            fingerprint: fingerprint(&to_json(&snapshot.spec)),
        }
    };
    Ok(PlacementPreview {
        key: selection.placement.map(|placement| placement.key.clone()),
        mode: None,
        title: selection.title.clone(),
        spec: selection
            .placement
            .map_or(Value::Null, |placement| placement.written.clone()),
        schedule,
        revision: fingerprint(&Vec::from_iter(
            selection
                .resources
                .values()
                .map(|forms| forms.stored_json()),
        )),
        overrides: selection.overrides.iter().map(listed).collect(),
        is_refused: selection
            .placement
            .is_some_and(|placement| placement.faults.is_refused()),
        orders: repository
            .orders
            .iter()
            .filter(is_for_it)
            .cloned()
            .collect(),
        sources: selection
            .parts
            .iter()
            .flat_map(|part| part.manifests())
            .map(|(manifest, _)| manifest.clone())
            .collect(),
        groups,
    })
}

fn report_member_refusals(
    selection: &Selection,
    groups: &[(Vec<String>, Share)],
    diagnostics: &mut Diagnostics,
) {
    let strategy = selection
        .placement
        .and_then(|placement| placement.spec.strategy.apply_strategy.as_ref());
    let is_server_side =
        strategy.is_some_and(|strategy| strategy.type_.as_deref() == Some("ServerSideApply"));
    for (clusters, share) in groups
        .iter()
        .filter(|(_, share)| !share.fails && !share.reports_diff)
    {
        let clusters = clusters.iter().map(String::as_str).collect();
        for manifest in share.objects.iter().map(|placed| &placed.manifest) {
            for why in member_refusals::of(manifest, is_server_side) {
                let text = format!(
                    "{}: a member refuses {}: {why}",
                    selection.title, manifest.id
                );
                diagnostics.add_on_each(&clusters, Severity::Error, &text);
            }
        }
    }
}
