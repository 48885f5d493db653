//! Each rule of `explain`, on a settled hub with one thing changed.

#![allow(clippy::unwrap_used, clippy::panic, reason = "these are tests")]

mod hub;

use serde_json::{Value, json};
use workgen_api::keys;
use workgen_inspect::explain::issue::State::{self, *};
use workgen_inspect::explain::wait::{Goal, Judgement, Judgement::*, Look, judge};
use workgen_testhub::{member::Report, objects::*};

use crate::hub::*;

/// A change, the state that it gives, what a wait makes of that, and words from the report.
type Case = (fn(&mut Hub), State, Judgement, &'static [&'static str]);

const FAILED: State = State::Failed;
const GIVES_UP: Judgement = Judgement::Failed;

#[track_caller]
fn check(cases: &[Case]) {
    let settled = Hub::settled();
    for (position, (change, state, judgement, words)) in cases.iter().enumerate() {
        let mut hub = settled.clone();
        change(&mut hub);
        let report = hub.explain();
        let text = format!("{} {:?}", report.summary.why, report.issues);
        assert_eq!(report.summary.state, *state, "case {position}: {text}");
        words.iter().for_each(|word| {
            assert!(
                text.contains(word),
                "case {position}: no {word:?} in {text}"
            )
        });
        let look = Look::One {
            placement: report.into(),
            cluster: None,
        };
        assert_eq!(
            judge(&look, Goal::default()).0,
            *judgement,
            "case {position}: {text}"
        );
    }
}

#[test]
fn the_hub() {
    fn stop_the_agent(hub: &mut Hub) {
        for cluster in ["east", "west"] {
            hub.member(cluster)["status"] = heard_at(LONG_AGO);
            let mut record = hub.member(cluster).clone();
            record["kind"] = "InternalMemberCluster".into();
            record["status"] = heard_at(NOW);
            hub.0.push(record);
        }
    }
    check(&[
        (|_| (), Healthy, Arrived, &["available everywhere"]),
        (
            stop_the_agent,
            Degraded,
            Moving,
            &["hub agent is down", "--context=CONTEXT-OF-THE-HUB get pods"],
        ),
        (
            |hub| hub.first("Dump")["isLeaderless"] = true.into(),
            Degraded,
            Moving,
            &["no fleet-workgen leads"],
        ),
        (
            |hub| {
                ["east", "west"]
                    .into_iter()
                    .for_each(|name| hub.member(name)["status"] = heard_at(LONG_AGO))
            },
            Degraded,
            Moving,
            &["every member is silent"],
        ),
    ]);
    let mut hub = Hub::settled();
    stop_the_agent(&mut hub);
    assert_eq!(hub.explain().issues.len(), 1, "no member is called silent");
    let mut hub = Hub::settled();
    hub.member("east")["metadata"]["deletionTimestamp"] = LONG_AGO.into();
    assert_eq!(hub.explain().hub[0].cause, "east can't leave the fleet");
}

#[test]
fn members() {
    check(&[
        (
            |hub| hub.member("east")["status"] = heard_at(LONG_AGO),
            Degraded,
            Moving,
            &["east is silent", "for 60m"],
        ),
        (
            |hub| set_condition(hub.member("east"), stated("Joined", "False")),
            Degraded,
            Moving,
            &["Joined=False"],
        ),
        (
            |hub| hub.member("east")["metadata"]["deletionTimestamp"] = NOW.into(),
            Degraded,
            Moving,
            &["is leaving"],
        ),
    ]);
}

#[test]
fn single_clusters() {
    fn take_west_off(hub: &mut Hub) {
        hub.remove_binding("west");
        hub.work("west")["metadata"]["deletionTimestamp"] = NOW.into();
    }
    fn untrack(hub: &mut Hub) {
        hub.report("west", Report::Untrackable);
        hub.work("west")["status"]["manifestConditions"][1]["conditions"][1]["reason"] =
            "NotTrackable".into();
    }
    check(&[
        (take_west_off, RollingOut, Moving, &["west still runs"]),
        (
            untrack,
            Healthy,
            Arrived,
            &["can't track the availability of ConfigMap app/c"],
        ),
        (
            |hub| hub.report("west", Report::Drifted),
            Healthy,
            Arrived,
            &["1 cluster with drifts"],
        ),
        (
            |hub| hub.work("west")["status"] = json!({}),
            RollingOut,
            Moving,
            &["has not reported Applied"],
        ),
        (
            |hub| hub.report("west", Report::NotAvailable),
            RollingOut,
            Moving,
            &["kubectl --context=CONTEXT-OF-west describe configmap c -n app"],
        ),
        (
            |hub| hub.fail("west", "ManifestApplyFailed", "data: field is immutable"),
            FAILED,
            GIVES_UP,
            &["kubectl --context=CONTEXT-OF-west delete configmap c -n app"],
        ),
        (
            |hub| {
                hub.fail(
                    "west",
                    "FailedToTakeOver",
                    "[{Kind:AppliedWork Name:other-work UID:1}]",
                )
            },
            FAILED,
            GIVES_UP,
            &[
                "The Work other-work holds it",
                "Take the object out of this placement",
            ],
        ),
        (
            |hub| hub.fail("west", "ManifestApplyFailed", "exceeded quota"),
            FAILED,
            Moving,
            &["ResourceQuota"],
        ),
        (
            |hub| {
                hub.work("west")["spec"]["workload"]["manifests"][1]["data"]["k"] = "edited".into()
            },
            Degraded,
            GIVES_UP,
            &["a mismatch on west", "repair shop"],
        ),
        (
            |hub| hub.0.retain(|object| object["metadata"]["name"] != "west"),
            FAILED,
            GIVES_UP,
            &["cluster missing"],
        ),
        (
            |hub| hub.add_override(json!({"name": "shop"}), "/absent/k"),
            Degraded,
            GIVES_UP,
            &["the next rollout will fail on east, west"],
        ),
    ]);
}

