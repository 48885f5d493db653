//! Carries out the core's actions for one binding, and reports their results. It decides nothing.

mod requests;

use std::{collections::HashMap, pin::pin, sync::Arc, time::Duration};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep_until},
};
use tracing::{debug, info, warn};
use workgen_api::{DecodeError, Kind};
use workgen_core::{
    Binding, Key,
    step::{self, Action, Announcement, Fault, Found, Memory, Now, Pass, PassOutcome, Reply},
};
use workgen_hub::{
    cache::{
        freshness::verify_inputs,
        index::{Index, Interest, StoredBinding, View},
        inputs::render,
        placements::verify_placement,
        render_pool::Reservation,
    },
    client::Api,
};

use crate::run::{
    controller::Controller,
    events::Events,
    workers::{Handler, label_span},
};

/// Longer than any wait between two attempts, so that a lasting lock-out never seems to end.
const LOCK_OUT: Duration = Duration::from_secs(60);

/// What lasts for one term as the leader.
pub struct Writer {
    controller: Arc<Controller>,
    api: Api,
    events: Events,
    /// Until a watch has reached this resourceVersion, it may lack the last leader's writes.
    handover: u64,
    /// Bounds the manifests in flight, in KiB.
    bytes_in_flight: Semaphore,
    /// When the server last answered 403 to a write of a binding.
    last_refused: Mutex<Option<Instant>>,
    memories: Mutex<HashMap<Key, Box<Memory>>>,
}

/// A binding of the index, parsed once for as long as it stays the same.
struct Opened {
    stored: Arc<StoredBinding>,
    binding: Result<Arc<Binding>, DecodeError>,
}

fn now() -> Now {
    Now {
        instant: Instant::now().into_std(),
        wall: Timestamp::now(),
        jitter: fastrand::f64(),
    }
}

impl Handler for Writer {
    async fn pass(&self, key: &Key, queued: Instant) -> (PassOutcome, Option<Instant>) {
        let memory = self.memories.lock().remove(key).unwrap_or_default();
        let mismatched_before = memory.mismatched;
        let was_mode_contradicted = memory.is_mode_contradicted;
        // The pass keeps its rendering to its end, and so the bytes that were reserved for that.
        let (mut pass, mut opened, mut held) = (Pass::new(*memory), None, None);
        let (outcome, again) = loop {
            self.controller.cache.trusted().await;
            let (action, view) = self.controller.cache.update(Some(key), |index| {
                self.decide(index, key, &mut pass, &mut opened)
            });
            self.announce(key, opened.as_ref(), &mut pass, queued);
            if let Action::Done { outcome, again } = action {
                break (outcome, again);
            }
            let binding = opened
                .as_ref()
                .and_then(|opened| opened.binding.as_deref().ok());
            let result = self
                .with_interim_status(
                    key,
                    &pass,
                    self.carry_out(&action, key, binding, &view, &mut held),
                )
                .await;
            pass.record(&action, binding, result, now());
            self.announce(key, opened.as_ref(), &mut pass, queued);
        };
        let memory = pass.memory;
        let metrics = &self.controller.metrics;
        metrics
            .mismatched_works
            .inc_by(i64::from(memory.mismatched) - i64::from(mismatched_before));
        metrics
            .bindings_in_wrong_mode
            .inc_by(i64::from(memory.is_mode_contradicted) - i64::from(was_mode_contradicted));
        if opened.is_some() || again.is_some() {
            self.memories.lock().insert(key.clone(), Box::new(memory));
        }
        debug!(outcome = outcome.as_str(), "pass ended");
        (outcome, again.map(Instant::from_std))
    }
}

impl Writer {
    pub fn new(controller: Arc<Controller>, api: Api, events: Events, handover: u64) -> Self {
        let bytes_in_flight = Semaphore::new(requests::KIB_IN_FLIGHT as usize);
        Self {
            controller,
            api,
            events,
            handover,
            bytes_in_flight,
            last_refused: Mutex::default(),
            memories: Mutex::default(),
        }
    }

