//! What `explain` reads beyond bindings, and how it fits people's habits.

use super::*;

/// A placement whose one Work is available.
fn available(scope: Scope, objects: Vec<Value>) -> Case<'static> {
    let case = without_overrides().case(scope);
    case.place_available(&[objects]);
    case
}

fn placement(name: &str, spec: Value) -> Value {
    json!({
        "apiVersion": "placement.kubernetes-fleet.io/v1beta1", "kind": "ClusterResourcePlacement",
        "metadata": {"name": name, "generation": 1, "creationTimestamp": "2026-01-01T00:00:00Z"}, "spec": spec,
    })
}

fn report(objects: &[Value], arguments: &[&str]) -> Value {
    cli_with(
        &[&["explain", "-f", "-", "-o", "json"], arguments].concat(),
        list(objects),
    )
    .expect(0)
    .json()
}

#[test]
fn a_member_is_silent_after_three_periods_of_the_dumps_own_time() {
    let with_north_at = |time: &str| {
        let mut objects = all_available();
        for cluster in objects
            .iter_mut()
            .filter(|object| object["kind"] == "MemberCluster")
        {
            let heard = if cluster["metadata"]["name"] == "north" {
                time
            } else {
                "2126-01-01T01:00:00Z"
            };
            cluster["spec"]["heartbeatPeriodSeconds"] = 60.into();
            cluster["status"] =
                json!({"agentStatus": [{"type": "MemberAgent", "lastReceivedHeartbeat": heard}]});
        }
        report(&objects, &["tickets"])
    };
    assert_eq!(with_north_at("2126-01-01T00:57:30Z")["state"], "healthy");
    let silent = with_north_at("2126-01-01T00:56:30Z");
    assert_eq!(
        (&silent["state"], &silent["since"]),
        (&json!("degraded"), &json!("2126-01-01T00:56:30Z"))
    );
    assert_eq!(silent["issues"][0]["clusters"], json!(["north"]));
}

#[test]
fn a_placement_without_bindings_has_a_row_before_the_healthy_ones() {
    let mut objects = all_available();
    objects.push(placement("unplaced", json!({"resourceSelectors": []})));
    let rows = report(&objects, &["-A"])["placements"].take();
    assert_eq!(
        (&rows[0]["name"], &rows[1]["name"]),
        (&json!("unplaced"), &json!("tickets"))
    );
    assert_ne!(rows[0]["state"], "healthy");
    assert_has(
        &report(&objects, &["crp/tickets"])["notLookedAt"].to_string(),
        &["SchedulingPolicySnapshot"],
    );
}

#[test]
fn a_cell_of_any_length_is_printed() {
    let mut objects = all_available();
    let binding = objects
        .iter_mut()
        .find(|object| object["kind"] == "ClusterResourceBinding")
        .unwrap();
    binding["spec"]["resourceSnapshotName"] = "x".repeat(70_000).into();
    for arguments in [
        &["explain", "-f", "-"][..],
        &["explain", "tickets", "-f", "-"],
    ] {
        assert_has(
            &cli_with(arguments, list(&objects)).expect(0).stdout,
            &["tickets", "xxx"],
        );
    }
}

#[test]
fn a_newer_snapshot_that_is_undecodable_leaves_served_bindings_as_they_are() {
    let mut objects = all_available();
    objects.extend(revision("", "tickets", 1, &[vec![]]));
    objects.last_mut().unwrap()["spec"]["selectedResources"] = 7.into();
    let report = report(&objects, &["tickets"]);
    assert!(
        report["clusters"]
            .as_array()
            .unwrap()
            .iter()
            .all(|cluster| cluster["stage"] == "available"),
        "{report}"
    );
    assert_ne!(report["state"], "healthy");
}

