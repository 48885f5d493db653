---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resourcebindings.placement.kubernetes-fleet.io
spec:
  group: placement.kubernetes-fleet.io
  names:
    categories:
    - fleet
    - fleet-placement
    kind: ResourceBinding
    listKind: ResourceBindingList
    plural: resourcebindings
    shortNames:
    - rb
    singular: resourcebinding
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.targetCluster
      name: Cluster
      type: string
    - jsonPath: .status.conditions[?(@.type=="Overridden")].status
      name: Overridden
      type: string
    - jsonPath: .status.conditions[?(@.type=="WorkSynchronized")].status
      name: WorkSynchronized
      type: string
    - jsonPath: .status.conditions[?(@.type=="Applied")].status
      name: Applied
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.conditions[?(@.type=="DiffReported")].status
      name: DiffReported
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
            description: What one member cluster should get of one placement.
            properties:
              applyStrategy:
                description: How the member applies the manifests.
                properties:
                  allowCoOwnership:
                    description: Apply to objects that something else owns too.
                    type: boolean
                  comparisonOption:
                    default: PartialComparison
                    description: Compare only the fields that the hub sets, or all.
                    enum:
                    - PartialComparison
                    - FullComparison
                    type: string
                  serverSideApplyConfig:
                    description: Settings for ServerSideApply.
                    properties:
                      force:
                        description: Take over fields that another manager holds.
                        type: boolean
                    type: object
                  type:
                    default: ClientSideApply
                    description: ReportDiff changes nothing on the member.
                    enum:
                    - ClientSideApply
                    - ServerSideApply
                    - ReportDiff
                    type: string
                  whenToApply:
                    default: Always
                    description: Whether changes made on the member are overwritten.
                    enum:
                    - Always
                    - IfNotDrifted
                    type: string
                  whenToTakeOver:
                    default: Always
                    description: Whether objects that were on the member already are adopted.
                    enum:
                    - Always
                    - IfNoDiff
                    - Never
                    type: string
                type: object
              clusterDecision:
                description: Why the scheduler picked the cluster. The generator ignores it.
                properties:
                  clusterName:
                    type: string
                  clusterScore:
                    properties:
                      affinityScore:
                        format: int32
                        type: integer
                      priorityScore:
                        format: int32
                        type: integer
                    type: object
                  reason:
                    type: string
                  selected:
                    type: boolean
                required:
                - clusterName
                - reason
                - selected
                type: object
              clusterResourceOverrideSnapshots:
                description: Cluster-scoped override snapshots, in the order in which they apply.
                items:
                  type: string
                type: array
              resourceOverrideSnapshots:
                description: Namespaced override snapshots, which apply after the cluster-scoped ones.
                items:
                  properties:
                    name:
                      type: string
                    namespace:
                      type: string
                  required:
                  - name
                  - namespace
                  type: object
                type: array
              resourceSnapshotName:
                description: The master snapshot of the revision to place.
                type: string
              schedulingPolicySnapshotName:
                description: The scheduler's; the generator ignores it.
                type: string
              state:
                description: Scheduled, Bound or Unscheduled. Only the last two are served.
                type: string
              targetCluster:
                description: The MemberCluster's name.
                type: string
            required:
            - state
            - targetCluster
            - resourceSnapshotName
            - schedulingPolicySnapshotName
            - clusterDecision
            type: object
          status:
            description: How far the placement has come on the cluster.
            properties:
              conditions:
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      maxLength: 316
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              diffedPlacements:
                description: Objects that differ from the hub's and were not applied.
                items:
                  properties:
                    envelope:
                      description: The envelope that an object came in.
                      properties:
                        name:
                          type: string
                        namespace:
                          type: string
                        type:
                          default: ConfigMap
                          enum:
                          - ConfigMap
                          - ClusterResourceEnvelope
                          - ResourceEnvelope
                          type: string
                      required:
                      - name
                      type: object
                    firstDiffedObservedTime:
                      format: date-time
                      type: string
                    group:
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    observationTime:
                      format: date-time
                      type: string
                    observedDiffs:
                      items:
                        properties:
                          path:
                            type: string
                          valueInHub:
                            type: string
                          valueInMember:
                            type: string
                        required:
                        - path
                        type: object
                      type: array
                    targetClusterObservedGeneration:
                      description: Absent when the member lacks the object.
                      format: int64
                      type: integer
                    version:
                      type: string
                  required:
                  - version
                  - kind
                  - name
                  - observationTime
                  - firstDiffedObservedTime
                  type: object
                maxItems: 100
                type: array
              driftedPlacements:
                description: Objects that were changed on the member after they were applied.
                items:
                  properties:
                    envelope:
                      description: The envelope that an object came in.
                      properties:
                        name:
                          type: string
                        namespace:
                          type: string
                        type:
                          default: ConfigMap
                          enum:
                          - ConfigMap
                          - ClusterResourceEnvelope
                          - ResourceEnvelope
                          type: string
                      required:
                      - name
                      type: object
                    firstDriftedObservedTime:
                      format: date-time
                      type: string
                    group:
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    observationTime:
                      format: date-time
                      type: string
                    observedDrifts:
                      items:
                        properties:
                          path:
                            type: string
                          valueInHub:
                            type: string
                          valueInMember:
                            type: string
                        required:
                        - path
                        type: object
                      type: array
                    targetClusterObservedGeneration:
                      format: int64
                      type: integer
                    version:
                      type: string
                  required:
                  - version
                  - kind
                  - name
                  - observationTime
                  - firstDriftedObservedTime
                  - targetClusterObservedGeneration
                  type: object
                maxItems: 100
                type: array
              failedPlacements:
                description: Objects that were not applied, or are not available.
                items:
                  properties:
                    condition:
                      description: One aspect of an object's state.
                      properties:
                        lastTransitionTime:
                          format: date-time
                          type: string
                        message:
                          maxLength: 32768
                          type: string
                        observedGeneration:
                          format: int64
                          minimum: 0
                          type: integer
                        reason:
                          maxLength: 1024
                          minLength: 1
                          pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                          type: string
                        status:
                          enum:
                          - "True"
                          - "False"
                          - Unknown
                          type: string
                        type:
                          maxLength: 316
                          type: string
                      required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                      type: object
                    envelope:
                      description: The envelope that an object came in.
                      properties:
                        name:
                          type: string
                        namespace:
                          type: string
                        type:
                          default: ConfigMap
                          enum:
                          - ConfigMap
                          - ClusterResourceEnvelope
                          - ResourceEnvelope
                          type: string
                      required:
                      - name
                      type: object
                    group:
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    version:
                      type: string
                  required:
                  - version
                  - kind
                  - name
                  - condition
                  type: object
                maxItems: 100
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
