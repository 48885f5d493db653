//! The words for each remedy. A command for the hub is a whole line, so that it can be pasted.

use serde_json::{Value, json};
use workgen_api::{Family, keys};
use workgen_core::{Key, ObjectId};

use super::command::{
    HubAccess, fleet_arguments, namespace_flag, object_arguments, on_member, quoted,
};
use crate::explain::remedy::{Advice, HubCommand, LeadTime, MemberCommand, Remedy};
use crate::facts::cluster::Stage;

impl Remedy {
    pub fn in_words(&self, hub: &HubAccess) -> String {
        match self {
            Self::OnHub(command) => for_the_hub(command, hub),
            Self::OnMember {
                cluster,
                object,
                command,
            } => for_a_member(cluster, object, *command),
            Self::Advice(advice) => advise(advice),
        }
    }
}

fn for_the_hub(command: &HubCommand, hub: &HubAccess) -> String {
    let patch = |family, key, flags: &str, patch: Value| {
        let object = fleet_arguments(family, key);
        hub.kubectl(&format!(
            "patch {object}{flags} --type=merge -p {}",
            quoted(&patch.to_string())
        ))
    };
    match command {
        HubCommand::ListAgentPods => format!(
            "Check its pod and its log: {}",
            hub.kubectl("get pods -n fleet-system")
        ),
        HubCommand::ListWorksOfLeaving { cluster } => format!(
            "Its member agent must confirm that it has left, or KubeFleet must give up on it. Then its Works must \
             go: {}",
            hub.kubectl(&format!("get works -n {}", keys::member_namespace(cluster)))
        ),
        HubCommand::DeleteBinding(key) => {
            hub.kubectl(&format!("delete {}", fleet_arguments(Family::Binding, key)))
        }
        HubCommand::ChangeHistoryLimit { placement, limit } => patch(
            Family::Placement,
            placement,
            "",
            json!({"spec": {"revisionHistoryLimit": limit}}),
        ),
        HubCommand::Touch { object, now } => hub.kubectl(&format!(
            "annotate {} --overwrite fleet-workgen/rollout={now:.0}",
            object_arguments(object)
        )),
        HubCommand::CreateRun {
            placement,
            strategy,
            lead_time,
        } => create_run(placement, strategy, lead_time.as_ref(), hub),
        HubCommand::LiftHold { cluster } => {
            let member = fleet_arguments(Family::Member, &Key::new("", cluster));
            format!(
                "{}  # once the reason has passed",
                hub.kubectl(&format!("annotate {member} {}-", keys::HOLD))
            )
        }
        HubCommand::StartRun(run) => patch(
            Family::UpdateRun,
            run,
            "",
            json!({"spec": {"state": "Run"}}),
        ),
        HubCommand::Approve { request, is_v0_3 } => approve(request, *is_v0_3, hub),
        HubCommand::ApproveAgain {
            request,
            generation,
            now,
        } => {
            let approved = json!({
                "type": "Approved", "status": "True", "reason": "Approved", "message": "",
                "observedGeneration": generation, "lastTransitionTime": format!("{now:.0}"),
            });
            patch(
                Family::Approval,
                request,
                " --subresource=status",
                json!({"status": {"conditions": [approved]}}),
            )
        }
        // With another stamp the Work is out of date, and is written again.
        HubCommand::Repair { work, placement } => format!(
            "{} {} --overwrite {}={}  # or, for all of them, `{}`. {}",
            hub.kubectl("annotate"),
            fleet_arguments(Family::Work, work),
            keys::STAMP_SNAPSHOT,
            keys::REPAIR,
            hub.workgen(&format!("repair {placement}")),
            keys::GUARD_RAIL
        ),
    }
}

