//! The commands that the docs and the messages tell people to run.

use super::*;

/// Each line of the manual that starts so: in a code block, after a prompt, or between backticks.
fn documented(start: &str) -> Vec<String> {
    let docs = std::fs::read_dir(repository().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = docs.chain([repository().join("README.md")]).collect();
    files.sort();
    // These have tests of their own.
    files.retain(|file| {
        !["preview.md", "tutorial.md", "reference.md"]
            .iter()
            .any(|name| file.ends_with(name))
    });
    let mut commands = Vec::new();
    for file in files {
        let text = std::fs::read_to_string(file).unwrap().replace("\\\n", "");
        let lines = text.lines().flat_map(|line| match line.split_once('`') {
            Some(_) => line.split('`').skip(1).step_by(2).collect(),
            None => vec![line.trim_start_matches("$ ")],
        });
        // Two words only name a command, and brackets make a synopsis.
        let is_whole = |line: &&str| {
            line.starts_with(start) && line.split(' ').count() > 2 && !line.contains('[')
        };
        commands.extend(lines.filter(is_whole).map(String::from));
    }
    assert!(!commands.is_empty(), "no command starts with {start:?}");
    commands
}

/// The exit code of a command, and the words that show it to be for the right reason. No member reports on this hub,
/// and one of the documented commands relabels a cluster, which leaves a mismatch.
fn expected(command: &str) -> (i32, &'static str) {
    match command.split(' ').nth(1) {
        Some("audit") => (1, ": 1 finding."),
        Some("repair") => (1, "Nothing was changed."),
        _ if command.contains("--wait") => (1, "a mismatch on south"),
        _ => (0, ""),
    }
}

#[test]
fn every_documented_command_runs() {
    let rig = Rig::start(&[]);
    let hub = &rig.hub;
    for name in [
        "tickets",
        "fleet-system",
        "fleet-member-canary",
        "fleet-member-north",
        "fleet-member-south",
    ] {
        hub.ensure(&namespace(name)).unwrap();
    }
    example_hub()
        .iter()
        .filter(|object| object["kind"] != "Work")
        .for_each(|object| drop(hub.restore(object).unwrap()));
    eventually(
        || hub.list(&collection_path(Kind::Work, "")).unwrap().len(),
        6,
    );
    let mut agent = hub_agent::deployment("fleet-system", hub_agent::ACCOUNT, "hub-agent:v0.3.1");
    agent["metadata"]["labels"]["app.kubernetes.io/name"] = "hub-agent".into();
    hub.create(&agent).unwrap();
    let install =
        Kubelet::new(binary()).run(hub, &mut shell_command(hub, &documented("helm install")[0]));
    Ran::from(install.unwrap()).expect(0);
    let lost = hub
        .create(&binding("", "lost", "tickets", "atlantis"))
        .unwrap();
    hub.open_gate(&path_of(&lost)).unwrap();

    let in_scratch = |command: &str| {
        shell(
            hub,
            &format!(r#"ln -sfn "$PWD/examples" ~/examples; cd; {command}"#),
        )
    };
    // These need two clusters, and have a test of their own.
    let remote = documented_in("docs/adopting.md", "A remote hub");
    // The files that a pipeline applies are the reader's own, so only what follows that is run.
    let (pipelines, alone): (Vec<_>, _) = documented("kubectl ")
        .into_iter()
        .partition(|command| command.starts_with("kubectl apply -f . && "));
    for command in alone
        .into_iter()
        .filter(|command| !remote.contains(command))
    {
        if command.contains("events") {
            eventually(
                || {
                    in_scratch(&command.replace("NAME", "lost"))
                        .expect(0)
                        .stdout
                        .contains("atlantis")
                },
                true,
            );
        } else {
            in_scratch(&command).expect(0);
        }
    }
    let after_applying = pipelines
        .iter()
        .map(|pipeline| pipeline.split_once("&& ").unwrap().1.to_owned());
    for command in documented("fleet-workgen ")
        .into_iter()
        .chain(after_applying)
    {
        // Nothing makes this hub healthy, so a wait would last.
        let command = command
            .replace("--timeout 10m", "--timeout 1s")
            .replace("COMMAND", "explain")
            .replace("PLACEMENT", "tickets");
        // Where a command asks first, the answer is no.
        let ran = in_scratch(&format!("old=tickets-0-snapshot; echo n | {command}"));
        let (code, words) = expected(&command);
        assert!(
            ran.code == code && ran.stdout.contains(words),
            "{command}: {ran:?}"
        );
    }
}

#[test]
fn the_command_that_hands_a_work_over_keeps_its_spec() {
    let case = shared().case(Scope::Cluster);
    case.place(&parts(&["0"]));
    let spec = case.work("work")["spec"].clone();
    case.hub
        .patch(
            &case.work_path("work"),
            &json!({"metadata": {"labels": {keys::OWNER_NAME: "another"}}}),
        )
        .unwrap();
    let message = case.expect_message(SYNC_FAILED, "kubectl label");
    shell(case.hub, &message[message.find("kubectl label").unwrap()..]).expect(0);
    case.expect(IN_PROGRESS);
    assert_eq!(case.work("work")["spec"], spec);
}
