//! A binding's overrides as they hold for one cluster: rules matched and variables filled in, once for all manifests.

use std::{borrow::Cow, sync::Arc};

use workgen_api::{OverrideRule, OverrideType, PatchOperation};

use super::{Cause, Observer, Override, Site, patch::Patch, variables};
use crate::{
    Cluster, Digest, Failure, Manifest, ObjectId,
    selector::{InvalidSelector, rule_matches},
};

pub struct Program<'a>(Vec<Snapshot<'a>>);

struct Snapshot<'a> {
    source: &'a Override,
    selectors: Vec<[&'a str; 4]>,
    /// Those that don't pass the cluster by, with their positions.
    rules: Vec<(usize, Rule<'a>)>,
}

/// An error counts only once a manifest reaches it.
enum Rule<'a> {
    Invalid(InvalidSelector),
    Delete,
    Patch(Vec<(&'a PatchOperation, Result<Patch<'a>, Cause>)>),
}

impl<'a> Rule<'a> {
    fn new(rule: &'a OverrideRule, cluster: &Cluster) -> Option<Self> {
        let prepare = |operation: &'a PatchOperation| {
            Ok(Patch::new(
                operation.op,
                &operation.path,
                &variables::fill(&operation.value, cluster)?,
            )?)
        };
        match rule_matches(rule.cluster_selector.as_ref(), &cluster.labels) {
            Err(invalid) => Some(Self::Invalid(invalid)),
            Ok(false) => None,
            Ok(true) if rule.override_type == Some(OverrideType::Delete) => Some(Self::Delete),
            Ok(true) => Some(Self::Patch(
                rule.json_patch_overrides
                    .iter()
                    .map(|each| (each, prepare(each)))
                    .collect(),
            )),
        }
    }
}

impl Snapshot<'_> {
    fn times_selected(&self, id: &ObjectId) -> usize {
        self.selectors
            .iter()
            .filter(|entry| self.source.entry_selects(**entry, id))
            .count()
    }

    fn operations(&self) -> impl Iterator<Item = &(&PatchOperation, Result<Patch<'_>, Cause>)> {
        self.rules.iter().flat_map(|(_, rule)| {
            if let Rule::Patch(operations) = rule {
                &operations[..]
            } else {
                &[]
            }
        })
    }
}

impl<'a> Program<'a> {
    pub fn new(overrides: &'a [Arc<Override>], cluster: &Cluster) -> Self {
        let snapshot = |source: &'a Arc<Override>| {
            let rules = source
                .rules()
                .iter()
                .zip(1..)
                .filter_map(|(rule, position)| Some((position, Rule::new(rule, cluster)?)));
            Snapshot {
                source,
                selectors: source.selectors(),
                rules: rules.collect(),
            }
        };
        Self(
            overrides
                .iter()
                .map(snapshot)
                .filter(|snapshot| !snapshot.rules.is_empty())
                .collect(),
        )
    }

    pub(crate) fn touches(&self, id: &ObjectId) -> bool {
        self.0
            .iter()
            .any(|snapshot| snapshot.times_selected(id) > 0)
    }

    /// About how many bytes of memory the patched copies of these manifests take at most.
    pub(crate) fn copies_weight(&self, manifests: &[Arc<Manifest>]) -> usize {
        let values = |snapshot: &Snapshot| {
            snapshot
                .operations()
                .flat_map(|(_, patch)| patch)
                .map(|patch| patch.value.len())
                .sum()
        };
        let values: Vec<usize> = self.0.iter().map(values).collect();
        let copy = |manifest: &Arc<Manifest>| {
            let added = self
                .0
                .iter()
                .zip(&values)
                .map(|(snapshot, bytes)| snapshot.times_selected(&manifest.id) * bytes);
            manifest.weight() + added.sum::<usize>()
        };
        manifests
            .iter()
            .filter(|manifest| self.touches(&manifest.id))
            .map(copy)
            .sum()
    }

    /// Equal for clusters that get the same of every manifest. `None` if no other cluster can.
    pub(crate) fn identity(&self) -> Option<Digest> {
        let mut steps = Vec::new();
        for snapshot in &self.0 {
            let mut values = Vec::new();
            for (operation, patch) in snapshot.operations() {
                let patch = patch
                    .as_ref()
                    .ok()
                    .filter(|_| !variables::mentions(&operation.value, variables::NAME))?;
                values.push((operation.op, &operation.path, &patch.value));
            }
            let rules: Vec<_> = snapshot
                .rules
                .iter()
                .map(|(_, rule)| match rule {
                    Rule::Invalid(_) => -2,
                    Rule::Delete => -1,
                    Rule::Patch(operations) => operations.len() as i64,
                })
                .collect();
            steps.push(serde_json::json!([
                snapshot.source.key.namespace(),
                snapshot.selectors,
                rules,
                values
            ]));
        }
        Some(Digest::of(crate::json::to_json(&steps)))
    }

    /// What the cluster gets of a manifest: the same one if no rule touches it, and `None` if one deletes it.
    pub fn apply(
        &self,
        manifest: &Arc<Manifest>,
        observer: &mut impl Observer,
    ) -> Result<Option<Arc<Manifest>>, Failure> {
        let (mut document, mut is_plain) = (Cow::Borrowed(manifest.source()), true);
        for snapshot in &self.0 {
            for (position, rule) in
                std::iter::repeat_n(&snapshot.rules, snapshot.times_selected(&manifest.id))
                    .flatten()
            {
                let site = Site {
                    snapshot: snapshot.source,
                    rule: *position,
                    operation: None,
                    manifest: &manifest.id,
                };
                let operations = match rule {
                    Rule::Invalid(invalid) => observer
                        .failed(site, invalid.clone().into())
                        .map(|()| &[][..])?,
                    Rule::Delete => return Ok(None),
                    Rule::Patch(operations) => operations,
                };
                for ((operation, patch), position) in operations.iter().zip(1..) {
                    let site = Site {
                        operation: Some((position, operation)),
                        ..site
                    };
                    let done = patch.as_ref().map_err(Cause::clone).and_then(|patch| {
                        observer.before(site, &mut document, &patch.value);
                        (document, is_plain) =
                            (patch.apply(&document)?.into(), is_plain && patch.is_plain);
                        Ok(())
                    });
                    done.or_else(|cause| observer.failed(site, cause))?;
                }
            }
        }
        match document {
            Cow::Borrowed(_) => Ok(Some(manifest.clone())),
            Cow::Owned(json) => manifest.patched(json, is_plain).map(Some),
        }
    }
}
