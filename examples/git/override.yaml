apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ResourceOverride
metadata:
  name: sizing
  namespace: tickets
spec:
  resourceSelectors:
    - {group: apps, version: v1, kind: Deployment, name: box-office}
  policy:
    overrideRules:
      - clusterSelector: {clusterSelectorTerms: []}
        jsonPatchOverrides:
          - op: replace
            path: /spec/template/spec/containers/0/env/0/value
            value: ${MEMBER-CLUSTER-LABEL-KEY-region}
      - clusterSelector:
          clusterSelectorTerms:
            - labelSelector:
                matchLabels: {tier: live}
        jsonPatchOverrides:
          - {op: replace, path: /spec/replicas, value: 4}
