//! How placements stand: all of them, one, or one on one cluster.

mod look;
mod print;
mod wait;

use std::time::Duration;

use anyhow::Result;
use workgen_inspect::explain::wait::Look;

use self::look::Session;
use crate::flags::{Format, SecretsFlag, duration};
use crate::output::Out;
use crate::source::SourceFlags;
use crate::target::TargetFlags;
use crate::{Verdict, invocation};

// One path for each -f, or a placement named after it would be taken for a file.
#[derive(clap::Args)]
#[command(mut_arg("files", |files| files.num_args(1)))]
pub struct Args {
    #[command(flatten)]
    target: TargetFlags,
    /// Only the placements with these labels, such as team=shop
    #[arg(short = 'l', long, value_name = "SELECTOR", conflicts_with_all = ["placement", "files"])]
    selector: Option<String>,
    /// Follow the placement, or all, and exit 0 once the members run what the hub holds, or 1 if they never will by themselves
    #[arg(long, conflicts_with = "files")]
    wait: bool,
    /// What else ends the wait with success
    #[arg(long, value_enum, value_name = "EVENT", requires = "wait")]
    until: Option<Until>,
    /// Give up waiting after this long, with exit code 1 [default: never]
    #[arg(long, value_name = "DURATION", requires = "wait", value_parser = duration)]
    timeout: Option<Duration>,
    /// Judge nothing while the rollout still heads for this revision, the goalRevision from before a change
    #[arg(
        long,
        value_name = "SNAPSHOT",
        requires = "wait",
        requires = "placement"
    )]
    after_revision: Option<String>,
    /// How to print the result
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    secrets: SecretsFlag,
    #[command(flatten)]
    source: SourceFlags,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Until {
    /// A staged update run waits for a person
    Approval,
}

pub async fn run(args: &Args, out: &mut Out) -> Result<Verdict> {
    let mut target = args.target.target()?;
    target.scope.labels = args.selector.clone();
    let reader = args.source.connect(&target.scope).await?;
    let mut session = Session::new(args, &target, reader.as_ref());
    match &reader {
        Some(reader) if args.wait => wait::run(args, session, reader, out).await,
        _ => print_look(args, &session.look().await?, out).map(|()| Verdict::Clean),
    }
}

fn print_look(args: &Args, look: &Look, out: &mut Out) -> Result<()> {
    match look {
        Look::One {
            cluster: Some(report),
            ..
        } => out.report(args.output, report, |out| print::cluster(report, out)),
        Look::One { placement, .. } => out.report(args.output, placement, |out| {
            print::placement(placement, &invocation::without_waiting(), out)
        }),
        Look::All(overview) => {
            out.report(args.output, overview, |out| print::overview(overview, out))
        }
    }
}
