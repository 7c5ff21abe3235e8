# The watcher fills this with a random key at its first start. It has no data here, so an upgrade leaves that key alone.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "values-watcher.keySecret" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "values-watcher.labels" . | nindent 4 }}
type: Opaque
