//! Both sides of a change from a hub: what it holds, and what it would hold once the files are applied.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, ensure};
use workgen_api::Kind;
use workgen_core::validate::is_label_value;
use workgen_core::{Guard, Key, Layout, Policy};
use workgen_inspect::preview::changes::Moves;
use workgen_inspect::preview::diagnostics::{Diagnostics, Severity};
use workgen_inspect::preview::hub::choices::{Choice, Choices};
use workgen_inspect::preview::hub::take_unchanged;
use workgen_inspect::preview::hub::works::LiveWorks;
use workgen_inspect::preview::modes::{Change, Previews};
use workgen_inspect::preview::{Options, PlacementPreview, Repository};
use workgen_inspect::words::text::some_of;
use workgen_survey::preview::{DryRuns, Holdings, Unasked};
use workgen_survey::selection::Selector;
use workgen_survey::{Reader, Scope};

use super::{Args, Sides, read_files};
use crate::output::Progress;

pub async fn sides(args: &Args, diagnostics: &mut Diagnostics) -> Result<Sides> {
    let config = args.connection.config().await?;
    let context_namespace = Some(config.default_namespace.clone()).filter(|name| name != "default");
    let reader = Reader::connect(config, Scope::default()).await?;
    let facts = reader
        .hub_facts(args.connection.leader_election_namespace.as_deref())
        .await?;
    let mut options = args.options(&facts);
    options.namespace = options.namespace.or(context_namespace);
    let selector = Selector::new(&reader, options.agent.clone()).await?;
    for served in &selector.kinds {
        options.hub_kinds.add_served(
            &served.in_namespace(""),
            &served.plural,
            served.is_namespaced,
        );
    }

    let [files, base] = read_files(args, &options, diagnostics)?;
    let progress = Progress::on_a_terminal();
    let dry_runs = DryRuns::new(
        &reader,
        &selector,
        [&files, &base],
        &options,
        args.secrets.get(),
    );
    let asked =
        |done, all| progress.show(format_args!("asked the hub about {done} of {all} objects"));
    let mut edits = dry_runs.edits(asked, diagnostics).await?;
    let unasked = report_unasked(
        edits
            .iter_mut()
            .filter_map(|edit| edit.unasked.take())
            .collect(),
        diagnostics,
    );
    let read = |done, all| {
        progress.show(format_args!(
            "read the objects of {done} of {all} placements"
        ))
    };
    let holdings = Holdings::read(&reader, &selector, &edits, &files, &options, read).await?;
    holdings.report_unread(diagnostics);
    options.has_all_placements = args.placement.is_none() && holdings.has_all_placements();

    let mut of_base = Diagnostics::default();
    let mut new = Repository::new(&holdings.after, &holdings.before, &options, diagnostics);
    for (placement, index) in new.revisions_to_run() {
        match reader
            .revision(&placement, index)
            .await
            .context("can't read the revision that a run names")?
        {
            Some(parts) if parts.is_empty() => {
                let text = format!(
                    "an update run names the revision {index} of {placement}, which the hub lacks"
                );
                diagnostics.add(Severity::Error, text);
            }
            Some(parts) => drop(new.named_revisions.insert(placement, parts)),
            None => {
                let text = format!(
                    "you may not list snapshots, so the revision {index} of {placement} is not shown"
                );
                diagnostics.add(Severity::Warning, text);
            }
        }
    }
    let old = Repository::new(&holdings.before, &holdings.before, &options, &mut of_base);
    ensure!(
        !new.clusters.is_empty(),
        "the hub has no MemberCluster that you may list, and neither have the files"
    );
    if let Some(name) = &args.cluster {
        ensure!(
            new.clusters
                .iter()
                .chain(&old.clusters)
                .any(|cluster| cluster.name == *name),
            "there is no MemberCluster {name:?}"
        );
    }
    let by_placement = read_choices(&reader, &holdings.placements, diagnostics).await?;
    let choices = Some(&Choices {
        base: &old,
        by_placement: &by_placement,
    });
    let previews = Change {
        old: &old,
        new: &new,
        options: &options,
        as_one: false,
        choices,
    }
    .preview()?;
    let Previews {
        mut before,
        mut after,
        mode,
        ..
    } = previews;
    diagnostics.extend(previews.diagnostics);
    of_base.extend(previews.of_base);
    let unchanged = take_unchanged(&mut before, &mut after);
    // An error that the hub has already counts only where it keeps this change from a cluster.
    let is_held_up = after.iter().any(PlacementPreview::fails_anywhere);
    diagnostics.drop_known(
        &of_base,
        if is_held_up {
            Severity::Warning
        } else {
            Severity::Error
        },
    );

    let is_generator_known = facts.settings.is_some() || args.layout.is_some();
    let policy = &layout_policy(args, &options, is_generator_known)?;
    let live = LiveWorks {
        policy,
        unread: &holdings.unread,
        knows_agent_flags: facts.agent_flags.is_some(),
    };
    let moves = Moves::under(is_generator_known.then_some(policy.layout));
    let changed = Vec::from_iter(
        before
            .iter()
            .filter_map(|old| old.key.as_ref())
            .filter(|key| by_placement.contains_key(key)),
    );
    match reader
        .of_placements(Kind::Work, "", &changed)
        .await
        .context("can't list the Works")?
    {
        Some(works) => {
            for old in &mut before {
                let Some(key) = old.key.clone().filter(|key| works.contains_key(key)) else {
                    continue;
                };
                let new = after.iter_mut().find(|new| new.subject() == old.subject());
                live.lay_over(old, new, &by_placement[&key], &works[&key], diagnostics)?;
            }
        }
        None => diagnostics.add(
            Severity::Note,
            "you may not list Works, so what the clusters have is modelled".into(),
        ),
    }
    let is_generator_ours = facts.settings.is_some()
        || args
            .layout
            .is_some_and(|choice| choice.layout() == Layout::Stable);
    Ok(Sides {
        before,
        after,
        unchanged,
        is_generator_ours,
        repository: new,
        mode,
        moves,
        unasked,
    })
}

