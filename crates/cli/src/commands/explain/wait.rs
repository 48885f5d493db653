//! `explain --wait`: watches tell when to look again.

use std::{pin::pin, time::Duration};

use anyhow::Result;
use futures::{FutureExt, StreamExt};
use tokio::time::{Instant, sleep, timeout_at};
use workgen_api::Kind;
use workgen_controller::{ApiError, Reader, StartError};
use workgen_inspect::{explain::issue::State, text::shortened};

use super::{Args, Reports, print_reports, reports};
use crate::{
    Verdict,
    flags::Format,
    output::{Out, note, warning},
    target::Target,
};

/// A burst of changes gets one look.
const LEAST_PAUSE: Duration = Duration::from_millis(300);
const RETRY: Duration = Duration::from_secs(2);

/// A line of progress, and the verdict if there is one.
fn judge(args: &Args, (placement, cluster): &Reports) -> (String, Option<Verdict>) {
    let summary = &placement.summary;
    if let Some(old) = args.after_revision.as_ref().filter(|old| placement.goal_revision.as_ref() == Some(old)) {
        // Invalid selectors never give a revision.
        let is_refused = placement
            .issues
            .iter()
            .any(|issue| issue.clusters.is_empty() && issue.state == State::Failed && placement.run.is_none());
        return (format!("waiting for a revision after {old}"), is_refused.then_some(Verdict::Faulty));
    }
    let (state, issues) =
        cluster.as_ref().map_or((summary.state, &placement.issues), |cluster| (cluster.state, &cluster.issues));
    let why = shortened(issues.first().map_or(&summary.why, |issue| &issue.cause));
    let verdict =
        (state.is_well() || issues.iter().any(|issue| issue.lasting)).then(|| Verdict::clean_if(state.is_well()));
    (format!("{}, {} of {} done: {why}", state.as_str(), summary.done, summary.total), verdict)
}

pub async fn run(args: &Args, target: &Target, reader: &Reader, out: &mut Out) -> Result<Verdict> {
    let deadline = Instant::now() + args.timeout.unwrap_or(Duration::from_secs(3600 * 24 * 365));
    let mut last = reports(args, target, Some(reader)).await?;
    let (mut changes, mut shown, mut pause) = (pin!(reader.changes()?), String::new(), LEAST_PAUSE);
    let verdict = loop {
        let (progress, verdict) = judge(args, &last);
        if let Some(verdict) = verdict {
            break verdict;
        }
        if progress != shown {
            // Standard output is for the final report alone, unless that is text too.
            if args.output == Format::Text {
                out.line(&progress)
            } else {
                note(&progress)
            }
            out.flush();
            shown = progress;
        }
        // Heartbeats come all the time, and matter only while something is degraded.
        let heeds_members = last.0.issues.iter().any(|issue| issue.state == State::Degraded);
        let look_again = async {
            while changes.next().await.is_some_and(|kind| kind == Kind::MemberCluster.into() && !heeds_members) {}
            sleep(pause).await;
            while changes.next().now_or_never().flatten().is_some() {}
            loop {
                let started = Instant::now();
                match reports(args, target, Some(reader)).await {
                    Err(error) if error.is::<StartError>() || error.is::<ApiError>() => {
                        warning(format_args!("{error:#}; trying again"))
                    }
                    looked => break looked.map(|reports| (reports, started.elapsed())),
                }
                sleep(RETRY).await;
            }
        };
        let Ok(looked) = timeout_at(deadline, look_again).await else {
            note(format_args!("gave up at the timeout: {shown}"));
            break Verdict::Faulty;
        };
        let (reports, took) = looked?;
        (last, pause) = (reports, LEAST_PAUSE.max(took * 3));
    };
    print_reports(args, &last, out)?;
    Ok(verdict)
}
