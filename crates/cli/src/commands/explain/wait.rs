//! `explain --wait`: watches tell when to look again, and a timer covers what only the clock or a heartbeat changes.

use std::{pin::pin, time::Duration};

use anyhow::{Result, ensure};
use futures::{FutureExt, StreamExt};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use workgen_hub::{ApiError, HubError};
use workgen_inspect::{explain::issue::State, words::text::shortened};
use workgen_survey::Reader;

use super::{
    Args, Until,
    look::{Look, Looker, Row},
    print_look,
};
use crate::{
    Verdict,
    flags::Format,
    output::{Out, note, warning},
};

/// A burst of changes gets one look.
const LEAST_PAUSE: Duration = Duration::from_millis(300);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(2);
/// KubeFleet's next write may be on its way, or the pipeline's, so waiting for a person must last this long to count.
const WAITING_FOR: Duration = Duration::from_secs(8);

enum Judgement {
    Ended(Verdict),
    /// It takes a person, unless that changes in a moment.
    Idle,
    Moving,
}

/// With a line of progress.
fn judge(args: &Args, look: &Look) -> (String, Judgement) {
    if let (Some(old), Look::One { placement, .. }) = (&args.after_revision, look)
        && placement.goal_revision.as_ref() == Some(old)
    {
        // Invalid selectors never give a revision, and neither does a run that has failed to initialize.
        let has_failed = |state| placement.issues.iter().any(|issue| issue.clusters.is_empty() && issue.state == state);
        let is_refused = placement.failed_run.is_some() || has_failed(State::Failed) && placement.run.is_none();
        let judgement = if is_refused { Judgement::Ended(Verdict::Faulty) } else { Judgement::Moving };
        let why = placement.failed_run.as_ref().map(|run| format!(", but the update run {run} failed to initialize"));
        return (format!("waiting for a revision after {old}{}", why.unwrap_or_default()), judgement);
    }
    let rows = look.rows();
    let has_arrived = |row: &&Row| {
        let is_for_approval =
            args.until == Some(Until::Approval) && row.waits_for_person && row.lasting_state().is_none();
        row.summary.state.is_well() || is_for_approval
    };
    let pending: Vec<_> = rows.iter().filter(|row| !has_arrived(row)).collect();
    let judgement =
        match pending.iter().filter_map(|row| row.lasting_state()).min_by_key(|state| *state == State::Waiting) {
            _ if pending.is_empty() => Judgement::Ended(Verdict::Clean),
            Some(State::Waiting) => Judgement::Idle,
            Some(_) => Judgement::Ended(Verdict::Faulty),
            None => Judgement::Moving,
        };
    let progress = pending.first().map(|Row { summary, issues, .. }| {
        let why = shortened(issues.first().map_or(&summary.why, |issue| &issue.cause));
        let which = match look {
            Look::One { .. } => String::new(),
            Look::All { .. } => format!("{} of {} placements to go. {}: ", pending.len(), rows.len(), summary.key()),
        };
        format!("{which}{}, {} of {} done: {why}", summary.state.as_str(), summary.done, summary.total)
    });
    (progress.unwrap_or_default(), judgement)
}

pub async fn run(args: &Args, mut looker: Looker<'_>, reader: &Reader, out: &mut Out) -> Result<Verdict> {
    let deadline = Instant::now() + args.timeout.unwrap_or(Duration::from_secs(3600 * 24 * 365));
    let mut last = looker.look().await?;
    ensure!(!last.rows().is_empty(), "there is no placement to wait for");
    let (mut changes, mut shown, mut pause) = (pin!(reader.changes()?), String::new(), LEAST_PAUSE);
    let mut idle_since = None;
    let verdict = loop {
        let (progress, judgement) = judge(args, &last);
        if !progress.is_empty() && progress != shown {
            // Standard output is for the final report alone, unless that is text too.
            if args.output == Format::Text {
                out.line(&progress)
            } else {
                note(&progress)
            }
            out.flush();
            shown = progress;
        }
        match judgement {
            Judgement::Ended(verdict) => break verdict,
            Judgement::Idle if idle_since.get_or_insert_with(Instant::now).elapsed() >= WAITING_FOR => {
                break Verdict::Faulty;
            }
            Judgement::Idle => {}
            Judgement::Moving => idle_since = None,
        }
        let look_again = async {
            // At the timer's end there is as much reason to look as after a change.
            let _ = timeout(if idle_since.is_some() { RETRY } else { LONGEST_PAUSE }, changes.next()).await;
            sleep(pause).await;
            while changes.next().now_or_never().flatten().is_some() {}
            loop {
                let started = Instant::now();
                match looker.look().await {
                    Err(error) if error.is::<HubError>() || error.is::<ApiError>() => {
                        warning(format_args!("{error:#}; trying again"))
                    }
                    looked => break looked.map(|look| (look, started.elapsed())),
                }
                sleep(RETRY).await;
            }
        };
        let Ok(looked) = timeout_at(deadline, look_again).await else {
            note(format_args!("gave up at the timeout: {shown}"));
            break Verdict::Faulty;
        };
        let (look, took) = looked?;
        (last, pause) = (look, LEAST_PAUSE.max(took * 3));
    };
    print_look(args, &last, out)?;
    Ok(verdict)
}
