//! A planned write, and the Work that it sends.

use std::sync::Arc;

use workgen_api::{ApplyStrategy, DecodeError, Kind, Metadata, WorkObject, decode, keys};

use crate::{
    Guard, Key, Spec, WantedWork, Work, WorkLabels,
    json::to_json,
    work::load::Load,
    work::objects::{Objects, Token},
};

/// A create or an update.
#[derive(Clone, Debug)]
pub struct Write {
    pub key: Key,
    pub cause: WriteCause,
    pub existing: Option<Arc<Work>>,
    pub(crate) labels: WorkLabels,
    /// `None` keeps the stored ones.
    pub manifests: Option<Arc<WantedWork>>,
    pub(crate) strategy: Option<ApplyStrategy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteCause {
    Missing,
    /// Other manifests, for other stamps.
    Outdated,
    /// Other manifests, for the same stamps.
    Repair,
    /// Other objects of the same revision.
    Layout,
    /// The same manifests, with another strategy and perhaps other labels.
    Strategy,
    /// Labels and annotations alone.
    Labels,
    /// The layout's marks alone.
    Marks,
}

impl WriteCause {
    pub fn changes_spec(self) -> bool {
        !matches!(self, Self::Labels | Self::Marks)
    }
}

impl Write {
    /// Whether the manifests stay and were not rendered, so that they must be read from the hub.
    pub fn needs_stored_manifests(&self) -> bool {
        self.manifests.is_none()
    }

    pub(crate) fn changes_stamps(&self) -> bool {
        self.existing.as_ref().is_none_or(|work| {
            work.labels != self.labels && !work.labels.stamps.matches(&self.labels.stamps)
        })
    }

    pub fn manifest_bytes(&self) -> usize {
        self.manifests
            .iter()
            .flat_map(|wanted| &wanted.manifests)
            .map(|manifest| manifest.json().len())
            .sum()
    }

    /// The Work as JSON. `stored` is the Work as just read, where [`Self::needs_stored_manifests`].
    pub fn body(&self, stored: Option<&str>) -> Result<Vec<u8>, DecodeError> {
        let mut object: WorkObject = match &self.existing {
            Some(existing) => decode(&existing.foreign)?,
            None => WorkObject::default(),
        };
        (object.api_version, object.kind) = (Kind::Work.api_version(), Kind::Work.name().into());
        let metadata = &mut object.metadata;
        (metadata.namespace, metadata.name) = (self.key.namespace().into(), self.key.name().into());
        if let Some(existing) = &self.existing {
            (metadata.uid, metadata.resource_version) = (
                existing.uid.to_string(),
                existing.resource_version.to_string(),
            );
        }
        self.labels.put_into(metadata);
        self.unmark_listed(metadata);
        object.spec.apply_strategy = self.strategy.clone();
        let manifests: Vec<_> = match &self.manifests {
            Some(wanted) => wanted
                .manifests
                .iter()
                .map(|manifest| manifest.json())
                .collect(),
            None => decode::<WorkObject>(stored.unwrap_or(""))?
                .spec
                .workload
                .manifests
                .iter()
                .map(|raw| raw.get())
                .collect(),
        };
        // The manifests are spliced in, since making them raw values would parse each once more.
        const PLACEHOLDER: &str = r#""workload":{"manifests":[0"#;
        object.spec.workload.manifests = if manifests.is_empty() {
            Vec::new()
        } else {
            vec![decode("0")?]
        };
        let shell = to_json(&object);
        let Some(at) = shell.find(PLACEHOLDER).map(|at| at + PLACEHOLDER.len()) else {
            return Ok(shell.into());
        };
        let mut body = String::with_capacity(
            shell.len() + manifests.iter().map(|json| json.len() + 1).sum::<usize>(),
        );
        body.push_str(&shell[..at - 1]);
        body.extend(manifests.into_iter().flat_map(|json| [",", json]).skip(1));
        body.push_str(&shell[at..]);
        Ok(body.into())
    }

    /// What the Work's spec stands for once this is written. Trusting that, and not the server's echo, means that
    /// nothing a server or webhook does to a spec can cause a write loop.
    pub fn resulting_spec(&self, guard: &Guard) -> Spec {
        let manifests = match (&self.manifests, &self.existing) {
            (Some(wanted), _) => {
                let objects = Objects::of_spec(
                    wanted
                        .manifests
                        .iter()
                        .map(|manifest| manifest.listed(guard)),
                );
                let load = Load::of(wanted.manifests.iter().map(AsRef::as_ref));
                Spec {
                    content: wanted.content,
                    load,
                    objects,
                    ..Spec::default()
                }
            }
            (None, existing) => existing
                .as_ref()
                .map(|work| work.spec.clone())
                .unwrap_or_default(),
        };
        manifests.with_strategy(self.strategy.as_ref())
    }

    /// The Work as it is stored, from a reply that has only its metadata. The write was conditional, so the rest is what
    /// it was before and what we sent. Also returns that Work as JSON, less its manifests and its status.
    pub fn result(&self, metadata: Metadata, guard: &Guard) -> Result<(Work, String), DecodeError> {
        let before = self
            .existing
            .as_ref()
            .map_or("{}", |existing| &existing.foreign);
        let json = to_json(&WorkObject {
            metadata,
            ..decode(before)?
        });
        let mut work = Work::decode(&json, guard, Some(self.resulting_spec(guard)))?;
        if let Some(existing) = &self.existing {
            work.spec.objects = work.spec.objects.with_status_of(&existing.spec.objects);
            let is_same_generation = work.generation == existing.generation;
            work.report = if is_same_generation {
                existing.report.clone()
            } else {
                existing.report.outdated()
            };
        }
        Ok((work, json))
    }

    /// An object that is listed again is managed again. A Namespace or CRD keeps its mark, which is for its contents.
    fn unmark_listed(&self, metadata: &mut Metadata) {
        let Some((work, wanted)) = self.existing.as_ref().zip(self.manifests.as_ref()) else {
            return;
        };
        let is_listed = |object: &Token| {
            wanted
                .manifests
                .iter()
                .any(|manifest| manifest.token == *object && !manifest.id.is_container())
        };
        let spared: Vec<_> = work
            .spared
            .iter()
            .copied()
            .filter(|object| !is_listed(object))
            .collect();
        if spared.is_empty() {
            metadata.annotations.remove(keys::SPARED);
        } else {
            metadata
                .annotations
                .insert(keys::SPARED.into(), Token::list(&spared));
        }
    }
}
