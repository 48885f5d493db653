---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterresourceoverridesnapshots.placement.kubernetes-fleet.io
spec:
  group: placement.kubernetes-fleet.io
  names:
    categories:
    - fleet
    - fleet-placement
    kind: ClusterResourceOverrideSnapshot
    listKind: ClusterResourceOverrideSnapshotList
    plural: clusterresourceoverridesnapshots
    singular: clusterresourceoverridesnapshot
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: One revision of per-cluster patch rules.
            properties:
              overrideHash:
                format: byte
                type: string
              overrideSpec:
                properties:
                  clusterResourceSelectors:
                    description: Cluster-scoped objects to patch. A Namespace stands for everything in it too.
                    items:
                      properties:
                        group:
                          type: string
                        kind:
                          type: string
                        labelSelector:
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    description: In, NotIn, Exists or DoesNotExist.
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              type: object
                          type: object
                        name:
                          type: string
                        selectionScope:
                          default: NamespaceWithResources
                          enum:
                          - NamespaceOnly
                          - NamespaceWithResources
                          - NamespaceWithResourceSelectors
                          type: string
                        version:
                          type: string
                      required:
                      - group
                      - version
                      - kind
                      type: object
                    maxItems: 20
                    minItems: 1
                    type: array
                  placement:
                    description: Limits an override to one placement.
                    properties:
                      name:
                        type: string
                      scope:
                        default: Cluster
                        enum:
                        - Cluster
                        - Namespaced
                        type: string
                    required:
                    - name
                    type: object
                  policy:
                    properties:
                      overrideRules:
                        description: Run in order.
                        items:
                          properties:
                            clusterSelector:
                              description: Matches a cluster when any term does, and every cluster when there is no term.
                              properties:
                                clusterSelectorTerms:
                                  items:
                                    properties:
                                      labelSelector:
                                        properties:
                                          matchExpressions:
                                            items:
                                              properties:
                                                key:
                                                  type: string
                                                operator:
                                                  description: In, NotIn, Exists or DoesNotExist.
                                                  type: string
                                                values:
                                                  items:
                                                    type: string
                                                  type: array
                                              required:
                                              - key
                                              - operator
                                              type: object
                                            type: array
                                          matchLabels:
                                            additionalProperties:
                                              type: string
                                            type: object
                                        type: object
                                      propertySelector:
                                        description: Overrides ignore it.
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      propertySorter:
                                        description: Overrides ignore it.
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                    type: object
                                  maxItems: 10
                                  type: array
                              required:
                              - clusterSelectorTerms
                              type: object
                            jsonPatchOverrides:
                              items:
                                properties:
                                  op:
                                    enum:
                                    - add
                                    - remove
                                    - replace
                                    type: string
                                  path:
                                    type: string
                                  value:
                                    x-kubernetes-preserve-unknown-fields: true
                                required:
                                - op
                                - path
                                type: object
                              maxItems: 20
                              minItems: 1
                              type: array
                            overrideType:
                              default: JSONPatch
                              enum:
                              - JSONPatch
                              - Delete
                              type: string
                          type: object
                        maxItems: 20
                        minItems: 1
                        type: array
                    required:
                    - overrideRules
                    type: object
                required:
                - clusterResourceSelectors
                - policy
                type: object
            required:
            - overrideHash
            - overrideSpec
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
