//! The commands that we print. Each names its cluster, since the reader's own context is usually the hub's, and a
//! member's command that ran there would act on every cluster.

use workgen_api::{Family, VERSION, keys};
use workgen_core::{Key, ObjectId};

/// How a command reaches the hub that was read.
#[derive(Clone, Debug, Default)]
pub enum HubAccess {
    /// A dump doesn't say which hub it is of, so the reader must fill that in.
    #[default]
    Unknown,
    /// A pod has neither a kubeconfig nor a context.
    Known {
        kubeconfig: Option<String>,
        context: Option<String>,
    },
}

const UNKNOWN_HUB: &str = "CONTEXT-OF-THE-HUB";

/// As one word of a shell.
pub fn quoted(word: &str) -> String {
    let is_plain =
        |character: char| character.is_ascii_alphanumeric() || "-_./=:,@".contains(character);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

impl HubAccess {
    fn kubeconfig(&self) -> Option<String> {
        match self {
            Self::Unknown => None,
            Self::Known { kubeconfig, .. } => kubeconfig.as_deref().map(quoted),
        }
    }

    fn context(&self) -> Option<String> {
        match self {
            Self::Unknown => Some(UNKNOWN_HUB.into()),
            Self::Known { context, .. } => context.as_deref().map(quoted),
        }
    }

    /// With a space before each.
    fn flags(&self) -> String {
        let kubeconfig = self
            .kubeconfig()
            .map(|path| format!(" --kubeconfig={path}"));
        let context = self.context().map(|name| format!(" --context={name}"));
        kubeconfig.into_iter().chain(context).collect()
    }

    pub fn kubectl(&self, arguments: &str) -> String {
        format!("kubectl{} {arguments}", self.flags())
    }

    pub fn workgen(&self, arguments: &str) -> String {
        format!("fleet-workgen {arguments}{}", self.flags())
    }

    /// KubeFleet's plugin takes the context by a flag of its own, and the kubeconfig only from the environment.
    pub fn fleet_plugin(&self, arguments: &str, context_flag: &str) -> String {
        let environment = self
            .kubeconfig()
            .map(|path| format!("KUBECONFIG={path} "))
            .unwrap_or_default();
        let context = self.context().unwrap_or_else(|| UNKNOWN_HUB.into());
        format!("{environment}kubectl fleet {arguments} {context_flag} {context}")
    }

    /// Adds the flags to any command in a message of the controller, which can't know how its reader reaches the hub.
    pub fn complete(&self, message: &str) -> String {
        message.replace(
            keys::KUBECTL_ON_THE_HUB,
            &format!("{}{}", keys::KUBECTL_ON_THE_HUB, self.flags()),
        )
    }
}

/// We can't know a member's context. kubectl refuses this stand-in, in every shell, until the reader has replaced it.
pub fn on_member(cluster: &str, arguments: &str) -> String {
    format!(
        "kubectl --context={} {arguments}",
        quoted(&format!("CONTEXT-OF-{cluster}"))
    )
}

/// An object as kubectl's arguments. Its names may come from a member's report.
pub fn object_arguments(id: &ObjectId) -> String {
    let kind = [&*id.kind.to_lowercase(), &id.group].join(".");
    let named = format!(
        "{} {}",
        quoted(kind.trim_end_matches('.')),
        quoted(&id.name)
    );
    if id.namespace.is_empty() {
        named
    } else {
        format!("{named} -n {}", quoted(&id.namespace))
    }
}

/// The same for one of KubeFleet's objects. Through `v1`, kubectl would drop fields.
pub fn fleet_arguments(family: Family, key: &Key) -> String {
    let kind = family.kind(key.is_namespaced());
    format!(
        "{}.{VERSION}.{} {}{}",
        kind.plural(),
        kind.group(),
        quoted(key.name()),
        namespace_flag(key)
    )
}

/// With a space before it.
pub fn namespace_flag(key: &Key) -> String {
    if key.is_namespaced() {
        format!(" -n {}", quoted(key.namespace()))
    } else {
        String::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_names_its_cluster() {
        let hub = HubAccess::Known {
            kubeconfig: Some("my hub.yaml".into()),
            context: Some("hub".into()),
        };
        let flags = "--kubeconfig='my hub.yaml' --context=hub";
        assert_eq!(hub.kubectl("get pods"), format!("kubectl {flags} get pods"));
        assert_eq!(
            hub.workgen("repair a"),
            format!("fleet-workgen repair a {flags}")
        );
        assert_eq!(
            hub.complete("Run on the hub: kubectl get a"),
            format!("Run on the hub: kubectl {flags} get a")
        );
        assert_eq!(
            hub.fleet_plugin("approve", "--hub"),
            "KUBECONFIG='my hub.yaml' kubectl fleet approve --hub hub"
        );
        assert_eq!(
            HubAccess::Unknown.kubectl("get a"),
            "kubectl --context=CONTEXT-OF-THE-HUB get a"
        );
        assert_eq!(
            on_member("east", "delete a"),
            "kubectl --context=CONTEXT-OF-east delete a"
        );
    }
}
