//! How `audit` and `explain` tell of a displaced object.

use serde::Serialize;
use workgen_core::Displaced;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DisplacedObject {
    pub work: String,
    /// These two are unknown if the revision can't be rendered.
    pub object: Option<String>,
    pub home: Option<String>,
    pub under_kubefleet: &'static str,
}

impl DisplacedObject {
    pub fn new(displaced: &Displaced) -> Self {
        let (object, home) = displaced.found.as_ref().map(|(object, home)| (object.to_string(), home.clone())).unzip();
        let under_kubefleet = match displaced.is_in_extra_work {
            true => "delete it at once, and create it again only with the next revision",
            false => "delete it and create it anew with the next revision",
        };
        Self { work: displaced.work.to_string(), object, home, under_kubefleet }
    }

    pub fn describe(&self) -> String {
        let object = self.object.as_deref().unwrap_or("An object");
        let home = self.home.as_deref().map(|home| format!(", and its home is {home}")).unwrap_or_default();
        format!("{object} is in Work {}{home}. KubeFleet's generator would {}", self.work, self.under_kubefleet)
    }
}