fn create_run(
    placement: &Key,
    strategy: &str,
    lead_time: Option<&LeadTime>,
    hub: &HubAccess,
) -> String {
    let create = |state, flags: &str| {
        let run = quoted(&new_run(placement, strategy, state).to_string());
        format!(
            "echo {run} | {}",
            hub.kubectl(&format!("create -f -{flags}"))
        )
    };
    let Some(LeadTime {
        needs_trial_run,
        seconds,
    }) = lead_time
    else {
        return create("Run", "");
    };
    let mut steps = Vec::new();
    if *needs_trial_run {
        let namespace = namespace_flag(placement);
        steps.push(format!("trial=$({})", create("Initialize", " -o name")));
        steps.push(hub.kubectl(&format!(
            "wait --for=condition=Initialized{namespace} $trial"
        )));
        steps.push(hub.kubectl(&format!("delete{namespace} $trial")));
    }
    steps.extend([format!("sleep {seconds}"), create("Run", "")]);
    format!(
        "{}  # a run that came sooner would ship the revision from before the change",
        steps.join(" && ")
    )
}

fn new_run(placement: &Key, strategy: &str, state: &str) -> Value {
    let kind = Family::UpdateRun.kind(placement.is_namespaced());
    let mut run = json!({
        "apiVersion": kind.api_version(),
        "kind": kind.name(),
        "metadata": {"generateName": format!("{}-", placement.name())},
        "spec": {"placementName": placement.name(), "stagedRolloutStrategyName": strategy, "state": state},
    });
    if placement.is_namespaced() {
        run["metadata"]["namespace"] = placement.namespace().into();
    }
    run
}

/// KubeFleet's plugin spelled its flag otherwise up to v0.3.1.
fn approve(request: &Key, is_v0_3: Option<bool>, hub: &HubAccess) -> String {
    let kind = Family::Approval
        .kind(request.is_namespaced())
        .name()
        .to_lowercase();
    let arguments = format!(
        "approve {kind} --name {}{}",
        quoted(request.name()),
        namespace_flag(request)
    );
    let older = hub.fleet_plugin(&arguments, "--hubClusterContext");
    let newer = hub.fleet_plugin(&arguments, "--hub-cluster-context");
    match is_v0_3 {
        Some(true) => older,
        Some(false) => newer,
        None => format!("{newer} || {older}"),
    }
}

fn for_a_member(cluster: &str, object: &ObjectId, command: MemberCommand) -> String {
    let object = object_arguments(object);
    let see_owner = on_member(
        cluster,
        &format!("get {object} -o jsonpath='{{.metadata.ownerReferences}}'"),
    );
    match command {
        MemberCommand::Describe => format!(
            "If it will never be ready, roll out a corrected revision. Look at it on the member: {}",
            on_member(cluster, &format!("describe {object}"))
        ),
        MemberCommand::FindOwningWork => format!(
            "Another Work holds it. If that is another placement's, take the object out of this one. If it is this \
             placement's, as after a member has rejoined, remove that ownerReference. See it on the member: \
             {see_owner}"
        ),
        MemberCommand::FindOwnerToAdoptFrom => format!(
            "The strategy lets the member take nothing over. To adopt the object as it is, even from an AppliedWork \
             that a rejoined member has kept, set whenToTakeOver to IfNoDiff or Always. See its owner on the \
             member: {see_owner}"
        ),
        MemberCommand::DeleteImmutable => format!(
            "The field can't change in place. Undo the change on the hub, or delete the object on the member, which \
             then creates it anew and loses what it held: {}",
            on_member(cluster, &format!("delete {object}"))
        ),
    }
}

