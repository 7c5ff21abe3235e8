{{- $enabled := (.Values.admissionPolicy).enabled }}
{{- if not (kindIs "bool" $enabled) }}
{{- $enabled = and (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) (not (include "values-watcher.isTenant" .)) }}
{{- end }}
{{- if $enabled }}
{{- $name := include "values-watcher.policyName" . }}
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
