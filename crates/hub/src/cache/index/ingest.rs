//! Changes to the index, and whom they wake.

use std::sync::Arc;

use serde::Deserialize;
use workgen_api::{DecodeError, Kind, Metadata, peek_metadata};
use workgen_core::{Cluster, Hub, Key, SnapshotMeta, Work, fingerprint};

use super::{
    Index, Interest, Object, Origin, StoredBinding, Witness,
    table::{Table, Version},
};

/// Enough of an object to tell whether it is news.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Head<'a> {
    name: &'a str,
    namespace: &'a str,
    pub uid: &'a str,
    resource_version: &'a str,
    pub generation: i64,
}

impl<'a> Head<'a> {
    pub fn of(json: &'a str) -> Result<Self, DecodeError> {
        peek_metadata(json)
    }

    pub fn key(&self) -> Key {
        Key::new(self.namespace, self.name)
    }

    pub fn version(&self) -> Result<Version, DecodeError> {
        let not_numeric = |_| DecodeError {
            path: "metadata.resourceVersion".into(),
            fault: "expected a number".into(),
        };
        Ok(Version {
            uid: fingerprint(&self.uid),
            resource_version: self.resource_version.parse().map_err(not_numeric)?,
        })
    }
}

impl Index {
    fn table_mut(&mut self, kind: Kind) -> &mut Table<Object> {
        &mut self.tables[kind as usize]
    }

    /// Fails only on unreadable metadata. An object that is broken elsewhere is kept, marked so.
    pub fn ingest(&mut self, kind: Kind, json: &str, origin: Origin) -> Result<(), DecodeError> {
        self.store(kind, &Head::of(json)?, json, origin, None)
    }

    /// Takes a Work that we have written. `json` has its metadata.
    pub fn ingest_written(&mut self, work: Work, json: &str) -> Result<(), DecodeError> {
        let head = Head::of(json)?;
        // The watch may have been quicker than the reply.
        if let Some(Object::Work(watched)) = self.table_mut(Kind::Work).get_mut(&work.key)
            && (&watched.uid, watched.generation) == (&work.uid, work.generation)
            && watched.spec.identity() != work.spec.identity()
        {
            Arc::make_mut(watched).spec = work.spec.clone();
        }
        self.store(Kind::Work, &head, json, Origin::Inferred, Some(work))
    }

    fn store(
        &mut self,
        kind: Kind,
        head: &Head,
        json: &str,
        origin: Origin,
        written: Option<Work>,
    ) -> Result<(), DecodeError> {
        let (mut key, version) = (head.key(), head.version()?);
        self.reach(version.resource_version);
        if self
            .witness
            .as_ref()
            .is_none_or(|witness| witness.version < version.resource_version)
        {
            self.witness = Some(Witness::new(kind, &key, version.resource_version, json));
        }
        let known = self.version_of(kind, &key);
        if !self.table_mut(kind).admit(&key, version, origin) {
            return Ok(());
        }
        let object = match kind {
            Kind::ClusterResourceBinding | Kind::ResourceBinding => {
                let mut binding = StoredBinding::new(json, &key, &self.policy);
                let same_spec = self
                    .binding(&key)
                    .filter(|old| (&*old.uid, old.spec_seen.0) == (head.uid, head.generation));
                binding.spec_seen = same_spec
                    .map_or((head.generation, version.resource_version), |old| {
                        old.spec_seen
                    });
                if let Ok(open) = binding.open() {
                    self.see_note(&open);
                }
                let binding = Arc::new(binding);
                self.open_bindings.add(&binding, json);
                Object::Binding(binding)
            }
            Kind::Work => {
                let same_spec = |old: &Arc<Work>| {
                    (&*old.uid, old.generation) == (head.uid, head.generation)
                        && old.undecodable.is_none()
                };
                // A list may follow a restore of etcd, after which a generation no longer names one spec.
                let seen = || {
                    self.work(&key)
                        .filter(|old| origin != Origin::Listed && same_spec(old))
                };
                let work = match written {
                    Some(work) => work,
                    None => {
                        Work::decode(json, &self.policy.guard, seen().map(|old| old.spec.clone()))?
                    }
                };
                key = work.key.clone();
                Object::Work(Arc::new(work))
            }
            Kind::MemberCluster => Object::Cluster(Arc::new(Cluster::of(Metadata::of(json)?))),
            _ => Object::Snapshot(Arc::new(SnapshotMeta::new(Metadata::of(json)?))),
        };
        let old = self
            .table_mut(kind)
            .put(key.clone(), version, origin, object.clone());
        if known == Some(version) && origin == Origin::Watched {
            // The echo of our own write. Whatever the server has made of that is no news, or we would write it again.
            return Ok(());
        }
        if let Some((old, known)) = old.as_ref().zip(known)
            && known != version
            && !matches!(origin, Origin::Written | Origin::Inferred)
        {
            self.check_writer(
                &key,
                [old, &object],
                known.resource_version..version.resource_version,
                json,
            );
        }
        self.changed(kind, &key, old.as_ref(), Some(&object));
        Ok(())
    }

