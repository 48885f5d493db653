//! The writer's requests. Each puts what its reply tells into the index.

use tracing::debug;
use workgen_api::{BindingObject, BindingStatus, DecodeError, Kind, Metadata, keys};
use workgen_core::{
    Binding, Key, Work, Write,
    hand_over::HandOverWrite,
    json::to_json,
    step::Reply,
    validate::{is_label_value, is_namespace},
};
use workgen_hub::{
    cache::{
        index::{Head, Index, Origin},
        restore::Event,
        source::Read,
    },
    client::{ApiError, Class, Collection, Request, Selection},
};

use super::Writer;

pub(super) const KIB_IN_FLIGHT: u32 = 6 << 10;
/// A smaller Work is not counted, and so never waits behind large ones.
const SMALL_KIB: usize = 64;
/// What we set aside for a Work whose size we learn only by reading it.
const UNKNOWN_KIB: usize = 512;
/// A write of a hand-over holds up to two Works that it has read, and one that it sends.
const HAND_OVER_KIB: u32 = 3 << 10;

fn bindings(binding: &Binding) -> Collection {
    Collection::of(binding.key.binding_kind(), binding.key.namespace())
}

fn unreadable_reply(error: DecodeError) -> ApiError {
    ApiError::Transport(format!("a reply can't be decoded ({error})"))
}

/// For what we find out ourselves, and the server would have answered with 409.
fn overtaken() -> ApiError {
    ApiError::Answered {
        code: 409,
        class: Class::Conflict,
        summary: " (the object has changed)".into(),
        retry_after: None,
    }
}

impl Writer {
    fn record(
        &self,
        by: &Key,
        change: impl FnOnce(&mut Index) -> Result<(), DecodeError>,
    ) -> Result<(), ApiError> {
        self.controller
            .cache
            .update(Some(by), change)
            .map_err(unreadable_reply)
    }

    fn tombstone(&self, by: &Key, kind: Kind, key: &Key, uid: &str) {
        self.controller
            .cache
            .update(Some(by), |index| index.tombstone(kind, key, uid));
    }

    pub(super) async fn write_marks(
        &self,
        binding: &Binding,
        abandon_note: Option<&str>,
    ) -> Result<(), ApiError> {
        self.write_binding(
            binding,
            binding.with_marks(abandon_note),
            Collection::update,
        )
        .await
    }

