//! The rules for staged updates, disruption budgets and evictions.

use serde_json::Value;
use workgen_core::{ObjectId, json::text_at};

use super::rules::{Rules, has, items, percentage};

pub fn check_strategy(rules: &mut Rules, spec: &Value) {
    for (stage, position) in items(&spec["stages"]).iter().zip(1..) {
        let name = text_at(stage, "/name");
        let mut refuse =
            |is_broken, rule: &str| rules.refuse(is_broken, format!("in stage {position}, {rule}"));
        let is_plain = name
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
        refuse(
            !is_plain || !(1..=63).contains(&name.len()),
            "the name takes up to 63 lower-case letters and digits",
        );
        let at_once = match &stage["maxConcurrency"] {
            Value::String(text) => percentage(text).map(i64::from),
            count => Some(count.as_i64().unwrap_or(1)),
        };
        refuse(
            at_once < Some(1),
            "maxConcurrency must be a count from 1, or a percentage from 1% to 100%",
        );
        let (before, after) = (
            items(&stage["beforeStageTasks"]),
            items(&stage["afterStageTasks"]),
        );
        refuse(
            before.iter().any(|task| task["type"] == "TimedWait"),
            "a TimedWait can come only after the stage",
        );
        for task in before.iter().chain(after) {
            refuse(
                task["type"] == "Approval" && has(task, "waitTime"),
                "an Approval takes no waitTime",
            );
            refuse(
                task["type"] == "TimedWait" && !has(task, "waitTime"),
                "a TimedWait needs a waitTime",
            );
        }
        after
            .iter()
            .filter_map(|task| task["waitTime"].as_str())
            .for_each(|time| check_wait(rules, position, time));
    }
}

fn check_wait(rules: &mut Rules, stage: usize, time: &str) {
    const UNITS: [char; 3] = ['s', 'm', 'h'];
    let is_amount = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_digit()) && part.parse::<f64>().is_ok()
    };
    let is_sound = time
        .strip_suffix(UNITS)
        .is_some_and(|parts| parts.split(UNITS).all(is_amount));
    // v0.3.1 looks only at the first character and at the last two.
    let ends_well = time
        .strip_suffix(UNITS)
        .is_some_and(|rest| rest.ends_with(|last: char| last.is_ascii_digit()));
    let rule = format!("in stage {stage}, waitTime must be a time such as 90s, 10m or 1h30m");
    if time.starts_with('0') || ends_well {
        rules.newer_refuses(!is_sound, rule)
    } else {
        rules.refuse(true, rule)
    }
}

pub fn check_run(rules: &mut Rules, id: &ObjectId, spec: &Value, earlier: Option<&Value>) {
    rules.refuse(
        id.name.len() > 63 && id.version != "v1alpha1",
        "its name takes up to 63 characters",
    );
    rules.check_unchanged(
        spec,
        earlier,
        &[
            "placementName",
            "resourceSnapshotIndex",
            "stagedRolloutStrategyName",
        ],
    );
    let state = |spec: &Value| spec["state"].as_str().unwrap_or("Initialize").to_owned();
    if let Some((was, is)) = earlier.map(|earlier| (state(earlier), state(spec))) {
        let is_backwards = matches!(
            (was.as_str(), is.as_str()),
            ("Initialize", "Stop") | ("Run" | "Stop", "Initialize")
        );
        rules.refuse(
            is_backwards,
            format!("spec.state can't go from {was} to {is}"),
        );
    }
}

/// `placement_type` is that of the placement of the same name.
pub fn check_budget(rules: &mut Rules, spec: &Value, placement_type: Option<String>) {
    let (most, least) = (&spec["maxUnavailable"], &spec["minAvailable"]);
    rules.refuse(
        !most.is_null() && !least.is_null(),
        "it takes maxUnavailable or minAvailable, and not both",
    );
    for (field, amount) in [("maxUnavailable", most), ("minAvailable", least)] {
        let is_valid = amount
            .as_str()
            .map_or(amount.as_i64().is_none_or(|count| count >= 0), |text| {
                percentage(text).is_some()
            });
        rules.refuse(
            !is_valid,
            format!("spec.{field} must be a count without quotes, or a percentage up to 100%"),
        );
    }
    rules.webhook_refuses(
        placement_type.is_some_and(|type_| type_ == "PickAll")
            && (!most.is_null() || least.is_string()),
        "its placement is PickAll, for which a budget can only be minAvailable as a count",
    );
}

pub fn check_eviction(
    rules: &mut Rules,
    spec: &Value,
    earlier: Option<&Value>,
    placement_type: Option<String>,
) {
    rules.check_unchanged(spec, earlier, &["placementName", "clusterName"]);
    let is_fixed = placement_type.is_some_and(|type_| type_ == "PickFixed");
    rules.webhook_refuses(
        earlier.is_none() && is_fixed,
        "a PickFixed placement can't be evicted; take the cluster off its list",
    );
}
