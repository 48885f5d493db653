//! What counts as lost data, and the gate on it.

use super::*;

fn dangers(old: &[Value], new: &[Value], flags: &[&str]) -> String {
    let report = compare_with(
        old,
        new,
        &[&["-o", "json", "--fail-on-data-loss=false"], flags].concat(),
    )
    .expect(0)
    .json();
    report["dangers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|danger| danger["message"].as_str().unwrap())
        .collect()
}

#[test]
fn the_gate_fails_a_loss_until_it_is_allowed() {
    let (old, new) = (placed(&[claim()]), [namespace("app"), claim()]);
    for (flags, code, heading) in [
        (
            &["--fail-on-data-loss=false", "--fail-on-warning"][..],
            0,
            "destroys data",
        ),
        (&[], 1, "fails, and destroys data"),
        (&["--fail-on-data-loss"], 1, "fails, and destroys data"),
        (
            &["--fail-on-data-loss", "--allow-data-loss", "other"],
            1,
            "fails, and destroys data",
        ),
        (
            &["--fail-on-data-loss", "--ignore", "*"],
            1,
            "fails, and destroys data",
        ),
        (
            &["--fail-on-data-loss", "--allow-data-loss", "p"],
            0,
            "passes, and destroys data as allowed",
        ),
    ] {
        // Without any placement, everything would go everywhere.
        let other = with(
            &placement(
                Some("app"),
                json!([{"group": "", "version": "v1", "kind": "Secret"}]),
                json!({}),
            ),
            "/metadata/name",
            json!("q"),
        );
        let kept = [&new[..], &[secret("YQ=="), other]].concat();
        let flags = [flags, &["-o", "markdown", "--placement", "p"]].concat();
        let comment = compare_with(&old, &kept, &flags).expect(code).stdout;
        assert_eq!(
            comment.lines().next().unwrap(),
            format!("### Fleet preview: {heading}"),
            "{flags:?}"
        );
    }
    compare_with(&old, &old, &["--fail-on-data-loss"]).expect(0);
    assert_has(
        &compare_with(&[], &old, &[]).expect(1).stderr,
        &["the base holds no object"],
    );
    assert_has(
        &preview(&old, &["--fail-on-data-loss"]).expect(2).stderr,
        &["--base"],
    );
}

#[test]
fn fewer_clusters_lose_data_and_more_do_not() {
    let on = |number: usize| {
        placed_by(
            &json!({"policy": {"placementType": "PickN", "numberOfClusters": number}}),
            &[claim()],
        )
    };
    assert_has(
        &dangers(&on(2), &on(1), &[]),
        &["from 1 cluster", "PersistentVolumeClaim app/data"],
    );
    assert_has(&dangers(&on(2), &on(0), &[]), &["loses placement p"]);
    assert_eq!(
        dangers(&on(1), &on(2), &[]) + &dangers(&on(5), &on(3), &[]),
        "",
        "the fleet has three clusters"
    );
    assert_has(
        &compare(&on(1), &on(2), "text").stdout,
        &["it is to be on 2 clusters, and was on 1"],
    );
    assert_has(
        &preview(&on(4), &[]).expect(0).stderr,
        &["wants 4 clusters, and only 3 can have it"],
    );
}

#[test]
fn nothing_is_lost_under_report_diff_or_by_leaving_the_fleet() {
    let compared = json!({"strategy": {"applyStrategy": {"type": "ReportDiff"}}});
    let watching = placed_by(&compared, &[claim()]);
    assert_eq!(dangers(&watching, &placed_by(&compared, &[]), &[]), "");
    assert_has(
        &compare(&watching, &placed(&[claim()]), "text").stdout,
        &["leaves ReportDiff for ClientSideApply"],
    );

    let mut with_another = placed(&[claim(), member_cluster("west", json!({}))]);
    with_another.extend(read_documents(&repository().join("examples/clusters.yaml")).unwrap());
    assert_eq!(dangers(&with_another, &placed(&[claim()]), &[]), "");
    assert_has(
        &compare(&with_another, &placed(&[claim()]), "text").stdout,
        &["leaves the fleet keeps what it runs: west"],
    );
}

#[test]
fn a_move_destroys_data_only_under_kubefleets_layout() {
    let (old, new) = (
        placed(&[claim()]),
        placed(&[claim(), config_map("big", &"x".repeat(818_900))]),
    );
    assert_has(
        &dangers(&old, &new, &[]),
        &["app/data is replaced", "--layout=stable"],
    );
    assert_has(
        &dangers(&old, &new, &["--layout=kubefleet"]),
        &["app/data is replaced"],
    );
    assert_eq!(dangers(&old, &new, &["--layout=stable"]), "");
}

#[test]
fn what_is_kept_or_moves_to_another_placement_is_no_loss() {
    let kept = with(
        &claim(),
        "/metadata/annotations",
        json!({keys::KEEP: "true"}),
    );
    let settings = config_map("c", "1");
    let abandoning = json!({"strategy": {"deleteStrategy": {"propagationPolicy": "Abandon"}}});
    let named = |name: &str, take_over: &str| {
        let placement = with(
            &placement(None, whole_namespace(), json!({})),
            "/metadata/name",
            json!(name),
        );
        with(
            &placement,
            "/spec/strategy/applyStrategy/whenToTakeOver",
            json!(take_over),
        )
    };
    let by = |placements: &[&Value]| -> Vec<Value> {
        [namespace("app"), claim()]
            .into_iter()
            .chain(placements.iter().map(|placement| (*placement).clone()))
            .collect()
    };
    let (old, new, timid) = (
        named("p", "Always"),
        named("q", "Always"),
        named("q", "Never"),
    );
    let unplaced = |objects: &[Value]| [objects, &[namespace("app")]].concat();
    let autoscaler = |version: &str| {
        let spec = json!({"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "maxReplicas": 2});
        let metadata = json!({"name": "web", "namespace": "app"});
        let entry = json!({"apiVersion": version, "kind": "HorizontalPodAutoscaler", "metadata": metadata, "spec": spec});
        placed(&[envelope("wrap", &[entry])])
    };
    for (before, after, code, words) in [
        (
            placed(std::slice::from_ref(&kept)),
            placed(&[]),
            0,
            "kept, with no owner, on canary, north, south: PersistentVolumeClaim",
        ),
        (
            placed(&[kept.clone(), settings.clone()]),
            unplaced(std::slice::from_ref(&kept)),
            0,
            "Namespace app, PersistentVolumeClaim",
        ),
        (placed(&[claim()]), placed(&[kept]), 0, "fleet-workgen/keep"),
        (
            placed_by(&abandoning, &[claim()]),
            unplaced(&[claim()]),
            0,
            "since the placement abandons its objects",
        ),
        (
            placed_by(&abandoning, &[claim()]),
            placed_by(&abandoning, &[]),
            1,
            "app/data is removed",
        ),
        (by(&[&old, &new]), by(&[&new]), 0, "moves to placement q"),
        (by(&[&old]), by(&[&new]), 1, "Add it first"),
        (
            by(&[&old, &timid]),
            by(&[&timid]),
            1,
            "whenToTakeOver: Never",
        ),
        (
            autoscaler("autoscaling/v1"),
            autoscaler("autoscaling/v2"),
            0,
            "+apiVersion: autoscaling/v2",
        ),
    ] {
        let ran = compare_with(&before, &after, &[]).expect(code);
        assert_has(&(ran.stdout + &ran.stderr), &[words]);
    }
}
