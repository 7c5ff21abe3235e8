apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "values-watcher.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "values-watcher.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "values-watcher.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "values-watcher.selector" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "values-watcher.serviceAccount" . | quote }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      {{- with .Values.podSecurityContext }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- if .Values.affinity }}
      affinity: {{- toYaml .Values.affinity | nindent 8 }}
      {{- else if gt (int .Values.replicas) 1 }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "values-watcher.selector" . | nindent 20 }}
      {{- end }}
      {{- with .Values.extraVolumes }}
      volumes: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: values-watcher
          image: {{ include "values-watcher.image" .Values.image | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --enable-leader-election
            - --metrics-addr=:8080
            - --health-addr=:9440
            {{- if include "values-watcher.hasGateAccount" . }}
            - --gate={{ include "values-watcher.gateAccount" . }}
            {{- end }}
            {{- if ne (include "values-watcher.keySecret" .) "values-watcher-key" }}
            - --key-secret={{ include "values-watcher.keySecret" . }}
            {{- end }}
            - --log-level={{ .Values.log.level }}
            - --log-encoding={{ .Values.log.encoding }}
            {{- with .Values.watch.namespaces }}
            - --watch-namespaces={{ join "," . }}
            {{- end }}
            {{- if .Values.watch.allReleases }}
            - --watch-all-releases
            {{- end }}
            {{- with .Values.watch.labelSelector }}
            - {{ printf "--watch-label-selector=%s" . | quote }}
            {{- end }}
            {{- with .Values.trigger }}
            - --trigger={{ . }}
            {{- end }}
            {{- if .Values.wakeKustomizations }}
            - --wake-kustomizations
            {{- end }}
            {{- with .Values.rolloutParallel }}
            - --rollout-parallel={{ . }}
            {{- end }}
            {{- if .Values.noCrossNamespaceRefs }}
            - --no-cross-namespace-refs
            {{- end }}
            {{- if .Values.dryRun }}
            - --dry-run
            {{- end }}
            {{- with .Values.eventsAddr }}
            - {{ printf "--events-addr=%s" . | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          env:
            - name: RUNTIME_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            {{- $limit := ((.Values.resources).limits).memory }}
            {{- range .Values.extraEnv }}{{ if eq .name "GOMEMLIMIT" }}{{ $limit = "" }}{{ end }}{{ end }}
            {{- with $limit }}
            - name: GOMEMLIMIT
              value: {{ include "values-watcher.goMemLimit" . }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http-prom
              containerPort: 8080
              protocol: TCP
            - name: healthz
              containerPort: 9440
              protocol: TCP
          livenessProbe:
            httpGet:
              path: /healthz
              port: healthz
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: healthz
            timeoutSeconds: 5
          {{- with .Values.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.securityContext }}
          securityContext: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.extraVolumeMounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
