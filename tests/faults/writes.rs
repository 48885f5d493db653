use std::time::Duration;

use crate::{for_both_kinds, support::*};

for_both_kinds!(
    conflict_409,
    not_found_on_a_put_or_a_delete,
    throttled_429_with_retry_after,
    server_error_500,
    reply_lost_after_its_write_was_stored,
    member_namespace_missing,
    member_namespace_terminating,
);

const THREE_WRITES: [&str; 3] = ["update binding", "create work", "update status"];

fn conflict_409(case: Case) {
    let faults = ["bindings/", "/works", "/status"]
        .map(|path| case.fault("PUT POST", path, Fault::Answer(409), 2));
    case.place(&parts(&["a"]));
    assert_eq!(faults.map(|fault| fault.hits().len()), [2; 3]);
    assert_eq!(case.new_writes(), THREE_WRITES, "no conflict is published");
}

fn not_found_on_a_put_or_a_delete(case: Case) {
    case.place(&parts(&["a", "b"]));
    case.new_writes();
    for (method, suffix, index, values) in [
        ("PUT", "work", 1, &["c", "b"][..]),
        ("DELETE", "0", 2, &["c"]),
    ] {
        let held = case.fault(method, &case.work_path(suffix), Fault::Hold, 1);
        case.roll_out(index, &parts(values));
        held.wait_for_hits(1).unwrap();
        case.hub.delete(&case.work_path(suffix)).unwrap();
        drop(held);
        eventually(|| case.reasons().contains("AllWorkSynced"), true);
        assert_eq!(
            case.new_writes()
                .iter()
                .filter(|write| write.contains("status"))
                .count(),
            1
        );
    }
    assert_eq!(case.values(), ["c"]);
}

fn throttled_429_with_retry_after(case: Case) {
    let throttled =
        ["/works", "/status"].map(|path| case.fault("PUT POST", path, Fault::Throttle(1), 2));
    case.place(&parts(&["a"]));
    for hits in throttled.map(|fault| fault.hits()) {
        assert!(hits[1] - hits[0] >= Duration::from_secs(1));
    }
    assert!(case.events().is_empty());
}

fn server_error_500(case: Case) {
    let _faults =
        ["/works", "/status"].map(|path| case.fault("PUT POST", path, Fault::Answer(500), 2));
    case.place(&parts(&["a"]));
    assert_eq!(
        case.new_writes(),
        THREE_WRITES,
        "a short fault shows in no status"
    );
}

fn reply_lost_after_its_write_was_stored(case: Case) {
    let lost = ["bindings/", "/works", "/status"]
        .map(|path| case.fault("PUT POST", path, Fault::LoseReply, 1));
    case.place(&parts(&["a"]));
    assert_eq!(case.new_writes(), THREE_WRITES, "nothing is sent twice");
    assert_eq!(lost.map(|fault| fault.hits().len()), [1; 3]);
}

#[test]
fn hung_request() {
    let (case, other) = (shared().case(Scope::Cluster), shared().case(Scope::Cluster));
    let hung = case.fault("POST", "/works", Fault::Hold, 1);
    case.publish(0, &parts(&["a"]));
    case.bind(json!({}));
    hung.wait_for_hits(1).unwrap();
    other.place(&parts(&["a"]));
    case.expect(WAITING);
    drop(hung);
    case.expect(IN_PROGRESS);
    assert!(case.events().is_empty());
}

/// Binds to a cluster that has no member namespace, and returns the name that it lacks.
fn without_namespace(case: &Case) -> String {
    let cluster = format!("{}-bare", case.name);
    case.hub
        .create(&member_cluster(&cluster, json!({})))
        .unwrap();
    case.publish(0, &parts(&["a"]));
    case.bind(json!({"targetCluster": cluster}));
    keys::member_namespace(&cluster)
}

fn member_namespace_missing(case: Case) {
    let missing = without_namespace(&case);
    case.expect_message(SYNC_FAILED, &format!("{missing} does not exist"));
    case.hub.create(&namespace(&missing)).unwrap();
    case.expect(IN_PROGRESS);
}

fn member_namespace_terminating(case: Case) {
    let path = format!("/api/v1/namespaces/{}", case.member_namespace());
    case.hub.delete(&path).unwrap();
    case.wait_until_works_are_refused(403);
    case.publish(0, &parts(&["a"]));
    case.bind(json!({}));
    case.expect_message(SYNC_FAILED, "the namespace is terminating");
    case.hub.delete(&case.path()).unwrap();
    eventually(|| case.is_gone(), true);
}
