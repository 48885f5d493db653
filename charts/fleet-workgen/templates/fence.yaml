{{- /*
KubeFleet's generator runs inside the hub agent, as the same user as its scheduler and rollout controller. These policies
tell its writes apart by what they change, and stop those alone.
*/}}
{{- $fence := include "workgen.fence" . | fromJson }}
{{- $agents := (include "workgen.hubAgents" . | fromJson).agents }}
{{- if and $fence.wanted (not $fence.validating) $agents }}
{{- fail (printf "KubeFleet's hub agent runs here (%s), and Kubernetes %s has no ValidatingAdmissionPolicy to fence off its generator: that needs 1.30. One hub has one writer, so use mode=shadow, or set fence.enabled=false if the agent is built without its generator" (first $agents).name .Capabilities.KubeVersion.Version) }}
{{- end }}
{{- if and $fence.wanted $fence.validating }}
{{- if not $fence.users }}{{ fail "fence.users names only our own ServiceAccount: name the hub agent's" }}{{ end }}
{{- $name := include "workgen.name" . }}
{{- $expected := printf "This denial is expected: fleet-workgen (Helm release %s/%s) has taken over from this agent's work generator, and one hub has one writer." .Release.Namespace .Release.Name }}
{{- $finalizers := "(has(X.metadata.finalizers) ? X.metadata.finalizers : [])" }}
{{- $newFinalizers := replace "X" "object" $finalizers }}
{{- $oldFinalizers := replace "X" "oldObject" $finalizers }}
{{- $conditions := "(has(X.status) && has(X.status.conditions) ? X.status.conditions : []).filter(c, c.type != 'RolloutStarted')" }}
{{- $sameConditions := printf "%s == %s" (replace "X" "object" $conditions) (replace "X" "oldObject" $conditions) }}
{{- $works := dict
      "part" "works" "operations" (list "CREATE" "UPDATE" "DELETE") "resources" (list "works")
      "allowed" (printf "request.operation == 'UPDATE' && %s != %s" $newFinalizers $oldFinalizers)
      "why" "It writes the Works." }}
{{- $status := dict
      "part" "status" "operations" (list "UPDATE") "resources" (list "clusterresourcebindings/status" "resourcebindings/status")
      "allowed" $sameConditions
      "why" "It writes every condition of a binding but RolloutStarted." }}
{{- $finalizer := dict
      "part" "finalizer" "operations" (list "UPDATE") "resources" (list "clusterresourcebindings" "resourcebindings")
      "allowed" (printf "'kubernetes-fleet.io/work-cleanup' in %s || !('kubernetes-fleet.io/work-cleanup' in %s)" $newFinalizers $oldFinalizers)
      "why" "It removes this finalizer once it has deleted the binding's Works." }}
{{- $policies := list $works $status $finalizer }}
{{- if $fence.mutating }}{{ $policies = append $policies (merge (dict "part" "quiet") $status) }}{{ end }}
{{- range $policies }}
{{- $quiet := eq .part "quiet" }}
{{- $kind := ternary "MutatingAdmissionPolicy" "ValidatingAdmissionPolicy" $quiet }}
{{- $apiVersion := ternary $fence.mutating $fence.validating $quiet }}
---
apiVersion: {{ $apiVersion }}
kind: {{ $kind }}
metadata:
  name: {{ $name }}-fence-{{ .part }}
  labels:
    {{- include "workgen.labels" $ | nindent 4 }}
    fleet-workgen/fence: {{ .part }}
  annotations:
    fleet-workgen/users: {{ join "," $fence.users | quote }}
spec:
  {{- include "workgen.policyMatch" (merge (dict "users" $fence.users) .) | nindent 2 }}
  {{- if $quiet }}
    - name: its-generator
      expression: {{ printf "!(%s)" $sameConditions | quote }}
  # If this fails, the validating policy still denies the write.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  # With the old status and managedFields back, the server stores nothing and answers 200, so the agent doesn't retry.
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          [
            has(oldObject.status)
              ? JSONPatch{op: "add", path: "/status", value: oldObject.status}
              : JSONPatch{op: "remove", path: "/status"},
            JSONPatch{op: "add", path: "/metadata/managedFields", value: oldObject.metadata.managedFields}
          ]
  {{- else }}
  failurePolicy: Fail
  validations:
    - expression: {{ quote .allowed }}
      message: {{ printf "%s %s" $expected .why | quote }}
  {{- end }}
---
apiVersion: {{ $apiVersion }}
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}-fence-{{ .part }}
  labels:
    {{- include "workgen.labels" $ | nindent 4 }}
    fleet-workgen/fence: {{ .part }}
spec:
  policyName: {{ $name }}-fence-{{ .part }}
  {{- if not $quiet }}
  validationActions: [Deny]
  {{- end }}
{{- end }}
{{- end }}
