{{- if (.Values.admissionPolicy).enabled }}
{{- /* The name has the namespace in it, so that tenants can each install the chart under one release name. */}}
{{- $name := printf "%s.%s" (include "values-watcher.fullname" .) .Release.Namespace }}
{{- $account := printf "system:serviceaccount:%s:%s" .Release.Namespace (include "values-watcher.serviceAccount" .) }}
{{- $condition := dict "name" "is-the-watcher" "expression" (printf "request.userInfo.username == %q" $account) }}
{{- $spec := (.Files.Get "files/policy.yaml" | fromYaml).spec }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name | quote }}
  labels: {{- include "values-watcher.labels" . | nindent 4 }}
spec: {{- set $spec "matchConditions" (list $condition) | toYaml | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name | quote }}
  labels: {{- include "values-watcher.labels" . | nindent 4 }}
spec:
  policyName: {{ $name | quote }}
  validationActions: [Deny]
{{- end }}