    pub(super) async fn remove_finalizer(&self, binding: &Binding) -> Result<(), ApiError> {
        let key = &binding.key;
        match self
            .write_binding(binding, binding.without_finalizer(), Collection::update)
            .await
        {
            Err(error) if error.class() != Class::NotFound => return Err(error),
            // The reply to the write that ends an object's life still shows it, with its old resourceVersion.
            _ if binding.object.metadata.finalizers.len() == 1 => {
                self.tombstone(key, key.binding_kind(), key, binding.uid())
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) async fn write_status(
        &self,
        binding: &Binding,
        status: &BindingStatus,
    ) -> Result<(), ApiError> {
        self.write_binding(
            binding,
            binding.with_status(status),
            Collection::update_status,
        )
        .await
    }

    async fn write_binding(
        &self,
        binding: &Binding,
        mut sent: BindingObject,
        request: fn(&Collection, &str, String) -> Request,
    ) -> Result<(), ApiError> {
        let key = &binding.key;
        let request = request(&bindings(binding), key.name(), to_json(&sent)).lean();
        let reply = self
            .update(key, key, &sent.metadata.resource_version, request)
            .await;
        let reply = reply.inspect_err(|error| {
            if error.class() == Class::Forbidden {
                *self.last_refused.lock() = Some(tokio::time::Instant::now());
            }
        })?;
        sent.metadata = Metadata::of(&reply).map_err(unreadable_reply)?;
        if sent.metadata.generation != binding.generation() {
            // A webhook has changed the spec, so what we sent is not what is stored.
            return self.reread_binding(key).await;
        }
        self.record(key, |index| {
            index.ingest(key.binding_kind(), &to_json(&sent), Origin::Inferred)
        })
    }

    /// Sends the update of an object that is at this resourceVersion, so that its change is known to be ours.
    async fn update(
        &self,
        by: &Key,
        object: &Key,
        version: &str,
        request: Request,
    ) -> Result<String, ApiError> {
        let reply = self.api.call(request).await;
        if let Ok(version) = version.parse()
            && reply.as_ref().err().is_none_or(ApiError::is_ambiguous)
        {
            self.controller.cache.update(Some(by), |index| {
                index.note_own_write(by, object, version, reply.is_ok())
            });
        }
        reply
    }

    pub(super) async fn reread_binding(&self, key: &Key) -> Result<(), ApiError> {
        self.controller
            .cache
            .reread(Some(key), key.binding_kind(), key, Read::Whole)
            .await
            .map(drop)
    }

    pub(super) async fn reread_work(
        &self,
        by: &Key,
        key: &Key,
    ) -> Result<Option<String>, ApiError> {
        self.controller
            .cache
            .reread(Some(by), Kind::Work, key, Read::Whole)
            .await
    }

    /// Brings the index in line with a live list of the binding's Works in its member namespace.
    pub(super) async fn relist_works(&self, binding: &Binding) -> Result<(), ApiError> {
        let (key, namespace) = (&binding.key, binding.member_namespace());
        if !is_label_value(key.name()) || !is_namespace(&namespace) {
            // No Work can have this owner or be there.
            return Ok(());
        }
        let mut unlisted = self.controller.cache.read(|index| index.works_of(key));
        let mut recorded = Ok(());
        let selection = Selection {
            kind: Kind::Work,
            namespace: &namespace,
            label: Some((keys::OWNER_NAME, key.name())),
        };
        let each = |json: &str| {
            let uid = Head::of(json).map_or("", |head| head.uid);
            unlisted.retain(|work| &*work.uid != uid);
            if recorded.is_ok() {
                recorded = self.record(key, |index| index.ingest(Kind::Work, json, Origin::Direct));
            }
        };
        self.api.list(selection, each).await?;
        // One that the list lacks is gone, or was handed to another owner.
        for work in unlisted
            .iter()
            .filter(|work| work.key.namespace() == namespace)
        {
            self.reread_work(key, &work.key).await?;
        }
        recorded
    }

    pub(super) async fn write_work<'a>(
        &self,
        binding: &Binding,
        write: &'a Write,
    ) -> Result<Reply<'a>, ApiError> {
        let kib = if write.needs_stored_manifests() {
            UNKNOWN_KIB
        } else {
            write.manifest_bytes() >> 10
        };
        let share = kib.min(KIB_IN_FLIGHT as usize) as u32;
        let _share = if kib < SMALL_KIB {
            None
        } else {
            self.bytes_in_flight.acquire_many(share).await.ok()
        };
        let stored = match &write.existing {
            Some(existing) if write.needs_stored_manifests() => {
                Some(self.read_unchanged(&binding.key, existing).await?)
            }
            _ => None,
        };
        let body = write.body(stored.as_deref()).map_err(unreadable_reply)?;
        drop(stored);
        let works = Collection::of(Kind::Work, write.key.namespace());
        let reply = match &write.existing {
            Some(existing) => {
                let request = works.update(write.key.name(), body).lean();
                self.update(
                    &binding.key,
                    &write.key,
                    &existing.resource_version,
                    request,
                )
                .await?
            }
            None => self.api.call(works.create(body).lean()).await?,
        };
        debug!(work = %write.key, cause = ?write.cause, "wrote a Work");
        let metadata = Metadata::of(&reply).map_err(unreadable_reply)?;
        let (work, json) = write
            .result(metadata, &self.controller.cache.policy.guard)
            .map_err(unreadable_reply)?;
        let uid = work.uid.clone();
        let raised_generation = write
            .existing
            .as_ref()
            .is_none_or(|existing| work.generation > existing.generation);
        self.record(&binding.key, |index| index.ingest_written(work, &json))?;
        Ok(Reply::WorkWritten {
            write,
            uid,
            raised_generation,
        })
    }

