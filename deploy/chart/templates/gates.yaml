{{- if include "values-watcher.gates" . }}
{{- if .Values.rbac.create }}
# This Role also owns the anchor. Once it is deleted, as in any uninstall, every gate opens.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: values-watcher-gate
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "values-watcher.labels" . | nindent 4 }}
rules: {{- (.Files.Get "files/gate-role.yaml" | fromYaml).rules | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: values-watcher-gate
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "values-watcher.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: values-watcher-gate
{{ include "values-watcher.subjects" . }}
{{- end }}
{{- $apiVersion := include "values-watcher.mutatingPolicyVersion" . }}
{{- if and $apiVersion (not (include "values-watcher.isTenant" .)) }}
{{- $name := include "values-watcher.policyName" . }}
---
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $name | quote }}
  labels: {{- include "values-watcher.labels" . | nindent 4 }}
spec: {{- (.Files.Get "files/gate-policy.yaml" | fromYaml).spec | toYaml | nindent 2 }}
---
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $name | quote }}
  labels: {{- include "values-watcher.labels" . | nindent 4 }}
spec:
  policyName: {{ $name | quote }}
  paramRef:
    name: values-watcher-gate
    namespace: {{ .Release.Namespace | quote }}
    parameterNotFoundAction: Allow
  {{- with .Values.watch.namespaces }}
  matchResources:
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
  {{- end }}
{{- end }}
{{- end }}
