//! Previews both sides of a change in the right envelope override mode, or in each where nothing tells which that is.

use std::collections::BTreeSet;

use anyhow::Result;
use workgen_core::{EnvelopeMode, Key, ModeSource, ResolvedMode};

use super::{
    Options, PlacementPreview, Repository,
    diagnostics::{Diagnostics, Severity},
    hub::choices::Choices,
    preview,
};
use crate::words::text::some_of;

pub struct Change<'a> {
    pub old: &'a Repository,
    pub new: &'a Repository,
    pub options: &'a Options,
    /// All resources make one placement on every cluster.
    pub as_one: bool,
    pub choices: Option<&'a Choices<'a>>,
}

pub struct Previews {
    pub before: Vec<PlacementPreview>,
    pub after: Vec<PlacementPreview>,
    pub diagnostics: Diagnostics,
    /// What was wrong before the change.
    pub of_base: Diagnostics,
    /// `None` if nothing tells it.
    pub mode: Option<ResolvedMode>,
}

impl Change<'_> {
    pub fn preview(&self) -> Result<Previews> {
        let told = self.options.policy.envelope_mode();
        if told.source != ModeSource::Unknown {
            return Ok(Previews {
                mode: Some(told),
                ..self.in_mode(told.mode)?
            });
        }
        let entries = self.in_mode(EnvelopeMode::Entries)?;
        if !self.old.has_envelopes_and_overrides() && !self.new.has_envelopes_and_overrides() {
            return Ok(entries);
        }
        let wrapper = self.in_mode(EnvelopeMode::Wrapper)?;
        let differing = entries.placements_unlike(&wrapper);
        if differing.is_empty() {
            return Ok(entries);
        }
        // An override that only one mode would list can only have been written for that one.
        let has_own_override = |mode| match mode {
            EnvelopeMode::Entries => !entries
                .listed_overrides()
                .is_subset(&wrapper.listed_overrides()),
            EnvelopeMode::Wrapper => !wrapper
                .listed_overrides()
                .is_subset(&entries.listed_overrides()),
        };
        Ok(match EnvelopeMode::only_one(has_own_override) {
            Some(mode @ EnvelopeMode::Entries) => entries.chosen_by_overrides(mode),
            Some(mode @ EnvelopeMode::Wrapper) => wrapper.chosen_by_overrides(mode),
            None => side_by_side(entries, wrapper, &differing),
        })
    }

    fn in_mode(&self, mode: EnvelopeMode) -> Result<Previews> {
        let mut diagnostics = Diagnostics::default();
        let mut of_base = Diagnostics::default();
        let after = preview(
            self.new,
            self.options,
            mode,
            self.as_one,
            self.choices,
            &mut diagnostics,
        )?;
        let before = preview(
            self.old,
            self.options,
            mode,
            self.as_one,
            self.choices,
            &mut of_base,
        )?;
        Ok(Previews {
            before,
            after,
            diagnostics,
            of_base,
            mode: None,
        })
    }
}

impl Previews {
    fn all(&self) -> impl Iterator<Item = &PlacementPreview> {
        self.before.iter().chain(&self.after)
    }

    /// Both have the same placements in the same order.
    fn placements_unlike(&self, other: &Self) -> BTreeSet<Option<Key>> {
        let pairs = self.all().zip(other.all());
        pairs
            .filter(|(own, other)| outcomes(own) != outcomes(other))
            .map(|(own, _)| own.key.clone())
            .collect()
    }

    fn listed_overrides(&self) -> BTreeSet<&str> {
        self.all()
            .flat_map(|placement| &placement.overrides)
            .map(|listed| listed.name.as_str())
            .collect()
    }

    fn chosen_by_overrides(mut self, mode: EnvelopeMode) -> Self {
        let chosen = ResolvedMode {
            mode,
            source: ModeSource::Overrides,
        };
        let text = format!(
            "the envelope override mode is taken to be {chosen}. For {}, pass --envelope-overrides={}",
            mode.other().kubefleet(),
            mode.other()
        );
        self.diagnostics.add(Severity::Note, text);
        Self {
            mode: Some(chosen),
            ..self
        }
    }
}

/// Which clusters get which manifests, in any order. There are none where the placement fails.
fn outcomes(placement: &PlacementPreview) -> BTreeSet<(&[String], Option<BTreeSet<&str>>)> {
    let groups = placement.groups.iter();
    groups
        .map(|(clusters, share)| (&clusters[..], share.written().map(BTreeSet::from_iter)))
        .collect()
}

fn remark(mode: EnvelopeMode) -> String {
    format!(" (under {})", mode.kubefleet())
}

/// Has each of the differing placements once for each mode.
fn side_by_side(
    entries: Previews,
    wrapper: Previews,
    differing: &BTreeSet<Option<Key>>,
) -> Previews {
    let labelled = |placement: PlacementPreview, mode| PlacementPreview {
        mode: Some(mode),
        title: placement.title.clone() + &remark(mode),
        ..placement
    };
    let interleave = |by_entries: Vec<PlacementPreview>, by_wrapper: Vec<PlacementPreview>| {
        let mut all = Vec::new();
        for (by_entries, by_wrapper) in by_entries.into_iter().zip(by_wrapper) {
            if differing.contains(&by_entries.key) {
                all.push(labelled(by_entries, EnvelopeMode::Entries));
                all.push(labelled(by_wrapper, EnvelopeMode::Wrapper));
            } else {
                all.push(by_entries);
            }
        }
        all
    };
    let merge = |by_entries, by_wrapper| {
        Diagnostics::of_both(
            (by_entries, &remark(EnvelopeMode::Entries)),
            (by_wrapper, &remark(EnvelopeMode::Wrapper)),
        )
    };
    let mut diagnostics = merge(entries.diagnostics, wrapper.diagnostics);
    let names: Vec<_> = differing
        .iter()
        .map(|key| key.as_ref().map_or("everything".into(), Key::to_string))
        .collect();
    let text = format!(
        "KubeFleet up to v0.3.1 applies overrides to an envelope, and later ones to its entries. That gives other \
         results for {}, so both are shown; choose with --envelope-overrides",
        some_of(&names, 5)
    );
    diagnostics.add(Severity::Warning, text);
    Previews {
        before: interleave(entries.before, wrapper.before),
        after: interleave(entries.after, wrapper.after),
        diagnostics,
        of_base: merge(entries.of_base, wrapper.of_base),
        mode: None,
    }
}
