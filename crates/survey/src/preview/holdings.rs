//! Reads as much of the hub as a change concerns.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use workgen_api::{CLUSTER_GROUP, PLACEMENT_GROUP, ResourceSelector, VERSION};
use workgen_core::{Key, ObjectId};
use workgen_inspect::kubefleet::selection::scope_of;
use workgen_inspect::object::Location;
use workgen_inspect::preview::Options;
use workgen_inspect::preview::diagnostics::{Diagnostics, Severity};
use workgen_inspect::preview::hub::reach::{Reach, is_placement, selectors_of};
use workgen_inspect::preview::hub::{delete, entry_of};
use workgen_inspect::preview::objects::{Objects, Origin, identity};
use workgen_inspect::words::text::some_of;

use super::Edit;
use crate::Reader;
use crate::selection::Selector;

const CLUSTER_PLACEMENT: &str = "ClusterResourcePlacement";

#[derive(Default)]
pub struct Holdings {
    pub before: Objects,
    pub after: Objects,
    /// Those that the change may concern.
    pub placements: Vec<Key>,
    /// The kinds that the user may not read, each with its namespace and without a name.
    pub unread: BTreeSet<ObjectId>,
}

struct Reading<'a> {
    reader: &'a Reader,
    selector: &'a Selector<'a>,
    holdings: Holdings,
}

impl Holdings {
    /// `progress` gets how many placements are done, and of how many.
    pub async fn read(
        reader: &Reader,
        selector: &Selector<'_>,
        edits: &[Edit],
        files: &Objects,
        options: &Options,
        progress: impl Fn(usize, usize),
    ) -> Result<Self> {
        let mut reach = Reach::default();
        for edit in edits {
            let versions = edit.before.iter().chain(&edit.after);
            versions.for_each(|entry| {
                reach.add(&edit.id, entry, edit.after.is_none(), &options.hub_kinds)
            });
        }
        let mut reading = Reading {
            reader,
            selector,
            holdings: Self::default(),
        };
        reading
            .add_all(CLUSTER_GROUP, "MemberCluster", "", "")
            .await?;
        reading.add_placements(&reach, options).await?;
        let placements = reading.keep_concerned(edits, &reach, options)?;
        selector.expect_placements(placements.len());
        for (done, (key, versions)) in placements.iter().enumerate() {
            progress(done, placements.len());
            for selectors in versions {
                reading.add_selected(key, selectors, edits).await?;
            }
        }
        if !placements.is_empty() {
            reading.add_overrides(edits).await?;
        }
        let mut holdings = Self {
            placements: placements.into_iter().map(|(key, _)| key).collect(),
            ..reading.holdings
        };
        holdings.apply(edits, files);
        Ok(holdings)
    }

    fn apply(&mut self, edits: &[Edit], files: &Objects) {
        for (id, file) in files {
            // A message about an unchanged object points into its file too.
            self.before
                .get_mut(id)
                .into_iter()
                .for_each(|entry| entry.at = file.at.clone());
        }
        for Edit { id, before, .. } in edits {
            before.iter().for_each(|before| {
                _ = self
                    .before
                    .entry(id.clone())
                    .or_insert_with(|| before.clone())
            });
        }
        self.after = self.before.clone();
        self.after.extend(
            edits
                .iter()
                .filter_map(|edit| Some((edit.id.clone(), edit.after.clone()?))),
        );
        for edit in edits.iter().filter(|edit| edit.after.is_none()) {
            edit.before
                .iter()
                .for_each(|entry| delete(&mut self.after, &edit.id, entry));
        }
    }

    pub fn has_all_placements(&self) -> bool {
        self.unread
            .iter()
            .all(|type_| type_.kind != CLUSTER_PLACEMENT)
    }

    pub fn report_unread(&self, diagnostics: &mut Diagnostics) {
        let kinds = |of_kubefleet| {
            let alike = self
                .unread
                .iter()
                .filter(|type_| type_.group.ends_with(".kubernetes-fleet.io") == of_kubefleet);
            Vec::from_iter(alike.map(|type_| &type_.kind).collect::<BTreeSet<_>>())
        };
        for (severity, kinds, consequence) in [
            (
                Severity::Warning,
                kinds(true),
                "the change may do more than is shown",
            ),
            (
                Severity::Note,
                kinds(false),
                "objects of those kinds are taken to stay as they are",
            ),
        ] {
            if !kinds.is_empty() {
                diagnostics.add(
                    severity,
                    format!("you may not list {}, so {consequence}", some_of(&kinds, 6)),
                );
            }
        }
    }
}