    pub(super) async fn write_for_hand_over(
        &self,
        by: &Key,
        write: &HandOverWrite,
    ) -> Result<(), ApiError> {
        // The semaphore is never closed.
        let _share = self.bytes_in_flight.acquire_many(HAND_OVER_KIB).await;
        let (mut existing, mut source) = (None, None);
        if let Some(work) = &write.existing {
            existing = Some(self.read_unchanged(by, work).await?);
        }
        if let Some(work) = &write.source {
            let has_same_spec = |json: &String| {
                Head::of(json)
                    .is_ok_and(|now| (now.uid, now.generation) == (&work.uid, work.generation))
            };
            source = Some(
                self.reread_work(by, &work.key)
                    .await?
                    .filter(has_same_spec)
                    .ok_or_else(overtaken)?,
            );
        }
        let body = write
            .body(existing.as_deref(), source.as_deref())
            .map_err(unreadable_reply)?;
        let works = Collection::of(Kind::Work, write.key.namespace());
        let request = match existing {
            None => works.create(body),
            Some(_) if write.is_of_status() => works.update_status(write.key.name(), body),
            Some(_) => works.update(write.key.name(), body),
        };
        let version = write
            .existing
            .as_ref()
            .map_or("", |work| &work.resource_version);
        let json = self.update(by, &write.key, version, request).await?;
        debug!(work = %write.key, "wrote a Work for a hand-over");
        self.record(by, |index| index.ingest(Kind::Work, &json, Origin::Written))
    }

    async fn read_unchanged(&self, by: &Key, work: &Work) -> Result<String, ApiError> {
        let is_same = |json: &String| {
            Metadata::of(json).is_ok_and(|now| now.resource_version == *work.resource_version)
        };
        self.reread_work(by, &work.key)
            .await?
            .filter(is_same)
            .ok_or_else(overtaken)
    }

    /// Deletes the Work only as we know it: of this UID and, if given, resourceVersion.
    pub(super) async fn delete_work(
        &self,
        by: &Key,
        key: &Key,
        uid: &str,
        version: Option<&str>,
    ) -> Result<(), ApiError> {
        let reply = self
            .api
            .find(Collection::of(Kind::Work, key.namespace()).delete(key.name(), uid, version))
            .await?;
        tracing::info!(work = %key, "deleted a Work");
        // A Work with the member's finalizer comes back terminating; any other is gone.
        match reply
            .filter(|json| Metadata::of(json).is_ok_and(|metadata| !metadata.finalizers.is_empty()))
        {
            Some(json) => self.record(by, |index| index.ingest(Kind::Work, &json, Origin::Direct)),
            None => {
                self.tombstone(by, Kind::Work, key, uid);
                Ok(())
            }
        }
    }

    /// Fails with a conflict unless the binding, read live, is still what a deletion was decided on.
    pub(super) async fn confirm(&self, binding: &Binding) -> Result<(), ApiError> {
        let json = self
            .api
            .find(bindings(binding).get(binding.key.name()))
            .await?
            .ok_or_else(overtaken)?;
        let now = Binding::decode(&json).map_err(unreadable_reply)?;
        let is_same_generation =
            (now.uid(), now.generation()) == (binding.uid(), binding.generation());
        let is_same_spec = now.spec == binding.spec && now.is_deleting() == binding.is_deleting();
        if now.uid() == binding.uid() && now.generation() < binding.generation()
            || is_same_generation && !is_same_spec
        {
            // In one history, a generation never falls, and names one spec.
            self.controller.cache.on_event(Event::Contradicted);
        }
        if is_same_generation && is_same_spec && now.has_finalizer() {
            Ok(())
        } else {
            Err(overtaken())
        }
    }
}
