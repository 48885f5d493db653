//! From a revision and its overrides to the Works that one cluster should get.

pub(crate) mod envelope;
pub(crate) mod envelope_mode;
pub(crate) mod manifest;
pub(crate) mod revision;

use std::{collections::HashSet, fmt::Display, sync::Arc};

use workgen_api::{EnvelopeId, Labels, Metadata, keys};

use crate::{
    Binding, Content, Digest, Envelope, EnvelopeMode, Failure, FailureKind, Key, Manifest, Marks,
    Part, PartBody, Policy, ResolvedMode, Revision, Stamps, WorkLabels,
    overrides::{Override, Program, Strict},
    render::envelope::Contents,
    validate::is_label_value,
};

/// All that rendering needs of a MemberCluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cluster {
    pub name: String,
    pub labels: Labels,
    /// Why nothing may change there.
    pub hold: Option<String>,
}

impl Cluster {
    pub fn of(mut metadata: Metadata) -> Self {
        // A member that is leaving the fleet must not wait for anything.
        let hold = metadata
            .annotations
            .remove(keys::HOLD)
            .filter(|_| metadata.deletion_timestamp.is_none());
        Self {
            name: metadata.name,
            labels: metadata.labels,
            hold,
        }
    }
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
    /// Set if the other envelope override mode would give something else.
    pub modes: Option<Box<ModeDifference>>,
    /// Whether other labels on the cluster could give another result.
    pub reads_labels: bool,
}

/// What is known of a rendering for which the envelope override mode matters.
#[derive(Clone, Debug)]
pub struct ModeDifference {
    /// The mode of the rendering.
    pub used: ResolvedMode,
    /// The mode by the binding's list and the hub alone.
    pub signs: ResolvedMode,
    pub in_other_mode: Result<Vec<Arc<WantedWork>>, Failure>,
}

impl Rendering {
    pub fn of(works: Result<Vec<Arc<WantedWork>>, Failure>) -> Self {
        Self {
            works,
            modes: None,
            reads_labels: false,
        }
    }

    /// Whether a fresh look at the hub's schema could give another result.
    pub fn reads_hub_mode(&self) -> bool {
        self.modes
            .as_ref()
            .is_some_and(|modes| modes.used.source.is_the_hubs())
    }
}

