//! Leader election. A Lease has run out only when we ourselves have seen it unchanged for its whole duration, so no
//! other clock is trusted.

pub mod publication;
#[cfg(test)]
mod tests;
pub mod unelected;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use jiff::Timestamp;
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};
use workgen_core::json::to_json;
use workgen_hub::{
    LEASE_NAME,
    client::{Api, ApiError, Class, Collection, WriteDeadline},
};

use self::publication::Publication;

#[derive(Clone, Copy, Debug)]
pub struct LeaseTimes {
    /// How long a standby waits for a Lease that is not renewed. A Lease counts it in whole seconds.
    pub duration: Duration,
    /// How long the leader goes on writing without a renewal.
    pub renew_deadline: Duration,
    pub retry_period: Duration,
}

impl LeaseTimes {
    fn duration_seconds(self) -> i32 {
        self.duration.as_secs_f64().ceil() as i32
    }

    /// Leaves time for another attempt within the renew deadline.
    fn attempt_deadline(self) -> Duration {
        self.renew_deadline.saturating_sub(self.retry_period) / 2
    }
}

pub struct Elector {
    api: Api,
    leases: Collection,
    identity: String,
    times: LeaseTimes,
    publication: Publication,
    write_deadline: WriteDeadline,
    /// Set while we neither hold the Lease nor know that another does.
    fails: Arc<AtomicBool>,
    /// The Lease as last seen, and since when it has been so.
    seen: Option<(Lease, Instant)>,
}

impl Elector {
    pub fn new(
        api: Api,
        namespace: &str,
        identity: String,
        times: LeaseTimes,
        publication: Publication,
        fails: Arc<AtomicBool>,
    ) -> Self {
        let leases = Collection::built_in::<Lease>(Some(namespace));
        Self {
            api,
            leases,
            identity,
            times,
            publication,
            write_deadline: WriteDeadline::closed(),
            fails,
            seen: None,
        }
    }

    /// Takes and holds the Lease again and again until `release`, and publishes each term's write deadline.
    pub async fn campaign(
        mut self,
        term: watch::Sender<Option<WriteDeadline>>,
        release: CancellationToken,
    ) {
        let campaign = async {
            loop {
                // A term has a deadline of its own, so that a new term never revives the writes of the last.
                self.write_deadline = WriteDeadline::closed();
                self.acquire().await;
                term.send_replace(Some(self.write_deadline.clone()));
                self.hold().await;
                term.send_replace(None);
                warn!("lost the Lease, and stopped writing");
            }
        };
        release.run_until_cancelled(campaign).await;
        self.release().await;
    }

    /// Returns once we hold the Lease.
    async fn acquire(&mut self) {
        let mut last_holder = String::new();
        loop {
            let started = Instant::now();
            let attempt = self.attempt().await;
            self.fails.store(attempt.is_err(), Relaxed);
            match attempt {
                Ok(true) => return,
                Ok(false) if self.holder() != last_holder => {
                    last_holder = self.holder().into();
                    info!(leader = last_holder, "standing by");
                }
                Ok(false) => {}
                Err(error) => warn!("can't take the Lease: {error}"),
            }
            sleep_until(started + self.times.retry_period).await;
        }
    }

    /// Renews the Lease, and returns once we must stop writing.
    async fn hold(&mut self) {
        let mut started = Instant::now();
        loop {
            let deadline = self.write_deadline.until();
            let renew = async {
                self.publication
                    .wait_for_renewal(started + self.times.retry_period)
                    .await;
                started = Instant::now();
                self.attempt().await
            };
            tokio::select! {
                biased;
                () = sleep_until(deadline) => return self.fails.store(true, Relaxed),
                renewed = renew => match renewed {
                    Ok(true) => {}
                    Ok(false) => return self.write_deadline.set(Instant::now()),
                    Err(error) => warn!("can't renew the Lease: {error}"),
                },
            }
        }
    }

