//! From the files in Git to what each cluster would get, or to what a change does to it.

mod args;
mod gate;
mod hub;
mod markdown;
mod offline;
mod text;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use workgen_core::ResolvedMode;
use workgen_inspect::preview::{
    Options, PlacementPreview, Repository,
    changes::{
        self, Changes, Danger, Moves, Survivors,
        overview::{self, ImageChange},
    },
    diagnostics::{Diagnostic, Diagnostics, Severity},
    ignore::Ignored,
    objects::{Input, Objects},
    report::{PlacementReport, View},
};
use workgen_survey::input;
use workgen_survey::preview::Unasked;

use self::args::Format;
use crate::{
    Verdict,
    output::{self, Out},
};

pub use self::args::Args;

#[derive(Default, Serialize)]
struct Report {
    passes: bool,
    /// Whether there is a base, so that `placements` has only what changes.
    compared: bool,
    /// `None` if nothing tells it. A placement for which it then matters is there once for each mode.
    #[serde(rename = "envelopeOverrides")]
    mode: Option<ResolvedMode>,
    dangers: Vec<Danger>,
    images: Vec<ImageChange>,
    placements: Vec<PlacementReport>,
    /// Of how many objects `--ignore` has left something out.
    ignored: usize,
    /// The objects that the hub could not be asked about.
    offline: Vec<Unasked>,
    diagnostics: Vec<Diagnostic>,
}

/// The placements before the change and after it.
struct Sides {
    before: Vec<PlacementPreview>,
    after: Vec<PlacementPreview>,
    /// Those that are on both sides, and in neither of these.
    unchanged: Vec<PlacementPreview>,
    /// Only a hub can show that it is not.
    is_generator_ours: bool,
    /// After the change.
    repository: Repository,
    mode: Option<ResolvedMode>,
    moves: Moves,
    unasked: Vec<Unasked>,
}

pub async fn run(args: &Args, out: &mut Out) -> Result<Verdict> {
    let mut diagnostics = Diagnostics::default();
    let made = make_report(args, out, &mut diagnostics).await;
    let mut diagnostics = diagnostics.into_list();
    let failing = if args.fail_on_warning {
        Severity::Warning
    } else {
        Severity::Error
    };
    let passes = diagnostics
        .iter()
        .all(|diagnostic| diagnostic.severity < failing);
    let mut report = match made {
        Ok(report) => report,
        Err(error) => {
            // The error itself is printed on the way out, but not as an annotation.
            let annotation = args
                .github_annotations
                .then(|| Diagnostic::new(Severity::Error, format!("{error:#}"), Vec::new()));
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

/// The files, and those of the base.
fn read_files(
    args: &Args,
    options: &Options,
    diagnostics: &mut Diagnostics,
) -> Result<[Objects; 2]> {
    let budget = &mut input::Budget::default();
    let mut read = |paths: &[PathBuf], diagnostics: &mut Diagnostics| {
        let mut objects = Input::new(options);
        let mut empty_files = Vec::new();
        let mut reader = input::Reader {
            excluded: &args.exclude,
            budget,
            empty_files: &mut empty_files,
            warn: &mut |text| diagnostics.add(Severity::Warning, text),
            each: &mut |object| {
                objects.add(object);
                Ok(())
            },
        };
        reader.read(paths)?;
        anyhow::Ok((objects.settle(options, diagnostics)?, empty_files))
    };
    let (files, _) = read(&args.files, diagnostics)?;
    // What was wrong before the change is not this change's fault.
    let (base, empty_files) =
        read(&args.base, &mut Diagnostics::default()).context("in the base")?;
    if !args.base.is_empty() {
        args.gate
            .check_base(&empty_files, !base.is_empty(), diagnostics);
    }
    Ok([files, base])
}

/// Text without a base is printed as it is made, and is not in the report.
async fn make_report(args: &Args, out: &mut Out, diagnostics: &mut Diagnostics) -> Result<Report> {
    let is_piped = |paths: &[PathBuf]| paths.iter().any(|path| path.as_os_str() == "-");
    ensure!(
        !is_piped(&args.files) || !is_piped(&args.base),
        "standard input can be -f or --base, and not both"
    );
    let Sides {
        before,
        after,
        unchanged,
        is_generator_ours,
        repository,
        mode,
        moves,
        unasked,
    } = if args.hub {
        hub::sides(args, diagnostics).await?
    } else {
        offline::sides(args, diagnostics)?
    };
    let ignored = &Ignored::new(args.ignore.clone());
    let view = View {
        ignored,
        secrets: args.secrets.get(),
        diff: args.diff,
        shows_defaults: args.show_defaults,
    };
    if args.hub || !args.base.is_empty() {
        let survivors = Survivors::new([&before, &after], &unchanged, is_generator_ours);
        let Changes {
            mut dangers,
            placements,
        } = changes::compare(
            [&before, &after],
            &survivors,
            &repository,
            moves,
            view,
            diagnostics,
        )?;
        args.gate.judge(&mut dangers, diagnostics);
        let (images, ignored) = (overview::images(&placements), ignored.affected());
        return Ok(Report {
            compared: true,
            mode,
            dangers,
            images,
            placements,
            ignored,
            offline: unasked,
            ..Report::default()
        });
    }
    if args.output == Format::Text {
        after
            .iter()
            .try_for_each(|placement| text::placement(placement, view, out))?;
        return Ok(Report::default());
    }
    let whole = |each: &PlacementPreview| {
        Ok(PlacementReport {
            groups: each.groups(view).collect::<Result<_>>()?,
            ..each.heading()
        })
    };
    Ok(Report {
        mode,
        placements: after.iter().map(whole).collect::<Result<_>>()?,
        ..Report::default()
    })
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
    let data = |text: &str| {
        text.replace('%', "%25")
            .replace('\r', "%0D")
            .replace('\n', "%0A")
    };
    let place = diagnostic.at.as_ref().map_or(String::new(), |at| {
        format!(
            " file={},line={}",
            data(at.file.trim_start_matches("./"))
                .replace(':', "%3A")
                .replace(',', "%2C"),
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
