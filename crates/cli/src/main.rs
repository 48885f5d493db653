//! The `fleet-workgen` binary: flags and output. Every decision is the core's.

mod commands;
mod flags;
mod invocation;
mod output;
mod source;
mod target;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::{commands::*, output::Out};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A work generator for KubeFleet hubs, with tools to see what each cluster will get and why a placement is stuck.
#[derive(Parser)]
#[command(name = "fleet-workgen", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_CODES: &str = "Exit codes: 0 success; 1 errors or findings in what was checked; \
                          2 bad usage, unreadable input or an unreachable hub.";

#[derive(Subcommand)]
enum Command {
    /// Run the controller
    Run(run::Args),
    /// Show what each cluster would get of the files in Git, offline or by asking the hub
    Preview(preview::Args),
    /// Turn bindings and snapshots into the Works that the controller would write, offline
    Render(render::Args),
    /// Say how placements stand, and why one is stuck
    Explain(explain::Args),
    /// Compare a hub's Works and statuses with what the controller would write
    Audit(audit::Args),
    /// End a placement's mismatches, one cluster at a time
    Repair(repair::Args),
    /// Write all that explain -f and audit -f need, without Secrets' values
    Dump(dump::Args),
    /// Print the CRDs, for a hub without KubeFleet
    Crds(crds::Args),
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
}

/// What a command found in what it checked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Clean,
    Faulty,
}

impl Verdict {
    pub fn clean_if(clean: bool) -> Self {
        if clean { Self::Clean } else { Self::Faulty }
    }
}

fn main() -> ExitCode {
    let matches = Cli::command().bin_name(invocation::program()).get_matches();
    let command = Cli::from_arg_matches(&matches)
        .unwrap_or_else(|error| error.exit())
        .command;
    let mut out = Out::new();
    // One thread is plenty, and spares the wake-ups between threads that would cost more than the work itself.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let verdict = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let verdict = runtime.block_on(dispatch(command, &mut out));
        runtime.shutdown_background();
        verdict
    });
    match out.finish().and(verdict) {
        Ok(Verdict::Clean) => ExitCode::SUCCESS,
        Ok(Verdict::Faulty) => ExitCode::from(1),
        Err(error) => {
            output::error(format_args!("{error:#}"));
            ExitCode::from(2)
        }
    }
}

async fn dispatch(command: Command, out: &mut Out) -> anyhow::Result<Verdict> {
    match command {
        Command::Run(args) => run::run(args).await,
        Command::Preview(args) => preview::run(&args, out).await,
        Command::Render(args) => render::run(&args, out).await,
        Command::Explain(args) => explain::run(&args, out).await,
        Command::Audit(args) => audit::run(&args, out).await,
        Command::Repair(args) => repair::run(&args, out).await,
        Command::Dump(args) => dump::run(&args, out).await,
        Command::Crds(args) => crds::run(&args, out),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "fleet-workgen", &mut script);
            out.document(&String::from_utf8_lossy(&script));
            Ok(Verdict::Clean)
        }
    }
}
