//! What a process does once the hub has been checked: lead, stand by or shadow.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::watch,
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};
use workgen_core::{Key, Notice, NoticeKind, Settings};
use workgen_hub::{
    HubError, LEASE_NAME, UNELECTED_LEASE_NAME,
    client::{self, Api, backoff},
};

use crate::{
    Mode, StartError,
    run::{
        controller::Controller,
        events::Events,
        health::Health,
        lease::{Elector, publication::Publication, unelected::Announcer},
        reconcile::Writer,
        shadow::Shadow,
        side_thread::SideThread,
        workers,
    },
};

/// How long the passes under way may take to finish at shutdown.
const DRAIN: Duration = client::DEADLINE.saturating_add(Duration::from_secs(1));

/// The pod's name, and a part that tells a restarted process from the one before.
fn identity() -> String {
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "fleet-workgen".into());
    format!(
        "{}_{:016x}",
        &host[..host.floor_char_boundary(100)],
        fastrand::u64(..)
    )
}

pub struct Process {
    api: Api,
    controller: Arc<Controller>,
    identity: String,
    concurrency: usize,
    stop: CancellationToken,
}

impl Process {
    pub fn new(
        api: Api,
        controller: Arc<Controller>,
        concurrency: usize,
        stop: CancellationToken,
    ) -> Self {
        Self {
            api,
            controller,
            identity: identity(),
            concurrency,
            stop,
        }
    }

    /// Waits for the caches, and returns once it has been told to stop.
    pub async fn serve(
        &self,
        config: kube::Config,
        mode: &Mode,
        health: &Health,
        side: &SideThread,
    ) -> Result<(), StartError> {
        if self
            .stop
            .run_until_cancelled(self.controller.cache.trusted())
            .await
            .is_none()
        {
            return Ok(());
        }
        let publication = Publication {
            settings: Settings::of(&self.controller.cache.policy),
            observations: self.controller.observations.subscribe(),
        };
        match mode {
            Mode::Elected { namespace, times } => {
                // Connections belong to the runtime that makes them, so the Lease has a client of its own.
                let api = {
                    let _inside = side.handle.enter();
                    Api::new(config, None, self.controller.metrics.requests.clone())
                        .map_err(HubError::Client)?
                };
                let namespace = namespace.as_deref().unwrap_or(self.api.default_namespace());
                let elector = Elector::new(
                    api,
                    namespace,
                    self.identity.clone(),
                    *times,
                    publication,
                    health.lease_fails.clone(),
                );
                self.contend(elector, &Key::new(namespace, LEASE_NAME), side)
                    .await;
            }
            Mode::Alone { namespace } => {
                let namespace = namespace.as_deref().unwrap_or(self.api.default_namespace());
                let api = self.api.unthrottled().repeating();
                let mut announcer = Announcer {
                    api,
                    namespace: namespace.into(),
                    identity: self.identity.clone(),
                    publication,
                };
                let lease = Key::new(namespace, UNELECTED_LEASE_NAME);
                tokio::select! {
                    () = announcer.keep_announcing() => {}
                    () = self.lead(self.api.clone(), &lease) => {}
                }
                // If this fails, the Lease runs out.
                let _ = timeout(Duration::from_secs(1), announcer.write(None)).await;
            }
            Mode::Shadow { grace } => self.shadow(*grace).await,
        }
        Ok(())
    }

    async fn shadow(&self, grace: Duration) {
        info!("shadowing: nothing will be written");
        let shadow = || {
            workers::serve(
                &self.controller,
                Shadow::new(self.controller.clone(), grace),
                self.concurrency,
                &self.stop,
            )
        };
        self.stop
            .run_until_cancelled(self.anew_after_each_restore(shadow))
            .await;
    }

    async fn contend(&self, elector: Elector, lease: &Key, side: &SideThread) {
        let (term, mut terms) = watch::channel(None);
        let release = CancellationToken::new();
        let campaign = side.handle.spawn(elector.campaign(term, release.clone()));
        while !self.stop.is_cancelled() {
            let deadline = terms.borrow_and_update().clone();
            let serve = async {
                match deadline {
                    Some(deadline) => {
                        self.lead(self.api.with_write_deadline(deadline), lease)
                            .await
                    }
                    None => self.stop.cancelled().await,
                }
            };
            tokio::select! {
                Ok(()) = terms.changed() => {}
                () = serve => {}
            }
            self.controller.queue.close();
            self.controller
                .cache
                .update(None, |index| index.notice_second_writers(None));
            self.controller.metrics.leader.set(0);
            self.controller.metrics.forget_term();
        }
        release.cancel();
        // It ends by itself, within the deadline of one attempt.
        let _ = campaign.await;
    }

    /// What `serve` remembers of the hub goes when the caches do.
    async fn anew_after_each_restore<F: Future<Output = ()>>(&self, serve: impl Fn() -> F) {
        while let Some(epoch) = self
            .stop
            .run_until_cancelled(self.controller.cache.trusted())
            .await
        {
            tokio::select! {
                biased;
                () = self.controller.cache.dropped(epoch) => self.controller.queue.close(),
                () = serve() => return,
            }
        }
    }

    async fn lead(&self, api: Api, lease: &Key) {
        info!(identity = self.identity, "leading");
        self.controller.metrics.leader.set(1);
        let write = || async {
            if let Some(handover) = self.stop.run_until_cancelled(self.handover_version()).await {
                self.write(api.clone(), lease, handover).await;
            }
        };
        self.anew_after_each_restore(write).await;
    }

    /// The resourceVersion that our watches must reach before they are sure to show the last leader's writes.
    async fn handover_version(&self) -> u64 {
        let mut failures = 0;
        loop {
            match self.api.present_version().await {
                Ok(version) => return version,
                Err(error) => warn!("can't list Works: {error}"),
            }
            failures += 1;
            sleep(backoff::delay(failures, Duration::from_secs(2))).await;
        }
    }

    /// It never returns. The Event is sent again from time to time, since the server drops it after an hour.
    async fn tell_of_contradicted_pin(&self, events: Events, lease: &Key) {
        loop {
            let mut pause = Duration::from_secs(1);
            if let Some(message) = self
                .controller
                .cache
                .read(|index| index.policy().contradicted_pin())
            {
                events.emit_on_lease(
                    lease,
                    &Notice {
                        kind: NoticeKind::EnvelopeModeContradicted,
                        work: None,
                        message,
                    },
                );
                pause = Duration::from_secs(600);
            }
            sleep(pause).await;
        }
    }

    async fn write(&self, api: Api, lease: &Key, handover: u64) {
        self.controller.metrics.forget_term();
        self.controller
            .cache
            .update(None, |index| index.notice_second_writers(Some(handover)));
        let (events, send_events) = Events::new(api.clone(), self.identity.clone());
        let writer = Writer::new(self.controller.clone(), api, events.clone(), handover);
        let mut sender = JoinSet::new();
        sender.spawn(send_events);
        let serve = async {
            tokio::select! {
                () = workers::serve(&self.controller, writer, self.concurrency, &self.stop) => {}
                () = self.tell_of_contradicted_pin(events, lease) => {}
            }
            // A backlog of Events must not delay the handover.
            let _ = timeout(Duration::from_millis(300), sender.join_next()).await;
        };
        let give_up = async {
            self.stop.cancelled().await;
            sleep(DRAIN).await;
        };
        tokio::select! {
            () = serve => {}
            () = give_up => warn!("gave up waiting for the passes under way"),
        }
    }
}
