{{- if include "values-watcher.hasGateAccount" . }}
{{- $account := include "values-watcher.gateAccount" . }}
# No pod runs as this account. The watcher notes on it what it watches. Without it, every gate is open.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "values-watcher.labels" . | nindent 4 }}
  annotations:
    valueswatcher.dev/initial-scope: {{ include "values-watcher.initialScope" . | quote }}
automountServiceAccountToken: false
{{- if .Values.rbac.create }}
{{- $role := include "values-watcher.gateRole" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $role | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "values-watcher.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [{{ $account | quote }}]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $role | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "values-watcher.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $role | quote }}
{{ include "values-watcher.subjects" . }}
{{- end }}
{{- if include "values-watcher.hasGate" . }}
{{- $name := printf "%s.%s" $account .Release.Namespace }}
{{- $labels := include "values-watcher.labelsWith" (list . (dict "app.kubernetes.io/component" "gate")) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name | quote }}
  labels: {{- $labels | nindent 4 }}
spec: {{- (.Files.Get "files/gate.yaml" | fromYaml).spec | toYaml | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  policyName: {{ $name | quote }}
  validationActions: [Deny]
  paramRef:
    name: {{ $account | quote }}
    namespace: {{ .Release.Namespace | quote }}
    parameterNotFoundAction: Allow
  {{- if and .Values.watch.namespaces (not (include "values-watcher.hasWatchFlag" .)) }}
  # Whatever is noted on the account, the gate reaches no further. The watcher's own namespace is there for its probe.
  matchResources:
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ append .Values.watch.namespaces .Release.Namespace | uniq | toJson }}}
  {{- end }}
{{- end }}
{{- end }}
