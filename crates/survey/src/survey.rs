//! A hub, or a dump of one, in the controller's own index.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::try_join_all;
use parking_lot::Mutex;
use serde::Serialize;
use workgen_api::{DecodeError, Family, Kind};
use workgen_core::audit::Assessment;
use workgen_core::overrides::Override;
use workgen_core::writers::last_writer;
use workgen_core::{Binding, Inputs, Key, Plan, Policy, Rendering, Revision, Work, plan};
use workgen_hub::cache::Cache;
use workgen_hub::cache::assess::assess;
use workgen_hub::cache::index::Origin;
use workgen_hub::cache::inputs::{LoadError, load, override_body};
use workgen_hub::cache::source::{Read, Source};
use workgen_hub::{ApiError, DEFAULT_CACHE_BYTES, Dump, HubError};
use workgen_inspect::explain::cluster::Details;
use workgen_inspect::facts::Facts;
use workgen_inspect::facts::placement::PlacementFacts;
use workgen_inspect::facts::unread::Unread;
use workgen_inspect::secrets::Secrets;

use crate::Reader;

fn usable<T>(loaded: Result<T, LoadError>) -> Result<Option<T>, ApiError> {
    match loaded {
        Err(LoadError::Read(error)) if error.class() != workgen_hub::client::Class::Forbidden => {
            Err(error)
        }
        loaded => Ok(loaded.ok()),
    }
}

/// A hub, or a dump of one, read once into the controller's own index. It never writes.
pub struct Survey {
    cache: Cache,
    writers: Mutex<BTreeMap<String, LastWriter>>,
    pub facts: Facts,
}

/// A field manager that wrote our conditions last on some bindings.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LastWriter {
    pub manager: String,
    pub bindings: usize,
    pub last_write: String,
}

impl Survey {
    /// KubeFleet writes a binding or a snapshot before the status that tells of it, so `facts` are read first.
    /// `progress` gets the count of objects so far.
    pub async fn of_hub(
        reader: &Reader,
        facts: Facts,
        policy: Policy,
        progress: impl Fn(usize),
    ) -> Result<Self, HubError> {
        let mut survey = Self::new(Source::live(reader.api.clone(), Vec::new()), facts, policy);
        let count = Cell::new(0);
        let list = |kind: Kind| {
            let (survey, count, progress) = (&survey, &count, &progress);
            reader.read(
                kind,
                !kind.is_binding() && kind != Kind::Work,
                move |json| {
                    survey.ingest(kind, json);
                    progress(count.replace(count.get() + 1));
                },
            )
        };
        try_join_all(Kind::GENERATORS.map(list)).await?;
        survey.facts.gaps.kinds = reader.unread();
        let is_readable = |kind: &&Kind| {
            survey
                .facts
                .gaps
                .kinds
                .get(kind)
                .is_none_or(|why| matches!(why, Unread::OnlyIn(_)))
        };
        survey.cache.source.serve_too(&Vec::from_iter(
            reader.served.iter().filter(is_readable).copied(),
        ));
        Ok(survey)
    }

    pub fn of_dump(dump: Dump, facts: Facts, policy: Policy) -> Self {
        let dump = Arc::new(dump);
        let survey = Self::new(Source::Dump(dump.clone()), facts, policy);
        dump.iter()
            .for_each(|((kind, _), json)| survey.ingest(*kind, json));
        survey
    }

    fn new(source: Source, facts: Facts, policy: Policy) -> Self {
        let cache = Cache::new(policy, source, DEFAULT_CACHE_BYTES, Box::new(|_, _| ()));
        Self {
            cache,
            writers: Mutex::default(),
            facts,
        }
    }

    fn ingest(&self, kind: Kind, json: &str) {
        // Neither a server nor the reader of files gives an object without readable metadata.
        let _ = self
            .cache
            .update(None, |index| index.ingest(kind, json, Origin::Listed));
        if kind.is_binding() {
            self.note_writer(json);
        }
    }

    fn note_writer(&self, binding: &str) {
        let Some((manager, time)) = last_writer(binding) else {
            return;
        };
        let mut writers = self.writers.lock();
        let writer = writers.entry(manager.clone()).or_insert(LastWriter {
            manager,
            ..LastWriter::default()
        });
        writer.bindings += 1;
        writer.last_write = time.max(std::mem::take(&mut writer.last_write));
    }

    /// The most recent first.
    pub fn last_writers(&self) -> Vec<LastWriter> {
        let mut writers: Vec<_> = self.writers.lock().values().cloned().collect();
        writers.sort_by(|a, b| b.last_write.cmp(&a.last_write));
        writers
    }

    pub fn policy(&self) -> &Policy {
        &self.cache.policy
    }

    /// Placement by placement, so that each snapshot is fetched once.
    pub fn binding_keys(&self) -> Vec<Key> {
        let mut bindings: Vec<_> = self.cache.read(|index| {
            index
                .bindings()
                .map(|(key, binding)| (binding.placement, key.clone()))
                .collect()
        });
        bindings.sort_unstable();
        bindings.into_iter().map(|(_, key)| key).collect()
    }

    /// Bindings that are gone, and that Works still name.
    pub fn absent_owners(&self) -> Vec<Key> {
        self.cache
            .read(|index| index.absent_owners().cloned().collect())
    }

    /// All that name this binding as their owner, those that are leaving too.
    pub fn works_of(&self, binding: &Key) -> Vec<Arc<Work>> {
        self.cache.read(|index| index.works_of(binding))
    }

    pub fn binding(&self, key: &Key) -> Option<Result<Binding, DecodeError>> {
        self.cache.read(|index| {
            index
                .binding(key)
                .map(|stored| stored.open().map(Arc::unwrap_or_clone))
        })
    }

