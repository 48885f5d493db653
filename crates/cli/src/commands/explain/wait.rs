//! `explain --wait`: watches tell when to look again, and a timer covers what only the clock or a heartbeat changes.

use std::pin::pin;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::{FutureExt, StreamExt};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use workgen_hub::{ApiError, HubError};
use workgen_inspect::explain::wait::{Goal, Judgement, judge};
use workgen_survey::Reader;

use super::look::Session;
use super::{Args, Until, print_look};
use crate::Verdict;
use crate::flags::Format;
use crate::output::{Out, note, warning};

/// A burst of changes gets one look.
const LEAST_PAUSE: Duration = Duration::from_millis(300);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(2);
/// KubeFleet's next write may be on its way, or the pipeline's, so waiting for a person must last this long to count.
const WAITING_FOR: Duration = Duration::from_secs(8);

pub async fn run(
    args: &Args,
    mut session: Session<'_>,
    reader: &Reader,
    out: &mut Out,
) -> Result<Verdict> {
    let deadline = Instant::now() + args.timeout.unwrap_or(Duration::from_secs(3600 * 24 * 365));
    let mut last = session.look().await?;
    ensure!(
        !last.summaries().is_empty(),
        "there is no placement to wait for"
    );
    let goal = Goal {
        after_revision: args.after_revision.as_deref(),
        ends_at_approval: args.until == Some(Until::Approval),
    };
    let mut changes = pin!(reader.changes()?);
    let mut shown = String::new();
    let mut pause = LEAST_PAUSE;
    let mut idle_since = None;
    let verdict = loop {
        let (judgement, progress) = judge(&last, goal);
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
            Judgement::Arrived => break Verdict::Clean,
            Judgement::Failed => break Verdict::Faulty,
            Judgement::Idle
                if idle_since.get_or_insert_with(Instant::now).elapsed() >= WAITING_FOR =>
            {
                break Verdict::Faulty;
            }
            Judgement::Idle => {}
            Judgement::Moving => idle_since = None,
        }
        let look_again = async {
            // At the timer's end there is as much reason to look as after a change.
            let _ = timeout(
                if idle_since.is_some() {
                    RETRY
                } else {
                    LONGEST_PAUSE
                },
                changes.next(),
            )
            .await;
            sleep(pause).await;
            while changes.next().now_or_never().flatten().is_some() {}
            loop {
                let started = Instant::now();
                match session.look().await {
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
        last = look;
        pause = LEAST_PAUSE.max(took * 3);
    };
    print_look(args, &last, out)?;
    Ok(verdict)
}
