//! From the files in Git to what each cluster would get, or to what a change does to it.

mod gate;
mod markdown;
mod text;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use globset::Glob;
use serde::Serialize;
use workgen_core::{Layout, Policy, validate::is_namespace};
use workgen_inspect::placeable::AgentFlags;
use workgen_inspect::preview::{
    Kinds, Options, PlacementPreview, Repository,
    changes::{
        self, Danger, Moves,
        overview::{self, ImageChange},
    },
    diagnostics::{Diagnostic, Diagnostics, Severity},
    ignore::{Ignored, Pattern},
    objects::{Input, Objects},
    preview,
    report::{PlacementReport, View},
};

use crate::{
    Verdict,
    flags::{LayoutChoice, RenderingFlags, SecretsFlag},
    input,
    output::{self, Out},
};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("before").multiple(true))]
pub struct Args {
    /// Manifests, envelopes, overrides, placements and MemberClusters: files, folders, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "PATH", num_args = 1.., required = true)]
    files: Vec<PathBuf>,
    /// The files before a change, to show only what the change does
    #[arg(long, value_name = "PATH", num_args = 1.., group = "before")]
    base: Vec<PathBuf>,
    /// In folders, leave out what matches this by its name or path
    #[arg(long, value_name = "GLOB", value_parser = glob)]
    exclude: Vec<Glob>,
    /// The namespace of manifests that name none
    #[arg(short, long, value_name = "NAME", value_parser = namespace)]
    namespace: Option<String>,
    /// Only this cluster
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// Only this placement, as NAME or NAMESPACE/NAME
    #[arg(long, value_name = "NAME")]
    placement: Option<String>,
    /// Print what the overrides change, and not the manifests
    #[arg(long)]
    diff: bool,
    /// Print the API server's defaults too, where no override touches them
    #[arg(long)]
    show_defaults: bool,
    /// Leave this out of the diffs, but not out of the verdict: KIND, KIND/NAME, FIELD or KIND:FIELD. May be repeated
    #[arg(long, value_name = "PATTERN")]
    ignore: Vec<Pattern>,
    /// How to print the result
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// Print errors and warnings as GitHub annotations, with file and line
    #[arg(long)]
    github_annotations: bool,
    /// Fail on a missing path, even if a default that preview can't know might supply it
    #[arg(long)]
    strict: bool,
    /// Exit 1 on any warning
    #[arg(long)]
    fail_on_warning: bool,
    #[command(flatten)]
    gate: gate::GateFlags,
    /// Only warn of unknown fields in KubeFleet's kinds, which a newer KubeFleet may have
    #[arg(long)]
    allow_unknown_fields: bool,
    /// The hub agent runs with this flag, so it takes Pods and ReplicaSets, and places no claims
    #[arg(long)]
    enable_workload: bool,
    /// Which Work an object goes into [default: kubefleet]
    #[arg(long, value_enum, value_name = "LAYOUT")]
    layout: Option<LayoutChoice>,
    #[command(flatten)]
    rendering: RenderingFlags,
    #[command(flatten)]
    secrets: SecretsFlag,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    /// For a pull request's comment
    Markdown,
    Json,
}

fn glob(text: &str) -> Result<Glob, globset::Error> {
    Glob::new(text.trim_start_matches("./").trim_end_matches('/'))
}

fn namespace(text: &str) -> Result<String, &'static str> {
    is_namespace(text).then(|| text.into()).ok_or("not a valid name of a namespace")
}

#[derive(Default, Serialize)]
struct Report {
    passes: bool,
    /// Whether there is a base, so that `placements` has only what changes.
    compared: bool,
    dangers: Vec<Danger>,
    images: Vec<ImageChange>,
    placements: Vec<PlacementReport>,
    /// Of how many objects `--ignore` has left something out.
    ignored: usize,
    diagnostics: Vec<Diagnostic>,
}

pub fn run(args: &Args, out: &mut Out) -> Result<Verdict> {
    let mut diagnostics = Diagnostics::default();
    let made = make_report(args, out, &mut diagnostics);
    let mut diagnostics = diagnostics.into_list();
    let failing = if args.fail_on_warning { Severity::Warning } else { Severity::Error };
    let passes = diagnostics.iter().all(|diagnostic| diagnostic.severity < failing);
    let mut report = match made {
        Ok(report) => report,
        Err(error) => {
            // The error itself is printed on the way out, but not as an annotation.
            let annotation =
                args.github_annotations.then(|| Diagnostic::new(Severity::Error, format!("{error:#}"), Vec::new()));
            diagnostics.extend(annotation);
            print_diagnostics(args, &diagnostics);
            return Err(error);
        }
    };
    (report.passes, report.diagnostics) = (passes, diagnostics);
    match args.output {
        Format::Text if report.compared => text::changes(&report, out),
        Format::Text => {}
        Format::Markdown => out.document(&markdown::comment(&report)?),
        Format::Json => out.json(&report)?,
    }
    out.flush();
    print_diagnostics(args, &report.diagnostics);
    Ok(Verdict::clean_if(passes))
}