    /// Runs under the index's lock, so that no change can fall between the look and the listening.
    fn decide(
        &self,
        index: &mut Index,
        key: &Key,
        pass: &mut Pass,
        opened: &mut Option<Opened>,
    ) -> (Action, View) {
        let is_first = opened.is_none();
        *opened = index.binding(key).map(|stored| {
            let same = opened
                .take()
                .filter(|opened| Arc::ptr_eq(&opened.stored, stored));
            same.unwrap_or_else(|| Opened {
                stored: stored.clone(),
                binding: stored.open(),
            })
        });
        let (found, view) = match opened {
            None => (Found::Gone, index.view_of_works(key)),
            Some(Opened {
                stored,
                binding: Err(cause),
            }) => (
                Found::Undecodable {
                    uid: &stored.uid,
                    cause,
                },
                index.view_of_works(key),
            ),
            Some(Opened {
                binding: Ok(binding),
                ..
            }) => {
                is_first.then(|| label_span(binding));
                (Found::Binding(binding), index.view(binding))
            }
        };
        let known = step::View {
            key,
            binding: found,
            cluster: view.cluster.as_ref(),
            placement: view.placement.as_ref(),
            works: &view.works,
            inputs: view.inputs,
            may_lack_writes: index
                .watermark(Kind::Work)
                .min(index.watermark(key.binding_kind()))
                < self.handover,
            is_locked_out: self
                .last_refused
                .lock()
                .is_some_and(|at| at.elapsed() < LOCK_OUT),
            hub: &*index,
            policy: &self.controller.cache.policy,
        };
        let action = pass.next(&known, now());
        if let (Action::HandOver(write), Found::Binding(binding)) = (&action, found)
            && write.takes_the_turn()
        {
            index.claim_turn(binding);
        }
        for write in index.take_second_writers(key) {
            self.controller.note_second_writer(&write);
            pass.announce_once(write.notice());
        }
        let blockers = pass
            .memory
            .blockers
            .iter()
            .filter(|_| opened.is_some())
            .flat_map(|(work, owner)| {
                let owner = owner
                    .iter()
                    .filter(|owner| *owner != key)
                    .map(|owner| Interest::object(owner.binding_kind(), owner));
                owner.chain([Interest::object(Kind::Work, work)])
            });
        index.set_interests(
            key,
            &view
                .interests
                .iter()
                .copied()
                .chain(blockers)
                .collect::<Vec<_>>(),
        );
        (action, view)
    }

