---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: works.placement.kubernetes-fleet.io
spec:
  group: placement.kubernetes-fleet.io
  names:
    categories:
    - fleet
    - fleet-placement
    kind: Work
    listKind: WorkList
    plural: works
    singular: work
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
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
            description: Manifests for one member, and how to apply them.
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
              reportBackStrategy:
                description: Whether the member sends the objects' statuses back. The generator leaves it as it is.
                properties:
                  destination:
                    enum:
                    - OriginalResource
                    - WorkAPI
                    type: string
                  type:
                    default: Disabled
                    enum:
                    - Disabled
                    - Mirror
                    type: string
                required:
                - type
                type: object
              workload:
                properties:
                  manifests:
                    items:
                      type: object
                      x-kubernetes-embedded-resource: true
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                type: object
            type: object
          status:
            description: What the member agent reports.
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
              manifestConditions:
                items:
                  properties:
                    backReportedStatus:
                      properties:
                        observationTime:
                          format: date-time
                          type: string
                        observedStatus:
                          type: object
                          x-kubernetes-embedded-resource: true
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - observationTime
                      type: object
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
                    diffDetails:
                      properties:
                        firstDiffedObservedTime:
                          format: date-time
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
                        observedInMemberClusterGeneration:
                          format: int64
                          type: integer
                      required:
                      - observationTime
                      - firstDiffedObservedTime
                      type: object
                    driftDetails:
                      properties:
                        firstDriftedObservedTime:
                          format: date-time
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
                        observedInMemberClusterGeneration:
                          format: int64
                          type: integer
                      required:
                      - observationTime
                      - firstDriftedObservedTime
                      - observedInMemberClusterGeneration
                      type: object
                    identifier:
                      properties:
                        group:
                          type: string
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                        ordinal:
                          format: int64
                          type: integer
                        resource:
                          type: string
                        version:
                          type: string
                      required:
                      - ordinal
                      type: object
                  required:
                  - identifier
                  - conditions
                  type: object
                type: array
            required:
            - conditions
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