fn read(
    args: &Args,
    paths: &[PathBuf],
    budget: &mut input::Budget,
    options: &Options,
    diagnostics: &mut Diagnostics,
) -> Result<Objects> {
    let mut objects = Input::new(options);
    let mut reader = input::Reader {
        excluded: &args.exclude,
        budget,
        warn: &mut |text| diagnostics.add(Severity::Warning, text),
        each: &mut |object| {
            objects.add(object);
            Ok(())
        },
    };
    reader.read(paths)?;
    objects.settle(options, diagnostics)
}

/// Text without a base is printed as it is made, and is not in the report.
fn make_report(args: &Args, out: &mut Out, diagnostics: &mut Diagnostics) -> Result<Report> {
    let is_piped = |paths: &[PathBuf]| paths.iter().any(|path| path.as_os_str() == "-");
    ensure!(!is_piped(&args.files) || !is_piped(&args.base), "standard input can be -f or --base, and not both");
    let mut agent_flags = AgentFlags::default();
    agent_flags.enable_workload = args.enable_workload;
    let options = Options {
        agent_flags,
        hub_kinds: Kinds::default(),
        namespace: args.namespace.clone(),
        placement: args.placement.clone(),
        cluster: args.cluster.clone(),
        strict: args.strict,
        unknown_fields: if args.allow_unknown_fields { Severity::Warning } else { Severity::Error },
        is_compared: !args.base.is_empty(),
        policy: Policy {
            layout: args.layout.map_or(Layout::KubeFleet, LayoutChoice::layout),
            ..args.rendering.settings().over(Policy::default())
        },
    };
    // What was wrong before the change is not this change's fault.
    let of_base = &mut Diagnostics::default();
    let budget = &mut input::Budget::default();
    let new = read(args, &args.files, budget, &options, diagnostics)?;
    let old = read(args, &args.base, budget, &options, of_base).context("in the base")?;
    let (new, mut old) =
        (Repository::new(&new, &old, &options, diagnostics), Repository::new(&old, &old, &options, of_base));
    ensure!(!new.clusters.is_empty(), "the input holds no MemberCluster, so there is no cluster to preview for");
    if old.clusters.is_empty() {
        old.clusters.clone_from(&new.clusters);
    }
    if let Some(name) = &args.cluster {
        let is_known = new.clusters.iter().chain(&old.clusters).any(|cluster| cluster.name == *name);
        ensure!(is_known, "the input holds no MemberCluster {name:?}");
    }
    let as_one = !new.has_placements() && !old.has_placements() && args.placement.is_none();
    let (after, before) = (preview(&new, &options, as_one, diagnostics)?, preview(&old, &options, as_one, of_base)?);
    if let Some(name) = &args.placement {
        ensure!(after.len() + before.len() > 0, "the input holds no placement {name:?}");
    }
    let ignored = &Ignored::new(args.ignore.clone());
    let view = View { ignored, secrets: args.secrets.get(), diff: args.diff, shows_defaults: args.show_defaults };
    if !args.base.is_empty() {
        if let Some(fault) = std::mem::take(of_base).into_list().pop().filter(|last| last.severity == Severity::Error) {
            let text = format!("the base has errors, so the hub may not be as the base says: {}", fault.message);
            diagnostics.add(Severity::Note, text);
        }
        let moves = match args.layout {
            None => Moves::Assumed,
            Some(LayoutChoice::Kubefleet) => Moves::Replace,
            Some(LayoutChoice::Stable) => Moves::Prevented,
        };
        let changes::Changes { mut dangers, placements } =
            changes::compare([&before, &after], &new, moves, view, diagnostics)?;
        args.gate.judge(&mut dangers, diagnostics);
        let (images, ignored) = (overview::images(&placements), ignored.affected());
        return Ok(Report { compared: true, dangers, images, placements, ignored, ..Report::default() });
    }
    if args.output == Format::Text {
        after.iter().try_for_each(|placement| text::placement(placement, view, out))?;
        return Ok(Report::default());
    }
    let whole = |each: &PlacementPreview| {
        Ok(PlacementReport { groups: each.groups(view).collect::<Result<_>>()?, ..each.heading() })
    };
    Ok(Report { placements: after.iter().map(whole).collect::<Result<_>>()?, ..Report::default() })
}

fn print_diagnostics(args: &Args, diagnostics: &[Diagnostic]) {
    for diagnostic in diagnostics {
        match diagnostic.severity {
            _ if args.github_annotations => output::plain_error(annotation(diagnostic)),
            Severity::Note => output::note(diagnostic.text()),
            Severity::Warning => output::warning(diagnostic.text()),
            Severity::Error => output::error(diagnostic.text()),
        }
    }
}

/// A workflow command of GitHub Actions.
fn annotation(diagnostic: &Diagnostic) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let place = diagnostic.at.as_ref().map_or(String::new(), |at| {
        format!(
            " file={},line={}",
            data(at.file.trim_start_matches("./")).replace(':', "%3A").replace(',', "%2C"),
            at.line
        )
    });
    let level = match diagnostic.severity {
        Severity::Note => "notice",
        Severity::Warning => "warning",
        Severity::Error => "error",
    };
    format!("::{level}{place}::{}", data(&diagnostic.text()))
}
