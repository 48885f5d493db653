//! Puts the live Works in the place of the model's, and lays a change out among them.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
    sync::Arc,
};

use anyhow::Result;
use serde_json::Value;
use workgen_core::{Key, Manifest, ObjectId, Outcome, Policy, Rendering, Work, plan};

use super::choices::Choice;
use crate::{
    facts::selected::{comparable, is_of_kind},
    preview::{
        PlacementPreview,
        diagnostics::{Diagnostics, Severity},
        objects::identity,
        share::{EmptyHub, Placed, Share, binding_for},
    },
};

pub struct LiveWorks<'a> {
    pub policy: &'a Policy,
    /// The kinds that the user may not read, each with its namespace and without a name.
    pub unread: &'a BTreeSet<ObjectId>,
    /// Otherwise, an object that the hub has and no Work has may be of a kind that the agent leaves out.
    pub knows_agent_flags: bool,
}

struct LiveWork<'a> {
    work: Work,
    json: &'a str,
}

fn by_identity(share: Option<&Share>) -> HashMap<ObjectId, &Placed> {
    let objects = share.into_iter().flat_map(|share| &share.objects);
    objects
        .map(|placed| (identity(&placed.manifest.id), placed))
        .collect()
}

/// Gives each cluster a group of its own, since each has its own Works.
fn ungroup(preview: &mut PlacementPreview) {
    let groups = std::mem::take(&mut preview.groups).into_iter();
    preview.groups = groups
        .flat_map(|(clusters, share)| {
            clusters
                .into_iter()
                .map(move |name| (vec![name], share.clone()))
        })
        .collect();
}

impl LiveWorks<'_> {
    /// `works` are the placement's, as JSON. A cluster that the change doesn't touch is left as the model has it.
    pub fn lay_over(
        &self,
        old: &mut PlacementPreview,
        mut new: Option<&mut PlacementPreview>,
        choices: &[Choice],
        works: &[String],
        diagnostics: &mut Diagnostics,
    ) -> Result<()> {
        let mut by_binding = BTreeMap::<_, Vec<_>>::new();
        for json in works {
            let work = Work::decode(json, &self.policy.guard, None)?;
            if let Some(owner) = work
                .labels
                .owner
                .clone()
                .filter(|_| !work.terminating && work.hand_over.is_none())
            {
                by_binding
                    .entry(owner)
                    .or_default()
                    .push(LiveWork { work, json });
            }
        }
        ungroup(old);
        new.iter_mut().for_each(|new| ungroup(new));
        // A run takes a cluster from whatever it has, even if no object changes.
        let is_run = new.as_ref().is_some_and(|new| new.has_new_run());
        let Some(key) = &old.key else { return Ok(()) };
        let strategy = new
            .as_ref()
            .map(|new| new.spec["strategy"]["applyStrategy"].clone())
            .unwrap_or_default();
        for (clusters, before) in &mut old.groups {
            let Some(choice) = choices
                .iter()
                .find(|choice| clusters.contains(&choice.cluster))
            else {
                continue;
            };
            let group = new
                .as_mut()
                .and_then(|new| new.groups.iter_mut().find(|(others, _)| others == clusters));
            let after = group.map(|(_, share)| share);
            if after
                .as_ref()
                .is_some_and(|after| after.fails || !is_run && after.written() == before.written())
            {
                continue;
            }
            let (live, cluster) = (
                by_binding.remove(&choice.binding).unwrap_or_default(),
                &choice.cluster,
            );
            let real = self.share_in(&live, before, after.as_deref());
            if !is_run && texts(&real) != texts(before) {
                let text = format!(
                    "placement {key} is not yet as the hub has it, so the changes include what is still to come"
                );
                diagnostics.add_on(cluster, Severity::Note, text);
            }
            *before = real;
            if let Some(after) = after
                && let Some(failure) = self.lay_out(after, live, key, cluster, &strategy)?
            {
                diagnostics.add_on(
                    cluster,
                    Severity::Error,
                    format!("placement {key}: {failure}"),
                );
            }
        }
        Ok(())
    }

    fn share_in(&self, works: &[LiveWork], modelled: &Share, after: Option<&Share>) -> Share {
        let (mut before, will_have) = (by_identity(Some(modelled)), by_identity(after));
        let mut share = Share {
            fails: false,
            objects: Vec::new(),
            ..modelled.clone()
        };
        for LiveWork { work, json } in works {
            let (mut object, name): (Value, Rc<str>) = (
                serde_json::from_str(json).unwrap_or_default(),
                work.name().into(),
            );
            share.reports_diff = object["spec"]["applyStrategy"]["type"] == "ReportDiff";
            let manifests = object
                .pointer_mut("/spec/workload/manifests")
                .and_then(Value::as_array_mut);
            for manifest in manifests.map(std::mem::take).unwrap_or_default() {
                let id = identity(&ObjectId::of(&manifest));
                let is_unread = |type_| is_of_kind(&id, type_);
                if after.is_some()
                    && !will_have.contains_key(&id)
                    && self.unread.iter().any(is_unread)
                {
                    continue;
                }
                // The model's spelling is taken where it means the same, so that no diff comes of spelling.
                let (meaning, known) = (
                    comparable(manifest.clone()),
                    will_have
                        .get(&id)
                        .copied()
                        .into_iter()
                        .chain(before.remove(&id)),
                );
                let same = known
                    .map(|placed| &placed.manifest)
                    .find(|known| comparable(known.to_value()) == meaning);
                let Some(manifest) = same.cloned().or_else(|| Manifest::new(manifest).ok()) else {
                    continue;
                };
                share.objects.push(Placed {
                    manifest,
                    work: Some(name.clone()),
                    forms: None,
                });
            }
        }
        if !self.knows_agent_flags && !works.is_empty() {
            let stays = |(id, _): &(ObjectId, _)| will_have.contains_key(id);
            share
                .objects
                .extend(before.into_iter().filter(stays).map(|(_, placed)| Placed {
                    work: None,
                    ..placed.clone()
                }));
        }
        share
    }

    /// Returns why the controller would refuse the revision, if it would.
    fn lay_out(
        &self,
        share: &mut Share,
        live: Vec<LiveWork>,
        placement: &Key,
        cluster: &str,
        strategy: &Value,
    ) -> Result<Option<String>> {
        let binding = binding_for(placement, cluster, strategy)?;
        let adopt = |LiveWork { mut work, .. }| {
            work.labels.owner = Some(binding.key.clone());
            Arc::new(work)
        };
        let works: Vec<_> = live.into_iter().map(adopt).collect();
        let rendering = Rendering::of(Ok(share.wanted.clone()));
        let plan = plan(&binding, &rendering, &works, &EmptyHub, self.policy);
        let mut holders = HashMap::new();
        for write in plan.creations(&binding) {
            let name: Rc<str> = write.key.name().into();
            let manifests = write.manifests.iter().flat_map(|wanted| &wanted.manifests);
            holders.extend(manifests.map(|manifest| (manifest.id.clone(), name.clone())));
        }
        // A plan that starts with a hand-over has no Works yet, and replaces nothing.
        share
            .objects
            .iter_mut()
            .for_each(|placed| placed.work = holders.get(&placed.manifest.id).cloned());
        share.is_laid_out = true;
        let Some(Outcome::Failed(failure)) = plan.outcome else {
            return Ok(None);
        };
        share.fails = true;
        Ok(Some(failure.to_string()))
    }
}

fn texts(share: &Share) -> BTreeSet<&str> {
    share
        .objects
        .iter()
        .map(|placed| placed.manifest.json())
        .collect()
}