impl From<Failure> for Rendering {
    fn from(failure: Failure) -> Self {
        Self::of(Err(failure))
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

impl WantedWork {
    pub(crate) fn new(
        name: String,
        labels: WorkLabels,
        manifests: Vec<Arc<Manifest>>,
    ) -> Arc<Self> {
        let content = Content::of(manifests.iter().map(|manifest| manifest.digest).collect());
        Arc::new(Self {
            name,
            labels,
            manifests,
            content,
        })
    }
}

/// The API server takes no larger request, so no Work on a hub is larger, whatever our own limit.
const LARGEST_REQUEST: usize = 3 << 20;
/// Patching fewer bytes than this costs less than keeping the result.
const WORTH_SHARING: usize = 32 << 10;

/// A part's UID and generation, and what the overrides do.
pub type PatchKey = (String, i64, Digest);

/// Keeps a part's patched manifests for other clusters that get the same.
pub trait PatchCache {
    fn get(&self, key: &PatchKey) -> Option<Vec<Arc<Manifest>>>;
    fn put(&self, key: PatchKey, manifests: &[Arc<Manifest>], bytes: usize);
}

/// Keeps nothing.
impl PatchCache for () {
    fn get(&self, _: &PatchKey) -> Option<Vec<Arc<Manifest>>> {
        None
    }

    fn put(&self, _: PatchKey, _: &[Arc<Manifest>], _: usize) {}
}

/// What the names of a placement's Works start with.
pub(crate) fn base_name(placement: &Key) -> String {
    placement.to_string().replace('/', ".")
}

pub fn render(
    binding: &Binding,
    inputs: &Inputs,
    cluster: &Cluster,
    policy: &Policy,
    cache: &impl PatchCache,
) -> Rendering {
    let renderer = Renderer::new(binding, inputs, cluster, policy, &|program, source| {
        program.apply(source, &mut Strict)
    });
    let reads_labels = inputs
        .overrides
        .iter()
        .any(|snapshot| snapshot.reads_labels());
    let plain = match renderer.plain_works(cache) {
        Ok(plain) => plain,
        Err(failure) => {
            return Rendering {
                reads_labels,
                ..failure.into()
            };
        }
    };
    if !renderer.overrides_reach_envelopes() {
        // Either mode gives the same.
        return Rendering {
            works: renderer.with_envelopes(&plain, EnvelopeMode::Entries),
            modes: None,
            reads_labels,
        };
    }
    let listed = EnvelopeMode::of_list(&inputs.overrides, &inputs.bodies);
    let used = ResolvedMode::resolve(policy.envelope_overrides, listed, policy.hub_mode);
    let signs = ResolvedMode::resolve(None, listed, policy.hub_mode);
    let works = renderer.with_envelopes(&plain, used.mode);
    let in_other_mode = renderer.with_envelopes(&plain, used.mode.other());
    let differ = contents(&works) != contents(&in_other_mode);
    Rendering {
        works,
        modes: differ.then(|| {
            Box::new(ModeDifference {
                used,
                signs,
                in_other_mode,
            })
        }),
        reads_labels,
    }
}

fn contents(works: &Result<Vec<Arc<WantedWork>>, Failure>) -> Result<Vec<Digest>, &Failure> {
    Ok(works
        .as_ref()?
        .iter()
        .map(|work| work.content.in_any_order)
        .collect())
}

/// Runs a cluster's overrides on one manifest. `None` is a deleted one.
pub type Apply<'a> = &'a dyn Fn(&Program, &Arc<Manifest>) -> Result<Option<Arc<Manifest>>, Failure>;

/// [`render`] for a tool that watches the overrides at work. It knows only the policy's envelope override mode.
pub fn render_with(
    binding: &Binding,
    inputs: &Inputs,
    cluster: &Cluster,
    policy: &Policy,
    apply: Apply,
) -> Rendering {
    let renderer = Renderer::new(binding, inputs, cluster, policy, apply);
    let mode = policy.envelope_mode().mode;
    let works = renderer
        .plain_works(&())
        .and_then(|plain| renderer.with_envelopes(&plain, mode));
    let reads_labels = inputs
        .overrides
        .iter()
        .any(|snapshot| snapshot.reads_labels());
    Rendering {
        works,
        modes: None,
        reads_labels,
    }
}

impl Inputs {
    /// About how many bytes of memory their rendering for a cluster takes at most, beyond the snapshots' own.
    pub fn rendering_weight(&self, cluster: &Cluster, policy: &Policy) -> usize {
        let program = Program::new(&self.overrides, cluster);
        let work = |manifests: &[Arc<Manifest>]| {
            program
                .copies_weight(manifests)
                .min(2 * policy.max_work_bytes.max(LARGEST_REQUEST))
        };
        let envelope = |envelope: &Envelope| {
            work(envelope.entries()) + work(std::slice::from_ref(&envelope.wrapper))
        };
        self.bodies
            .iter()
            .map(|body| work(&body.plain) + body.envelopes.iter().map(envelope).sum::<usize>())
            .sum()
    }
}

struct Renderer<'a> {
    binding: &'a Binding,
    inputs: &'a Inputs,
    program: Program<'a>,
    policy: &'a Policy,
    stamps: Stamps,
    apply: Apply<'a>,
}

impl<'a> Renderer<'a> {
    fn new(
        binding: &'a Binding,
        inputs: &'a Inputs,
        cluster: &'a Cluster,
        policy: &'a Policy,
        apply: Apply<'a>,
    ) -> Self {
        let program = Program::new(&inputs.overrides, cluster);
        Self {
            binding,
            inputs,
            program,
            policy,
            stamps: Stamps::wanted(&binding.spec),
            apply,
        }
    }

    fn parts(&self) -> impl Iterator<Item = (&Part, &Arc<PartBody>)> {
        self.inputs.revision.parts.iter().zip(&self.inputs.bodies)
    }

    /// One for each part.
    fn plain_works(&self, cache: &impl PatchCache) -> Result<Vec<Arc<WantedWork>>, Failure> {
        let base = base_name(&self.inputs.revision.id.placement);
        let work = |(part, body): (&Part, &Arc<PartBody>)| {
            let name = part.subindex.map_or_else(
                || format!("{base}-work"),
                |subindex| format!("{base}-{subindex}"),
            );
            let weight = self.program.copies_weight(&body.plain);
            let key = (weight > WORTH_SHARING)
                .then(|| self.program.identity())
                .flatten();
            let key = key.map(|program| (part.meta.uid.clone(), part.meta.generation, program));
            let manifests = match key.as_ref().and_then(|key| cache.get(key)) {
                Some(shared) => shared,
                None => {
                    let manifests = self.patched(&body.plain, &name)?;
                    key.into_iter()
                        .for_each(|key| cache.put(key, &manifests, weight));
                    manifests
                }
            };
            Ok(self.work(part, name, None, manifests))
        };
        self.parts().map(work).collect()
    }

