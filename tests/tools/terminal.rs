//! What holds for the output of every command.

use std::process::{Command, Stdio};

use super::*;

#[test]
fn control_characters_never_reach_the_terminal() {
    const NASTY: &str = "a\u{1b}[2J\u{9b}\u{7}\r\u{7f}\u{202e}b";
    let mut objects = all_available();
    let work = objects
        .iter_mut()
        .find(|object| object["kind"] == "Work")
        .unwrap();
    work["spec"]["workload"]["manifests"][0]["metadata"]["name"] = NASTY.into();
    work["status"] = Report::ApplyFailed.status(work);
    work["status"]["manifestConditions"][0]["conditions"][0]["message"] = NASTY.into();
    objects.push(config_map("c", &format!("{NASTY}\nsecond line\n")));
    for command in [
        "explain",
        "explain tickets",
        "explain tickets --cluster canary",
        "explain tickets -o json",
        "audit --diff",
        "preview",
    ] {
        let arguments: Vec<_> = command.split(' ').chain(["-f", "-"]).collect();
        let ran = cli_with(&arguments, list(&objects));
        let printed = ran.stdout + &ran.stderr;
        assert!(printed.contains("[2J"), "{command}: {printed}");
        assert!(
            printed
                .chars()
                .all(|c| c == '\n' || !c.is_control() && c != '\u{202e}'),
            "{command}: {printed:?}"
        );
    }
    let previewed = cli_with(
        &["preview", "-f", "examples/clusters.yaml", "-"],
        list(&objects[objects.len() - 1..]),
    )
    .stdout;
    assert_eq!(
        serde_saphyr::from_str::<Value>(&previewed).unwrap()["data"],
        objects[objects.len() - 1]["data"]
    );
}

#[test]
fn a_closed_pipe_is_no_error() {
    for arguments in [
        &["crds"][..],
        &["completions", "zsh"],
        &["render", "-f", "examples"],
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = Command::new(binary())
            .args(arguments)
            .current_dir(repository())
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert!(
            output.status.success() && output.stderr.is_empty(),
            "{output:?}"
        );
    }
}

#[test]
fn bad_usage_and_an_unreachable_hub_exit_2() {
    for arguments in [
        &["preview"][..],
        &["render", "-f", "examples", "-o", "xml"],
        &["run", "--concurrency=0"],
        &["audit"],
    ] {
        cli(arguments).expect(2);
    }
    let proxy = Proxy::start(shared()).unwrap();
    let _cut = proxy.add(Rule::new("", &[], Fault::Cut));
    assert_has(
        &cli(&[
            "explain",
            "--kubeconfig",
            proxy.kubeconfig.to_str().unwrap(),
        ])
        .expect(2)
        .stderr,
        &["can't reach the hub"],
    );
}

#[test]
fn completions_know_the_commands() {
    assert_has(
        &cli(&["completions", "bash"]).expect(0).stdout,
        &["preview", "--show-secrets"],
    );
}
