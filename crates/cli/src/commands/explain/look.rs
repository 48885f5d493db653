//! One look at a hub or a dump.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use tokio::time::Instant;
use workgen_core::Key;
use workgen_inspect::{
    explain::{
        cluster::{ClusterReport, Details},
        issue::{Issue, State},
        placement::{PlacementReport, Summary},
    },
    facts::{placement::PlacementFacts, selected::Selected},
};
use workgen_survey::{Reader, selection::Selector};

use super::Args;
use crate::{
    output::{Progress, note},
    source::Reading,
    target::Target,
};

/// During a wait, the objects of a placement that is not well are read again after this long.
const SELECTED_FOR: Duration = Duration::from_secs(3);

pub enum Look {
    One { placement: Box<PlacementReport>, cluster: Option<Box<ClusterReport>> },
    All { rows: Vec<Row>, hub: Vec<Issue>, not_looked_at: Vec<String>, now: Timestamp },
}

/// What an overview shows of a placement, and a wait goes by.
#[derive(Clone)]
pub struct Row {
    pub summary: Summary,
    pub issues: Vec<Issue>,
    pub waits_for_person: bool,
}

impl Row {
    pub fn new(report: &PlacementReport) -> Self {
        let waits_for_person = report.run.as_ref().is_some_and(|run| run.waits_for_person);
        Self { summary: report.summary.clone(), issues: report.issues.clone(), waits_for_person }
    }

    /// That of its worst issue that will not pass by itself.
    pub fn lasting_state(&self) -> Option<State> {
        self.issues.iter().find(|issue| issue.lasting).map(|issue| issue.state)
    }
}

struct Remembered {
    selected: Selected,
    read: Instant,
    /// The members ran just these objects at the last look.
    was_well: bool,
}

pub struct Looker<'a> {
    args: &'a Args,
    target: &'a Target,
    reader: Option<&'a Reader>,
    selector: Option<Selector<'a>>,
    remembered: BTreeMap<Key, Remembered>,
}

impl<'a> Looker<'a> {
    pub fn new(args: &'a Args, target: &'a Target, reader: Option<&'a Reader>) -> Self {
        Self { args, target, reader, selector: None, remembered: BTreeMap::new() }
    }

    pub async fn look(&mut self) -> Result<Look> {
        let reading = self.args.source.read(self.reader, true).await?;
        if self.target.scope.placement.is_some() { self.at_one(reading).await } else { self.at_all(reading).await }
    }

    /// Adds what the placement selects now to the reading. A dump has that already, or never.
    async fn select(&mut self, reading: &mut Reading, key: &Key) -> Result<()> {
        let Some(reader) = self.reader.filter(|_| reading.may_select(key)) else { return Ok(()) };
        let surroundings = &mut reading.surroundings;
        if self.remembered.get(key).is_none_or(|known| !known.was_well && known.read.elapsed() > SELECTED_FOR) {
            let selector = match &mut self.selector {
                Some(selector) => selector,
                none => none.insert(Selector::new(reader, surroundings.hub.agent_flags.clone()).await?),
            };
            let mut selected =
                selector.selected(key, surroundings.placements.get(key).map(|placement| &placement.spec)).await?;
            let same = self.remembered.get(key).filter(|known| known.selected.objects == selected.objects);
            selected.unchanged_since = same.map_or(Some(surroundings.now), |known| known.selected.unchanged_since);
            self.remembered.insert(key.clone(), Remembered { selected, read: Instant::now(), was_well: false });
        }
        surroundings.selected.extend(self.remembered.get(key).map(|known| (key.clone(), known.selected.clone())));
        Ok(())
    }