/// KubeFleet's own generator guards no kind: it goes ahead, and the member replaces the object.
fn layout_policy(args: &Args, options: &Options, is_generator_known: bool) -> Result<Policy> {
    let is_guarded = is_generator_known || args.rendering.settings().guard_moves.is_some();
    let guard = if is_guarded {
        options.policy.guard.clone()
    } else {
        "".parse::<Guard>()?
    };
    Ok(Policy {
        guard,
        ..options.policy.clone()
    })
}

fn report_unasked(unasked: Vec<Unasked>, diagnostics: &mut Diagnostics) -> Vec<Unasked> {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    unasked
        .iter()
        .for_each(|each| by_reason.entry(each.reason).or_default().push(&each.object));
    for (reason, objects) in by_reason {
        let text = format!(
            "judged offline and not by the hub, as {reason}: {}",
            some_of(&objects, 30)
        );
        diagnostics.add(Severity::Note, text);
    }
    unasked
}

async fn read_choices(
    reader: &Reader,
    placements: &[Key],
    diagnostics: &mut Diagnostics,
) -> Result<HashMap<Key, Vec<Choice>>> {
    let mut by_namespace = BTreeMap::<_, Vec<_>>::new();
    // The hub refuses a placement whose name can't be a label's value, so it has no bindings.
    for key in placements.iter().filter(|key| is_label_value(key.name())) {
        by_namespace.entry(key.namespace()).or_default().push(key);
    }
    let mut by_placement = HashMap::new();
    for (namespace, keys) in by_namespace {
        let read = reader
            .of_placements(keys[0].binding_kind(), namespace, &keys)
            .await;
        let Some(found) = read.context("can't list the bindings")? else {
            let names = some_of(&Vec::from_iter(keys.iter().map(ToString::to_string)), 5);
            let text = format!(
                "you may not list the bindings of {names}, so clusters and Works are modelled"
            );
            diagnostics.add(Severity::Note, text);
            continue;
        };
        for (key, bindings) in found {
            let choices = bindings
                .iter()
                .filter_map(|json| Choice::of(&serde_json::from_str(json).ok()?));
            by_placement.insert(key, choices.collect());
        }
    }
    Ok(by_placement)
}