    /// Lets a standby take over at once. All our writes must have ended.
    async fn release(&mut self) {
        self.write_deadline.set(Instant::now());
        let deadline = self.times.attempt_deadline();
        let release = async {
            // A renewal that was cut off may land between our read and our write.
            while let Some(mut lease) = self
                .read()
                .await?
                .filter(|_| self.holder() == self.identity)
            {
                lease.spec.get_or_insert_default().holder_identity = None;
                self.write(lease).await?;
            }
            Ok(())
        };
        if let Err(error) = timeout(deadline, release)
            .await
            .unwrap_or(Err(ApiError::TimedOut))
        {
            warn!("can't release the Lease, so it will run out: {error}");
        }
    }

    fn holder(&self) -> &str {
        self.seen
            .as_ref()
            .and_then(|(lease, _)| lease.spec.as_ref()?.holder_identity.as_deref())
            .unwrap_or("")
    }

    fn is_anothers(&self) -> bool {
        let running = self.seen.as_ref().is_some_and(|(lease, since)| {
            let seconds = lease
                .spec
                .as_ref()
                .and_then(|spec| spec.lease_duration_seconds)
                .unwrap_or(self.times.duration_seconds());
            since.elapsed() < Duration::from_secs(seconds.try_into().unwrap_or(0))
        });
        running && !self.holder().is_empty() && self.holder() != self.identity
    }

    /// Takes or renews the Lease. `false` means that another holds it.
    async fn attempt(&mut self) -> Result<bool, ApiError> {
        // Others count the duration from when they see the write, which is after this.
        let started = Instant::now();
        let held = timeout(self.times.attempt_deadline(), self.claim())
            .await
            .unwrap_or(Err(ApiError::TimedOut))?;
        if held {
            self.write_deadline.set(started + self.times.renew_deadline);
        }
        Ok(held)
    }

    async fn claim(&mut self) -> Result<bool, ApiError> {
        let mut ours = self
            .seen
            .as_ref()
            .filter(|_| self.holder() == self.identity)
            .map(|(lease, _)| lease.clone());
        loop {
            let current = match ours.take() {
                Some(lease) => Some(lease),
                None => self.read().await?,
            };
            // This holds for a Lease that was deleted too: its holder doesn't know yet.
            if self.is_anothers() {
                return Ok(false);
            }
            let claimed = self.claimed(current);
            if self.write(claimed).await? {
                return Ok(true);
            }
        }
    }

    fn claimed(&mut self, current: Option<Lease>) -> Lease {
        let existed = current.is_some();
        let mut lease = current.unwrap_or_default();
        lease.metadata.name = Some(LEASE_NAME.into());
        self.publication.write_on(&mut lease);
        let spec = lease.spec.get_or_insert_default();
        let now = Some(MicroTime(Timestamp::now()));
        if spec.holder_identity.replace(self.identity.clone()).as_ref() != Some(&self.identity) {
            spec.acquire_time = now.clone();
            spec.lease_transitions = Some(
                spec.lease_transitions
                    .unwrap_or(0)
                    .saturating_add(existed.into()),
            );
        }
        (spec.renew_time, spec.lease_duration_seconds) = (now, Some(self.times.duration_seconds()));
        lease
    }

    async fn read(&mut self) -> Result<Option<Lease>, ApiError> {
        self.api
            .find(self.leases.get(LEASE_NAME))
            .await?
            .map(|json| self.observe(&json))
            .transpose()
    }

    /// Carries the resourceVersion that was read. `false` means that someone else wrote first.
    async fn write(&mut self, lease: Lease) -> Result<bool, ApiError> {
        let (exists, body) = (lease.metadata.resource_version.is_some(), to_json(&lease));
        match self
            .api
            .call(if exists {
                self.leases.update(LEASE_NAME, body)
            } else {
                self.leases.create(body)
            })
            .await
        {
            Ok(json) => self.observe(&json).map(|_| true),
            Err(error) if error.class() == Class::Conflict => Ok(false),
            Err(error) if error.class() == Class::NotFound && exists => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn observe(&mut self, json: &str) -> Result<Lease, ApiError> {
        let lease: Lease =
            serde_json::from_str(json).map_err(|error| ApiError::transport(&error))?;
        let unchanged = self.seen.take().filter(|(seen, _)| seen.spec == lease.spec);
        self.seen = Some((
            lease.clone(),
            unchanged.map_or_else(Instant::now, |(_, since)| since),
        ));
        Ok(lease)
    }
}
