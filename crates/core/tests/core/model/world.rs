//! A binding, an API server that checks preconditions, a member that keeps owners, and the controller's step.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use workgen_api::{BindingStatus, ConditionStatus, ConditionType, keys};
use workgen_core::step::*;
use workgen_testhub::member::Member;

use crate::{fleet::*, step::carry_out};

/// What happens between the controller's decision on a write and its arrival at the server.
#[derive(Clone, Copy)]
pub enum Upset {
    Conflict,
    /// The write is stored, and the controller ends before it hears of that.
    Crash,
    Refusal,
    Change(fn(&mut World)),
    /// Someone deletes the Work at this position.
    DeletedWork(usize),
}

pub struct World {
    pub fleet: Fleet,
    pub member: Member,
    pub is_member_online: bool,
    /// The member acts after each write of a spec, and not only when the controller has nothing to do.
    pub is_member_quick: bool,
    /// The binding's revision before the present one.
    pub earlier: (Value, Vec<Vec<Value>>),
    /// It strikes the write of this number.
    pub upset: Option<(usize, Upset)>,
    pub writes: usize,
    pub events: Vec<NoticeKind>,
    /// A condition of the binding has been published as False.
    pub has_been_false: bool,
    /// The objects that were in a Work which someone deleted.
    pub forfeited: BTreeSet<String>,
    pub is_binding_gone: bool,
    /// What is known of the binding's placement.
    pub placement: Option<PlacementLife>,
    /// The binding of a second placement, `q`, on the same cluster.
    pub rival: Option<Rival>,
    rivals_memory: Memory,
    /// No object was displaced once the write that the upset struck had arrived.
    pub was_home_when_struck: bool,
    /// The number of writes when it struck.
    struck_at: Option<usize>,
    memory: Memory,
    clock: Instant,
    /// By resourceVersion, since decoding takes most of the time.
    decoded: RefCell<HashMap<Value, Arc<Work>>>,
}

#[derive(Clone)]
pub struct Rival {
    pub binding: Value,
    parts: Vec<Vec<Value>>,
    is_gone: bool,
}

impl Hub for World {
    fn work(&self, key: &Key) -> Option<Arc<Work>> {
        let version = self.fleet.works.get(key.name())?["metadata"]["resourceVersion"].clone();
        Some(
            self.decoded
                .borrow_mut()
                .entry(version)
                .or_insert_with(|| self.fleet.work(key).unwrap())
                .clone(),
        )
    }

    fn has_binding(&self, _: &Key) -> bool {
        true
    }

    fn binding(&self, key: &Key) -> Option<Arc<Binding>> {
        let own = (!self.is_binding_gone).then_some(&self.fleet.binding);
        let rivals = self
            .rival
            .as_ref()
            .filter(|rival| !rival.is_gone)
            .map(|rival| &rival.binding);
        let found = own
            .into_iter()
            .chain(rivals)
            .find(|binding| name_of(binding) == key.name())?;
        Some(Arc::new(Binding::decode(&found.to_string()).unwrap()))
    }

    fn works_in(&self, _: &str) -> Vec<Arc<Work>> {
        self.fleet
            .works
            .keys()
            .filter_map(|name| self.work(&Key::new("", name)))
            .collect()
    }

    fn hold(&self, _: &str) -> Option<String> {
        self.fleet.cluster.hold.clone()
    }
}

fn fault(class: Class) -> Fault {
    Fault {
        class,
        message: "no".into(),
        retry_after: None,
        is_ambiguous: false,
    }
}

fn is_write(action: &Action) -> bool {
    matches!(
        action,
        Action::WriteWork(_)
            | Action::HandOver(_)
            | Action::DeleteWork { .. }
            | Action::WriteStatus(_)
    )
}

impl World {
    /// Each revision is rolled out and applied in turn. A Work is full at 4,000 bytes, with 700 for each object's status.
    pub fn after(revisions: &[&[&[Value]]]) -> Self {
        let mut world = Self {
            fleet: Fleet::new(Vec::new()),
            member: Member::new("c"),
            is_member_online: true,
            is_member_quick: false,
            earlier: Default::default(),
            upset: None,
            writes: 0,
            events: Vec::new(),
            has_been_false: false,
            forfeited: BTreeSet::new(),
            is_binding_gone: false,
            placement: None,
            rival: None,
            rivals_memory: Memory::default(),
            was_home_when_struck: false,
            struck_at: None,
            memory: Memory::default(),
            clock: Instant::now(),
            decoded: RefCell::default(),
        };
        world.fleet.policy.max_work_bytes = 8000;
        for parts in revisions {
            world.roll_out(parts);
            world.settle();
        }
        world
    }

