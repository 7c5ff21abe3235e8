{{- if .Values.rbac.create }}
{{- $name := include "values-watcher.fullname" . }}
{{- /* A Role in each namespace. The empty namespace stands for the whole cluster. */}}
{{- range $namespace := .Values.watch.namespaces | default (list "") }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name | quote }}
  {{- with $namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "values-watcher.labels" $ | nindent 4 }}
{{ include "values-watcher.rules" $ }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name | quote }}
  {{- with $namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "values-watcher.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name | quote }}
{{ include "values-watcher.subjects" $ }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-leader-election
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "values-watcher.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "values-watcher.keySecret" . | quote }}]
    verbs: [get, patch]
  - apiGroups: [valueswatcher.dev]
    resources: [rolloutgroups]
    verbs: [get, list, watch, create, update, delete]
{{- /* The watcher follows the Kustomizations of its own namespace, whichever others it watches. */}}
{{- include "values-watcher.gitRules" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-leader-election
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "values-watcher.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}-leader-election
{{ include "values-watcher.subjects" . }}
{{- end }}
