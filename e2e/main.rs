//! The chart, with the real helm against a real kube-apiserver. There is no kubelet, so the tests start the binary
//! as the installed Deployment says, with its ServiceAccount's token.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "these are tests"
)]

mod alerts;
mod fence;
mod lifecycle;
mod monitoring;
mod pause;
mod release;
mod remote;
#[path = "../tests/support/mod.rs"]
mod support;
mod upgrades;
mod values;

use support::*;

const CHART: &str = "charts/fleet-workgen";
const IMAGE: &str = "--set=image.repository=fleet-workgen";

/// For commands that need no hub. It is given none.
fn offline_helm(versions: Versions) -> std::process::Command {
    let mut helm = std::process::Command::new(tool_of(versions, "helm").unwrap());
    helm.env_clear()
        .envs(FRUGAL_GO)
        .env("KUBECONFIG", "/dev/null")
        .current_dir(repository());
    helm
}

fn template_with(versions: Versions, arguments: &[&str]) -> Ran {
    output_of(
        offline_helm(versions)
            .args(["template", "fleet-workgen", CHART])
            .args(arguments),
        b"",
    )
}

fn template(arguments: &[&str]) -> Ran {
    template_with(
        Versions::Newest,
        &[&["--kube-version=1.34.0"], arguments].concat(),
    )
}

fn rendered(arguments: &[&str]) -> Vec<Value> {
    serde_saphyr::from_str_multiple(&template(&[&[IMAGE], arguments].concat()).expect(0).stdout)
        .unwrap()
}

#[track_caller]
fn of_kind<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects
        .iter()
        .find(|object| object["kind"] == kind)
        .unwrap()
}

fn arguments_of(deployment: &Value) -> Vec<String> {
    serde_json::from_value(deployment["spec"]["template"]["spec"]["containers"][0]["args"].clone())
        .unwrap()
}
