{{- /*
KubeFleet's generator runs inside the hub agent, as the same user as its scheduler and rollout controller. These policies
tell its writes apart by what they change, and stop those alone.
*/}}
{{- $fence := include "workgen.fence" . | fromJson }}
{{- if and $fence.wanted (not $fence.stands) }}
{{- $version := .Capabilities.KubeVersion.Version }}
{{- if .Capabilities.APIVersions.Has "placement.kubernetes-fleet.io/v1beta1/ClusterResourcePlacement" }}
{{- fail (printf "KubeFleet is installed here, and Kubernetes %s has no ValidatingAdmissionPolicy to fence off its generator: that needs 1.30. One hub has one writer, so use mode=shadow, or set fence.enabled=false if the agent is built without its generator" $version) }}
{{- end }}
{{- /* Without a cluster to look at, seeing no KubeFleet proves nothing. */}}
{{- if not (include "workgen.seesCluster" .) }}
{{- fail (printf "the chart is rendered for Kubernetes %s, and the fence against KubeFleet's generator needs 1.30. Give the hub's version with --kube-version. If the hub is older, use mode=shadow, or set fence.enabled=false if no other generator runs there" $version) }}
{{- end }}
{{- end }}
{{- if $fence.stands }}
{{- $name := include "workgen.name" . }}
{{- $expected := printf "This denial is expected: fleet-workgen (Helm release %s/%s) has taken over from KubeFleet's work generator, and one hub has one writer." .Release.Namespace .Release.Name }}
{{- $remedy := "If this user is not KubeFleet's hub agent and must write, as a backup tool does, add it to that release's fence.exempt." }}
{{- $newFinalizers := include "workgen.finalizers" "object" }}
{{- $oldFinalizers := include "workgen.finalizers" "oldObject" }}
{{- $keepsContent := printf "%s && %s" (include "workgen.keepsField" "spec") (include "workgen.keepsField" "metadata.labels") }}
{{- $asksForRepair := "has(object.metadata.annotations) && object.metadata.annotations.exists(key, key == 'kubernetes-fleet.io/parent-resource-snapshot-name' && object.metadata.annotations[key] == 'repair')" }}
{{- /* When a member leaves, the hub agent updates each of its Works to remove the finalizers, even if there are none. */}}
{{- $isHarmless := printf "%s || %s && (%s || %s)" (include "workgen.changesFinalizers" .) $keepsContent (include "workgen.keepsField" "metadata.annotations") $asksForRepair }}
{{- $namesBinding := "X != null && has(X.metadata.labels) && 'kubernetes-fleet.io/parent-resource-binding' in X.metadata.labels" }}
{{- $works := dict
      "part" "works" "operations" (list "CREATE" "UPDATE" "DELETE") "resources" (list "works")
      "allowed" (printf "!(%s || %s) || request.operation == 'UPDATE' && (%s)" (replace "X" "object" $namesBinding) (replace "X" "oldObject" $namesBinding) $isHarmless)
      "why" "It writes the bindings' Works." }}
{{- $status := dict
      "part" "status" "operations" (list "UPDATE") "resources" (list "clusterresourcebindings/status" "resourcebindings/status")
      "allowed" (include "workgen.keepsConditions" .)
      "why" "It writes every condition of a binding but RolloutStarted." }}
{{- $finalizer := dict
      "part" "finalizer" "operations" (list "UPDATE") "resources" (list "clusterresourcebindings" "resourcebindings")
      "allowed" (printf "'kubernetes-fleet.io/work-cleanup' in %s || !('kubernetes-fleet.io/work-cleanup' in %s)" $newFinalizers $oldFinalizers)
      "why" "It removes this finalizer once it has deleted the binding's Works." }}
{{- range list $works $status $finalizer }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-fence-{{ .part }}
  labels:
    {{- include "workgen.labels" $ | nindent 4 }}
    fleet-workgen/fence: {{ .part }}
  annotations:
    fleet-workgen/users: {{ join "," $fence.users | quote }}
    fleet-workgen/exempt: {{ join "," $fence.exempt | quote }}
    fleet-workgen/lease-namespace: {{ include "workgen.leaseNamespace" $ | quote }}
spec:
  {{- include "workgen.policyMatch" (merge (dict "fence" $fence) .) | nindent 2 }}
  failurePolicy: Fail
  validations:
    - expression: {{ quote .allowed }}
      message: {{ printf "%s %s %s" $expected .why $remedy | quote }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-fence-{{ .part }}
  labels:
    {{- include "workgen.labels" $ | nindent 4 }}
    fleet-workgen/fence: {{ .part }}
spec:
  policyName: {{ $name }}-fence-{{ .part }}
  validationActions: [Deny]
{{- end }}
{{- end }}
