{{- $unelected := and (eq .Values.mode "active") (not .Values.leaderElection.enabled) }}
{{- if and $unelected (gt (int .Values.replicaCount) 1) }}
{{- fail "one hub has one writer: without leaderElection.enabled, set replicaCount to 1" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "workgen.metadata" (list .) | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  strategy:
    type: RollingUpdate
    # Without a Lease, the old pod must go before the new one comes.
    rollingUpdate:
      maxSurge: {{ ternary 0 1 $unelected }}
      maxUnavailable: {{ ternary 1 0 $unelected }}
  selector:
    matchLabels:
      {{- include "workgen.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "workgen.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "workgen.name" . }}
      # Covers a request's deadline, and releasing the Lease after it.
      terminationGracePeriodSeconds: 30
      securityContext:
        {{- $context := dig "podSecurityContext" (dict "runAsUser" 65532 "runAsGroup" 65532) .Values.AsMap }}
        {{- $restricted := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
        {{- mergeOverwrite $restricted ($context | default dict) | toYaml | nindent 8 }}
      containers:
        - name: workgen
          image: "{{ required "image.repository is required when the chart is not from a release: build an image with `just image`" .Values.image.repository }}:{{ include "workgen.imageTag" . }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            {{- if eq .Values.mode "shadow" }}
            - --shadow
            - --shadow-grace-seconds={{ int64 .Values.shadowGraceSeconds }}
            {{- else }}
            - --leader-elect={{ .Values.leaderElection.enabled }}
            - --leader-election-namespace={{ include "workgen.leaseNamespace" . }}
            - --leader-elect-lease-duration={{ .Values.leaderElection.leaseDuration | default "15s" }}
            - --leader-elect-renew-deadline={{ .Values.leaderElection.renewDeadline | default "10s" }}
            - --leader-elect-retry-period={{ .Values.leaderElection.retryPeriod | default "2s" }}
            {{- end }}
            - --on-mismatch={{ .Values.onMismatch }}
            {{- with include "workgen.envelopeOverrides" . }}
            - --envelope-overrides={{ . }}
            {{- end }}
            - --layout={{ .Values.layout | default "stable" }}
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
            {{- if .Values.kubeconfig.secretName }}
            - --kubeconfig=/etc/fleet-workgen/{{ .Values.kubeconfig.key }}
            {{- end }}
            {{- with .Values.kubeconfig.context }}
            - {{ printf "--context=%s" . | quote }}
            {{- end }}
            {{- with .Values.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - name: probes
              containerPort: {{ .Values.probes.port }}
            {{- if .Values.metrics.enabled }}
            - name: metrics
              containerPort: {{ .Values.metrics.port }}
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
      {{- with .Values.kubeconfig.secretName }}
          volumeMounts:
            - {name: kubeconfig, mountPath: /etc/fleet-workgen, readOnly: true}
      volumes:
        - name: kubeconfig
          secret: {secretName: {{ quote . }}}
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
