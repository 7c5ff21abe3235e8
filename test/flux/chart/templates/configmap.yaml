{{- if .Values.breakTemplate }}{{ fail "breakTemplate is set" }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  # An invalid name fails the release for good, and a missing namespace until it exists.
  name: {{ .Values.name | default (printf "%s-out" .Release.Name) | quote }}
  namespace: {{ .Values.namespace | default .Release.Namespace | quote }}
data:
  values: {{ toJson .Values | quote }}
  {{- with .Values.lookup }}
  lookup: {{ toJson (lookup "v1" "Secret" $.Release.Namespace .).data | quote }}
  {{- end }}
