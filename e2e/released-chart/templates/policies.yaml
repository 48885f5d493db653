{{- $match := dict "resourceRules" (list (dict "apiGroups" (list "placement.kubernetes-fleet.io") "apiVersions" (list "*") "operations" (list "UPDATE") "resources" (list "works"))) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: fleet-workgen-displaced
  annotations: {helm.sh/resource-policy: keep}
spec:
  matchConstraints: {{ toJson $match }}
  validations: [{expression: "true"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: fleet-workgen-displaced
  annotations: {helm.sh/resource-policy: keep}
spec: {policyName: fleet-workgen-displaced, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: fleet-workgen-fence-quiet
  labels: {fleet-workgen/fence: quiet}
spec:
  matchConstraints: {{ toJson $match }}
  reinvocationPolicy: Never
  mutations: [{patchType: JSONPatch, jsonPatch: {expression: "[JSONPatch{op: 'test', path: '/kind', value: 'Work'}]"}}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: fleet-workgen-fence-quiet
  labels: {fleet-workgen/fence: quiet}
spec: {policyName: fleet-workgen-fence-quiet}
