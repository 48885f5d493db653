//! Warns of an object on a cluster that doesn't get its namespace or its CRD.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use workgen_core::ObjectId;

use super::diagnostics::{Diagnostics, Severity};
use super::objects::identity;
use super::repository::Repository;
use super::selection::Selection;
use crate::kubefleet::agent::is_reserved;
use crate::words::text::some_of;

pub fn namespace_of(id: &ObjectId) -> Option<ObjectId> {
    // Every cluster has the reserved ones.
    let is_needed = !id.namespace.is_empty() && !is_reserved(&id.namespace);
    is_needed.then(|| ObjectId {
        kind: "Namespace".into(),
        name: id.namespace.clone(),
        ..ObjectId::default()
    })
}

fn ids<'a>(selection: &'a Selection) -> impl Iterator<Item = &'a ObjectId> {
    selection
        .parts
        .iter()
        .flat_map(|part| part.manifests())
        .map(|(manifest, _)| &*manifest.id)
}

/// `others` are the placements that are not asked about, and may still provide something.
pub fn check(
    repository: &Repository,
    selections: &[Selection],
    others: &[Selection],
    diagnostics: &mut Diagnostics,
) {
    let mut providers = HashMap::<_, HashSet<&str>>::new();
    for selection in selections.iter().chain(others) {
        for id in
            ids(selection).filter(|id| id.is_namespace() || id.kind == "CustomResourceDefinition")
        {
            providers.entry(identity(id)).or_default().extend(
                selection
                    .clusters
                    .iter()
                    .map(|cluster| cluster.name.as_str()),
            );
        }
    }
    for selection in selections {
        let mut needs = BTreeMap::<_, Vec<String>>::new();
        for id in ids(selection) {
            // What is not in the input may reach the members some other way.
            let is_known = |needed: &ObjectId| {
                providers.contains_key(needed) || repository.position_of(needed).is_some()
            };
            for needed in namespace_of(id)
                .into_iter()
                .chain(repository.kinds.crd_of(id))
                .filter(is_known)
            {
                needs.entry(needed).or_default().push(id.to_string());
            }
        }
        for (needed, objects) in needs {
            let clusters = selection
                .clusters
                .iter()
                .map(|cluster| cluster.name.as_str());
            let lacking: BTreeSet<_> = clusters
                .filter(|name| providers.get(&needed).is_none_or(|on| !on.contains(name)))
                .collect();
            let text = format!(
                "{}: {} can't be applied without {needed}, which no placement brings there",
                selection
                    .placement
                    .map_or(&selection.title, |placement| &placement.described),
                some_of(&objects, 3)
            );
            diagnostics.add_on_each(&lacking, Severity::Warning, &text);
        }
    }
}