    fn reach(&mut self, version: u64) {
        self.newest_version = self.newest_version.max(version);
    }

    /// The watch reports this object's deletion.
    pub fn remove(&mut self, kind: Kind, json: &str) -> Result<(), DecodeError> {
        let head = Head::of(json)?;
        let version = head.version()?.resource_version;
        self.reach(version);
        let old = self.table_mut(kind).remove(&head.key(), version);
        self.changed(kind, &head.key(), old.as_ref(), None);
        Ok(())
    }

    pub fn bookmark(&mut self, kind: Kind, json: &str) -> Result<(), DecodeError> {
        self.table_mut(kind)
            .advance(Head::of(json)?.version()?.resource_version);
        Ok(())
    }

    /// A reply proves that the object of this UID is gone.
    pub fn tombstone(&mut self, kind: Kind, key: &Key, uid: &str) {
        self.tombstone_uid(kind, key, fingerprint(&uid));
    }

    fn tombstone_uid(&mut self, kind: Kind, key: &Key, uid: u64) {
        let old = self.table_mut(kind).tombstone(key, uid);
        self.changed(kind, key, old.as_ref(), None);
    }

    /// Takes a live read. `before` is what we knew of the object when the read began.
    pub fn ingest_read(
        &mut self,
        kind: Kind,
        key: &Key,
        before: Option<Version>,
        json: Option<&str>,
    ) -> Result<(), DecodeError> {
        match (json, before) {
            (Some(json), _) => return self.ingest(kind, json, Origin::Direct),
            (None, Some(before)) => self.tombstone_uid(kind, key, before.uid),
            (None, None) => {}
        }
        Ok(())
    }

    pub fn begin_list(&mut self, kind: Kind) {
        self.table_mut(kind).begin_list();
    }

    pub fn finish_list(&mut self, kind: Kind, resource_version: u64) {
        self.reach(resource_version);
        for (key, old) in self.table_mut(kind).finish_list(resource_version) {
            self.changed(kind, &key, Some(&old), None);
        }
    }

    fn changed(&mut self, kind: Kind, key: &Key, old: Option<&Object>, new: Option<&Object>) {
        match (old, new) {
            (None, None) => return,
            // Heartbeats end here.
            (Some(Object::Cluster(old)), Some(Object::Cluster(new))) if old == new => return,
            (Some(Object::Snapshot(old)), Some(Object::Snapshot(new)))
                if fingerprint(old) == fingerprint(new) =>
            {
                return;
            }
            _ => {}
        }
        self.wake(Interest::object(kind, key));
        if kind == Kind::Work {
            self.works_by_cluster.update(
                key,
                old.and_then(Object::as_work),
                new.and_then(Object::as_work),
            );
        }
        if kind.is_binding() {
            self.woken.push(key.clone());
        }
        for (object, present) in old
            .map(|old| (old, false))
            .into_iter()
            .chain(new.map(|new| (new, true)))
        {
            match object {
                Object::Work(work) => self.link_work(work, present),
                Object::Snapshot(meta) if kind == key.snapshot_kind() => {
                    self.link_snapshot(meta, present)
                }
                _ => {}
            }
        }
    }

    pub(super) fn wake(&mut self, interest: Interest) {
        self.woken
            .extend(self.interests.bindings(interest).cloned());
    }

    fn link_work(&mut self, work: &Work, present: bool) {
        let Some(owner) = &work.labels.owner else {
            return;
        };
        if set_member(
            self.works_by_owner.entry(owner.clone()).or_default(),
            &work.key,
            present,
        ) {
            self.works_by_owner.remove(owner);
        }
        self.link_record(work, owner, present);
        if self.woken.last() != Some(owner) {
            self.woken.push(owner.clone());
        }
    }

    fn link_snapshot(&mut self, meta: &SnapshotMeta, present: bool) {
        let Ok(id) = meta.revision() else { return };
        if set_member(
            self.snapshots_by_revision.entry(id.clone()).or_default(),
            &meta.key,
            present,
        ) {
            self.snapshots_by_revision.remove(&id);
        }
        self.wake(Interest::revision(&id));
        self.wake(Interest::placement(&id.placement));
    }
}

/// Adds a key to a sorted list or takes it out, and says whether that left it empty.
pub(super) fn set_member(keys: &mut Vec<Key>, key: &Key, present: bool) -> bool {
    match (keys.binary_search(key), present) {
        (Err(at), true) => {
            keys.reserve_exact(1);
            keys.insert(at, key.clone());
        }
        (Ok(at), false) => drop(keys.remove(at)),
        _ => {}
    }
    keys.is_empty()
}