#[test]
fn rolling_updates() {
    fn pick(hub: &mut Hub, clusters: usize) {
        hub.placement()["spec"]["policy"] =
            json!({"placementType": "PickN", "numberOfClusters": clusters});
    }
    /// Only west is left, unscheduled and failed.
    fn strand(hub: &mut Hub) {
        hub.remove_binding("east");
        hub.binding("west")["spec"]["state"] = "Unscheduled".into();
        hub.report("west", Report::ApplyFailed);
    }
    fn allow_one(hub: &mut Hub) {
        hub.placement()["spec"]["strategy"] = json!({"rollingUpdate": {"maxUnavailable": 1}});
    }
    fn want_three(hub: &mut Hub) {
        pick(hub, 3);
        set_condition(
            hub.placement(),
            stated("ClusterResourcePlacementScheduled", "False"),
        );
        hub.hold_back_a_revision();
    }
    check(&[
        (
            Hub::hold_back_a_revision,
            RollingOut,
            Moving,
            &["has yet to update or remove 2 clusters"],
        ),
        (
            want_three,
            Stuck,
            GIVES_UP,
            &[
                "can never start",
                "wants 3 clusters and has 2",
                "maxUnavailable to 2",
            ],
        ),
        (
            strand,
            Stuck,
            GIVES_UP,
            &["never removes west", "delete clusterresourcebindings"],
        ),
        (
            |hub| {
                strand(hub);
                pick(hub, 0)
            },
            Stuck,
            GIVES_UP,
            &["never removes west"],
        ),
        (
            |hub| {
                strand(hub);
                pick(hub, 0);
                allow_one(hub)
            },
            RollingOut,
            Moving,
            &["update or remove 1 cluster"],
        ),
        (
            |hub| hub.placement()["metadata"]["deletionTimestamp"] = NOW.into(),
            RollingOut,
            Moving,
            &["being deleted"],
        ),
        (
            |hub| {
                set_condition(
                    hub.placement(),
                    stated("ClusterResourcePlacementAvailable", "False"),
                )
            },
            RollingOut,
            Moving,
            &["the placement still says"],
        ),
    ]);
}

#[test]
fn staged_runs() {
    fn approval(generation: Value) -> Option<Value> {
        Some(condition("Approved", "True", "Approved", &generation))
    }
    fn edit_after_a_run(hub: &mut Hub) {
        hub.add_run("Succeeded", "True");
        hub.edit_config_map(A_MOMENT_AGO);
    }
    check(&[
        (
            |hub| {
                hub.make_external();
                hub.hold_back_a_revision()
            },
            Waiting,
            Idle,
            &["no staged update run names it"],
        ),
        (
            |hub| _ = hub.add_run("Succeeded", "True"),
            Healthy,
            Arrived,
            &[],
        ),
        (
            |hub| _ = hub.add_run("Progressing", "True"),
            RollingOut,
            Moving,
            &["is at stage canary"],
        ),
        (
            |hub| _ = hub.add_run("Succeeded", "False"),
            FAILED,
            GIVES_UP,
            &["failed for good"],
        ),
        (
            |hub| _ = hub.add_run("Initialized", "False"),
            FAILED,
            GIVES_UP,
            &["failed for good"],
        ),
        (
            |hub| hub.add_run("Progressing", "False")["spec"]["state"] = "Stop".into(),
            Waiting,
            Moving,
            &["is stopped"],
        ),
        (
            |hub| {
                hub.add_run("Succeeded", "True");
                hub.hold_back_a_revision()
            },
            Waiting,
            Idle,
            &["left out 2"],
        ),
        (
            |hub| hub.await_approval(None),
            Waiting,
            Moving,
            &["the approval ask, after stage canary", "fleet approve"],
        ),
        (
            |hub| hub.await_approval(approval(json!(1))),
            RollingOut,
            Moving,
            &["Wait for the run"],
        ),
        (
            |hub| hub.await_approval(approval(Value::Null)),
            Waiting,
            Moving,
            &["ignores", "--subresource=status"],
        ),
        (
            edit_after_a_run,
            Waiting,
            Idle,
            &[
                "no update run brings ConfigMap app/c (changed)",
                "create -f -",
            ],
        ),
        (
            |hub| {
                edit_after_a_run(hub);
                hub.make_v0_3_1()
            },
            Waiting,
            Idle,
            &["trial=$(", "--for=condition=Initialized", "&& sleep 16 &&"],
        ),
    ]);
}

