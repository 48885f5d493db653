# Alerts by the chart's mode. $ours becomes the matchers for the release's series, and each alert gets its job and namespace.
any:
  - alert: WorkgenDown
    expr: absent(workgen_leader{$ours})
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No replica of the work generator is being scraped.
      runbook: >-
        Check the pods and the last line of their logs, which names a missing CRD or permission. If they were killed
        for memory, raise the limit. Running workloads are not affected.
  - alert: WorkgenNotServing
    # Written with absent(), so that it holds through the gaps of a crash loop.
    expr: absent(workgen_ready{$ours} == 1)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No replica of the work generator is ready.
      runbook: >-
        workgen_not_serving, /readyz and the log all give the reason. Most often the API server is out of reach.
        Running workloads are not affected.
  - alert: WorkgenReplicaNotServing
    expr: workgen_not_serving{$ours} == 1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "A replica is not ready, with the reason {{ $labels.reason }}."
      runbook: >-
        Its log has the cause, and docs/operations.md says what each reason means. A standby that is not ready can't
        take over.
  - alert: WorkgenRestarting
    expr: changes(process_start_time_seconds{$ours}[30m]) >= 3
    labels: {severity: warning}
    annotations:
      summary: "A replica has restarted {{ $value }} times in half an hour."
      runbook: >-
        The pod's last state has the end of its log, or says that it was killed for memory.
  - alert: WorkgenWatchDown
    expr: workgen_watch_up{$ours} == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "A replica can't watch {{ $labels.kind }}, so its view of the hub is getting old."
      runbook: >-
        The pod's log has the cause. Check the API server, the network between the two, and the ClusterRole.
  - alert: WorkgenEnvelopeModeContradicted
    expr: max(workgen_envelope_pin_contradicted{$ours}) > 0 or max(workgen_bindings_in_wrong_mode{$ours}) > 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: Envelopes are rendered in another override mode than KubeFleet's, so some overrides are not applied.
      runbook: >-
        Unset envelopeOverrides in the chart, so that the hub tells the mode. `fleet-workgen audit` names the bindings,
        which get the right manifests with their next revision.
active:
  - alert: WorkgenNoLeader
    expr: absent(workgen_leader{$ours} == 1)
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No replica holds the Lease, so no rollout moves and no status changes.
      runbook: >-
        Look for "Lease" in the pods' logs, and at the holder of the Lease fleet-workgen. If renewals time out on a
        busy API server, set flowSchema.enabled.
  - alert: WorkgenBindingsNotServed
    expr: max(workgen_bindings_overdue{$ours}) > 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: "{{ $value }} bindings are due and can't be served, so their status may be out of date."
      runbook: >-
        The leader's log names each binding and the request that fails. Look for an admission webhook that is down, a
        lost permission, or an API server that can't write to etcd.
  - alert: WorkgenSecondWriter
    expr: sum(increase(workgen_second_writer_changes_total{$ours}[15m])) > 0
    labels: {severity: critical}
    annotations:
      summary: Someone else changes binding conditions or the stamps of Works, so two generators may be at odds.
      runbook: >-
        The leader's log and the SecondWriter Events name the field manager. If it is KubeFleet's hub agent, check
        that the chart's fence.enabled is true, and that fence.exempt lacks its user. An agent that is no ServiceAccount
        belongs in fence.users. `fleet-workgen audit` says who wrote last, and whom the fence stops.
  - alert: WorkgenQueueStalled
    expr: max(workgen_queue_oldest_seconds{$ours}) > 900
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: A binding has waited over 15 minutes for a pass.
      runbook: >-
        If the request rate sits at the value of qps, raise that. If passes are slow, the API server is the limit.
        A rollout to tens of thousands of bindings can take this long, and then the queue is shrinking.
  - alert: WorkgenRequestsFailing
    # By verb, and without the Lease and the watches, whose steady successes would hide writes that all fail.
    expr: >-
      sum by (verb) (rate(workgen_api_requests_total{$ours, kind!="Lease", verb!="watch", code=~"0|401|403|429|5.."}[5m]))
      / sum by (verb) (rate(workgen_api_requests_total{$ours, kind!="Lease", verb!="watch"}[5m])) > 0.2
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "Over a fifth of the generator's {{ $labels.verb }} requests fail."
      runbook: >-
        Split the metric by code and kind. 0 is no answer, 429 is the API server's flow control, and 403 is a
        permission or a terminating member namespace. Failed writes are retried.
  - alert: WorkgenBindingsFailing
    expr: max by (reason) (workgen_bindings{$ours, reason=~"OverriddenFailed|SyncWorkFailed"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} bindings report {{ $labels.reason }}, and their clusters get no update."
      runbook: >-
        Run `fleet-workgen explain` for the placements and causes. The clusters keep what they had.
  - alert: WorkgenBindingsNotReady
    expr: >-
      max by (reason) (workgen_bindings{$ours,
      reason=~"ApplyInProgress|NotAllWorkHaveBeenApplied|NotAllWorkAreAvailable|DiffReportInProgress|NotAllWorkHaveDiffReported"}) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: "For half an hour, bindings have stayed unapplied or unavailable: {{ $value }} report {{ $labels.reason }}."
      runbook: >-
        `fleet-workgen explain` names the placement, the cluster and the object, and says since when. A reason that
        ends in InProgress means that the member agent has not reported. A long rollout can keep the count above 0 too.
  - alert: WorkgenChangeHeldForADay
    expr: max(workgen_held_oldest_seconds{$ours}) > 86400
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: A hold on a cluster has kept a change back for over a day.
      runbook: >-
        `fleet-workgen explain` names the cluster, the hold's reason and what waits. If the reason has passed, remove the
        annotation fleet-workgen/hold from that MemberCluster.
  - alert: WorkgenWorksMismatched
    expr: max(workgen_mismatched_works{$ours}) > 0
    for: 1h
    labels: {severity: info}
    annotations:
      summary: "{{ $value }} Works hold other manifests than their revision renders to."
      runbook: >-
        `fleet-workgen audit --diff` shows the difference. It comes of a hand edit, a relabelled cluster or a recreated
        override. Roll out a new revision, or set onMismatch to repair.
shadow:
  - alert: WorkgenShadowDiffers
    expr: max by (finding) (workgen_shadow_findings{$ours}) > 0
    for: 15m
    labels: {severity: info}
    annotations:
      summary: "The hub differs from what fleet-workgen would write: {{ $value }} findings of the kind {{ $labels.finding }}."
      runbook: >-
        The pods' logs name each one, and `fleet-workgen audit --diff` shows them. Settle them before switching to
        active mode.
