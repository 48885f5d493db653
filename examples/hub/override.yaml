# What KubeFleet makes of git/override.yaml.
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ResourceOverrideSnapshot
metadata:
  name: sizing-0
  namespace: tickets
spec:
  overrideHash: AA==
  overrideSpec:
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
