{{- $unelected := and (eq .Values.mode "active") (not .Values.leaderElection.enabled) }}
{{- if and $unelected (gt (int .Values.replicaCount) 1) }}
{{- fail "one hub has one writer: without leaderElection.enabled, set replicaCount to 1" }}
{{- end }}
{{- $pause := include "workgen.pause" . | fromJson }}
{{- /* Old and new pods may only overlap if they contend for the same Lease. Without a cluster to look at, they may not. */}}
{{- $mayOverlap := and (not $unelected) (include "workgen.seesCluster" .) }}
{{- range dig "spec" "template" "spec" "containers" list (lookup "apps/v1" "Deployment" .Release.Namespace (include "workgen.name" .)) }}
{{- $hasSameLease := and (has "--leader-elect=true" .args) (has (printf "--leader-election-namespace=%s" (include "workgen.leaseNamespace" $)) .args) }}
{{- if and (eq .name "workgen") (not (has "--shadow" .args)) (not $hasSameLease) }}{{ $mayOverlap = false }}{{ end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "workgen.metadata" (list .) | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  strategy:
    {{- if $mayOverlap }}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- else }}
    # A rolling update would start the new pod while the old one is still finishing its writes.
    type: Recreate
    {{- end }}
  selector:
    matchLabels:
      {{- include "workgen.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "workgen.labelsWith" (list . .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "workgen.name" . }}
      # Covers a request's deadline, and releasing the Lease after it.
      terminationGracePeriodSeconds: 30
      securityContext:
        {{- $restricted := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
        {{- mergeOverwrite $restricted (.Values.podSecurityContext | default dict) | toYaml | nindent 8 }}
      containers:
        - name: workgen
          image: {{ include "workgen.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            {{- if eq .Values.mode "shadow" }}
            - --shadow
            - --shadow-grace-seconds={{ int64 .Values.shadowGraceSeconds }}
            {{- else }}
            - --leader-elect={{ .Values.leaderElection.enabled }}
            - --leader-election-namespace={{ include "workgen.leaseNamespace" . }}
            - --leader-elect-lease-duration={{ .Values.leaderElection.leaseDuration }}
            - --leader-elect-renew-deadline={{ .Values.leaderElection.renewDeadline }}
            - --leader-elect-retry-period={{ .Values.leaderElection.retryPeriod }}
            {{- end }}
            - --on-mismatch={{ .Values.onMismatch }}
            {{- with .Values.envelopeOverrides }}
            - --envelope-overrides={{ . }}
            {{- end }}
            - --layout={{ .Values.layout }}
            - --rollout-gate={{ .Values.rolloutGate }}
            - {{ printf "--guard-moves=%s" (join "," .Values.guardMoves) | quote }}
            - --max-work-bytes={{ int64 .Values.maxWorkBytes }}
            - --concurrency={{ int64 .Values.concurrency }}
            - --qps={{ int64 .Values.qps }}
            - --burst={{ int64 .Values.burst }}
            - --snapshot-cache-bytes={{ int64 .Values.snapshotCacheBytes }}
            - --log-format={{ .Values.logFormat }}
            - --log-level={{ .Values.logLevel }}
            - --metrics-bind-address={{ if .Values.metrics.enabled }}{{ .Values.metrics.host }}:{{ .Values.metrics.port }}{{ else }}0{{ end }}
            - --health-probe-bind-address={{ .Values.probes.host }}:{{ .Values.probes.port }}
            {{- if $pause.served }}
            - --webhook-bind-address={{ $pause.host }}:{{ $pause.port }}
            - --webhook-cert-dir=/etc/fleet-workgen-pause
            {{- end }}
            {{- if .Values.kubeconfig.secretName }}
            - --kubeconfig=/etc/fleet-workgen/{{ .Values.kubeconfig.key }}
            {{- end }}
            {{- with .Values.kubeconfig.context }}
            - {{ printf "--context=%s" . | quote }}
            {{- end }}
            {{- with .Values.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- with .Values.extraEnv }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: probes
              containerPort: {{ .Values.probes.port }}
            {{- if .Values.metrics.enabled }}
            - name: metrics
              containerPort: {{ .Values.metrics.port }}
            {{- end }}
            {{- if $pause.served }}
            - name: pause
              containerPort: {{ $pause.port }}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
      {{- if or .Values.kubeconfig.secretName $pause.served }}
          volumeMounts:
            {{- if .Values.kubeconfig.secretName }}
            - {name: kubeconfig, mountPath: /etc/fleet-workgen, readOnly: true}
            {{- end }}
            {{- if $pause.served }}
            - {name: pause, mountPath: /etc/fleet-workgen-pause, readOnly: true}
            {{- end }}
      volumes:
        {{- with .Values.kubeconfig.secretName }}
        - name: kubeconfig
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- if $pause.served }}
        # Rollouts must not wait for a certificate that only the pause needs.
        - name: pause
          secret: {secretName: {{ quote $pause.secretName }}, optional: true}
        {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "workgen.selector" $ | nindent 14 }}
        {{- end }}
      {{- range $field, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}{{ dict $field $value | toYaml | nindent 6 }}{{ end }}
      {{- end }}