impl Reading<'_> {
    fn add(&mut self, object: Value) {
        let id = identity(&ObjectId::of(&object));
        self.holdings
            .before
            .entry(id)
            .or_insert_with(|| entry_of(object, Location::on_the_hub(), Origin::Hub));
    }

    /// Of one of KubeFleet's kinds. An empty namespace or name stands for all.
    async fn add_all(
        &mut self,
        group: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<()> {
        let Some(served) = self.selector.kind(group, VERSION, kind) else {
            return Ok(());
        };
        let objects = match (namespace, name) {
            (namespace, "") if !namespace.is_empty() => self.selector.list(served, namespace).await,
            _ => self.reader.objects(served, namespace, name).await,
        };
        match objects.with_context(|| format!("can't list {}", served.plural))? {
            Some(objects) => {
                let standing = objects
                    .into_iter()
                    .filter(|object| object["metadata"]["deletionTimestamp"].is_null());
                standing.for_each(|object| self.add(object));
            }
            None => drop(self.holdings.unread.insert(ObjectId {
                group: group.into(),
                kind: kind.into(),
                ..ObjectId::default()
            })),
        }
        Ok(())
    }

    /// A placement's status has an entry for each cluster, so these lists are the dear part of a large hub.
    async fn add_placements(&mut self, reach: &Reach, options: &Options) -> Result<()> {
        let (namespace, name) = match &options.placement {
            None if reach.is_empty() => return Ok(()),
            None => (None, ""),
            Some(given) => given
                .split_once('/')
                .map_or((None, &**given), |(namespace, name)| {
                    (Some(namespace), name)
                }),
        };
        if namespace.is_none() {
            self.add_all(PLACEMENT_GROUP, CLUSTER_PLACEMENT, "", name)
                .await?;
        }
        let is_found = !name.is_empty() && self.holdings.before.keys().any(is_placement);
        let namespaces = match (namespace, reach.namespaces()) {
            (Some(namespace), _) => [namespace].into(),
            (None, Some(namespaces)) if is_found || name.is_empty() || !namespaces.is_empty() => {
                namespaces
            }
            (None, _) => [""].into(),
        };
        self.selector.expect_placements(namespaces.len());
        for namespace in namespaces {
            self.add_all(
                PLACEMENT_GROUP,
                "ResourcePlacement",
                namespace,
                if namespace.is_empty() { "" } else { name },
            )
            .await?;
        }
        Ok(())
    }

    /// Returns each with its selectors before and after the change.
    fn keep_concerned(
        &mut self,
        edits: &[Edit],
        reach: &Reach,
        options: &Options,
    ) -> Result<Vec<(Key, Vec<Vec<ResourceSelector>>)>> {
        let edited = edits.iter().flat_map(|edit| {
            edit.before
                .iter()
                .chain(&edit.after)
                .map(|entry| (&edit.id, entry))
        });
        let mut versions = std::collections::BTreeMap::<_, Vec<Vec<_>>>::new();
        for (id, entry) in self
            .holdings
            .before
            .iter()
            .chain(edited)
            .filter(|(id, _)| is_placement(id))
        {
            let (known, selectors) = (
                versions
                    .entry(Key::new(&id.namespace, &id.name))
                    .or_default(),
                selectors_of(entry),
            );
            if !known.contains(&selectors) {
                known.push(selectors);
            }
        }
        versions.retain(|key, _| options.asks_for(key));
        if let Some(name) = &options.placement {
            ensure!(
                !versions.is_empty(),
                "neither the hub nor the files have a placement {name:?}"
            );
        }
        versions.retain(|key, versions| {
            versions
                .iter()
                .any(|selectors| reach.concerns(key, selectors))
        });
        self.holdings.before.retain(|id, _| {
            !is_placement(id) || versions.contains_key(&Key::new(&id.namespace, &id.name))
        });
        Ok(versions.into_iter().collect())
    }

    async fn add_selected(
        &mut self,
        placement: &Key,
        selectors: &[ResourceSelector],
        edits: &[Edit],
    ) -> Result<()> {
        // A namespace's new labels may bring all its contents into the placement.
        let by_label = selectors
            .iter()
            .filter(|selector| scope_of(selector).is_some() && selector.name.is_empty());
        let relabelled = by_label.flat_map(|selector| {
            let namespaces = edits.iter().filter(|edit| edit.id.is_namespace());
            namespaces.map(|edit| ResourceSelector {
                name: edit.id.name.clone(),
                label_selector: None,
                ..selector.clone()
            })
        });
        let selectors: Vec<_> = selectors.iter().cloned().chain(relabelled).collect();
        let found = self
            .selector
            .find(placement, &selectors)
            .await
            .with_context(|| format!("can't read the objects of {placement}"))?;
        found
            .objects
            .into_values()
            .for_each(|object| self.add(object));
        self.holdings.unread.extend(found.unread);
        Ok(())
    }

    async fn add_overrides(&mut self, edits: &[Edit]) -> Result<()> {
        self.add_all(PLACEMENT_GROUP, "ClusterResourceOverride", "", "")
            .await?;
        let ids = self
            .holdings
            .before
            .keys()
            .chain(edits.iter().map(|edit| &edit.id));
        let namespaces: BTreeSet<_> = ids
            .map(|id| id.namespace.clone())
            .filter(|name| !name.is_empty())
            .collect();
        for namespace in namespaces {
            self.add_all(PLACEMENT_GROUP, "ResourceOverride", &namespace, "")
                .await?;
        }
        Ok(())
    }
}