    fn with_envelopes(
        &self,
        plain: &[Arc<WantedWork>],
        mode: EnvelopeMode,
    ) -> Result<Vec<Arc<WantedWork>>, Failure> {
        let mut works = Vec::new();
        for ((part, body), plain) in self.parts().zip(plain) {
            works.push(plain.clone());
            for envelope in &body.envelopes {
                if let Some(Contents {
                    id,
                    suffix,
                    entries,
                }) = self.unpack(envelope, mode)?
                {
                    works.push(self.work(
                        part,
                        format!("{}-envelope-{suffix}", plain.name),
                        Some(id),
                        entries,
                    ));
                }
            }
        }
        if let Some(fault) = self
            .inputs
            .bodies
            .iter()
            .find_map(|body| body.faults.first())
        {
            return Err(fault.clone());
        }
        check(self.binding, &works).map_err(|fault| FailureKind::Check.because(fault))?;
        works.rotate_left(1);
        Ok(works)
    }

    /// `None` for an envelope that an override deletes.
    fn unpack(&self, envelope: &Envelope, mode: EnvelopeMode) -> Result<Option<Contents>, Failure> {
        let first = |mut faults: Vec<Failure>| faults.swap_remove(0);
        match mode {
            EnvelopeMode::Entries => {
                let contents = envelope.contents.clone().map_err(first)?;
                Ok(Some(Contents {
                    entries: self.patched(&contents.entries, &envelope.wrapper.id)?,
                    ..contents
                }))
            }
            EnvelopeMode::Wrapper => {
                let patched = self
                    .patched(
                        std::slice::from_ref(&envelope.wrapper),
                        &envelope.wrapper.id,
                    )?
                    .pop();
                patched
                    .map(|wrapper| envelope.contents_as(&wrapper).map_err(first))
                    .transpose()
            }
        }
    }

    /// Stops as soon as the result is too large for any Work, so that a large patch value can't use up our memory.
    fn patched(
        &self,
        sources: &[Arc<Manifest>],
        what: &impl Display,
    ) -> Result<Vec<Arc<Manifest>>, Failure> {
        let (mut manifests, mut bytes, limit) = (
            Vec::with_capacity(sources.len()),
            0,
            self.policy.max_work_bytes,
        );
        for source in sources {
            let Some(manifest) = (self.apply)(&self.program, source)? else {
                continue;
            };
            bytes += manifest.json().len();
            if bytes > limit.max(LARGEST_REQUEST) {
                return Err(FailureKind::Check.because(format!(
                    "the Work for {what} would be too large: it passes {bytes} bytes at {}, and the limit is {limit} (--max-work-bytes)",
                    source.id
                )));
            }
            manifests.push(manifest);
        }
        Ok(manifests)
    }

    fn overrides_reach_envelopes(&self) -> bool {
        let envelopes = self.inputs.bodies.iter().flat_map(|body| &body.envelopes);
        let mut manifests =
            envelopes.flat_map(|envelope| envelope.entries().iter().chain([&envelope.wrapper]));
        manifests.any(|manifest| self.program.touches(&manifest.id))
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
            marks: Marks::default(),
        };
        WantedWork::new(name, labels, manifests)
    }
}

fn check(binding: &Binding, works: &[Arc<WantedWork>]) -> Result<(), String> {
    const RULE: &str =
        "can't be a Work's label value, which takes up to 63 letters, digits, '-', '_' and '.'";
    if !is_label_value(binding.key.name()) {
        return Err(format!("the binding's name {RULE}"));
    }
    let mut envelopes = HashSet::new();
    for work in works {
        if let Some(envelope) = &work.labels.envelope {
            let named = || {
                format!(
                    "{} {}",
                    envelope.kind.as_str(),
                    Key::new(&envelope.namespace, &envelope.name)
                )
            };
            if !is_label_value(&envelope.name) || !is_label_value(&envelope.namespace) {
                return Err(format!("the name of {} {RULE}", named()));
            }
            if !envelopes.insert(envelope) {
                return Err(format!("the revision holds {} more than once", named()));
            }
        }
        if let Some(manifest) = work.manifests.iter().find(|manifest| !manifest.has_type()) {
            return Err(format!(
                "{} in Work {} needs both apiVersion and kind",
                manifest.id, work.name
            ));
        }
    }
    Ok(())
}
