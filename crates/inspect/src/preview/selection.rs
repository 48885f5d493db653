//! What a placement selects, where it may go, and which overrides it would list.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::{Result, ensure};
use workgen_api::{PlacementType, ResourceSelector, SelectionScope};
use workgen_core::{Cluster, EnvelopeOverrides, Key, PartBody, overrides::Override, selector};

use super::{
    diagnostics::{Diagnostics, Severity},
    repository::{GitOverride, Placement, Repository, Resource},
};

pub struct Selection<'a> {
    pub title: String,
    pub placement: Option<&'a Placement>,
    pub clusters: Vec<&'a Cluster>,
    pub resources: Vec<&'a Resource>,
    pub body: PartBody,
    pub way: EnvelopeOverrides,
    /// Those that would be listed in its bindings.
    pub overrides: Vec<&'a GitOverride>,
    /// Those that select only objects in envelopes whose kind the hub may not know.
    pub ignored: Vec<&'a GitOverride>,
}

impl<'a> Selection<'a> {
    pub fn the_other_way(&self, repository: &'a Repository) -> Self {
        assemble(repository, self.placement, self.way.other(), self.clusters.clone(), self.resources.clone())
    }

    pub fn snapshots(&self) -> Vec<Arc<Override>> {
        self.overrides.iter().map(|each| each.snapshot.clone()).collect()
    }
}

pub fn select<'a>(
    repository: &'a Repository,
    only: Option<&str>,
    way: EnvelopeOverrides,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<Selection<'a>>> {
    if repository.placements.is_empty() && only.is_none() {
        diagnostics.add(
            Severity::Note,
            "the input holds no placement, so everything goes to every cluster, with every override".into(),
        );
        return Ok(vec![assemble(
            repository,
            None,
            way,
            repository.clusters.iter().collect(),
            repository.resources.iter().collect(),
        )]);
    }
    let is_wanted = |key: &Key| only.is_none_or(|name| key.name() == name || key.to_string() == name);
    let placements = repository.placements.iter().filter(|placement| is_wanted(&placement.key));
    let selection = |placement: &'a Placement| {
        let clusters = clusters(repository, placement, diagnostics);
        assemble(repository, Some(placement), way, clusters, resources(repository, placement, diagnostics))
    };
    let selections: Vec<_> = placements.map(selection).collect();
    ensure!(!selections.is_empty(), "the input holds no placement {:?}", only.unwrap_or(""));
    Ok(selections)
}

fn assemble<'a>(
    repository: &'a Repository,
    placement: Option<&'a Placement>,
    way: EnvelopeOverrides,
    clusters: Vec<&'a Cluster>,
    resources: Vec<&'a Resource>,
) -> Selection<'a> {
    let mut body = PartBody::default();
    resources.iter().for_each(|resource| body.add(resource.value.clone()));
    let (mut overrides, mut ignored) = (Vec::new(), Vec::new());
    for each in repository
        .overrides
        .iter()
        .filter(|each| placement.is_none_or(|placement| each.snapshot.is_for(&placement.key)))
    {
        let mut selected = body
            .seen_by_overrides(way)
            .filter(|(manifest, _)| each.snapshot.times_selected(&manifest.id) > 0)
            .peekable();
        if selected.peek().is_some() {
            let is_seen = selected.any(|(manifest, enveloped)| {
                !enveloped || !manifest.id.namespace.is_empty() || repository.knows(&manifest.id)
            });
            if is_seen { &mut overrides } else { &mut ignored }.push(each);
        }
    }
    let title = placement.map_or("everything".into(), |placement| format!("placement {}", placement.key));
    Selection { title, placement, clusters, resources, body, way, overrides, ignored }
}

