//! The gate on lost data.

use std::collections::BTreeSet;

use workgen_inspect::preview::changes::Danger;
use workgen_inspect::preview::diagnostics::{Diagnostics, Severity};
use workgen_inspect::words::text::some_of;

#[derive(clap::Args)]
pub struct GateFlags {
    /// Exit 1 if the change destroys data; =false serves a job that only comments [default: true]
    #[arg(long, value_name = "BOOL", requires = "before", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    fail_on_data_loss: Option<bool>,
    /// Acknowledge that this placement loses data, as NAME or NAMESPACE/NAME. May be repeated
    #[arg(
        long,
        value_name = "PLACEMENT",
        value_delimiter = ',',
        requires = "before"
    )]
    allow_data_loss: Vec<String>,
}

/// Files without a placement make one of this name.
fn name_of(danger: &Danger) -> &str {
    if danger.placement.is_empty() {
        "everything"
    } else {
        &danger.placement
    }
}

impl GateFlags {
    fn is_closed(&self) -> bool {
        self.fail_on_data_loss != Some(false)
    }

    /// Against an empty base all is new and nothing is lost, which is also what a failed rendering looks like.
    pub fn check_base(
        &self,
        empty_files: &[String],
        has_objects: bool,
        diagnostics: &mut Diagnostics,
    ) {
        let severity = if self.is_closed() && !has_objects {
            Severity::Error
        } else {
            Severity::Warning
        };
        let what = match empty_files {
            _ if !has_objects => "the base holds no object".into(),
            [] => return,
            files => format!("in the base, {} is empty", some_of(files, 3)),
        };
        let text = format!(
            "{what}, as after a failed rendering, so lost data may go unseen. If there was nothing before, leave it \
out of --base"
        );
        diagnostics.add(severity, text);
    }

    pub fn judge(&self, dangers: &mut [Danger], diagnostics: &mut Diagnostics) {
        let mut losing: BTreeSet<_> = dangers
            .iter()
            .map(|danger| name_of(danger).to_owned())
            .collect();
        let all = losing.clone();
        for given in &self.allow_data_loss {
            let in_namespaces: Vec<_> = all
                .iter()
                .filter(|name| name.rsplit('/').next() == Some(given))
                .collect();
            match (all.get(given), &in_namespaces[..]) {
                (Some(name), _) | (None, &[name]) => drop(losing.remove(name)),
                (None, []) => diagnostics.add(Severity::Note, format!("--allow-data-loss {given}: it loses no data")),
                (None, _) => diagnostics.add(
                    Severity::Warning,
                    format!("--allow-data-loss {given} could mean several placements, so it allows none; give NAMESPACE/NAME"),
                ),
            }
        }
        dangers
            .iter_mut()
            .for_each(|danger| danger.allowed = !losing.contains(name_of(danger)));
        if !self.is_closed() {
            return;
        }
        for name in losing {
            let text = format!(
                "the change destroys data of placement {name}; if that is meant, pass --allow-data-loss {name}"
            );
            diagnostics.add(Severity::Error, text);
        }
    }
}