    /// Every placement that an object, a binding or a snapshot tells of, with its bindings.
    pub fn placements(&self) -> BTreeMap<Key, Vec<Key>> {
        let mut placements = BTreeMap::from_iter(
            self.facts
                .placements
                .keys()
                .map(|key| (key.clone(), Vec::new())),
        );
        self.cache.read(|index| {
            let snapshots = index
                .snapshots(Kind::ClusterResourceSnapshot)
                .chain(index.snapshots(Kind::ResourceSnapshot));
            for revision in snapshots.filter_map(|meta| meta.revision().ok()) {
                placements.entry(revision.placement).or_default();
            }
            for (key, binding) in index.bindings() {
                // The name is known even of a binding that can't be decoded.
                let name = binding.placement_name();
                let placement = Key::new(
                    key.namespace(),
                    if name.is_empty() { "(unknown)" } else { &name },
                );
                placements.entry(placement).or_default().push(key.clone());
            }
        });
        placements.values_mut().for_each(|bindings| bindings.sort());
        placements
    }

    /// Whether the hub is known to have neither such a member nor a binding for it.
    pub fn lacks_cluster(&self, name: &str) -> bool {
        let is_bound = |key: &Key| matches!(self.binding(key), Some(Ok(binding)) if binding.spec.target_cluster == name);
        self.cache.read(|index| index.cluster(name)).is_none()
            && self.facts.gaps.has_read(Family::Member)
            && !self.binding_keys().iter().any(is_bound)
    }

    /// `bindings` are the placement's.
    pub async fn placement_facts(
        &self,
        key: &Key,
        bindings: &[Key],
        secrets: Secrets,
    ) -> Result<PlacementFacts<'_>, ApiError> {
        let masters = self.cache.read(|index| index.masters(key, 0));
        let mut placement = PlacementFacts::new(key.clone(), &self.facts, self.policy(), masters);
        let revision = async |name: Option<String>| {
            self.revision(&Key::new(key.namespace(), &name.unwrap_or_default()))
                .await
        };
        if let Some(goal) = revision(placement.goal()).await? {
            let latest = if placement.latest() == placement.goal() {
                None
            } else {
                revision(placement.latest()).await?
            };
            placement.set_revisions(goal, latest.as_ref());
        }
        for binding in bindings {
            placement.add_binding(binding, &self.assess(binding).await?, secrets);
        }
        for owner in self
            .absent_owners()
            .iter()
            .filter(|owner| owner.namespace() == key.namespace())
        {
            let mut works = self.works_of(owner);
            works.retain(|work| work.labels.placement.as_deref() == Some(key.name()));
            placement.add_works(
                &works,
                &self
                    .cache
                    .read(|index| workgen_core::hand_over::departures(&works, index)),
            );
        }
        Ok(placement)
    }

    /// What a report on one cluster needs beyond that.
    pub async fn details(&self, binding: &Key) -> Result<Details, ApiError> {
        let mut details = Details {
            assessment: self.assess(binding).await?,
            ..Details::default()
        };
        if let Some(binding) = &details.assessment.binding {
            details.revision = self.revision(&binding.master_snapshot()).await?;
            for (_, key) in binding.override_snapshots() {
                details.overrides.push(self.override_body(&key).await?);
            }
            if !self.facts.gaps.sees_all_of(binding) {
                details.assessment.findings.clear();
            }
        }
        Ok(details)
    }

    /// `None` if it is gone, or can't be decoded.
    async fn override_body(&self, key: &Key) -> Result<Option<Arc<Override>>, ApiError> {
        let Some(meta) = self
            .cache
            .read(|index| index.snapshot(key.override_kind(), key))
        else {
            return Ok(None);
        };
        usable(override_body(&self.cache, &meta).await)
    }

    /// A revision without overrides. `None` if it is incomplete, or can't be used.
    async fn revision(&self, master: &Key) -> Result<Option<Inputs>, ApiError> {
        let assembled = self.cache.read(|index| {
            let master = index.snapshot(master.snapshot_kind(), master)?;
            Revision::assemble(
                &master,
                &master
                    .revision_in_parts()
                    .map(|id| index.snapshots_of(&id))
                    .unwrap_or_default(),
            )
            .ok()
        });
        let Some(revision) = assembled else {
            return Ok(None);
        };
        usable(load(&self.cache, revision, Vec::new()).await)
    }

    pub fn plan(&self, binding: &Binding, rendering: &Rendering, policy: &Policy) -> Plan {
        self.cache.read(|index| {
            plan(
                binding,
                rendering,
                &index.works_of(&binding.key),
                index,
                policy,
            )
        })
    }

    pub async fn assess(&self, binding: &Key) -> Result<Assessment, ApiError> {
        assess(&self.cache, binding, false).await
    }

    /// Reads a binding and its Works again. The lists of a busy hub are not of one moment.
    pub async fn refresh(
        &self,
        binding: &Key,
        works: impl IntoIterator<Item = Key>,
    ) -> Result<(), ApiError> {
        let objects = works
            .into_iter()
            .map(|key| (Kind::Work, key))
            .chain([(binding.binding_kind(), binding.clone())]);
        for (kind, key) in objects {
            self.cache.reread(None, kind, &key, Read::Whole).await?;
        }
        Ok(())
    }

    /// A Work with its manifests, as JSON.
    pub async fn whole_work(&self, key: &Key) -> Result<Option<String>, ApiError> {
        self.cache.source.get(Kind::Work, key, Read::Whole).await
    }
}
