//! What can be said of overrides, envelopes and placements without running a patch.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use workgen_api::PlacementScope;
use workgen_core::{
    Guard, Key, Layout, PartBody, envelope_kind, selector::rule_matches, validate::is_label_value,
};

use super::{
    Options,
    admission::refusal,
    diagnostics::{
        Diagnostics,
        Severity::{Error, Note, Warning},
    },
    objects::identity,
    repository::{GitOverride, Repository},
    resource::Resource,
    selection::{SPLIT_BYTES, Selection},
};
use crate::words::text::{count, some_of};

/// Close enough that an ordinary change may cross the split.
const NEAR_SPLIT_BYTES: usize = SPLIT_BYTES / 4 * 3;

/// Unless one placement is asked for, also of what no selection uses.
pub fn check(
    repository: &Repository,
    selections: &[Selection],
    options: &Options,
    diagnostics: &mut Diagnostics,
) {
    let everything = options.placement.is_none();
    let reach = Reach::new(repository, selections);
    let is_concerned = |(at, each): &(usize, &GitOverride)| {
        let is_named = |named: &str| reach.placements.iter().any(|key| key.name() == named);
        everything
            || reach.used.contains(at)
            || each
                .snapshot
                .spec
                .placement
                .as_ref()
                .is_some_and(|named| is_named(&named.name))
    };
    let overrides: Vec<_> = repository
        .overrides
        .iter()
        .enumerate()
        .filter(is_concerned)
        .collect();
    for (at, each) in &overrides {
        each.faults.report(diagnostics);
        check_rules(repository, each, diagnostics);
        reach.check(*at, each, diagnostics);
    }

    let selected: HashSet<_> = selections
        .iter()
        .flat_map(|selection| selection.resources.keys())
        .collect();
    let (used, unused): (Vec<_>, Vec<_>) = repository
        .resources
        .iter()
        .enumerate()
        .partition(|(at, _)| selected.contains(at));
    let unused: Vec<_> = unused
        .into_iter()
        .map(|(_, resource)| resource)
        .filter(|resource| everything && !resource.is_on_the_hub)
        .collect();
    used.iter()
        .map(|(_, resource)| resource)
        .chain(&unused)
        .for_each(|resource| check_resource(resource, diagnostics));
    if everything {
        repository.other_faults.report(diagnostics);
        count_unplaced(repository, &unused, diagnostics);
    }
    if options.policy.layout == Layout::KubeFleet {
        selections
            .iter()
            .for_each(|selection| check_split(selection, &options.policy.guard, diagnostics));
    }
    check_rivals(selections, diagnostics);
}

fn check_rules(repository: &Repository, each: &GitOverride, diagnostics: &mut Diagnostics) {
    for (rule, position) in each.snapshot.rules().iter().zip(1..) {
        let rule_name = format!("{}, rule {position}", each.described);
        let selector = rule.cluster_selector.as_ref();
        if repository
            .clusters
            .iter()
            .all(|cluster| rule_matches(selector, &cluster.labels) == Ok(false))
        {
            let hint = if selector.is_none() {
                ": it has no clusterSelector; `clusterSelectorTerms: []` matches all"
            } else {
                ""
            };
            diagnostics.add(Warning, format!("{rule_name} matches no cluster{hint}"));
        }
        for (operation, position) in rule.json_patch_overrides.iter().zip(1..) {
            if let Some(why) = refusal(&operation.path) {
                diagnostics.add(
                    Error,
                    format!(
                        "{rule_name}, operation {position} ({} {}): {why}",
                        operation.op.as_str(),
                        operation.path
                    ),
                );
            }
        }
    }
}

/// What the overrides meet in all selections together.
#[derive(Default)]
struct Reach<'a> {
    placements: HashSet<&'a Key>,
    has_everything: bool,
    used: HashSet<usize>,
    ignored: HashSet<usize>,
    /// An override, and a selector of it that matches.
    hits: HashSet<(usize, [&'a str; 4])>,
}

impl<'a> Reach<'a> {
    fn new(repository: &'a Repository, selections: &[Selection<'a>]) -> Self {
        let mut reach = Self::default();
        for selection in selections {
            reach
                .placements
                .extend(selection.placement.map(|placement| &placement.key));
            reach.has_everything |= selection.placement.is_none();
            reach.ignored.extend(&selection.ignored);
            reach
                .used
                .extend(selection.overrides.union(&selection.ignored));
            for (manifest, _) in selection.manifests() {
                let is_used =
                    |at: &usize| selection.overrides.contains(at) || selection.ignored.contains(at);
                for at in repository.overrides_of(&manifest.id).filter(is_used) {
                    let snapshot = &repository.overrides[at].snapshot;
                    let entries = snapshot
                        .selectors()
                        .into_iter()
                        .filter(|entry| snapshot.entry_selects(*entry, &manifest.id));
                    reach.hits.extend(entries.map(|entry| (at, entry)));
                }
            }
        }
        reach
    }

    fn check(&self, at: usize, each: &GitOverride, diagnostics: &mut Diagnostics) {
        let (snapshot, described) = (&each.snapshot, &each.described);
        if let Some(named) = snapshot
            .spec
            .placement
            .as_ref()
            .filter(|_| !self.has_everything)
        {
            let (name, scope) = (&named.name, named.scope.unwrap_or_default());
            let namespace = if scope == PlacementScope::Cluster {
                ""
            } else {
                snapshot.key.namespace()
            };
            if !self.placements.contains(&Key::new(namespace, name)) {
                let default = if named.scope.is_none() {
                    " (the default)"
                } else {
                    ""
                };
                let message = format!(
                    "{described} is never used: its placement {name:?} with scope {scope:?}{default} matches nothing in the input"
                );
                return diagnostics.add(Warning, message);
            }
        }
        if self.ignored.contains(&at) {
            let message = format!(
                "{described} selects a custom kind in an envelope. KubeFleet ignores it unless the hub has the CRD, and the \
                 input has none, so it is left out here"
            );
            diagnostics.add(Warning, message);
        }
        for (entry, position) in snapshot
            .selectors()
            .into_iter()
            .zip(1..)
            .filter(|(entry, _)| !self.hits.contains(&(at, *entry)))
        {
            let [group, version, kind, name] = entry;
            let api_version = format!("{group}/{version}");
            let api_version = api_version.trim_start_matches('/');
            let message = format!(
                "{described}, selector {position} ({api_version} {kind} {name:?}) matches nothing that is placed"
            );
            diagnostics.add(Warning, message);
        }
    }
}

