//! Both sides of a change from files alone.

use anyhow::{Result, ensure};
use workgen_inspect::facts::hub::HubFacts;
use workgen_inspect::preview::changes::Moves;
use workgen_inspect::preview::diagnostics::{Diagnostics, Severity};
use workgen_inspect::preview::modes::{Change, Previews};
use workgen_inspect::preview::{Repository, deployers};

use super::{Args, Sides, read_files};
use crate::flags::LayoutChoice;

pub fn sides(args: &Args, diagnostics: &mut Diagnostics) -> Result<Sides> {
    let options = args.options(&HubFacts::default());
    let mut of_base = Diagnostics::default();
    let [mut files, base] = read_files(args, &options, diagnostics)?;
    deployers::carry_over(&mut files, &base, diagnostics);
    let new = Repository::new(&files, &base, &options, diagnostics);
    let mut old = Repository::new(&base, &base, &options, &mut of_base);
    drop((files, base));
    ensure!(
        !new.clusters.is_empty(),
        "the input holds no MemberCluster, so there is no cluster to preview for"
    );
    if old.clusters.is_empty() {
        old.clusters.clone_from(&new.clusters);
    }
    if let Some(name) = &args.cluster {
        let is_known = new
            .clusters
            .iter()
            .chain(&old.clusters)
            .any(|cluster| cluster.name == *name);
        ensure!(is_known, "the input holds no MemberCluster {name:?}");
    }
    let as_one = !new.has_placements() && !old.has_placements() && args.placement.is_none();
    let previews = Change {
        old: &old,
        new: &new,
        options: &options,
        as_one,
        choices: None,
    }
    .preview()?;
    let Previews {
        before,
        after,
        mode,
        ..
    } = previews;
    diagnostics.extend(previews.diagnostics);
    of_base.extend(previews.of_base);
    if let Some(name) = &args.placement {
        ensure!(
            after.len() + before.len() > 0,
            "the input holds no placement {name:?}"
        );
    }
    if let Some(fault) = of_base
        .into_list()
        .pop()
        .filter(|last| last.severity == Severity::Error)
    {
        let text = format!(
            "the base has errors, so the hub may not be as the base says: {}",
            fault.message
        );
        diagnostics.add(Severity::Note, text);
    }
    let moves = Moves::under(args.layout.map(LayoutChoice::layout));
    Ok(Sides {
        before,
        after,
        unchanged: Vec::new(),
        is_generator_ours: true,
        repository: new,
        mode,
        moves,
        unasked: Vec::new(),
    })
}
