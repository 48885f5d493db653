//! What a placement selects, and which overrides its bindings would list.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use workgen_api::ResourceSelector;
use workgen_core::{Cluster, EnvelopeMode, Manifest, ObjectId, PartBody};

use super::diagnostics::{Diagnostics, Faults, Severity};
use super::repository::{Placement, Repository};
use super::resource::Forms;
use crate::kubefleet::overrides::can_select;
use crate::kubefleet::selection::{matches_labels, opened_namespace, scope_of, takes_contents};

/// KubeFleet starts another part of a revision at this size.
pub const SPLIT_BYTES: usize = 800 << 10;

type Picked = BTreeMap<usize, Rc<Forms>>;

pub struct Selection<'a> {
    pub title: String,
    pub placement: Option<&'a Placement>,
    pub clusters: Vec<&'a Cluster>,
    /// By position in the repository, each in the version that is placed.
    pub resources: Picked,
    pub parts: Vec<Arc<PartBody>>,
    pub bytes: usize,
    pub mode: EnvelopeMode,
    /// The positions of those that would be listed in its bindings.
    pub overrides: BTreeSet<usize>,
    /// Those that select only objects in envelopes whose kind the hub may not know.
    pub ignored: BTreeSet<usize>,
    /// The hub refuses something that it needs, or KubeFleet fails it whole.
    pub is_refused: bool,
}

impl<'a> Selection<'a> {
    /// Without a placement, everything goes to every cluster.
    pub fn new(
        repository: &'a Repository,
        placement: Option<&'a Placement>,
        clusters: Vec<&'a Cluster>,
        mode: EnvelopeMode,
        diagnostics: &mut Diagnostics,
    ) -> Self {
        let mut faults = Faults::default();
        let resources = match placement {
            None => (0..repository.resources.len())
                .map(|at| (at, as_in_a_namespace(repository, at, &mut faults)))
                .collect(),
            Some(placement) => resources(repository, placement, &mut faults),
        };
        faults.report(diagnostics);
        placement.inspect(|placement| placement.faults.report(diagnostics));
        let (mut parts, bytes) = cut(&resources);
        if let Some(named) =
            placement.and_then(|placement| repository.named_revisions.get(&placement.key))
        {
            parts.clone_from(named);
        }
        let is_refused = faults.is_refused()
            || placement.is_some_and(|placement| placement.faults.is_refused())
            || resources
                .keys()
                .any(|at| repository.resources[*at].faults.is_refused());
        let title = placement.map_or("everything".into(), |placement| {
            format!("placement {}", placement.key)
        });
        let (overrides, ignored) = Default::default();
        let mut selection = Self {
            title,
            placement,
            clusters,
            resources,
            parts,
            bytes,
            mode,
            overrides,
            ignored,
            is_refused,
        };
        selection.list_overrides(repository);
        selection
    }

    /// The manifests that overrides can select, each with whether it is an envelope's entry.
    pub fn manifests(&self) -> impl Iterator<Item = (&Arc<Manifest>, bool)> {
        self.parts
            .iter()
            .flat_map(|part| part.seen_by_overrides(self.mode))
    }

    fn list_overrides(&mut self, repository: &Repository) {
        let (mut listed, mut ignored) = (BTreeSet::new(), BTreeSet::new());
        for (manifest, enveloped) in self.manifests() {
            let is_seen = can_select(&manifest.id, enveloped, |id| {
                repository.kinds.is_namespaced(id).is_some()
            });
            let is_for_it = |at: &usize| {
                self.placement.is_none_or(|placement| {
                    repository.overrides[*at].snapshot.is_for(&placement.key)
                })
            };
            if is_seen { &mut listed } else { &mut ignored }
                .extend(repository.overrides_of(&manifest.id).filter(is_for_it));
        }
        self.is_refused |= listed
            .iter()
            .any(|at| repository.overrides[*at].faults.is_refused());
        (self.ignored, self.overrides) = (&ignored - &listed, listed);
    }
}

/// The parts of the revision, as KubeFleet would cut it, and their size.
fn cut(resources: &Picked) -> (Vec<Arc<PartBody>>, usize) {
    let (mut parts, mut part, mut in_part, mut in_all) = (Vec::new(), PartBody::default(), 0, 0);
    for forms in resources.values() {
        let bytes = forms.stored_json().len();
        if in_part > 0 && in_part + bytes > SPLIT_BYTES {
            parts.push(Arc::new(std::mem::take(&mut part)));
            in_part = 0;
        }
        part.add(forms.stored());
        (in_part, in_all) = (in_part + bytes, in_all + bytes);
    }
    parts.push(Arc::new(part));
    (parts, in_all)
}