    /// The same hub and member, with a controller that has just started.
    pub fn fork(&self) -> Self {
        let (fleet, member, earlier) = (
            self.fleet.clone(),
            self.member.clone(),
            self.earlier.clone(),
        );
        Self {
            fleet,
            member,
            earlier,
            decoded: self.decoded.clone(),
            is_member_online: self.is_member_online,
            is_binding_gone: self.is_binding_gone,
            placement: self.placement.clone(),
            rival: self.rival.clone(),
            ..Self::after(&[])
        }
    }

    pub fn add_rival(&mut self, objects: &[Value], strategy: Value) {
        let mut fleet = Fleet::new(Vec::new());
        fleet.binding["metadata"]["name"] = "rival".into();
        fleet.binding["metadata"]["uid"] = "rival".into();
        fleet.binding["metadata"]["labels"][keys::PLACEMENT] = "q".into();
        fleet.binding["spec"]["applyStrategy"] = strategy;
        fleet.roll_out(vec![objects.to_vec()]);
        self.rival = Some(Rival {
            binding: fleet.binding,
            parts: fleet.parts,
            is_gone: false,
        });
        self.settle();
    }

    /// Does something with the rival in the place of the first binding.
    pub fn as_rival<T>(&mut self, act: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let swap = |world: &mut Self| {
            let rival = world.rival.as_mut()?;
            std::mem::swap(&mut rival.binding, &mut world.fleet.binding);
            std::mem::swap(&mut rival.parts, &mut world.fleet.parts);
            std::mem::swap(&mut rival.is_gone, &mut world.is_binding_gone);
            std::mem::swap(&mut world.rivals_memory, &mut world.memory);
            Some(())
        };
        swap(self)?;
        // The upsets and the placement are the first binding's.
        let own = (
            self.upset.take(),
            self.placement.take(),
            self.writes,
            self.has_been_false,
        );
        let result = act(self);
        (self.upset, self.placement, self.writes, self.has_been_false) = own;
        swap(self)?;
        Some(result)
    }

    pub fn wait(&mut self, seconds: u64) {
        self.clock += Duration::from_secs(seconds);
    }

    pub fn set_hold(&mut self, reason: Option<&str>) {
        Arc::make_mut(&mut self.fleet.cluster).hold = reason.map(String::from);
    }

    pub fn roll_out(&mut self, parts: &[&[Value]]) {
        self.earlier = (
            self.fleet.binding["spec"]["resourceSnapshotName"].clone(),
            self.fleet.parts.clone(),
        );
        self.fleet
            .roll_out(parts.iter().map(|part| part.to_vec()).collect());
    }

    pub fn roll_back(&mut self) {
        let (name, parts) = self.earlier.clone();
        self.fleet.parts = parts;
        self.fleet.change_spec("resourceSnapshotName", name);
    }

    pub fn delete_binding(&mut self) {
        self.fleet.binding["metadata"]["deletionTimestamp"] = "t".into();
        self.fleet.change_spec("state", "Bound".into());
    }

    /// As a person would, without a precondition.
    pub fn delete_work(&mut self, name: &str) {
        let listed = manifests(&self.fleet.works[name]).iter().map(name_of);
        self.forfeited
            .extend(listed.filter(|_| !name.starts_with("hand-over")));
        let owned = self
            .member
            .objects
            .iter()
            .filter(|(_, object)| object.work == name);
        self.forfeited
            .extend(owned.map(|(object, _)| object.split('/').nth(1).unwrap().to_owned()));
        self.edit(name, |work| {
            work["metadata"]["deletionTimestamp"] = "t".into()
        });
    }

    pub fn edit(&mut self, name: &str, change: impl FnOnce(&mut Value)) {
        let mut work = self.fleet.works[name].clone();
        change(&mut work);
        if work["metadata"]["deletionTimestamp"].is_string()
            && work["metadata"]["finalizers"][0].is_null()
        {
            self.fleet.version += 1;
            self.fleet.works.remove(name);
        } else if work != self.fleet.works[name] {
            self.fleet.version += 1;
            work["metadata"]["resourceVersion"] = self.fleet.version.to_string().into();
            self.fleet.works.insert(name.into(), work);
        }
    }

