{{- /*
KubeFleet's generator would delete the objects that the stable layout has kept away from their home. This policy stops
that, and stays when the fence is lifted. It covers every Work of such a binding, since that generator writes them in
parallel, and would take an object out of one while its write of the other is denied. The record of a hand-over must not
even get another strategy, since it applies nothing only under its own.

It is part of the release in every mode and layout, and once it is there, even without the fence. Helm 3 can't roll back
to a revision with an object that exists and that the present revision lacks: it gives up halfway, before the fence.
*/}}
{{- $fence := include "workgen.fence" . | fromJson }}
{{- if $fence.apiVersion }}
{{- $name := include "workgen.guardName" . }}
{{- $stored := lookup $fence.apiVersion "ValidatingAdmissionPolicy" "" $name }}
{{- if or $fence.enabled (eq (include "workgen.owner" (list . $stored)) "this release") }}
{{- $isMarked := "has(X.metadata.annotations) && ['displaced', 'elsewhere'].exists(mark, 'fleet-workgen/' + mark in X.metadata.annotations)" }}
{{- range $kind := list "ValidatingAdmissionPolicy" "ValidatingAdmissionPolicyBinding" }}
---
apiVersion: {{ $fence.apiVersion }}
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  labels: {{- include "workgen.labels" $ | nindent 4 }}
  annotations: {{- include "workgen.keep" $ | nindent 4 }}
spec:
  {{- if hasSuffix "Binding" $kind }}
  policyName: {{ $name }}
  validationActions: [Deny]
  {{- else }}
  {{- include "workgen.policyMatch" (dict "users" $fence.users "operations" (list "UPDATE" "DELETE") "resources" (list "works")) | nindent 2 }}
    - name: marked
      expression: {{ replace "X" "oldObject" $isMarked | quote }}
  failurePolicy: Fail
  validations:
    - expression: >-
        request.operation == 'UPDATE' && {{ replace "X" "object" $isMarked }}
        && {{ include "workgen.keepsField" "spec.workload" }}
        && (!('fleet-workgen/hand-over' in oldObject.metadata.annotations) || object.spec == oldObject.spec)
      message: >-
        This denial is expected: fleet-workgen has kept objects in this binding's Works that KubeFleet's generator would
        delete. To bring them home, run fleet-workgen in active mode with layout=kubefleet until
        `fleet-workgen audit --hand-back` exits 0. Then, or to accept their loss, remove this policy:
        kubectl delete validatingadmissionpolicy,validatingadmissionpolicybinding {{ $name }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
