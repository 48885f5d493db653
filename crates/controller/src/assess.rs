//! A pass that only looks. `audit` and shadow mode both report from it.

use std::sync::Arc;

use jiff::Timestamp;
use workgen_api::BindingStatus;
use workgen_core::{
    Binding, Cluster, Disposition, Key, Plan, Rendering, Work,
    audit::{Finding, FindingKind, compare_status, work_findings},
    moves, plan,
};

use crate::{
    LoadError,
    index::{Interest, View},
    state::State,
};

/// What the controller would do about one binding, and how the hub differs from that.
#[derive(Default)]
pub struct Assessment {
    /// `None` if it is gone, and only Works name it, or if it can't be decoded.
    pub binding: Option<Binding>,
    pub cluster: Option<Arc<Cluster>>,
    pub works: Vec<Arc<Work>>,
    /// For a binding that is served, or would be but for the gate.
    pub rendering: Option<Rendering>,
    /// These two only for one that is served.
    pub plan: Option<Plan>,
    pub status: Option<BindingStatus>,
    pub findings: Vec<Finding>,
}

impl Assessment {
    fn undecodable(&mut self, detail: String) {
        self.findings.push(Finding { kind: FindingKind::Undecodable, work: None, detail });
    }
}

impl State {
    /// With `listen`, the binding is woken when anything that the assessment rests on changes.
    pub(crate) async fn assess(&self, key: &Key, listen: bool) -> Result<Assessment, LoadError> {
        let mut assessment = Assessment::default();
        let found = {
            let mut index = self.index.lock();
            assessment.works = index.works_of(key);
            let mut found =
                index.binding(key).map(|stored| stored.open().map(|binding| (index.view(&binding), binding)));
            match found.as_mut().filter(|_| listen) {
                Some(Ok((view, binding))) => {
                    view.interests.push(Interest::placement(&Key::new(key.namespace(), binding.placement())));
                    index.set_interests(key, &view.interests);
                }
                _ => index.set_interests(key, &[]),
            }
            found
        };
        let live = assessment.works.iter().filter(|work| !work.terminating);
        match found {
            None => assessment.findings = live.map(|work| Finding::ownerless(work, key)).collect(),
            Some(Err(error)) => {
                assessment.undecodable(format!("{} {key} can't be decoded ({error})", key.binding_kind()))
            }
            Some(Ok((view, binding))) => {
                if binding.disposition(&self.policy) == Disposition::CleanUp {
                    let detail = "its binding is being deleted; a takeover deletes it";
                    assessment.findings =
                        live.map(|work| Finding::about(FindingKind::Orphaned, &work.key, detail)).collect();
                }
                match self.assess_served(&binding, &view, listen, &mut assessment).await {
                    Err(error @ LoadError::Undecodable { .. }) => assessment.undecodable(error.to_string()),
                    other => other?,
                }
                (assessment.binding, assessment.cluster) = (Some(binding), view.cluster);
            }
        }
        Ok(assessment)
    }

    async fn assess_served(
        &self,
        binding: &Binding,
        view: &View,
        listen: bool,
        into: &mut Assessment,
    ) -> Result<(), LoadError> {
        let disposition = binding.disposition(&self.policy);
        let (Some(cluster), Disposition::Serve | Disposition::Gated) = (&view.cluster, disposition) else {
            return Ok(());
        };
        let rendering = self.snapshots.render(binding, &view.snapshots, cluster, &self.policy).await?;
        if disposition == Disposition::Serve {
            let mut index = self.index.lock();
            let plan = plan(binding, &rendering, &view.works, &*index, &self.policy);
            if listen && !plan.blockers.is_empty() {
                let blockers = plan.blockers.iter().map(|work| Interest::object(workgen_api::Kind::Work, &work.key));
                index.set_interests(&binding.key, &view.interests.iter().copied().chain(blockers).collect::<Vec<_>>());
            }
            into.findings = work_findings(binding, &plan);
            if let Some(outcome) = &plan.outcome {
                let (status, finding) = compare_status(binding, &plan, outcome, &view.works, Timestamp::now());
                into.findings.extend(finding);
                into.status = Some(status);
            }
            into.plan = Some(plan);
        }
        into.findings.extend(self.move_findings(binding, &rendering, view));
        into.rendering = Some(rendering);

        for newer in self.at_newer_revisions(binding, view) {
            let snapshots = self.index.lock().view(&newer).snapshots;
            let rendering = self.snapshots.render(&newer, &snapshots, cluster, &self.policy).await?;
            into.findings.extend(self.move_findings(&newer, &rendering, view));
        }
        Ok(())
    }

    fn move_findings(&self, binding: &Binding, rendering: &Rendering, view: &View) -> Vec<Finding> {
        let Ok(wanted) = &rendering.works else { return Vec::new() };
        let found = moves(binding, wanted, &view.works, &*self.index.lock(), &self.policy);
        found.iter().map(|found| Finding::of_move(found, &binding.spec.resource_snapshot_name)).collect()
    }

    /// The binding as the rollout controller would point it at each newer revision.
    fn at_newer_revisions(&self, binding: &Binding, view: &View) -> Vec<Binding> {
        let own = view.snapshots.master.as_ref().and_then(|master| master.revision().ok()).map(|id| id.index);
        let stamped = || view.works.iter().filter_map(|work| work.labels.stamps.index.as_deref()?.parse().ok()).max();
        let Some(index) = own.or_else(stamped) else { return Vec::new() };
        let placement = Key::new(binding.key.namespace(), binding.placement());
        let masters = self.index.lock().masters(&placement, index.saturating_add(1));
        // Which overrides it will list isn't known yet. Its present ones are the best guess, unless they are pruned.
        let keep_overrides = view.snapshots.overrides.iter().all(Option::is_some);
        let at = |name: &str| {
            let mut newer = binding.clone();
            newer.spec.resource_snapshot_name = name.into();
            if !keep_overrides {
                newer.spec.cluster_resource_override_snapshots.clear();
                newer.spec.resource_override_snapshots.clear();
            }
            newer
        };
        masters.iter().map(|master| at(master.key.name())).collect()
    }
}