#[test]
fn no_message_about_a_secret_is_shown() {
    let case = available(Scope::Cluster, vec![secret("eA==")]);
    for message in [
        "expected string, got &value.valueUnstructured{Value:987654321}",
        r#"bad "a\" and "987654321""#,
    ] {
        let mut status = Report::ApplyFailed.status(&case.work("work"));
        status["manifestConditions"][0]["conditions"][0]["message"] = message.into();
        case.hub
            .update(&format!("{}/status", case.work_path("work")), |work| {
                work["status"] = status.clone()
            })
            .unwrap();
        eventually(
            || case.binding()["status"]["failedPlacements"][0]["condition"]["message"].clone(),
            message,
        );
        for command in [
            &["explain"][..],
            &["explain", "-o", "json"],
            &["explain", "--cluster", &case.name],
            &["dump"],
        ] {
            let shown = cli_on(case.hub, &[command, &[&case.name]].concat())
                .expect(0)
                .stdout;
            assert!(
                shown.contains("FailedToApply") && !shown.contains("987654321"),
                "{shown}"
            );
        }
        assert_has(
            &cli_on(case.hub, &["explain", &case.name, "--show-secrets"]).stdout,
            &["987654321"],
        );
    }
}

#[test]
fn a_dump_holds_no_secret_and_shows_the_same_mismatch_which_the_printed_command_repairs() {
    let mut login = secret("aHVudGVyMg==");
    login["metadata"]["annotations"] = json!({"kapp.k14s.io/original": "aHVudGVyMg=="});
    let case = available(Scope::Cluster, vec![login]);
    let findings_in_a_dump = || {
        let dump = cli_on(case.hub, &["dump", &case.name]).expect(0).stdout;
        assert!(
            !dump.contains("aHVudGVyMg") && !dump.contains("ZWRpdGVk"),
            "{dump}"
        );
        cli_with(&["audit", "-f", "-", "-o", "json"], dump).json()["findings"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(findings_in_a_dump(), 0);
    let password = "/spec/workload/manifests/0/data/password";
    case.hub
        .update(&case.work_path("work"), |work| {
            *work.pointer_mut(password).unwrap() = "ZWRpdGVk".into()
        })
        .unwrap();
    case.report(Report::Available);
    assert_eq!(findings_in_a_dump(), 1);
    cli_on(case.hub, &["audit", &case.name, "--cluster", &case.name]).expect(1);

    let explained = cli_on(
        case.hub,
        &["explain", &case.name, "--cluster", &case.name, "-o", "json"],
    )
    .expect(0)
    .json();
    assert_eq!(
        (&explained["state"], &explained["objects"]),
        (&json!("degraded"), &json!(["Secret app/login"]))
    );
    shell(case.hub, explained["next"].as_str().unwrap()).expect(0);
    eventually(
        || case.work("work").pointer(password).cloned().unwrap(),
        "aHVudGVyMg==",
    );
    cli_on(case.hub, &["audit", &case.name]).expect(0);
}

#[test]
fn waiting_ends_with_the_rollout_and_never_passes_on_the_old_revision() {
    let case = available(Scope::Cluster, vec![config_map("c", "0")]);
    let wait = |more: &[&str]| {
        cli_on(
            case.hub,
            &[&["explain", &case.name, "--wait"], more].concat(),
        )
    };
    wait(&["--timeout", "60s"]).expect(0);
    let old = master_name(&case.name, 0);
    let gave_up = wait(&["--after-revision", &old, "--timeout", "1s"]).expect(1);
    assert_has(
        &gave_up.stderr,
        &["timeout", "waiting for a revision after"],
    );

    let kubeconfig = case.hub.kubeconfig(User::Generator).unwrap();
    let arguments = [
        "explain",
        &case.name,
        "--wait",
        "--timeout=60s",
        "--after-revision",
        &old,
        "--kubeconfig",
    ];
    let mut command = std::process::Command::new(binary());
    let mut waiting = command
        .args(arguments)
        .arg(kubeconfig)
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines =
        std::io::BufRead::lines(std::io::BufReader::new(waiting.stdout.take().unwrap()))
            .map(Result::unwrap);
    let mut await_line = |text: &str| {
        assert!(
            lines.any(|line| line.contains(text)),
            "no line with {text:?}"
        )
    };
    await_line("waiting for a revision");
    case.roll_out(1, &parts(&["1"]));
    case.expect(IN_PROGRESS);
    await_line("rolling out");
    case.report(Report::Available);
    await_line("healthy");
    assert!(waiting.wait().unwrap().success());

    case.roll_out(
        2,
        &[vec![envelope("broken", &[json!({"kind": "ConfigMap"})])]],
    );
    case.expect(SYNC_FAILED);
    let failed = wait(&["--timeout", "60s"]).expect(1);
    assert!(
        failed.stdout.contains("failed") && !failed.stderr.contains("timeout"),
        "{failed:?}"
    );
}

#[test]
fn one_placement_is_read_by_its_labels() {
    let case = available(Scope::Cluster, vec![config_map("c", "0")]);
    let kubeconfig = case
        .hub
        .kubeconfig_with_token(&case.hub.add_admin_account("app", &case.name).unwrap())
        .unwrap();
    cli(&[
        "explain",
        &case.name,
        "--kubeconfig",
        kubeconfig.to_str().unwrap(),
    ])
    .expect(0);
    let requests = || {
        case.hub
            .requests(&format!("serviceaccount:app:{}", case.name))
            .unwrap()
    };
    for plural in [
        "/works?",
        "/clusterresourcebindings?",
        "/clusterresourcesnapshots?",
    ] {
        let lists = || {
            requests()
                .into_iter()
                .filter(|request| request.uri.contains(plural))
                .collect::<Vec<_>>()
        };
        eventually(|| lists().is_empty(), false);
        assert!(
            lists().iter().all(|list| list.uri.contains(&case.name)),
            "{:?}",
            lists()
        );
    }
}

#[test]
fn a_user_of_one_namespace_gets_what_the_rights_allow() {
    let case = available(Scope::Namespaced, vec![config_map("c", "0")]);
    let resources = "resourcebindings.placement.kubernetes-fleet.io,resourcesnapshots.placement.kubernetes-fleet.io";
    let grant = format!(
        "kubectl -n app create serviceaccount tenant && kubectl -n app create role tenant --verb=get,list --resource={resources} \
         && kubectl -n app create rolebinding tenant --role=tenant --serviceaccount=app:tenant"
    );
    shell(case.hub, &grant).expect(0);
    let kubeconfig = case
        .hub
        .kubeconfig_with_token(&case.hub.token_of("app", "tenant").unwrap())
        .unwrap();
    let explain = || {
        cli(&[
            "explain",
            &case.name,
            "-n",
            "app",
            "--kubeconfig",
            kubeconfig.to_str().unwrap(),
        ])
    };
    eventually(|| explain().code, 0);
    assert_has(
        &explain().stdout,
        &[
            "1 of 1 cluster done",
            "Not looked at",
            "Work (not permitted)",
        ],
    );
}

#[test]
fn it_is_a_kubectl_plugin_and_names_what_it_cannot_find() {
    let case = available(Scope::Cluster, vec![config_map("c", "0")]);
    let link = r#"mkdir -p "$HOME/plugins" && ln -sf "$(command -v fleet-workgen)" "$HOME/plugins/kubectl-workgen""#;
    let run = |rest: &str| {
        shell(
            case.hub,
            &format!(r#"{link} && PATH="$PATH:$HOME/plugins" kubectl workgen {rest}"#),
        )
    };
    assert_has(
        &run(&format!("explain crp/{} -o yaml", case.name))
            .expect(0)
            .stdout,
        &["\nstate: healthy\n"],
    );
    assert_has(
        &run("explain --help").expect(0).stdout,
        &["kubectl workgen explain"],
    );
    assert_has(
        &run("explain x -n nowhere").expect(2).stderr,
        &["no namespace \"nowhere\""],
    );
    assert_has(
        &run(&format!("explain {} --cluster atlantis", case.name))
            .expect(2)
            .stderr,
        &["no MemberCluster"],
    );
}
