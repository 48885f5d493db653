//! The gate on lost data.

use std::collections::BTreeSet;

use workgen_inspect::preview::{
    changes::Danger,
    diagnostics::{Diagnostics, Severity},
};

#[derive(clap::Args)]
pub struct GateFlags {
    /// Exit 1 if the change destroys data
    #[arg(long, requires = "before")]
    fail_on_data_loss: bool,
    /// Acknowledge that this placement loses data, as NAME or NAMESPACE/NAME. May be repeated
    #[arg(long, value_name = "PLACEMENT", value_delimiter = ',', requires = "before")]
    allow_data_loss: Vec<String>,
}

/// Files without a placement make one of this name.
fn name_of(danger: &Danger) -> &str {
    if danger.placement.is_empty() { "everything" } else { &danger.placement }
}

impl GateFlags {
    pub fn judge(&self, dangers: &mut [Danger], diagnostics: &mut Diagnostics) {
        let mut losing: BTreeSet<_> = dangers.iter().map(|danger| name_of(danger).to_owned()).collect();
        let all = losing.clone();
        for given in &self.allow_data_loss {
            let in_namespaces: Vec<_> = all.iter().filter(|name| name.rsplit('/').next() == Some(given)).collect();
            match (all.get(given), &in_namespaces[..]) {
                (Some(name), _) | (None, &[name]) => drop(losing.remove(name)),
                (None, []) => diagnostics.add(Severity::Note, format!("--allow-data-loss {given}: it loses no data")),
                (None, _) => diagnostics.add(
                    Severity::Warning,
                    format!("--allow-data-loss {given} could mean several placements, so it allows none; give NAMESPACE/NAME"),
                ),
            }
        }
        dangers.iter_mut().for_each(|danger| danger.allowed = !losing.contains(name_of(danger)));
        for name in losing.iter().filter(|_| self.fail_on_data_loss) {
            let text = format!(
                "the change destroys data of placement {name}; if that is meant, pass --allow-data-loss {name}"
            );
            diagnostics.add(Severity::Error, text);
        }
    }
}
