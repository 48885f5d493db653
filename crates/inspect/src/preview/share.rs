//! What one cluster gets of a selection, by the controller's own rendering, layout and checks.

use std::{cell::RefCell, collections::HashSet, rc::Rc, sync::Arc};

use anyhow::Result;
use serde_json::{Value, json};
use workgen_api::{ApplyStrategy, Metadata, keys};
use workgen_core::{
    Binding, Cluster, Hub, Inputs, Key, Manifest, Outcome, Policy, Revision, SnapshotMeta,
    WantedWork, Work, plan, render_with,
};

use super::{
    Options,
    admission::refusal,
    diagnostics::{Diagnostics, Severity},
    patching::{PatchTargets, Watcher},
    repository::Repository,
    resource::Forms,
    selection::Selection,
};

#[derive(Clone)]
pub struct Placed {
    pub manifest: Arc<Manifest>,
    /// The Work that holds it: under KubeFleet's layout offline, and the real one with a hub, where that is known.
    pub work: Option<Rc<str>>,
    /// `None` for an entry of an envelope, which stays as written.
    pub forms: Option<Rc<Forms>>,
}

#[derive(Clone, Default)]
pub struct Share {
    /// Nothing would be written. The objects are then only as far as rendering came.
    pub fails: bool,
    pub objects: Vec<Placed>,
    /// The member compares them, and applies none.
    pub reports_diff: bool,
    /// Its objects are laid out among the live Works.
    pub is_laid_out: bool,
    pub patch_targets: PatchTargets,
    /// The Works as they are rendered, in the order of writing.
    pub wanted: Vec<Arc<WantedWork>>,
}

impl Share {
    /// The manifests as text, unless it fails.
    pub fn written(&self) -> Option<Vec<&str>> {
        (!self.fails).then(|| {
            self.objects
                .iter()
                .map(|placed| placed.manifest.json())
                .collect()
        })
    }
}

pub struct EmptyHub;

impl Hub for EmptyHub {
    fn work(&self, _: &Key) -> Option<Arc<Work>> {
        None
    }

    fn has_binding(&self, _: &Key) -> bool {
        false
    }

    fn binding(&self, _: &Key) -> Option<Arc<Binding>> {
        None
    }

    fn works_in(&self, _: &str) -> Vec<Arc<Work>> {
        Vec::new()
    }

    fn hold(&self, _: &str) -> Option<String> {
        None
    }
}

/// No hub has come this far, so beside live Works the revision is a new one.
const INDEX: &str = "999999";

fn snapshot_name(placement: &Key, part: usize) -> String {
    format!(
        "{}-{INDEX}-{}",
        placement.name(),
        part.checked_sub(1)
            .map_or("snapshot".into(), |at| at.to_string())
    )
}

pub fn binding_for(placement: &Key, cluster: &str, apply_strategy: &Value) -> Result<Binding> {
    let binding = json!({
        "apiVersion": placement.binding_kind().api_version(), "kind": placement.binding_kind().name(),
        "metadata": {"name": "preview", "namespace": placement.namespace(), "labels": {keys::PLACEMENT: placement.name()}},
        "spec": {
            "state": "Bound", "targetCluster": cluster, "resourceSnapshotName": snapshot_name(placement, 0),
            "applyStrategy": apply_strategy,
        },
    });
    Ok(Binding::decode(&binding.to_string())?)
}

/// The binding and the snapshots that KubeFleet would make of a selection.
pub struct Bound<'a> {
    repository: &'a Repository,
    selection: &'a Selection<'a>,
    binding: Binding,
    inputs: Inputs,
    policy: Policy,
    options: &'a Options,
    entries: HashSet<*const Manifest>,
}

