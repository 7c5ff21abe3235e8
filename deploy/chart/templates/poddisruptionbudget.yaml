{{- if and .Values.podDisruptionBudget.enabled (gt (int .Values.replicas) 1) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "values-watcher.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "values-watcher.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  {{- /* A watcher that cannot get ready must not hold up a node's drain. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "values-watcher.selector" . | nindent 6 }}
{{- end }}
