{{- /*
KubeFleet's generator runs inside the hub agent, as the same user as its scheduler and rollout controller. These policies
tell its writes apart by what they change, and stop those alone.
*/}}
{{- $fence := include "workgen.fence" . | fromJson }}
{{- if and $fence.wanted (not $fence.stands) }}
{{- $version := .Capabilities.KubeVersion.Version }}
{{- with (include "workgen.hubAgents" . | fromJson).agents }}
{{- fail (printf "KubeFleet's hub agent runs here (%s), and Kubernetes %s has no ValidatingAdmissionPolicy to fence off its generator: that needs 1.30. One hub has one writer, so use mode=shadow, or set fence.enabled=false if the agent is built without its generator" (first .).name $version) }}
{{- end }}
{{- /* Every cluster has this namespace. Without a cluster to look at, seeing no hub agent proves nothing. */}}
{{- if not (lookup "v1" "Namespace" "" "default") }}
{{- fail (printf "the chart is rendered for Kubernetes %s, and the fence against KubeFleet's generator needs 1.30. Give the hub's version with --kube-version. If the hub is older, use mode=shadow, or set fence.enabled=false if no other generator runs there" $version) }}
{{- end }}
{{- end }}
{{- if $fence.stands }}
{{- if not $fence.users }}{{ fail "fence.users names only our own ServiceAccount: name the hub agent's" }}{{ end }}
{{- $name := include "workgen.name" . }}
{{- $expected := printf "This denial is expected: fleet-workgen (Helm release %s/%s) has taken over from this agent's work generator, and one hub has one writer." .Release.Namespace .Release.Name }}
{{- $finalizers := "(has(X.metadata.finalizers) ? X.metadata.finalizers : [])" }}
{{- $newFinalizers := replace "X" "object" $finalizers }}
{{- $oldFinalizers := replace "X" "oldObject" $finalizers }}
{{- $unchanged := list }}
{{- range list "spec" "metadata.labels" "metadata.annotations" }}{{ $unchanged = append $unchanged (include "workgen.keepsField" .) }}{{ end }}
{{- /* When a member leaves, the hub agent updates each of its Works to remove the finalizers, even if there are none. */}}
{{- $works := dict
      "part" "works" "operations" (list "CREATE" "UPDATE" "DELETE") "resources" (list "works")
      "allowed" (printf "request.operation == 'UPDATE' && (%s != %s || %s)" $newFinalizers $oldFinalizers (join " && " $unchanged))
      "why" "It writes the Works." }}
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
apiVersion: {{ $fence.apiVersion }}
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-fence-{{ .part }}
  labels:
    {{- include "workgen.labels" $ | nindent 4 }}
    fleet-workgen/fence: {{ .part }}
  annotations:
    fleet-workgen/users: {{ join "," $fence.users | quote }}
spec:
  {{- include "workgen.policyMatch" (merge (dict "users" $fence.users) .) | nindent 2 }}
  failurePolicy: Fail
  validations:
    - expression: {{ quote .allowed }}
      message: {{ printf "%s %s" $expected .why | quote }}
---
apiVersion: {{ $fence.apiVersion }}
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