    async fn carry_out<'a>(
        &self,
        action: &'a Action,
        key: &Key,
        binding: Option<&'a Binding>,
        view: &View,
        held: &mut Reservation,
    ) -> Result<Reply<'a>, Fault> {
        let reply = match (action, binding) {
            (Action::ReadBinding, _) => self.reread_binding(key).await.map(|()| Reply::BindingRead),
            (Action::ReadWork(work), _) => self
                .reread_work(key, work)
                .await
                .map(|_| Reply::WorkRead(work)),
            (
                Action::DeleteWork {
                    key: work,
                    uid,
                    version,
                },
                _,
            ) => self
                .delete_work(key, work, uid, version.as_deref())
                .await
                .map(|()| Reply::WorkDeleted(work)),
            (Action::ListWorks, Some(binding)) => self
                .relist_works(binding)
                .await
                .map(|()| Reply::WorksListed),
            (Action::CatchUp, Some(binding)) => {
                self.reread_binding(key).await?;
                self.relist_works(binding).await.map(|()| Reply::CaughtUp)
            }
            (Action::ConfirmBinding, Some(binding)) => self
                .confirm(binding)
                .await
                .map(|()| Reply::BindingConfirmed),
            (Action::Render(cluster), Some(binding)) => {
                *held = None;
                let Some((rendering, reservation)) =
                    render(&self.controller.cache, binding, &view.snapshots, cluster).await?
                else {
                    return Ok(Reply::Outdated);
                };
                *held = reservation;
                Ok(Reply::Rendered(rendering))
            }
            (Action::VerifyInputs { labels, hub_mode }, Some(binding)) => {
                let cache = &self.controller.cache;
                if *hub_mode {
                    cache.verify_hub_mode(view.spec_version).await?;
                }
                verify_inputs(cache, binding, view.spec_version, *labels)
                    .await
                    .map(|()| Reply::InputsVerified)
            }
            (Action::VerifyPlacement, Some(binding)) => {
                let verified =
                    verify_placement(&self.api, &self.controller.cache, &binding.placement_key())
                        .await;
                verified.map(|()| Reply::PlacementVerified)
            }
            (Action::AddFinalizer { abandon_note }, Some(binding)) => {
                let written = self.write_marks(binding, abandon_note.as_deref()).await;
                written.map(|()| Reply::FinalizerAdded {
                    binding_uid: binding.uid(),
                })
            }
            (Action::NoteAbandon(note), Some(binding)) => self
                .write_marks(binding, note.as_deref())
                .await
                .map(|()| Reply::AbandonNoted),
            (Action::RemoveFinalizer, Some(binding)) => self
                .remove_finalizer(binding)
                .await
                .map(|()| Reply::FinalizerRemoved),
            (Action::WriteWork(write), Some(binding)) => self.write_work(binding, write).await,
            (Action::HandOver(write), _) => {
                let written = self.write_for_hand_over(key, write).await;
                if let Some(binding) = binding.filter(|_| write.takes_the_turn()) {
                    self.controller
                        .cache
                        .update(Some(key), |index| index.release_claim(binding));
                }
                written.map(|()| Reply::HandedOver(write))
            }
            (Action::WriteStatus(status), Some(binding)) => self
                .write_status(binding, status)
                .await
                .map(|()| Reply::StatusWritten(status)),
            // The step asks for nothing else without a binding.
            (Action::Done { .. }, _) | (_, None) => Ok(Reply::Outdated),
        };
        Ok(reply?)
    }

    /// Writes the interim status beside an action that is slow. That is best effort: the final status follows anyway.
    async fn with_interim_status<T>(
        &self,
        key: &Key,
        pass: &Pass,
        action: impl Future<Output = T>,
    ) -> T {
        let Some(due) = pass.interim_due() else {
            return action.await;
        };
        let interim = async {
            let Some(Ok(binding)) = self
                .controller
                .cache
                .read(|index| index.binding(key).map(|stored| stored.open()))
            else {
                return;
            };
            if let Some(status) = pass.interim_status(&binding, now())
                && let Err(error) = self.write_status(&binding, &status).await
            {
                debug!("can't write the interim status: {error}");
            }
        };
        let mut action = pin!(action);
        tokio::select! {
            result = &mut action => result,
            () = sleep_until(due.into()) => tokio::join!(action, interim).0,
        }
    }

    fn announce(&self, key: &Key, opened: Option<&Opened>, pass: &mut Pass, queued: Instant) {
        for announcement in pass.announcements.drain(..) {
            match (announcement, opened) {
                (Announcement::Event(notice), Some(Opened { stored, binding })) => {
                    self.events.emit(
                        key,
                        &stored.uid,
                        binding.as_deref().map_or(0, Binding::generation),
                        &notice,
                    );
                }
                (Announcement::Event(notice), None) => info!("{}", notice.message),
                (Announcement::Warning(message), _) => warn!("{message}"),
                (Announcement::Synchronized { wrote_manifests }, _) => {
                    self.controller
                        .metrics
                        .change_to_work
                        .observe(queued.elapsed().as_secs_f64());
                    if let Some(Opened {
                        binding: Ok(binding),
                        ..
                    }) = opened.filter(|_| wrote_manifests)
                    {
                        info!(
                            revision = binding.spec.resource_snapshot_name,
                            "wrote the revision's Works"
                        );
                    }
                }
                (Announcement::Conflict, _) => drop(self.controller.metrics.conflicts.inc()),
            }
        }
    }
}