/// KubeFleet takes a namespace's contents in the hub's preferred version, whatever the files say.
fn as_in_a_namespace(repository: &Repository, position: usize, faults: &mut Faults) -> Rc<Forms> {
    let resource = &repository.resources[position];
    let (id, kinds) = (&resource.id, &repository.kinds);
    let preferred = kinds.preferred_version(id);
    if id.namespace.is_empty() || preferred == id.version || kinds.why_unserved(id).is_some() {
        return resource.forms.clone();
    }
    let text = format!(
        "{}: {id}: KubeFleet reads it in the hub's preferred version, {}/{preferred}, and only an override that selects \
         that version reaches it",
        resource.at, id.group
    );
    faults
        .0
        .extend((!resource.is_on_the_hub).then_some((Severity::Warning, text)));
    resource.in_version(preferred, kinds)
}

fn resources(repository: &Repository, placement: &Placement, faults: &mut Faults) -> Picked {
    if repository.agent.skips_namespace(placement.key.namespace()) {
        let text = format!(
            "{}: KubeFleet places it, but notices no later edit in this namespace",
            placement.described
        );
        faults.0.push((Severity::Warning, text));
    }
    let selectors = &placement.spec.resource_selectors;
    let opened = opened_namespace(&placement.key, selectors);
    let mut picked = Picked::new();
    for (selector, position) in selectors.iter().zip(1..) {
        let what = format!("{} {}", selector.kind, selector.name);
        let named = format!(
            "{}, resource selector {position} ({})",
            placement.described,
            what.trim()
        );
        let mut warn = |text: &str| faults.0.push((Severity::Warning, format!("{named}{text}")));
        let found =
            matches(repository, placement, selector, opened, &mut warn).and_then(
                |found| match found.iter().find(|at| picked.contains_key(*at)) {
                    Some(at) => Err(format!(
                        "an earlier selector reaches {} too",
                        repository.resources[*at].id
                    )),
                    None => Ok(found),
                },
            );
        match found {
            Ok(found) if found.is_empty() => warn(" matches nothing"),
            Ok(found) => picked.extend(found.into_iter().map(|at| {
                let resource = &repository.resources[at];
                match scope_of(selector) {
                    Some(_) => (at, as_in_a_namespace(repository, at, faults)),
                    None => (
                        at,
                        resource.in_version(&selector.version, &repository.kinds),
                    ),
                }
            })),
            Err(why) => faults.0.push((
                Severity::Error,
                format!("{named}: {why}, so KubeFleet fails the whole placement"),
            )),
        }
    }
    picked
}

/// The positions that one selector reaches, or why KubeFleet would call it invalid.
fn matches(
    repository: &Repository,
    placement: &Placement,
    selector: &ResourceSelector,
    opened: &str,
    warn: &mut dyn FnMut(&str),
) -> Result<Vec<usize>, String> {
    let ResourceSelector {
        group,
        version,
        kind,
        name,
        ..
    } = selector;
    let type_ = ObjectId {
        group: group.clone(),
        version: version.clone(),
        kind: kind.clone(),
        namespace: String::new(),
        name: String::new(),
    };
    repository.kinds.why_unserved(&type_).map_or(Ok(()), Err)?;
    let namespaces: &[&str] = match repository.kinds.is_namespaced(&type_) {
        Some(false) if placement.key.is_namespaced() => {
            return Err(format!(
                "a ResourcePlacement can't select the cluster-scoped kind {kind}"
            ));
        }
        Some(true) if opened.is_empty() => {
            return Err(format!(
                "{kind} is namespaced, and no Namespace selector has the scope NamespaceWithResourceSelectors"
            ));
        }
        None if !placement.key.is_namespaced() && !opened.is_empty() => &["", opened],
        Some(false) => &[""],
        _ => &[opened],
    };
    let mut found = Vec::new();
    for namespace in namespaces {
        if !placement.key.is_namespaced() {
            check_is_placed(repository, namespace)?;
        }
        let start = [namespace, group.as_str(), kind, name];
        for at in repository.find(&start[..if name.is_empty() { 3 } else { 4 }]) {
            if matches_labels(selector, &repository.resources[at].labels)
                .map_err(|invalid| invalid.to_string())?
            {
                found.push(at);
            }
        }
    }
    if takes_contents(selector) {
        let mut names: Vec<_> = found
            .iter()
            .map(|at| repository.resources[*at].id.name.as_str())
            .collect();
        // The Namespace itself may be kept elsewhere.
        let is_elsewhere = names.is_empty() && !name.is_empty();
        names.extend(is_elsewhere.then_some(name.as_str()));
        for name in names {
            check_is_placed(repository, name)?;
            found.extend(repository.find(&[name]));
        }
        if is_elsewhere && !found.is_empty() {
            warn(&format!(
                ": Namespace {name} is not in the input, so only what is in it is shown"
            ));
        }
    }
    Ok(found)
}

fn check_is_placed(repository: &Repository, namespace: &str) -> Result<(), String> {
    if repository.agent.skips_namespace(namespace) {
        Err(format!(
            "the contents of the namespace {namespace} are never placed"
        ))
    } else {
        Ok(())
    }
}
