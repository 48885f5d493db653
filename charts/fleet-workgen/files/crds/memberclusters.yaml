---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: memberclusters.cluster.kubernetes-fleet.io
spec:
  group: cluster.kubernetes-fleet.io
  names:
    categories:
    - fleet
    - fleet-cluster
    kind: MemberCluster
    listKind: MemberClusterList
    plural: memberclusters
    shortNames:
    - cluster
    singular: membercluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Joined")].status
      name: Joined
      type: string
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
            description: A member of the fleet. The generator reads only its name and labels.
            properties:
              deleteOptions:
                properties:
                  validationMode:
                    default: Strict
                    enum:
                    - Skip
                    - Strict
                    type: string
                type: object
              heartbeatPeriodSeconds:
                default: 60
                format: int32
                maximum: 600
                minimum: 1
                type: integer
              identity:
                description: Who the member's agent is on the hub.
                properties:
                  apiGroup:
                    type: string
                  kind:
                    type: string
                  name:
                    type: string
                  namespace:
                    type: string
                required:
                - kind
                - name
                type: object
              taints:
                items:
                  properties:
                    effect:
                      enum:
                      - NoSchedule
                      type: string
                    key:
                      type: string
                    value:
                      type: string
                  required:
                  - key
                  - effect
                  type: object
                maxItems: 100
                type: array
            required:
            - identity
            type: object
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