fn resources<'a>(
    repository: &'a Repository,
    placement: &Placement,
    diagnostics: &mut Diagnostics,
) -> Vec<&'a Resource> {
    let selectors = &placement.spec.resource_selectors;
    let scope_of = |selector: &ResourceSelector| {
        (selector.group.is_empty() && selector.kind == "Namespace")
            .then(|| selector.selection_scope.unwrap_or_default())
    };
    // Under this scope, the other selectors reach into the namespace that one names.
    let opened: Vec<_> = (selectors.iter())
        .filter(|selector| scope_of(selector) == Some(SelectionScope::NamespaceWithResourceSelectors))
        .map(|selector| selector.name.as_str())
        .chain([placement.key.namespace()])
        .collect();
    let mut picked = BTreeSet::new();
    for (selector, position) in selectors.iter().zip(1..) {
        let mut is_selected = |resource: &Resource| {
            let id = &resource.id;
            let by_label = |labels| {
                selector::matches(labels, &resource.labels).unwrap_or_else(|invalid| {
                    diagnostics.add(
                        Severity::Error,
                        format!("{}, resource selector {position}: {invalid}", placement.described),
                    );
                    false
                })
            };
            (&id.group, &id.kind) == (&selector.group, &selector.kind)
                && opened.contains(&id.namespace.as_str())
                && (selector.name.is_empty() || selector.name == id.name)
                && selector.label_selector.as_ref().is_none_or(by_label)
        };
        let all = || repository.resources.iter().enumerate();
        let mut found: Vec<_> = all().filter(|(_, resource)| is_selected(resource)).collect();
        if scope_of(selector) == Some(SelectionScope::NamespaceWithResources) && !placement.key.is_namespaced() {
            // The Namespace itself may be kept elsewhere.
            if found.is_empty()
                && all().any(|(_, resource)| !selector.name.is_empty() && resource.id.namespace == selector.name)
            {
                let message = format!(
                    "{}: Namespace {} is not in the input, so only what is in it is shown",
                    placement.described, selector.name
                );
                diagnostics.add(Severity::Warning, message);
            }
            let names: Vec<_> = found.iter().map(|(_, namespace)| &namespace.id.name).chain([&selector.name]).collect();
            found.extend(
                all().filter(|(_, resource)| {
                    !resource.id.namespace.is_empty() && names.contains(&&resource.id.namespace)
                }),
            );
        }
        if found.is_empty() {
            let what = format!("{} {}", selector.kind, selector.name);
            diagnostics.add(
                Severity::Warning,
                format!("{}, resource selector {position} ({}) matches nothing", placement.described, what.trim()),
            );
        }
        picked.extend(found.into_iter().map(|(at, _)| at));
    }
    picked.into_iter().map(|at| &repository.resources[at]).collect()
}

fn clusters<'a>(repository: &'a Repository, placement: &Placement, diagnostics: &mut Diagnostics) -> Vec<&'a Cluster> {
    let (policy, described) = (&placement.spec.policy, &placement.described);
    if policy.placement_type == PlacementType::PickFixed {
        for name in
            policy.cluster_names.iter().filter(|name| repository.clusters.iter().all(|cluster| cluster.name != **name))
        {
            diagnostics.add(
                Severity::Warning,
                format!("{described} names the cluster {name:?}, which matches nothing in the input"),
            );
        }
        return repository.clusters.iter().filter(|cluster| policy.cluster_names.contains(&cluster.name)).collect();
    }
    let affinity = &policy.affinity.cluster_affinity;
    let terms = affinity.required.as_ref().map_or(&[][..], |required| &required.cluster_selector_terms);
    let left_out = [
        (policy.placement_type == PlacementType::PickN, "numberOfClusters"),
        (!affinity.preferred.is_empty(), "preferred affinity"),
        (terms.iter().any(|term| term.property_selector.is_some()), "property selectors"),
        (!policy.topology_spread_constraints.is_empty(), "topology spread"),
        (repository.has_taints, "taints and tolerations"),
    ];
    let left_out: Vec<_> = left_out.iter().filter(|(applies, _)| *applies).map(|(_, rule)| *rule).collect();
    if !left_out.is_empty() {
        let (type_, rules) = (policy.placement_type, left_out.join(", "));
        diagnostics.add(
            Severity::Note,
            format!("{described} ({type_:?}) is shown on every eligible cluster; scheduling rules left out: {rules}"),
        );
    }
    let mut is_eligible = |cluster: &Cluster| {
        let mut term_matches = |labels| {
            selector::matches(labels, &cluster.labels).unwrap_or_else(|invalid| {
                diagnostics.add(Severity::Error, format!("{described}, required affinity: {invalid}"));
                false
            })
        };
        terms.is_empty() || terms.iter().any(|term| term.label_selector.as_ref().is_none_or(&mut term_matches))
    };
    let eligible: Vec<_> = repository.clusters.iter().filter(|cluster| is_eligible(cluster)).collect();
    if eligible.is_empty() {
        diagnostics.add(Severity::Warning, format!("{described}: its required affinity matches no cluster"));
    }
    eligible
}