fn advise(advice: &Advice) -> String {
    use Advice::*;
    match advice {
        ForStage(stage) => for_stage(*stage).into(),
        CheckHubAgent => "If this lasts, check KubeFleet's hub agent.".into(),
        CheckController => {
            "Check the pods and the log of fleet-workgen. To lift the fence, see docs/adopting.md.".into()
        }
        CheckMemberAgent { cluster } => format!("Check that the member agent on {cluster} runs, and reaches the hub."),
        CheckLeavingMember => "If this lasts, check its member agent, which must confirm that it has left.".into(),
        CheckFinalizers => "If this lasts, look at its bindings' finalizers.".into(),
        FixFirst { cluster } => format!("Fix {cluster} first: see --cluster {cluster}."),
        RaiseMaxUnavailable { to } => {
            format!("Ask for no more clusters than there are, add one, or raise maxUnavailable to {to}.")
        }
        FixOverride => "Fix the override before it reaches a cluster; `preview` tries a fix offline.".into(),
        RemoveNamedCause => "Remove the cause that it names.".into(),
        UnpinMode => {
            "Leave the mode to the hub: unset envelopeOverrides in the chart. Then roll out a new revision.".into()
        }
        AvoidMove => "Change the revision, or consent, before it is rolled out.".into(),
        OfController(words) => words.clone(),

        SelectOnce { work } => format!(
            "The Work {work} holds it, and only one Work can. Take the object out of this placement. To share a \
             namespace, let one placement select it, and put the rest into ResourcePlacements."
        ),
        AdoptOrAgree => "The member has the object already. If it differs, make the two agree or set whenToTakeOver \
                         to Always. If something outside the fleet owns it, set allowCoOwnership."
            .into(),
        UndoDrift => "It was changed on the member. Undo that, or set whenToApply to Always to overwrite it.".into(),
        ListOnce => "The revision has the object twice. Remove one of the copies.".into(),
        InstallCrd { kind } => format!("Place or install the CRD of {kind} on the member."),
        PlaceNamespace(namespace) => format!("Place the namespace {namespace} on this cluster too."),
        RaiseQuota => "Raise the ResourceQuota on the member, or ask for less.".into(),
        SatisfyPolicy => "A webhook or policy on the member refuses it. Change the object, or that rule.".into(),

        CreateFirstRun { placement } => format!(
            "Create a {} for the placement {}.",
            Family::UpdateRun.kind(placement.is_namespaced()),
            placement.name()
        ),
        ReplaceFailedRun => "Remove the cause, and create another run. A failed run never resumes.".into(),
        AwaitRun => "Wait for the run.".into(),
        ChangeAnObject => "Change one of the objects that it selects.".into(),
        AskForRights => "Ask for the rights to get and list them, or wait with --after-revision.".into(),

        FixInvalidSelectors => "Fix spec.resourceSelectors. Until then the clusters keep what they had.".into(),
        FixIdleSelectors => "Fix spec.resourceSelectors, or create what they name on the hub.".into(),
        ChangePolicy => "Change the placement's policy, or the clusters' labels or taints.".into(),
    }
}

fn for_stage(stage: Stage) -> &'static str {
    use Stage::*;
    match stage {
        Undecodable => {
            "Fix the object that the cause names. Until then this binding is left as it is."
        }
        NoCluster => "Restore the MemberCluster, or delete the binding to remove its Works.",
        OverrideFailed => {
            "Fix the override, snapshot or cluster label that the cause names; `preview` tries a fix offline."
        }
        SyncFailed => "Remove the cause. The Works keep what they had until then.",
        ApplyFailed => {
            "Fix the object on the member or in the placement, or choose an apply strategy that allows for it."
        }
        DiffFailed => "See the member agent's log for why it can't compare the object.",
        NotAvailable => "If it will never be ready, roll out a corrected revision.",
        Syncing => "If this lasts, check that a work generator is running, and read its log.",
        Applying | Comparing => {
            "If this lasts, check that the member agent is running and reaches the hub."
        }
        NotStarted => {
            "If this lasts, check the rollout controller, or the staged update run and its approvals."
        }
        Deleting => "If this lasts, look at the binding's finalizers.",
        NotScheduled => {
            "If it should be there, change the placement's policy, or the cluster's labels or taints."
        }
        Compared => {
            "Nothing is applied under ReportDiff. Review the diffs, then switch the strategy to apply."
        }
        Available => "Nothing.",
    }
}
