{{- /*
KubeFleet's generator would delete the objects that the stable layout has kept away from their home. This policy stops
that, and stays when the fence is lifted. It covers every Work of such a binding, since that generator writes them in
parallel, and would take an object out of one while its write of the other is denied. The record of a hand-over must not
even get another strategy, since it applies nothing only under its own.

It is part of the release in every mode and layout, and once it is there, even without the fence. Helm 3 can't roll back
to a revision with an object that exists and that the present revision lacks: it gives up halfway, before the fence.
*/}}
{{- $fence := include "workgen.fence" . | fromJson }}
{{- if $fence.possible }}
{{- $name := include "workgen.guardName" . }}
{{- $stored := lookup "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicy" "" $name }}
{{- if or $fence.enabled (eq (include "workgen.owner" (list . $stored)) "this release") }}
{{- $isMarked := "has(X.metadata.annotations) && ['displaced', 'elsewhere'].exists(mark, 'fleet-workgen/' + mark in X.metadata.annotations)" }}
{{- range $kind := list "ValidatingAdmissionPolicy" "ValidatingAdmissionPolicyBinding" }}
---
apiVersion: admissionregistration.k8s.io/v1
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
  {{- include "workgen.policyMatch" (dict "fence" $fence "operations" (list "UPDATE" "DELETE") "resources" (list "works")) | nindent 2 }}
    - name: marked
      expression: {{ replace "X" "oldObject" $isMarked | quote }}
    # A later install may have another ServiceAccount, and must be able to bring the objects home. It names its field
    # manager in an update, and the resourceVersion in a delete. KubeFleet's generator does neither.
    - name: not-fleet-workgen
      expression: >-
        !(has(request.options.fieldManager) && request.options.fieldManager == 'fleet-workgen'
        || has(request.options.preconditions) && has(request.options.preconditions.resourceVersion))
  failurePolicy: Fail
  validations:
    - expression: >-
        request.operation == 'UPDATE' && {{ replace "X" "object" $isMarked }}
        && {{ include "workgen.keepsField" "spec.workload" }}
        && (!('fleet-workgen/hand-over' in oldObject.metadata.annotations) || object.spec == oldObject.spec
        || {{ include "workgen.changesFinalizers" $ }})
      message: >-
        This denial is expected: fleet-workgen has kept objects in this binding's Works that KubeFleet's generator would
        delete. To bring them home, run fleet-workgen in active mode with layout=kubefleet until
        `fleet-workgen audit --hand-back` exits 0. A tool that must write them belongs in the chart's fence.exempt.
        Once they are home, or to accept their loss, remove this policy:
        kubectl delete validatingadmissionpolicy,validatingadmissionpolicybinding {{ $name }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
