//! A pass that only looks. `audit` and shadow mode both report from it.

use std::sync::Arc;

use jiff::Timestamp;
use workgen_api::Kind;
use workgen_core::{
    Binding, Cluster, Decision, Key, Outcome, Rendering, Subject,
    audit::{Assessment, Finding},
    decide, displaced,
    hand_over::{departures, without_departures},
    moves,
};

use crate::{
    cache::{
        Cache,
        freshness::verify_inputs,
        index::{Interest, View},
        inputs::render,
    },
    client::ApiError,
};

/// With `listen`, the binding is woken when anything that the assessment rests on changes.
pub async fn assess(cache: &Cache, key: &Key, listen: bool) -> Result<Assessment, ApiError> {
    let assessment = assess_without_departures(cache, key, listen).await?;
    Ok(Assessment {
        departures: cache.read(|index| departures(&index.works_of(key), index)),
        ..assessment
    })
}

async fn assess_without_departures(
    cache: &Cache,
    key: &Key,
    listen: bool,
) -> Result<Assessment, ApiError> {
    let (works, found) = cache.update(None, |index| {
        let mut found = index.binding(key).map(|stored| {
            stored
                .open()
                .map(|binding| (index.view(&binding), Arc::unwrap_or_clone(binding)))
        });
        match found.as_mut().filter(|_| listen) {
            Some(Ok((view, binding))) => {
                view.interests
                    .push(Interest::placement(&binding.placement_key()));
                index.set_interests(key, &view.interests);
            }
            _ => index.set_interests(key, &[]),
        }
        (without_departures(&index.works_of(key)).into_owned(), found)
    });
    let (view, binding) = match found {
        None => return Ok(Assessment::of_absent(key, works)),
        Some(Err(cause)) => return Ok(Assessment::of_undecodable(key, &cause, works)),
        Some(Ok(found)) => found,
    };
    let subject = Subject {
        binding: &binding,
        cluster: view.cluster.as_ref(),
        works: &works,
    };
    let policy = cache.policy.as_shown_by(&works);
    let decision = |rendering: Option<&Rendering>| {
        cache.read(|index| decide(subject, rendering, index, &policy))
    };
    let (mut rendering, mut move_findings) = (None, Vec::new());
    if let (Decision::NeedsRendering(_) | Decision::Gated, Some(cluster)) =
        (decision(None), &view.cluster)
    {
        let own = rendering.insert(render_now(cache, &binding, cluster).await?);
        // Our index may lag behind the rollout controller's, so only a live read can say that a snapshot is missing.
        let is_failed = matches!(decision(Some(own)), Decision::Serve(plan) if matches!(plan.outcome, Some(Outcome::Failed(_))));
        if is_failed
            && own
                .works
                .as_ref()
                .is_err_and(|failure| failure.kind.is_absence())
        {
            verify_inputs(cache, &binding, view.spec_version, false).await?;
            *own = render_now(cache, &binding, cluster).await?;
        }
        if let Some(as_written) =
            cache.read(|index| own.as_written(&binding, &works, index, &policy))
        {
            *own = as_written;
        }
        let is_in_line = matches!(decision(Some(own)), Decision::Serve(plan) if plan.is_in_line());
        if !is_in_line && own.reads_hub_mode() && (listen || view.snapshots.hub_mode.is_none()) {
            cache.verify_hub_mode(view.spec_version).await?;
            *own = render_now(cache, &binding, cluster).await?;
        }
        move_findings = moves_of(cache, &binding, own, &view);
        for newer in at_newer_revisions(cache, &binding, &view) {
            let rendering = render_now(cache, &newer, cluster).await?;
            move_findings.extend(moves_of(cache, &newer, &rendering, &view));
        }
    }
    let decision = decision(rendering.as_ref());
    let displaced = cache.read(|index| displaced(&binding, rendering.as_ref(), &works, index));
    let mut assessment = Assessment::new(
        binding,
        view.cluster,
        works,
        rendering,
        decision,
        Timestamp::now(),
    );
    assessment.findings.extend(move_findings);
    assessment.displaced = displaced;
    if let Some(plan) = assessment
        .plan()
        .filter(|plan| listen && !plan.blockers.is_empty())
    {
        let blockers = plan
            .blockers
            .iter()
            .map(|work| Interest::object(Kind::Work, &work.key));
        let interests: Vec<_> = view.interests.iter().copied().chain(blockers).collect();
        cache.update(None, |index| index.set_interests(key, &interests));
    }
    Ok(assessment)
}

async fn render_now(
    cache: &Cache,
    binding: &Binding,
    cluster: &Arc<Cluster>,
) -> Result<Rendering, ApiError> {
    // Each round finds one snapshot gone or replaced.
    for _ in 0..8 {
        let refs = cache.read(|index| index.view(binding).snapshots);
        if let Some((rendering, _)) = render(cache, binding, &refs, cluster).await? {
            return Ok(rendering);
        }
    }
    Err(ApiError::Transport(format!(
        "the snapshots of {} keep changing",
        binding.key
    )))
}

fn moves_of(cache: &Cache, binding: &Binding, rendering: &Rendering, view: &View) -> Vec<Finding> {
    let Ok(wanted) = &rendering.works else {
        return Vec::new();
    };
    let found = cache.read(|index| moves(binding, wanted, &view.works, index, &cache.policy));
    found
        .iter()
        .map(|found| Finding::of_move(found, &binding.spec.resource_snapshot_name))
        .collect()
}

/// The binding as the rollout controller would point it at each newer revision.
fn at_newer_revisions(cache: &Cache, binding: &Binding, view: &View) -> Vec<Binding> {
    let own = view
        .snapshots
        .master
        .as_ref()
        .and_then(|master| master.revision().ok())
        .map(|id| id.index);
    let stamped = || {
        view.works
            .iter()
            .filter_map(|work| work.labels.stamps.index.as_deref()?.parse().ok())
            .max()
    };
    let Some(index) = own.or_else(stamped) else {
        return Vec::new();
    };
    let placement = binding.placement_key();
    let masters = cache.read(|known| known.masters(&placement, index.saturating_add(1)));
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
