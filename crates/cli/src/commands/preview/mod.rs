//! From the files in Git to what each cluster would get.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use anyhow::{Result, ensure};
use serde_json::Value;
use workgen_core::{DEFAULT_GUARDED_KINDS, Guard, Manifest, fingerprint};
use workgen_inspect::{
    diff,
    preview::{
        Share, checks,
        diagnostics::{Diagnostics, Severity},
        patching,
        repository::Repository,
        selection::{self, Selection},
    },
    text::to_yaml,
};

use crate::{
    Verdict,
    flags::{EnvelopeFlag, SecretsFlag},
    input,
    output::{BAD, BOLD, Out, error, note, print_diff, warning},
};

#[derive(clap::Args)]
pub struct Args {
    /// Manifests, envelopes, overrides, placements and MemberClusters: files, folders, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "PATH", num_args = 1.., required = true)]
    files: Vec<PathBuf>,
    /// Only this cluster
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// Only this placement, as NAME or NAMESPACE/NAME
    #[arg(long, value_name = "NAME")]
    placement: Option<String>,
    /// Print what the overrides change, and not the manifests
    #[arg(long)]
    diff: bool,
    /// Fail on a missing path, even if one of the API server's defaults might supply it
    #[arg(long)]
    strict: bool,
    /// The kinds that the controller guards
    #[arg(long, value_name = "KINDS", default_value = DEFAULT_GUARDED_KINDS)]
    guard_moves: Guard,
    #[command(flatten)]
    envelopes: EnvelopeFlag,
    #[command(flatten)]
    secrets: SecretsFlag,
}

pub fn run(args: &Args, out: &mut Out) -> Result<Verdict> {
    let mut objects = Vec::new();
    input::read(&args.files, |object| {
        objects.push(object);
        Ok(())
    })?;
    let repository = Repository::new(objects, &|text| warning(text))?;
    ensure!(!repository.clusters.is_empty(), "the input holds no MemberCluster, so there is no cluster to preview for");
    if let Some(name) = &args.cluster {
        ensure!(
            repository.clusters.iter().any(|cluster| cluster.name == *name),
            "the input holds no MemberCluster {name:?}"
        );
    }
    let mut diagnostics = Diagnostics::default();
    let selections = selection::select(
        &repository,
        args.placement.as_deref(),
        args.envelopes.way().unwrap_or_default(),
        &mut diagnostics,
    )?;
    checks::check(&repository, &selections, args.placement.is_none(), &args.guard_moves, &mut diagnostics);

    for selection in &selections {
        let (mut groups, mut positions) = (Vec::<(Share, Vec<&str>)>::new(), HashMap::new());
        let other_way = (args.envelopes.way().is_none() && !selection.body.envelopes.is_empty())
            .then(|| selection.the_other_way(&repository));
        for cluster in
            selection.clusters.iter().filter(|cluster| args.cluster.as_ref().is_none_or(|name| cluster.name == *name))
        {
            let share = patching::share_of(selection, cluster, args.strict, &mut diagnostics);
            if let Some(other) = &other_way {
                let other_share = patching::share_of(other, cluster, args.strict, &mut Diagnostics::default());
                if placed_texts(selection, &share) != placed_texts(other, &other_share) {
                    let message = format!("{}: {WAYS_DIFFER}", selection.title);
                    diagnostics.add_on(&cluster.name, Severity::Warning, message);
                }
            }
            let texts =
                share.as_ref().map(|share| share.iter().map(|m| m.as_ref().map(|m| m.json())).collect::<Vec<_>>());
            let position = *positions.entry(fingerprint(&texts)).or_insert(groups.len());
            if position == groups.len() {
                groups.push((share, Vec::new()));
            }
            groups[position].1.push(&cluster.name);
        }
        for (share, clusters) in &groups {
            print_group(args, selection, share, clusters, out)?;
        }
    }
    out.flush();
    for (severity, text) in diagnostics.iter() {
        match severity {
            Severity::Note => note(text),
            Severity::Warning => warning(text),
            Severity::Error => error(text),
        }
    }
    Ok(Verdict::clean_if(diagnostics.iter().all(|(severity, _)| severity != Severity::Error)))
}

const WAYS_DIFFER: &str = "KubeFleet up to v0.3.1 applies overrides to an envelope, and later ones to its entries, \
                           which gives other results here. This shows the latter; choose with --envelope-overrides";

fn placed_texts(selection: &Selection, share: &Share) -> Option<Vec<String>> {
    let placed = patching::placed(selection, share.as_ref()?).ok()?;
    let mut texts: Vec<_> = placed.iter().map(|manifest| manifest.json().to_owned()).collect();
    texts.sort();
    Some(texts)
}

fn print_group(args: &Args, selection: &Selection, share: &Share, clusters: &[&str], out: &mut Out) -> Result<()> {
    let heading = format!("# {} on {}", selection.title, clusters.join(", "));
    let Some(share) = share else {
        out.styled(BAD, format_args!("{heading}: fails, and nothing would be written"));
        return Ok(());
    };
    let as_placed = |manifest: &Manifest| serde_json::from_str::<Value>(manifest.json());
    if !args.diff {
        out.styled(BOLD, heading);
        for manifest in &patching::placed(selection, share).unwrap_or_default() {
            out.document(&format!("---\n{}", to_yaml(&args.secrets.get().mask(&as_placed(manifest)?, None))?));
        }
        return Ok(());
    }
    let mut lines = Vec::new();
    for ((before, _), after) in selection.body.seen_by_overrides(selection.way).zip(share) {
        if after.as_ref().is_none_or(|after| !Arc::ptr_eq(before, after)) {
            let after = after.as_deref().map(as_placed).transpose()?;
            lines.extend(diff::unified(
                &before.id.to_string(),
                Some(&as_placed(before)?),
                after.as_ref(),
                args.secrets.get(),
            )?);
        }
    }
    out.styled(BOLD, if lines.is_empty() { heading + ": the overrides change nothing" } else { heading });
    print_diff(out, "", &lines);
    Ok(())
}
