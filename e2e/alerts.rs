//! The chart's alerts under `promtool test rules`: in each situation exactly the right ones fire.

use std::collections::{BTreeMap, BTreeSet};

use crate::{of_kind, rendered, support::*};

const MINUTES: usize = 70;

/// A series' name with its own labels, and its value in each minute.
type Series = BTreeMap<&'static str, String>;

fn steady(value: u32) -> String {
    format!("{value}+0x{MINUTES}")
}

fn rising(each_minute: u32) -> String {
    format!("0+{each_minute}x{MINUTES}")
}

fn healthy_but<const N: usize>(changes: [(&'static str, String); N]) -> Series {
    let healthy = [
        ("workgen_ready", steady(1)),
        ("workgen_leader", steady(1)),
        ("process_start_time_seconds", steady(1000)),
        (r#"workgen_watch_up kind="Work""#, steady(1)),
        (r#"workgen_not_serving reason="lease""#, steady(0)),
        ("workgen_bindings_overdue", steady(0)),
        ("workgen_second_writer_changes_total", steady(3)),
        ("workgen_queue_oldest_seconds", steady(20)),
        (
            r#"workgen_bindings reason="AllWorkAreAvailable""#,
            steady(500),
        ),
        (
            r#"workgen_api_requests_total verb="update",kind="Lease",code="200""#,
            rising(60),
        ),
        (
            r#"workgen_api_requests_total verb="watch",kind="Work",code="200""#,
            rising(32),
        ),
        (
            r#"workgen_api_requests_total verb="list",kind="Work",code="200""#,
            rising(6),
        ),
    ];
    healthy.into_iter().chain(changes).collect()
}

/// Each attempt is scraped once while it waits for a silent API server. Then the pod backs off.
fn crash_loop() -> Series {
    let attempts = |value: fn(usize) -> usize| {
        (0..MINUTES / 5)
            .map(|n| format!("{} stale _ _ _ ", value(n)))
            .collect()
    };
    let series = [
        ("workgen_leader", attempts(|_| 0)),
        ("workgen_ready", attempts(|_| 0)),
        ("process_start_time_seconds", attempts(|n| n * 300)),
    ];
    series.into()
}

fn situations(mode: &str) -> Vec<(Series, &'static [&'static str])> {
    if mode == "shadow" {
        let differs = (r#"workgen_shadow_findings finding="mismatched""#, steady(1));
        return vec![
            (healthy_but([("workgen_leader", steady(0))]), &[]),
            (healthy_but([differs]), &["ShadowDiffers"]),
            (crash_loop(), &["NotServing", "Restarting"]),
        ];
    }
    let failing_writes = r#"workgen_api_requests_total verb="update",kind="Work",code="500""#;
    let conflicts = r#"workgen_api_requests_total verb="update",kind="Work",code="409""#;
    vec![
        (healthy_but([(conflicts, rising(50))]), &[]),
        (Series::new(), &["Down", "NotServing", "NoLeader"]),
        (crash_loop(), &["NotServing", "NoLeader", "Restarting"]),
        (healthy_but([("workgen_leader", steady(0))]), &["NoLeader"]),
        (
            healthy_but([(r#"workgen_not_serving reason="lease""#, steady(1))]),
            &["ReplicaNotServing"],
        ),
        (
            healthy_but([(r#"workgen_watch_up kind="Work""#, steady(0))]),
            &["WatchDown"],
        ),
        (
            healthy_but([
                (failing_writes, rising(2)),
                ("workgen_bindings_overdue", steady(1)),
            ]),
            &["RequestsFailing", "BindingsNotServed"],
        ),
        (
            healthy_but([("workgen_second_writer_changes_total", rising(1))]),
            &["SecondWriter"],
        ),
        (
            healthy_but([("workgen_queue_oldest_seconds", rising(60))]),
            &["QueueStalled"],
        ),
        (
            healthy_but([(r#"workgen_bindings reason="SyncWorkFailed""#, steady(1))]),
            &["BindingsFailing"],
        ),
        (
            healthy_but([(r#"workgen_bindings reason="ApplyInProgress""#, steady(1))]),
            &["BindingsNotReady"],
        ),
        (
            healthy_but([("workgen_envelope_pin_contradicted", steady(1))]),
            &["EnvelopeModeContradicted"],
        ),
        (
            healthy_but([("workgen_bindings_in_wrong_mode", steady(2))]),
            &["EnvelopeModeContradicted"],
        ),
        (
            healthy_but([("workgen_mismatched_works", steady(1))]),
            &["WorksMismatched"],
        ),
        (
            healthy_but([("workgen_held_oldest_seconds", steady(86_000))]),
            &[],
        ),
        (
            healthy_but([("workgen_held_oldest_seconds", steady(87_000))]),
            &["ChangeHeldForADay"],
        ),
    ]
}

fn input(series: &Series, namespace: &str) -> Vec<Value> {
    let one = |(series, values): (&&str, &String)| {
        let (name, labels) = series.split_once(' ').unwrap_or((series, ""));
        let series =
            format!(r#"{name}{{job="fleet-workgen",namespace="{namespace}",pod="a",{labels}}}"#);
        json!({"series": series, "values": values.trim()})
    };
    series.iter().map(one).collect()
}

fn test_of(series: &Series, firing: &[&str]) -> Value {
    let sample = |name| {
        let labels = format!(
            r#"{{alertname="Workgen{name}",job="fleet-workgen",namespace="fleet-system"}}"#
        );
        json!({"labels": labels, "value": 1})
    };
    let check = json!({
        "expr": r#"count by (alertname, job, namespace) (ALERTS{alertstate="firing"})"#,
        "eval_time": format!("{}m", MINUTES - 2),
        "exp_samples": firing.iter().map(sample).collect::<Vec<_>>(),
    });
    // A healthy release of the same name in another namespace must hide nothing.
    let input = [
        input(series, "fleet-system"),
        input(&healthy_but([]), "other"),
    ]
    .concat();
    json!({"interval": "1m", "input_series": input, "promql_expr_test": [check]})
}

fn rules(values: &str) -> Value {
    let objects = rendered(&[
        "--namespace=fleet-system",
        &format!("--set=prometheusRule.enabled=true,{values}"),
    ]);
    of_kind(&objects, "PrometheusRule")["spec"].clone()
}

fn names(rules: &Value) -> BTreeSet<String> {
    let rules = rules["groups"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|group| group["rules"].as_array().unwrap());
    rules
        .map(|rule| rule["alert"].as_str().unwrap().into())
        .collect()
}

#[test]
fn each_situation_fires_its_alerts_and_no_others() {
    let (mut all, mut fired) = (BTreeSet::new(), BTreeSet::new());
    for mode in ["active", "shadow"] {
        let (rules, situations) = (rules(&format!("mode={mode}")), situations(mode));
        let tests: Vec<_> = situations
            .iter()
            .map(|(series, firing)| test_of(series, firing))
            .collect();
        let folder = tempfile::tempdir().unwrap();
        for (name, json) in [
            ("rules.json", &rules),
            (
                "tests.json",
                &json!({"rule_files": ["rules.json"], "tests": tests}),
            ),
        ] {
            std::fs::write(folder.path().join(name), json.to_string()).unwrap();
        }
        let mut promtool = std::process::Command::new(tool("promtool").unwrap());
        output_of(
            promtool
                .current_dir(&folder)
                .args(["test", "rules", "tests.json"]),
            b"",
        )
        .expect(0);
        all.extend(names(&rules));
        fired.extend(
            situations
                .iter()
                .flat_map(|(_, firing)| *firing)
                .map(|name| format!("Workgen{name}")),
        );
    }
    assert_eq!(fired, all);
}

#[test]
fn an_alert_can_be_turned_off() {
    let (all, fewer) = (
        names(&rules("mode=active")),
        names(&rules("prometheusRule.disabledAlerts={WorkgenDown}")),
    );
    assert_eq!(all.difference(&fewer).collect::<Vec<_>>(), ["WorkgenDown"]);
}