#[test]
fn what_the_hub_holds_now() {
    fn withhold_config_maps(hub: &mut Hub) {
        let selection = hub.first("Selection");
        selection["objects"].as_array_mut().unwrap().pop();
        selection["unread"] = json!([{"group": "", "version": "v1", "kind": "ConfigMap", "namespace": "app", "name": ""}]);
    }
    check(&[
        (
            |hub| hub.edit_config_map(A_MOMENT_AGO),
            RollingOut,
            Moving,
            &["app/c (changed)", A_MOMENT_AGO],
        ),
        (
            |hub| hub.edit_config_map("2126-01-01T00:30:00Z"),
            Waiting,
            Idle,
            &["has not noticed", "revisionHistoryLimit"],
        ),
        (
            |hub| {
                _ = hub.first("Selection")["objects"]
                    .as_array_mut()
                    .unwrap()
                    .pop()
            },
            RollingOut,
            Moving,
            &["(removed)"],
        ),
        (
            |hub| hub.add_override(json!({"name": "shop"}), "/data/k"),
            RollingOut,
            Moving,
            &["app/zeal"],
        ),
        (
            |hub| hub.add_override(json!({"name": "other"}), "/data/k"),
            Healthy,
            Arrived,
            &[],
        ),
        (
            |hub| hub.add_override(Value::Null, "/data/k"),
            Waiting,
            Idle,
            &["2 clusters", "spec.placement", " annotate "],
        ),
        (
            |hub| {
                hub.make_external();
                hub.add_override(json!({"name": "shop"}), "/data/k")
            },
            Waiting,
            Idle,
            &["it takes an update run", "app/zeal"],
        ),
        (
            |hub| {
                hub.placement()["spec"]["strategy"] =
                    json!({"applyStrategy": {"type": "ReportDiff"}})
            },
            RollingOut,
            Moving,
            &["the new apply strategy (ReportDiff)"],
        ),
        (
            withhold_config_maps,
            Degraded,
            GIVES_UP,
            &["you may not read its objects of kind ConfigMap"],
        ),
    ]);
}

#[test]
fn scheduling_and_selection() {
    fn refuse(hub: &mut Hub, reason: &str) {
        set_condition(
            hub.placement(),
            condition(
                "ClusterResourcePlacementScheduled",
                "False",
                reason,
                &json!(1),
            ),
        );
    }
    fn join_north(hub: &mut Hub) {
        hub.0.push(member_cluster("north", json!({})));
        set_condition(hub.member("north"), stated("Joined", "True"));
    }
    fn select_more(hub: &mut Hub) {
        let selector = json!({"group": "", "version": "v1", "kind": "Namespace", "name": "tpyo"});
        hub.placement()["spec"]["resourceSelectors"]
            .as_array_mut()
            .unwrap()
            .push(selector);
    }
    check(&[
        (
            |hub| refuse(hub, "InvalidResourceSelectors"),
            FAILED,
            GIVES_UP,
            &["(Namespace app) are invalid"],
        ),
        (
            |hub| refuse(hub, "SchedulingPolicyUnfulfilled"),
            Degraded,
            Moving,
            &["its policy is not met"],
        ),
        (
            |hub| hub.placement()["metadata"]["generation"] = 2.into(),
            RollingOut,
            Moving,
            &["has not scheduled"],
        ),
        (
            join_north,
            RollingOut,
            Moving,
            &["has yet to bind 1 cluster"],
        ),
        (
            |hub| {
                hub.remove_binding("east");
                hub.remove_binding("west")
            },
            Degraded,
            Moving,
            &["on no cluster"],
        ),
        (
            select_more,
            Degraded,
            Moving,
            &["nothing matches its selector of Namespace tpyo"],
        ),
    ]);
}

#[test]
fn a_hold() {
    fn hold(hub: &mut Hub) {
        hub.member("west")["metadata"]["annotations"] = json!({keys::HOLD: "an audit"});
    }
    check(&[
        (hold, Healthy, Arrived, &[]),
        (
            |hub| {
                hold(hub);
                hub.work("west")["metadata"]["labels"][keys::STAMP_INDEX] = "9".into();
                hub.work("west")["spec"]["workload"] = json!({});
            },
            Waiting,
            Idle,
            &[
                "west is held",
                "an audit",
                "the change to shop-0-snapshot",
                "fleet-workgen/hold-",
            ],
        ),
        (
            |hub| {
                hold(hub);
                hub.binding("west")["metadata"]["finalizers"] = json!([keys::FINALIZER]);
                hub.binding("west")["metadata"]["deletionTimestamp"] = NOW.into();
            },
            Waiting,
            Idle,
            &["west is held", "the placement's removal waits"],
        ),
    ]);
}