fn check_resource(resource: &Resource, diagnostics: &mut Diagnostics) {
    resource.faults.report(diagnostics);
    let mut body = PartBody::default();
    body.add(resource.forms.stored());
    let bad_entries = body
        .envelopes
        .iter()
        .filter_map(|envelope| envelope.contents.as_ref().err())
        .flatten();
    body.faults
        .iter()
        .chain(bad_entries)
        .for_each(|fault| diagnostics.add(Error, format!("{}: {fault}", resource.at)));
    if envelope_kind(&resource.id).is_some() && !is_label_value(&resource.id.name) {
        diagnostics.add(
            Error,
            format!(
                "{}: {}: an envelope's name becomes a label value, so it takes up to 63 characters",
                resource.at, resource.id
            ),
        );
    }
}

fn count_unplaced(repository: &Repository, unused: &[&Resource], diagnostics: &mut Diagnostics) {
    let names = |lacks_namespace| {
        let alike = unused
            .iter()
            .filter(|resource| resource.lacks_namespace == lacks_namespace);
        alike
            .map(|resource| resource.id.to_string())
            .collect::<Vec<_>>()
    };
    let reasons = [
        (
            Warning,
            names(true),
            "that went to the namespace default for lack of one, where no placement selects anything; -n gives another",
        ),
        (Note, names(false), "that no placement selects"),
        (
            Note,
            repository.never_placed.clone(),
            "that KubeFleet never places",
        ),
    ];
    for (severity, names, reason) in reasons
        .into_iter()
        .filter(|(_, names, _)| !names.is_empty())
    {
        diagnostics.add(
            severity,
            format!(
                "left out: {} {reason}: {}",
                count(names.len(), "object"),
                some_of(&names, 5)
            ),
        );
    }
}

fn check_split(selection: &Selection, guard: &Guard, diagnostics: &mut Diagnostics) {
    // An envelope keeps its Work, whichever part it is in.
    let plain = selection
        .parts
        .iter()
        .flat_map(|part| &part.plain)
        .filter(|manifest| guard.covers(&manifest.id.kind));
    let guarded: Vec<_> = plain.map(|manifest| manifest.id.to_string()).collect();
    if selection.bytes >= NEAR_SPLIT_BYTES && !guarded.is_empty() {
        let message = format!(
            "{} has {} KiB, and KubeFleet splits a revision at 800 KiB. Under its layout, an object that crosses a split is \
             deleted and created anew on the member, and these are of guarded kinds: {}",
            selection.title,
            selection.bytes >> 10,
            some_of(&guarded, 5)
        );
        diagnostics.add(Warning, message);
    }
}

/// A member applies an object for one Work only.
fn check_rivals(selections: &[Selection], diagnostics: &mut Diagnostics) {
    let mut holders = BTreeMap::<_, BTreeSet<usize>>::new();
    for (at, selection) in selections.iter().enumerate() {
        for (manifest, _) in selection.parts.iter().flat_map(|part| part.manifests()) {
            holders
                .entry(identity(&manifest.id))
                .or_default()
                .insert(at);
        }
    }
    let mut shared = HashMap::<_, Vec<String>>::new();
    holders
        .into_iter()
        .filter(|(_, all)| all.len() > 1)
        .for_each(|(id, all)| shared.entry(all).or_default().push(id.to_string()));
    for (rivals, objects) in shared {
        let mut on_cluster = BTreeMap::<_, Vec<&str>>::new();
        for selection in rivals.into_iter().map(|at| &selections[at]) {
            selection.clusters.iter().for_each(|cluster| {
                on_cluster
                    .entry(&cluster.name)
                    .or_default()
                    .push(&selection.title)
            });
        }
        for (cluster, titles) in on_cluster
            .into_iter()
            .filter(|(_, titles)| titles.len() > 1)
        {
            let message = format!(
                "two placements or more hold {}, and only one can apply it: {}",
                some_of(&objects, 3),
                some_of(&titles, 3)
            );
            diagnostics.add_on(cluster, Warning, message);
        }
    }
}
