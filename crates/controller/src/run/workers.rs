//! Runs passes from the queue, and brings a binding back when its pass asks for that.

use std::sync::Arc;

use futures::{StreamExt, channel::mpsc};
use kube_runtime::scheduler::{ScheduleRequest, scheduler};
use tokio::{task::JoinSet, time::Instant};
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, field::Empty, info_span};
use workgen_core::{Key, step::PassOutcome};

use crate::run::controller::Controller;

/// What a process does with a binding: write, or only compare.
pub trait Handler: Send + Sync + 'static {
    /// Also returns when to come back, if no change comes first.
    fn pass(
        &self,
        key: &Key,
        queued: Instant,
    ) -> impl Future<Output = (PassOutcome, Option<Instant>)> + Send;
}

/// Serves the queue until `stop`, then lets the passes under way finish. Dropping it cuts them off.
pub async fn serve(
    controller: &Arc<Controller>,
    handler: impl Handler,
    concurrency: usize,
    stop: &CancellationToken,
) {
    let handler = Arc::new(handler);
    let (later, requests) = mpsc::unbounded();
    let mut workers = JoinSet::new();
    controller.start_sweep(concurrency);
    for _ in 0..concurrency {
        workers.spawn(work(
            controller.clone(),
            handler.clone(),
            later.clone(),
            stop.clone(),
        ));
    }
    let timers = scheduler(requests).for_each(|key| async { controller.wake(key) });
    tokio::select! {
        _ = workers.join_all() => {}
        () = timers => {}
    }
}

async fn work(
    controller: Arc<Controller>,
    handler: Arc<impl Handler>,
    later: mpsc::UnboundedSender<ScheduleRequest<Key>>,
    stop: CancellationToken,
) {
    while let Some((key, queued)) = stop.run_until_cancelled(controller.queue.pop()).await {
        let started = Instant::now();
        let span = info_span!("pass", binding = %key, placement = Empty, cluster = Empty);
        let (outcome, again) = handler.pass(&key, queued).instrument(span).await;
        controller
            .metrics
            .count_pass(outcome, started.elapsed().as_secs_f64());
        controller.queue.done(&key, outcome);
        if let Some(run_at) = again {
            // Fails only once the timers have been dropped, with the rest of this term.
            let _ = later.unbounded_send(ScheduleRequest {
                message: key,
                run_at,
            });
        }
        // A sweep makes no request, and would otherwise keep the thread from the watches and the Lease.
        tokio::task::coop::consume_budget().await;
    }
}

/// Names the rest of a pass's span, once the binding is known.
pub fn label_span(binding: &workgen_core::Binding) {
    let (placement, cluster) = (binding.placement(), binding.spec.target_cluster.as_str());
    let span = tracing::Span::current();
    tracing::record_all!(span, placement, cluster);
}