    /// The member deals with each Work once.
    pub fn sync(&mut self) {
        let names: Vec<_> = self
            .fleet
            .works
            .keys()
            .filter(|_| self.is_member_online)
            .cloned()
            .collect();
        for name in &names {
            let mut work = self.fleet.works[name].clone();
            self.member.process(
                &mut work,
                &self
                    .fleet
                    .works
                    .keys()
                    .map(String::as_str)
                    .collect::<Vec<_>>(),
            );
            self.edit(name, |stored| *stored = work);
        }
    }

    /// Runs the controller and the member until neither has anything left to do.
    pub fn settle(&mut self) {
        for _ in 0..80 {
            let before = (self.fleet.version, self.writes);
            let again = self.pass();
            let again = again
                .into_iter()
                .chain(self.as_rival(Self::pass).flatten())
                .min();
            self.sync();
            if (self.fleet.version, self.writes) == before {
                // An Event's renewal is far off, and changes nothing.
                let Some(again) =
                    again.filter(|again| *again < self.clock + Duration::from_secs(60))
                else {
                    return;
                };
                self.clock = again;
            }
        }
        panic!("it never comes to rest: {}", shape(&self.fleet));
    }

    /// Returns when the next one is due.
    pub fn pass(&mut self) -> Option<Instant> {
        let now = Now {
            instant: self.clock,
            wall: Timestamp::UNIX_EPOCH,
            jitter: 0.0,
        };
        let mut pass = Pass::new(std::mem::take(&mut self.memory));
        loop {
            let binding = self.fleet.binding();
            let mut works = self.works_in("");
            works.retain(|work| work.labels.owner.as_ref() == Some(&binding.key));
            let view = View {
                key: &binding.key,
                binding: if self.is_binding_gone {
                    Found::Gone
                } else {
                    Found::Binding(&binding)
                },
                placement: self.placement.as_ref(),
                cluster: Some(&self.fleet.cluster),
                works: &works,
                inputs: fingerprint(&(binding.generation(), &self.fleet.cluster)),
                may_lack_writes: false,
                is_locked_out: false,
                hub: self,
                policy: &self.fleet.policy,
            };
            let action = pass.next(&view, now);
            for announcement in pass.announcements.drain(..) {
                if let Announcement::Event(notice) = announcement {
                    self.events.push(notice.kind);
                }
            }
            if let Action::Done { again, .. } = action {
                self.memory = pass.memory;
                return again;
            }
            let upset = self
                .upset
                .take_if(|(number, _)| is_write(&action) && *number == self.writes);
            self.writes += usize::from(is_write(&action));
            let specs = self.specs();
            self.struck_at = upset.map(|_| self.writes);
            match upset.map(|(_, upset)| upset) {
                Some(Upset::Conflict) => {
                    pass.record(&action, Some(&binding), Err(fault(Class::Conflict)), now)
                }
                Some(Upset::Refusal) => {
                    pass.record(&action, Some(&binding), Err(fault(Class::Forbidden)), now)
                }
                Some(Upset::Crash) => return self.carry_out(&action, &binding).ok().and(None),
                upset => {
                    self.meddle(upset);
                    pass.record(
                        &action,
                        Some(&binding),
                        self.carry_out(&action, &binding),
                        now,
                    );
                }
            }
            if self.struck_at.is_some() {
                self.was_home_when_struck = self.marked_works() == 0;
            }
            if self.is_member_quick && self.specs() != specs {
                self.sync();
            }
        }
    }

    /// The member agent is woken by a change of these. Otherwise it comes back to a Work only now and then.
    fn specs(&self) -> Vec<Value> {
        let of_one = |work: &Value| {
            ["uid", "generation", "deletionTimestamp"].map(|field| work["metadata"][field].clone())
        };
        self.fleet.works.values().flat_map(of_one).collect()
    }

    pub fn marked_works(&self) -> usize {
        self.fleet
            .works()
            .iter()
            .filter(|work| work.is_live_on("c") && work.labels.marks.is_marked())
            .count()
    }

    fn meddle(&mut self, upset: Option<Upset>) {
        match upset {
            Some(Upset::Change(change)) => change(self),
            Some(Upset::DeletedWork(position)) => {
                if let Some(name) = self.fleet.works.keys().nth(position).cloned() {
                    self.delete_work(&name);
                }
            }
            _ => {}
        }
    }

