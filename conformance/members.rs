//! Members that leave the fleet.

use crate::{fleet::*, on_both_versions, samples::*, support::*};

on_both_versions!(a_member_leaves_healthy_or_by_force_and_keeps_its_objects);

fn a_member_leaves_healthy_or_by_force_and_keeps_its_objects(version: Version) {
    let (mut fleet, app) = (Fleet::served(version), App::new("staying"));
    let before = app.place(&fleet, &[app.enveloped().1]);
    // The hub agent gives up on a silent member after its --force-delete-wait-time.
    fleet.members[1].agent = None;
    for member in &fleet.members {
        fleet.hub.delete(&member.path()).unwrap();
    }
    for member in &fleet.members {
        eventually(|| fleet.hub.find(&member.path()).unwrap(), None);
    }
    eventually(
        || (fleet.works().len(), fleet.bindings(app.name).len()),
        (0, 0),
    );
    assert_eq!(fleet.uids(app.name), before);
}