impl<'a> Bound<'a> {
    pub fn new(
        repository: &'a Repository,
        selection: &'a Selection,
        options: &'a Options,
    ) -> Result<Self> {
        let key = selection
            .placement
            .map_or(Key::new("", "everything"), |placement| {
                placement.key.clone()
            });
        let labels = json!({keys::PLACEMENT: key.name(), keys::RESOURCE_INDEX: INDEX});
        let meta = |part: usize| {
            let annotations = json!({keys::PART_COUNT: selection.parts.len().to_string(), keys::SUBINDEX: part.saturating_sub(1).to_string()});
            let metadata = json!({"name": snapshot_name(&key, part), "namespace": key.namespace(), "labels": labels, "annotations": annotations});
            Ok(Arc::new(SnapshotMeta::new(serde_json::from_value::<
                Metadata,
            >(metadata)?)))
        };
        let metas = (0..selection.parts.len())
            .map(meta)
            .collect::<Result<Vec<_>>>()?;
        let revision = Revision::assemble(&metas[0], &metas)?;
        let overrides = selection
            .overrides
            .iter()
            .map(|at| repository.overrides[*at].snapshot.clone())
            .collect();
        Ok(Self {
            repository,
            selection,
            binding: binding_for(&key, "preview", &Value::Null)?,
            inputs: Inputs {
                revision,
                bodies: selection.parts.clone(),
                overrides,
            },
            policy: Policy {
                envelope_overrides: Some(selection.mode),
                ..options.policy.clone()
            },
            options,
            entries: selection
                .manifests()
                .filter(|(_, enveloped)| *enveloped)
                .map(|(entry, _)| Arc::as_ptr(entry))
                .collect(),
        })
    }

    pub fn share_of(&self, cluster: &Cluster, diagnostics: &mut Diagnostics) -> Share {
        let Self {
            repository,
            selection,
            binding,
            inputs,
            policy,
            options,
            entries,
        } = self;
        let watcher = RefCell::new(Watcher {
            repository,
            selection,
            options,
            faults: Default::default(),
            targets: PatchTargets::new(),
        });
        let rendering = render_with(binding, inputs, cluster, policy, &|program, source| {
            watcher
                .borrow_mut()
                .apply(program, source, entries.contains(&Arc::as_ptr(source)))
        });
        let Watcher {
            mut faults,
            targets: patch_targets,
            ..
        } = watcher.into_inner();
        let mut fails =
            selection.is_refused || faults.is_refused() || self.has_fault_said_elsewhere();
        if let Some(Outcome::Failed(failure)) = plan(binding, &rendering, &[], &EmptyHub, policy)
            .outcome
            .filter(|_| !fails)
        {
            let named = selection
                .placement
                .map_or(&selection.title, |placement| &placement.described);
            faults
                .0
                .push((Severity::Error, format!("{named}: {failure}")));
            fails = true;
        }
        faults
            .0
            .into_iter()
            .for_each(|(severity, message)| diagnostics.add_on(&cluster.name, severity, message));

        // The master is written last, and read first.
        let wanted = rendering.works.unwrap_or_default();
        let mut works = wanted.clone();
        let master = works.pop();
        works.splice(..0, master);
        works.sort_by_key(|work| work.labels.envelope.is_some());
        let mut objects = Vec::new();
        for work in works {
            let name: Rc<str> = work.name.as_str().into();
            objects.extend(work.manifests.iter().map(|manifest| {
                let source = repository
                    .position_of(&manifest.id)
                    .filter(|_| work.labels.envelope.is_none());
                Placed {
                    manifest: manifest.clone(),
                    work: Some(name.clone()),
                    forms: source.and_then(|at| selection.resources.get(&at).cloned()),
                }
            }));
        }
        let strategy = selection
            .placement
            .and_then(|placement| placement.spec.strategy.apply_strategy.as_ref());
        Share {
            fails,
            objects,
            is_laid_out: false,
            reports_diff: strategy.is_some_and(ApplyStrategy::is_report_diff),
            patch_targets,
            wanted,
        }
    }

    /// The checks report these once, and not for each cluster.
    fn has_fault_said_elsewhere(&self) -> bool {
        let mut operations = self
            .inputs
            .overrides
            .iter()
            .flat_map(|each| each.rules())
            .flat_map(|rule| &rule.json_patch_overrides);
        operations.any(|operation| refusal(&operation.path).is_some())
            || self.inputs.bodies.iter().any(|body| {
                !body.faults.is_empty() || body.envelopes.iter().any(|each| each.contents.is_err())
            })
    }
}
