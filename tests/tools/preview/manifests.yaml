# Manifests as people and charts write them, with the empty values that templates leave behind.
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {}, annotations: {}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, creationTimestamp: null}
spec:
  paused: false
  minReadySeconds: 0
  selector: {matchLabels: {app: web}, matchExpressions: []}
  template:
    metadata: {labels: {app: web}, annotations: {}}
    spec:
      serviceAccountName: web
      automountServiceAccountToken: false
      hostNetwork: false
      hostPID: false
      priorityClassName: ""
      tolerations: []
      nodeSelector: {}
      affinity: {}
      imagePullSecrets:
      initContainers:
        - {name: wait, image: "example.com:5000/wait", args: [], stdin: false, tty: false}
        - {name: pinned, image: "wait@sha256:0000000000000000000000000000000000000000000000000000000000000000"}
      containers:
        - name: web
          image: web:latest
          workingDir: ""
          ports: [{containerPort: 8080, name: http, hostPort: 0}]
          env:
            - {name: EMPTY, value: ""}
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
            - {name: KEY, valueFrom: {secretKeyRef: {name: db, key: k, optional: false}}}
          envFrom: [{configMapRef: {name: settings}, prefix: ""}]
          resources: {limits: {cpu: 0.5, memory: 1024Mi}, requests: {}}
          securityContext: {privileged: false, runAsUser: 0, capabilities: {add: [], drop: [ALL]}}
          livenessProbe: {httpGet: {port: http, host: ""}, initialDelaySeconds: 0, timeoutSeconds: 0}
          readinessProbe: {grpc: {port: 9000}, failureThreshold: 1}
          startupProbe: {tcpSocket: {port: 8080}}
          lifecycle: {preStop: {httpGet: {port: 8080}}}
          volumeMounts: [{name: scratch, mountPath: /tmp, readOnly: false, subPath: ""}]
      volumes:
        - {name: scratch}
        - {name: memory, emptyDir: {medium: "", sizeLimit: 0.5Gi}}
        - {name: settings, configMap: {name: settings, items: []}}
        - {name: db, secret: {secretName: db}}
        - {name: host, hostPath: {path: /var/log}}
        - {name: data, persistentVolumeClaim: {claimName: data, readOnly: false}}
        - {name: csi, csi: {driver: example.com, readOnly: false}}
        - {name: own, downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}}
        - {name: token, projected: {sources: [{serviceAccountToken: {path: token}}]}}
        - name: passing
          ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: single}
spec:
  replicas: 0
  strategy: {type: Recreate}
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: a, image: "a:1"}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: "a:1"}]}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 1000M}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: typed}
spec:
  serviceName: db
  updateStrategy: {type: RollingUpdate}
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: "a:1"}]}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec:
      hostNetwork: true
      tolerations: [{operator: Exists, effect: ""}]
      containers: [{name: a, image: a, ports: [{containerPort: 9100}]}]
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: bare}
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: "a:1"}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  template: {spec: {restartPolicy: Never, containers: [{name: a, image: "a:1"}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: labelled}
spec:
  parallelism: 2
  backoffLimit: 0
  podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
  template: {metadata: {labels: {app: a}}, spec: {restartPolicy: Never, containers: [{name: a, image: "a:1"}]}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: 0 3 * * *
  jobTemplate: {spec: {template: {spec: {restartPolicy: OnFailure, containers: [{name: a, image: "a:1"}]}}}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, publishNotReadyAddresses: false, ports: [{port: 80, name: "", nodePort: null}]}
---
apiVersion: v1
kind: Service
metadata: {name: public}
spec: {type: LoadBalancer, sessionAffinity: ClientIP, ports: [{port: 443, targetPort: https}]}
---
apiVersion: v1
kind: Service
metadata: {name: headless}
spec: {clusterIP: None, selector: {app: a}}
---
apiVersion: v1
kind: Service
metadata: {name: unbacked}
spec: {clusterIP: None}
---
apiVersion: v1
kind: Service
metadata: {name: outside}
spec: {type: ExternalName, externalName: example.com}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
immutable: false
data: {empty: "", absent: null}
binaryData: {}
---
apiVersion: v1
kind: Secret
metadata: {name: db}
data: {a: YQ==}
stringData: {k: v}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: web}
automountServiceAccountToken: false
imagePullSecrets: []
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], volumeName: "", resources: {requests: {storage: 1.5Gi}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: share}
spec: {capacity: {storage: 1024Gi}, accessModes: [ReadWriteMany], storageClassName: "", nfs: {server: nfs, path: /, readOnly: false}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: pods}
spec: {hard: {pods: 10, requests.cpu: 2000m}, scopes: []}
---
apiVersion: v1
kind: LimitRange
metadata: {name: sizes}
spec: {limits: [{type: Container, max: {cpu: 2}, min: {memory: 1Mi}}]}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: old}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 3, targetCPUUtilizationPercentage: 70}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 3
  behavior: {scaleDown: {stabilizationWindowSeconds: 0}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {maxUnavailable: 0, selector: {}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec:
  tls: []
  rules: [{host: "", http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: edge}
spec: {controller: example.com/edge, parameters: {kind: Settings, name: edge}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: closed}
spec: {podSelector: {}, ingress: [], egress: [{ports: [{port: 53}]}, {}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader}
rules: [{apiGroups: [""], resources: [pods], verbs: [get], resourceNames: []}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: nothing}
rules: []
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects: [{kind: ServiceAccount, name: web, apiGroup: ""}, {kind: Group, name: readers}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: nothing}
roleRef: {kind: ClusterRole, name: nothing}
subjects: [{kind: User, name: reader}]
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: low}
value: 0
globalDefault: false
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: fast}
provisioner: example.com/fast
allowVolumeExpansion: false
parameters: {}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandbox}
handler: sandbox
overhead: {podFixed: {cpu: 0.25}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: widgets}
webhooks:
  - name: widgets.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: shop, name: web}, caBundle: ""}
    rules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [widgets]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: widgets}
webhooks:
  - name: widgets.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: shop, name: web}}
