use std::{collections::HashSet, sync::Arc};

use workgen_api::{EnvelopeId, Labels};

use crate::{
    Binding, Content, Envelope, EnvelopeOverrides, Failure, FailureKind, Key, Manifest, Part, PartBody, Policy,
    Revision, Stamps, WorkLabels,
    envelope::Contents,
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

/// What a binding wants.
#[derive(Clone, Debug)]
pub struct Rendering {
    /// In the order of writing: the master's comes last.
    pub works: Result<Vec<Arc<WantedWork>>, Failure>,
    /// The Works under the other value of `--envelope-overrides`, if that succeeds and gives others.
    pub other_way: Option<Vec<Arc<WantedWork>>>,
    /// Whether other labels on the cluster could give another result.
    pub reads_labels: bool,
}

impl From<Failure> for Rendering {
    fn from(failure: Failure) -> Self {
        Self { works: Err(failure), other_way: None, reads_labels: false }
    }
}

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

pub fn render(binding: &Binding, inputs: &Inputs, cluster: &Cluster, policy: &Policy) -> Rendering {
    let renderer = Renderer { binding, inputs, cluster, stamps: Stamps::wanted(&binding.spec) };
    let reads_labels = inputs.overrides.iter().any(|snapshot| snapshot.reads_labels());
    let plain = match renderer.plain_works() {
        Ok(plain) => plain,
        Err(failure) => return Rendering { reads_labels, ..failure.into() },
    };
    let way = policy.envelope_overrides.unwrap_or_default();
    let works = renderer.with_envelopes(&plain, way);
    let is_same = |other: &[Arc<WantedWork>]| {
        let contents =
            |works: &[Arc<WantedWork>]| works.iter().map(|work| work.content.in_any_order).collect::<Vec<_>>();
        works.as_ref().is_ok_and(|works| contents(works) == contents(other))
    };
    let other_way = inputs.overrides_reach_envelopes().then(|| renderer.with_envelopes(&plain, way.other()).ok());
    Rendering { other_way: other_way.flatten().filter(|other| !is_same(other)), works, reads_labels }
}

impl Inputs {
    fn overrides_reach_envelopes(&self) -> bool {
        let envelopes = self.bodies.iter().flat_map(|body| &body.envelopes);
        let mut manifests = envelopes.flat_map(|envelope| envelope.entries().iter().chain([&envelope.wrapper]));
        manifests.any(|manifest| self.overrides.iter().any(|snapshot| snapshot.times_selected(&manifest.id) > 0))
    }
}

struct Renderer<'a> {
    binding: &'a Binding,
    inputs: &'a Inputs,
    cluster: &'a Cluster,
    stamps: Stamps,
}

impl Renderer<'_> {
    fn parts(&self) -> impl Iterator<Item = (&Part, &Arc<PartBody>)> {
        self.inputs.revision.parts.iter().zip(&self.inputs.bodies)
    }

    /// One for each part.
    fn plain_works(&self) -> Result<Vec<Arc<WantedWork>>, Failure> {
        let base = base_name(&self.inputs.revision.id.placement);
        let work = |(part, body): (&Part, &Arc<PartBody>)| {
            let name = part.subindex.map_or_else(|| format!("{base}-work"), |subindex| format!("{base}-{subindex}"));
            Ok(self.work(part, name, None, self.patched(&body.plain)?))
        };
        self.parts().map(work).collect()
    }

    fn with_envelopes(
        &self,
        plain: &[Arc<WantedWork>],
        way: EnvelopeOverrides,
    ) -> Result<Vec<Arc<WantedWork>>, Failure> {
        let mut works = Vec::new();
        for ((part, body), plain) in self.parts().zip(plain) {
            works.push(plain.clone());
            for envelope in &body.envelopes {
                if let Some(Contents { id, suffix, entries }) = self.unpack(envelope, way)? {
                    works.push(self.work(part, format!("{}-envelope-{suffix}", plain.name), Some(id), entries));
                }
            }
        }
        if let Some(fault) = self.inputs.bodies.iter().find_map(|body| body.faults.first()) {
            return Err(fault.clone());
        }
        check(self.binding, &works).map_err(|fault| FailureKind::Check.because(fault))?;
        works.rotate_left(1);
        Ok(works)
    }

    /// `None` for an envelope that an override deletes.
    fn unpack(&self, envelope: &Envelope, way: EnvelopeOverrides) -> Result<Option<Contents>, Failure> {
        let first = |mut faults: Vec<Failure>| faults.swap_remove(0);
        match way {
            EnvelopeOverrides::Entries => {
                let contents = envelope.contents.clone().map_err(first)?;
                Ok(Some(Contents { entries: self.patched(&contents.entries)?, ..contents }))
            }
            EnvelopeOverrides::Wrapper => {
                let patched = self.patched(std::slice::from_ref(&envelope.wrapper))?.pop();
                patched.map(|wrapper| envelope.contents_as(&wrapper).map_err(first)).transpose()
            }
        }
    }

    fn patched(&self, sources: &[Arc<Manifest>]) -> Result<Vec<Arc<Manifest>>, Failure> {
        let patch = |source| overrides::apply(source, &self.inputs.overrides, self.cluster, &mut Strict).transpose();
        sources.iter().filter_map(patch).collect()
    }

    fn work(
        &self,
        part: &Part,
        name: String,
        envelope: Option<EnvelopeId>,
        manifests: Vec<Arc<Manifest>>,
    ) -> Arc<WantedWork> {
        let labels = WorkLabels {
            owner: Some(self.binding.key.clone()),
            placement: Some(self.binding.placement().into()),
            envelope: envelope.map(Box::new),
            stamps: self.stamps.with_index(part.meta.index_label()),
        };
        let content = Content::of(manifests.iter().map(|manifest| manifest.digest).collect());
        Arc::new(WantedWork { name, labels, manifests, content })
    }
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
