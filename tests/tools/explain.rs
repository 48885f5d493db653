use super::*;

fn explain(objects: &[Value], arguments: &[&str]) -> String {
    cli_with(
        &[&["explain"], arguments, &["-f", "-"]].concat(),
        list(objects),
    )
    .expect(0)
    .stdout
}

/// The example, on whose master Work each cluster reports so.
fn reported(report: impl Fn(&str) -> Report) -> Vec<Value> {
    let mut objects = example_hub();
    for work in objects.iter_mut().filter(|object| object["kind"] == "Work") {
        let cluster = work["metadata"]["namespace"]
            .as_str()
            .unwrap()
            .trim_start_matches("fleet-member-");
        work["status"] = if work["metadata"]["name"] == "tickets-work" {
            report(cluster)
        } else {
            Report::Available
        }
        .status(work);
    }
    objects
}

fn state(objects: &[Value]) -> Value {
    serde_json::from_str::<Value>(&explain(objects, &["-o", "json"])).unwrap()["placements"][0]["state"].take()
}

#[test]
fn each_placement_gets_a_state() {
    let on_north = |report| {
        reported(|cluster| {
            if cluster == "north" {
                report
            } else {
                Report::Available
            }
        })
    };
    assert_eq!(state(&on_north(Report::Drifted)), "healthy");
    assert_eq!(state(&example_hub()), "rolling out");
    assert_eq!(state(&on_north(Report::NotAvailable)), "rolling out");
    assert_eq!(state(&on_north(Report::ApplyFailed)), "failed");
    assert_has(
        &explain(&on_north(Report::ApplyFailed), &[]),
        &[
            "tickets",
            "2/3",
            "apply failed on north: Namespace tickets",
            "FailedToApply",
        ],
    );
}

#[test]
fn a_cluster_shows_what_runs_each_rule_and_the_blocker() {
    let mut objects = reported(|cluster| {
        if cluster == "north" {
            Report::NotAvailable
        } else {
            Report::Available
        }
    });
    objects.extend(read_documents(&repository().join("examples/hub/revision-1.yaml")).unwrap());
    let mut late = objects
        .iter()
        .find(|object| object["kind"] == "ResourceOverrideSnapshot")
        .unwrap()
        .clone();
    late["metadata"]["name"] = "late-0".into();
    let mut elsewhere = late.clone();
    elsewhere["metadata"]["name"] = "elsewhere-0".into();
    elsewhere["spec"]["overrideSpec"]["placement"] = json!({"name": "other"});
    objects.extend([late, elsewhere]);
    let expected = [
        "Runs:    tickets-0-snapshot\n",
        "Latest:  tickets-1-snapshot",
        "rule 1 matches (it is for every cluster)",
        "rule 2 does not match (it wants tier In (live), and the label is \"canary\")",
        "not in the binding: the rollout has not brought it",
        "not in the binding: it is for the placement \"other\"",
        "fleet-member-canary/tickets-work",
        "Blocker: the rollout waits for north (not available)",
        "Next:    Fix north first",
    ];
    assert_has(
        &explain(&objects, &["tickets", "--cluster", "canary"]),
        &expected,
    );
}

#[test]
fn a_thousand_clusters_fit_one_screen_and_count_past_the_cap() {
    let mut objects = revision("", "wide", 0, &[vec![config_map("c", "v")]]);
    objects.extend(revision(
        "",
        "deep",
        0,
        &[(0..150)
            .map(|n| config_map(&format!("c{n}"), "v"))
            .collect()],
    ));
    for (placement, n) in (0..1000).map(|n| ("wide", n)).chain([("deep", 0)]) {
        let mut binding = binding("", &format!("{placement}-{n}"), placement, &format!("m{n}"));
        set_condition(
            &mut binding,
            condition("RolloutStarted", "True", "Started", &json!(1)),
        );
        objects.extend([binding, member_cluster(&format!("m{n}"), json!({}))]);
    }
    for (n, mut work) in rendered(&objects).into_iter().enumerate() {
        work["status"] = [
            Report::ApplyFailed,
            Report::Available,
            Report::NotAvailable,
            Report::Drifted,
        ][n % 4]
            .status(&work);
        objects.push(work);
    }
    let wide = explain(&objects, &["wide"]);
    assert!(wide.lines().count() <= 24, "{wide}");
    assert_has(
        &wide,
        &[
            "of 1000 clusters done",
            "250 failures on 250 clusters",
            "ConfigMap app/c",
        ],
    );
    assert_has(
        &explain(&objects, &["deep"]),
        &["150 failures on 1 cluster"],
    );
}

#[test]
fn live_it_masks_secrets_and_says_where_a_placement_is() {
    let case = without_overrides().case(Scope::Namespaced);
    case.publish(0, &[vec![secret("eA==")]]);
    case.bind(json!({"applyStrategy": {"type": "ReportDiff"}}));
    case.expect(DIFF_IN_PROGRESS);
    case.report(Report::Diffed);
    let live = |more: &[&str]| {
        cli_on(
            without_overrides(),
            &[&["explain", &case.name, "-n", "app"], more].concat(),
        )
        .expect(0)
        .stdout
    };
    assert_has(&live(&[]), &["reporting diffs", "1 diff on 1 cluster"]);
    for format in ["text", "json"] {
        assert!(!live(&["--cluster", &case.name, "-o", format]).contains("someone-else"));
        assert_has(
            &live(&["--cluster", &case.name, "-o", format, "--show-secrets"]),
            &["someone-else"],
        );
    }
    assert_has(
        &cli_on(without_overrides(), &["explain", &case.name])
            .expect(2)
            .stderr,
        &["there is one with -n app"],
    );
}

#[test]
fn a_binding_that_cannot_be_decoded_fails_its_own_placement() {
    let mut objects = example_hub();
    let binding = objects
        .iter_mut()
        .find(|object| object["kind"] == "ClusterResourceBinding")
        .unwrap();
    binding["spec"]["resourceOverrideSnapshots"] = "sizing-0".into();
    assert_has(
        &explain(&objects, &["tickets"]),
        &[
            "tickets: failed",
            "of 3 clusters",
            "spec.resourceOverrideSnapshots",
        ],
    );
}
