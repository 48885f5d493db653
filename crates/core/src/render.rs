use std::{collections::HashSet, sync::Arc};

use workgen_api::{EnvelopeId, Labels};

use crate::{
    Binding, Content, Failure, FailureKind, Key, Manifest, PartBody, Revision, Stamps, WorkLabels,
    overrides::{self, Override, Strict},
    validate::is_label_value,
};

/// All that rendering needs of a MemberCluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cluster {
    pub name: String,
    pub labels: Labels,
}

/// The snapshots that a binding names.
#[derive(Debug)]
pub struct Inputs {
    pub revision: Revision,
    /// One for each of the revision's parts.
    pub bodies: Vec<Arc<PartBody>>,
    pub overrides: Vec<Arc<Override>>,
}

/// The Works that a binding wants, in the order of writing: the master's comes last.
pub type Rendering = Result<Vec<Arc<WantedWork>>, Failure>;

#[derive(Debug)]
pub struct WantedWork {
    /// The name that a new Work gets. An envelope's existing Work keeps its own.
    pub name: String,
    pub labels: WorkLabels,
    pub manifests: Vec<Arc<Manifest>>,
    pub content: Content,
}

/// What the names of a placement's Works start with.
pub(crate) fn base_name(placement: &Key) -> String {
    placement.to_string().replace('/', ".")
}

pub fn render(binding: &Binding, inputs: &Inputs, cluster: &Cluster) -> Rendering {
    let base = base_name(&inputs.revision.id.placement);
    let stamps = Stamps::wanted(&binding.spec);
    let mut works = Vec::new();
    for (part, body) in inputs.revision.parts.iter().zip(&inputs.bodies) {
        let mut want = |name: String, envelope: Option<&EnvelopeId>, sources: &[Arc<Manifest>]| {
            let mut manifests = Vec::with_capacity(sources.len());
            for source in sources {
                manifests.extend(overrides::apply(source, &inputs.overrides, cluster, &mut Strict)?);
            }
            let labels = WorkLabels {
                owner: Some(binding.key.clone()),
                placement: Some(binding.placement().into()),
                envelope: envelope.cloned().map(Box::new),
                stamps: stamps.with_index(part.meta.index_label()),
            };
            let content = Content::of(manifests.iter().map(|manifest| manifest.digest).collect());
            works.push(Arc::new(WantedWork { name, labels, manifests, content }));
            Ok::<_, Failure>(())
        };
        let name = part.subindex.map_or_else(|| format!("{base}-work"), |subindex| format!("{base}-{subindex}"));
        want(name.clone(), None, &body.manifests)?;
        for envelope in &body.envelopes {
            want(format!("{name}-envelope-{}", envelope.suffix), Some(&envelope.id), &envelope.entries)?;
        }
    }
    if let Some(fault) = inputs.bodies.iter().find_map(|body| body.faults.first()) {
        return Err(fault.clone());
    }
    check(binding, &works).map_err(|fault| FailureKind::Check.because(fault))?;
    works.rotate_left(1);
    Ok(works)
}

fn check(binding: &Binding, works: &[Arc<WantedWork>]) -> Result<(), String> {
    const RULE: &str = "can't be a Work's label value, which takes up to 63 letters, digits, '-', '_' and '.'";
    if !is_label_value(binding.key.name()) {
        return Err(format!("the binding's name {RULE}"));
    }
    let mut envelopes = HashSet::new();
    for work in works {
        if let Some(envelope) = &work.labels.envelope {
            let named = || format!("{} {}", envelope.kind.as_str(), Key::new(&envelope.namespace, &envelope.name));
            if !is_label_value(&envelope.name) || !is_label_value(&envelope.namespace) {
                return Err(format!("the name of {} {RULE}", named()));
            }
            if !envelopes.insert(envelope) {
                return Err(format!("the revision holds {} more than once", named()));
            }
        }
        if let Some(manifest) = work.manifests.iter().find(|manifest| !manifest.has_type()) {
            return Err(format!("{} in Work {} needs both apiVersion and kind", manifest.id, work.name));
        }
    }
    Ok(())
}
