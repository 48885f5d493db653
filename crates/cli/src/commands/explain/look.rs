//! One look at a hub or a dump.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use tokio::time::Instant;
use workgen_core::Key;
use workgen_inspect::explain::cluster::{self, Details};
use workgen_inspect::explain::{overview::Overview, placement, wait::Look};
use workgen_inspect::facts::{Facts, selected::Selected};
use workgen_survey::{Reader, Survey, selection::Selector};

use super::Args;
use crate::output::{Progress, note};
use crate::target::Target;

/// During a wait, the objects of a placement that is not well are read again after this long.
const SELECTED_FOR: Duration = Duration::from_secs(3);

/// What a placement selected at an earlier look.
struct Remembered {
    selected: Selected,
    read: Instant,
    /// The members ran just these objects.
    was_well: bool,
}

pub struct Session<'a> {
    args: &'a Args,
    target: &'a Target,
    reader: Option<&'a Reader>,
    remembered: BTreeMap<Key, Remembered>,
}

impl<'a> Session<'a> {
    pub fn new(args: &'a Args, target: &'a Target, reader: Option<&'a Reader>) -> Self {
        Self {
            args,
            target,
            reader,
            remembered: BTreeMap::new(),
        }
    }

    pub async fn look(&mut self) -> Result<Look> {
        let survey = self.args.source.read(self.reader, true).await?;
        if self.target.scope.placement.is_some() {
            self.at_one(survey).await
        } else {
            self.at_all(survey).await
        }
    }

    fn needs_reading(&self, facts: &Facts, placement: &Key) -> bool {
        let is_stale = |known: &Remembered| !known.was_well && known.read.elapsed() > SELECTED_FOR;
        facts.may_select(placement) && self.remembered.get(placement).is_none_or(is_stale)
    }

    /// `None` for a dump, or if nothing needs reading. Each look has its own, since a CRD may have come meanwhile.
    async fn selector(&self, facts: &Facts, placements: &[&Key]) -> Result<Option<Selector<'a>>> {
        let due = placements
            .iter()
            .filter(|key| self.needs_reading(facts, key))
            .count();
        let (Some(reader), 1..) = (self.reader, due) else {
            return Ok(None);
        };
        let selector = Selector::new(reader, facts.hub.agent()).await?;
        selector.expect_placements(due);
        Ok(Some(selector))
    }

    /// Adds what the placement selects now to the facts. A dump has that already, or never.
    async fn select(
        &mut self,
        selector: Option<&Selector<'_>>,
        facts: &mut Facts,
        key: &Key,
    ) -> Result<()> {
        if let Some(selector) = selector
            && self.needs_reading(facts, key)
        {
            let mut selected = selector
                .selected(key, facts.placements.get(key).map(|object| &object.spec))
                .await?;
            let same = self
                .remembered
                .get(key)
                .filter(|known| known.selected.objects == selected.objects);
            selected.unchanged_since =
                same.map_or(Some(facts.now), |known| known.selected.unchanged_since);
            self.remembered.insert(
                key.clone(),
                Remembered {
                    selected,
                    read: Instant::now(),
                    was_well: false,
                },
            );
        }
        facts.selected.extend(
            self.remembered
                .get(key)
                .map(|known| (key.clone(), known.selected.clone())),
        );
        Ok(())
    }

    async fn lacks_namespace(&self) -> Option<String> {
        let namespace = self.target.scope.namespace.as_ref()?;
        (!self.reader?.may_have_namespace(namespace).await)
            .then(|| format!("there is no namespace {namespace:?}"))
    }

    async fn at_one(&mut self, mut survey: Survey) -> Result<Look> {
        let placements = survey.placements();
        let key = match self.target.pick(placements.keys(), &survey.facts.gaps) {
            Ok(key) => key,
            Err(error) => bail!(
                "{}",
                self.lacks_namespace()
                    .await
                    .unwrap_or_else(|| error.to_string())
            ),
        };
        let selector = self.selector(&survey.facts, &[&key]).await?;
        self.select(selector.as_ref(), &mut survey.facts, &key)
            .await?;
        let mut facts = survey
            .placement_facts(&key, &placements[&key], self.args.secrets.get())
            .await?;
        facts.is_goal_vouched_for = self.args.after_revision.is_some();
        let placement = placement::report(&facts).into();
        let Some(name) = &self.target.scope.cluster else {
            return Ok(Look::One {
                placement,
                cluster: None,
            });
        };
        ensure!(
            !survey.lacks_cluster(name),
            "there is no MemberCluster {name:?}"
        );
        let details = match facts.status_on(name) {
            Some(status) => survey.details(&status.key).await?,
            None => Details::default(),
        };
        Ok(Look::One {
            placement,
            cluster: Some(cluster::report(&facts, name, details).into()),
        })
    }

    async fn at_all(&mut self, mut survey: Survey) -> Result<Look> {
        let scope = &self.target.scope;
        let mut placements = survey.placements();
        placements.retain(|key, _| {
            self.target.includes(key)
                && (scope.labels.is_none() || survey.facts.placements.contains_key(key))
        });
        let selector = self
            .selector(&survey.facts, &Vec::from_iter(placements.keys()))
            .await?;
        let mut overview = Overview::new(&survey.facts);
        let progress = Progress::default();
        for (done, (key, bindings)) in placements.iter().enumerate() {
            progress.show(format_args!(
                "explained {done} of {} placements",
                placements.len()
            ));
            self.select(selector.as_ref(), &mut survey.facts, key)
                .await?;
            let facts = survey
                .placement_facts(key, bindings, self.args.secrets.get())
                .await?;
            overview.add(&facts, scope.cluster.as_deref());
            // All of a large hub's objects would take much memory, and only a wait comes back to them.
            survey.facts.selected.remove(key);
            if !self.args.wait {
                self.remembered.remove(key);
            }
        }
        for summary in &overview.placements {
            self.remembered
                .entry(summary.key())
                .and_modify(|known| known.was_well = summary.state.is_well());
        }
        if overview.placements.is_empty() {
            let unknown = scope
                .cluster
                .as_ref()
                .filter(|name| survey.lacks_cluster(name));
            let unknown = unknown.map(|name| format!("there is no MemberCluster {name:?}"));
            self.lacks_namespace()
                .await
                .or(unknown)
                .into_iter()
                .for_each(note);
        }
        Ok(Look::All(overview))
    }
}