    async fn story<'r>(&self, reading: &'r Reading, key: &Key, bindings: &[Key]) -> Result<PlacementFacts<'r>> {
        let Reading { survey, surroundings, .. } = reading;
        let mut story = PlacementFacts::new(key.clone(), surroundings, survey.policy(), survey.masters(key));
        story.is_goal_vouched_for = self.args.after_revision.is_some();
        let revision =
            async |name: Option<String>| survey.revision(&Key::new(key.namespace(), &name.unwrap_or_default())).await;
        if let Some(goal) = revision(story.goal()).await? {
            let latest = revision(story.latest().filter(|_| story.latest() != story.goal())).await?;
            story.set_revisions(goal, latest.as_ref());
        }
        for key in bindings {
            let assessment = survey.assess(key).await?;
            let is_first_hand = assessment.binding.as_ref().is_none_or(|binding| survey.sees_all_of(binding));
            story.add_binding(key, &assessment, is_first_hand, self.args.secrets.get());
        }
        Ok(story)
    }

    async fn lacks_namespace(&self) -> Option<String> {
        let namespace = self.target.scope.namespace.as_ref()?;
        (!self.reader?.may_have_namespace(namespace).await).then(|| format!("there is no namespace {namespace:?}"))
    }

    async fn at_one(&mut self, mut reading: Reading) -> Result<Look> {
        let placements = reading.placements();
        let key = match self.target.pick(placements.keys(), reading.sees_cluster_scope()) {
            Ok(key) => key,
            Err(error) => {
                bail!("{}", self.lacks_namespace().await.unwrap_or_else(|| reading.with_what_is_unread(error)))
            }
        };
        self.select(&mut reading, &key).await?;
        let (story, survey) = (self.story(&reading, &key, &placements[&key]).await?, &reading.survey);
        let placement = Box::new(story.report());
        let Some(cluster) = &self.target.scope.cluster else { return Ok(Look::One { placement, cluster: None }) };
        ensure!(!reading.lacks_cluster(cluster), "there is no MemberCluster {cluster:?}");
        let mut details = None;
        if let Some(status) = story.status_on(cluster) {
            let (mut assessment, mut revision, mut overrides) = (survey.assess(&status.key).await?, None, Vec::new());
            if let Some(binding) = &assessment.binding {
                revision = survey.revision(&binding.master_snapshot()).await?;
                for (_, key) in binding.override_snapshots() {
                    overrides.push(survey.override_body(&key).await?);
                }
                assessment.findings.retain(|_| survey.sees_all_of(binding));
            }
            details = Some(Details { assessment, revision, overrides });
        }
        let cluster = Some(Box::new(story.report_on(cluster, &placement, details)));
        Ok(Look::One { placement, cluster })
    }

    async fn at_all(&mut self, mut reading: Reading) -> Result<Look> {
        let Target { scope, .. } = self.target;
        let mut placements = reading.placements();
        placements.retain(|key, _| {
            self.target.includes(key) && (scope.labels.is_none() || reading.surroundings.placements.contains_key(key))
        });
        let (progress, mut rows, mut unread) = (Progress::default(), Vec::new(), reading.withheld());
        for (done, (key, bindings)) in placements.iter().enumerate() {
            progress.show(format_args!("explained {done} of {} placements", placements.len()));
            if self.args.wait {
                self.select(&mut reading, key).await?;
            }
            let story = self.story(&reading, key, bindings).await?;
            let report = story.report();
            rows.extend(match &scope.cluster {
                Some(cluster) => story.summary_on(cluster, &report).map(|(summary, issues)| Row {
                    summary,
                    issues,
                    ..Row::new(&report)
                }),
                None => Some(Row::new(&report)),
            });
            self.remembered.entry(key.clone()).and_modify(|known| known.was_well = report.summary.state.is_well());
            let is_new = |what: &String| !unread.iter().any(|known| known.split('(').next() == what.split('(').next());
            unread.extend(report.not_looked_at.into_iter().filter(is_new).collect::<Vec<_>>());
        }
        rows.sort_by_key(|row| row.summary.state);
        let unknown_cluster = scope.cluster.as_ref().filter(|cluster| reading.lacks_cluster(cluster));
        if rows.is_empty()
            && let Some(why) = self
                .lacks_namespace()
                .await
                .or(unknown_cluster.map(|name| format!("there is no MemberCluster {name:?}")))
        {
            note(why);
        }
        Ok(Look::All {
            rows,
            hub: reading.surroundings.hub_issues(),
            not_looked_at: unread,
            now: reading.surroundings.now,
        })
    }
}

impl Look {
    pub fn rows(&self) -> Vec<Row> {
        match self {
            Self::All { rows, .. } => rows.clone(),
            Self::One { placement, cluster } => {
                let mut row = Row::new(placement);
                if let Some(cluster) = cluster {
                    (row.summary.state, row.issues) = (cluster.state, cluster.issues.clone());
                }
                vec![row]
            }
        }
    }
}