    /// `binding` is the one that the action was decided on.
    fn carry_out<'a>(&mut self, action: &'a Action, binding: &Binding) -> Result<Reply<'a>, Fault> {
        let require = |holds: bool| {
            if holds {
                Ok(())
            } else {
                Err(fault(Class::Conflict))
            }
        };
        let version_of = |key: &Key| self.work(key).map(|work| work.resource_version.clone());
        let is_at = |key, work: &Option<Arc<Work>>| {
            version_of(key) == work.as_ref().map(|work| work.resource_version.clone())
        };
        let read = |work: &Option<Arc<Work>>| self.fleet.stored(work.as_ref()?);
        match action {
            Action::WriteWork(write) => {
                require(is_at(&write.key, &write.existing))?;
                let body = write.body(read(&write.existing).as_deref()).unwrap();
                Ok(Reply::WorkWritten {
                    write,
                    uid: "".into(),
                    raised_generation: self.fleet.store(&body),
                })
            }
            Action::HandOver(write) => {
                let is_unchanged = |source: &Arc<Work>| {
                    self.work(&source.key)
                        .is_some_and(|now| now.generation == source.generation)
                };
                require(
                    is_at(&write.key, &write.existing)
                        && write.source.as_ref().is_none_or(is_unchanged),
                )?;
                let body = write
                    .body(
                        read(&write.existing).as_deref(),
                        read(&write.source).as_deref(),
                    )
                    .unwrap();
                if write.is_of_status() {
                    let mut sent: Value = serde_json::from_str(&body).unwrap();
                    self.edit(write.key.name(), |work| {
                        work["status"] = sent["status"].take()
                    });
                } else {
                    self.fleet.store(body.as_bytes());
                }
                Ok(Reply::HandedOver(write))
            }
            Action::DeleteWork { key, version, .. } => {
                require(version_of(key) == *version)?;
                self.edit(key.name(), |work| {
                    work["metadata"]["deletionTimestamp"] = "t".into()
                });
                Ok(Reply::WorkDeleted(key))
            }
            Action::ConfirmBinding | Action::WriteStatus(_) | Action::RemoveFinalizer => {
                require(self.fleet.binding().generation() == binding.generation())?;
                if let Action::WriteStatus(status) = action {
                    self.has_been_false |= status
                        .conditions
                        .iter()
                        .any(|c| c.status == ConditionStatus::False);
                    // A Work that was deleted during this very write is for the next pass to see.
                    assert!(
                        self.is_honest(status) || self.has_just_lost_a_work(),
                        "{}",
                        shape(&self.fleet)
                    );
                }
                self.is_binding_gone = matches!(action, Action::RemoveFinalizer);
                Ok(carry_out(&mut self.fleet, action))
            }
            _ => Ok(carry_out(&mut self.fleet, action)),
        }
    }

    fn has_just_lost_a_work(&self) -> bool {
        self.struck_at == Some(self.writes) && !self.forfeited.is_empty()
    }

    pub fn wanted(&self) -> BTreeSet<String> {
        let works = self.fleet.rendering().works.unwrap();
        works
            .iter()
            .flat_map(|work| &work.manifests)
            .map(|manifest| manifest.id.name.clone())
            .collect()
    }

    /// WorkSynchronized=True means that every wanted object is in a live Work, if only in a hand-over's record.
    pub fn is_honest(&self, status: &BindingStatus) -> bool {
        let synchronized = ConditionType::WorkSynchronized.find(&status.conditions);
        let live = self
            .fleet
            .works
            .values()
            .filter(|work| work["metadata"]["deletionTimestamp"].is_null());
        let placed: BTreeSet<_> = live.flat_map(manifests).map(name_of).collect();
        synchronized.is_none_or(|synchronized| synchronized.status != ConditionStatus::True)
            || self.wanted().is_subset(&placed)
    }

    /// The reason of the binding's last condition.
    pub fn reason(&self) -> String {
        self.fleet
            .binding()
            .status()
            .conditions
            .last()
            .unwrap()
            .reason
            .to_string()
    }

    pub fn record(&self) -> Option<String> {
        let is_record =
            |work: &&Value| work["metadata"]["annotations"][keys::HAND_OVER].is_string();
        self.fleet.works.values().find(is_record).map(name_of)
    }
}
