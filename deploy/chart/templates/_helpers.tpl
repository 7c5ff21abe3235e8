{{- define "values-watcher.fullname" -}}
{{- $name := contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "values-watcher.serviceAccount" -}}
{{- if .Values.serviceAccount.create -}}
{{- .Values.serviceAccount.name | default (include "values-watcher.fullname" .) -}}
{{- else -}}
{{- required "serviceAccount.name is needed when serviceAccount.create is false" .Values.serviceAccount.name -}}
{{- end -}}
{{- end }}

{{- define "values-watcher.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "values-watcher.labels" -}}
{{ include "values-watcher.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | trimAll "-_." }}
{{- end }}

{{/* The chart's labels on top of the user's. Takes a list: the root context, and the user's labels. */}}
{{- define "values-watcher.labelsWith" -}}
{{- merge (include "values-watcher.labels" (first .) | fromYaml) (last . | default dict) | toYaml -}}
{{- end }}

{{- define "values-watcher.image" -}}
{{- .repository }}{{ with .tag }}:{{ . }}{{ end }}{{ with .digest }}@{{ . }}{{ end -}}
{{- end }}

{{/* Nine tenths of a memory quantity, for GOMEMLIMIT. The schema has checked the quantity's form. */}}
{{- define "values-watcher.goMemLimit" -}}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 -}}
{{- $quantity := kindIs "string" . | ternary . (int64 . | toString) -}}
{{- $bytes := mulf (regexFind "^[0-9.]+" $quantity) (get $units (regexFind "[A-Za-z]*$" $quantity)) -}}
{{- divf (mulf $bytes 0.9) 1048576 | int64 }}MiB
{{- end }}

{{- define "values-watcher.rules" -}}
rules:
{{- if not .Values.watch.namespaces }}
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
{{- end }}
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get, list, watch]
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
{{- include "values-watcher.gitRules" . }}
{{- end }}

{{/* To deliver a commit whole, and to wake a Kustomization. */}}
{{- define "values-watcher.gitRules" }}
  - apiGroups: [kustomize.toolkit.fluxcd.io]
    resources: [kustomizations]
    verbs: [list, watch]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories, ocirepositories, helmcharts]
    verbs: [list, watch]
{{- if .Values.wakeKustomizations }}
  - apiGroups: [kustomize.toolkit.fluxcd.io]
    resources: [kustomizations]
    verbs: [patch]
{{- end }}
{{- end }}

{{- define "values-watcher.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "values-watcher.serviceAccount" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{/* Not empty if the watcher sees its own namespace only. Whoever installs it so may have no rights beyond it. */}}
{{- define "values-watcher.isTenant" -}}
{{- if eq (.Values.watch.namespaces | default list | join ",") .Release.Namespace }}true{{ end -}}
{{- end }}

{{/* The name of a policy has the namespace in it, so that tenants can each install the chart under one release name. */}}
{{- define "values-watcher.policyName" -}}
{{- include "values-watcher.fullname" . }}.{{ .Release.Namespace -}}
{{- end }}

{{/* The newest API version in which the cluster serves MutatingAdmissionPolicy, or nothing. */}}
{{- define "values-watcher.mutatingPolicyVersion" -}}
{{- if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" -}}
admissionregistration.k8s.io/v1
{{- else if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy" -}}
admissionregistration.k8s.io/v1beta1
{{- end -}}
{{- end }}

{{/* Not empty if the install has gates. Shards go without by default, since they would share one anchor. */}}
{{- define "values-watcher.gates" -}}
{{- $enabled := (.Values.gates).enabled -}}
{{- if not (kindIs "bool" $enabled) -}}
{{- $served := and (include "values-watcher.mutatingPolicyVersion" .) (.Capabilities.APIVersions.Has "helm.toolkit.fluxcd.io/v2") -}}
{{- $enabled = and $served .Values.rbac.create (not (or .Values.dryRun .Values.watch.labelSelector (include "values-watcher.isTenant" .))) -}}
{{- end -}}
{{- if $enabled }}true{{ end -}}
{{- end }}
