use crate::{rendered, support::*};

fn queries(value: &Value, into: &mut Vec<String>) {
    into.extend(value["expr"].as_str().map(String::from));
    let children = value.as_array().into_iter().flatten().chain(
        value
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.values()),
    );
    children.for_each(|child| queries(child, into));
}

/// Each metric that a query names, with the labels that it matches or groups by.
fn metrics_in(query: &str) -> Vec<(&str, Vec<&str>)> {
    let grouped = query
        .split(" by (")
        .skip(1)
        .flat_map(|rest| rest.split(')').next().unwrap().split(", "));
    let grouped: Vec<_> = grouped.collect();
    let metric = |(at, _): (usize, _)| {
        let name = query[..at].rsplit(['(', ' ']).next().unwrap();
        let matched = query[at + 1..].split('}').next().unwrap().split(", ");
        // Prometheus adds these.
        let is_ours = |label: &&str| {
            !["job", "namespace", "pod"]
                .iter()
                .any(|added| label.starts_with(added))
        };
        (
            name,
            matched
                .chain(grouped.iter().copied())
                .filter(is_ours)
                .collect(),
        )
    };
    query.match_indices("{job=").map(metric).collect()
}

#[test]
fn the_dashboard_and_the_alerts_use_only_metrics_that_exist() {
    let mut found = Vec::new();
    for mode in ["active", "shadow"] {
        let all = format!(
            "--set=mode={mode},serviceMonitor.enabled=true,prometheusRule.enabled=true,grafanaDashboard.enabled=true"
        );
        let objects = rendered(&[&all]);
        let of_kind = |kind: &str| crate::of_kind(&objects, kind);
        assert_eq!(
            of_kind("ServiceMonitor")["spec"]["endpoints"][0]["port"],
            of_kind("Service")["spec"]["ports"][0]["name"]
        );
        for rule in of_kind("PrometheusRule")["spec"]["groups"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|group| group["rules"].as_array().unwrap())
        {
            assert!(
                rule["annotations"]["runbook"].is_string()
                    && rule["expr"]
                        .as_str()
                        .unwrap()
                        .contains("job=\"fleet-workgen\""),
                "{rule}"
            );
        }
        queries(of_kind("PrometheusRule"), &mut found);
        queries(
            &serde_json::from_str(
                of_kind("ConfigMap")["data"]["fleet-workgen.json"]
                    .as_str()
                    .unwrap(),
            )
            .unwrap(),
            &mut found,
        );
    }
    assert!(found.len() > 20);

    let rig = Rig::start(&["--leader-elect=true"]);
    rig.settle();
    let exposed = rig.generator.metrics();
    for query in &found {
        let metrics = metrics_in(query);
        assert!(!metrics.is_empty(), "{query}");
        for (name, labels) in metrics {
            let series: String = exposed
                .lines()
                .filter(|line| line.split(['{', ' ']).next() == Some(name))
                .collect();
            assert!(!series.is_empty(), "{name} of {query}");
            for label in labels {
                let (label, values) = label.split_once(['=', '!']).unwrap_or((label, ""));
                assert_has(&series, &[&format!("{label}=\"")]);
                // Error codes have a series only once they have occurred.
                let values = values
                    .trim_matches(['=', '~', '"'])
                    .split('|')
                    .filter(|_| label != "code");
                values.for_each(|value| assert_has(&series, &[value]));
            }
        }
    }
}
