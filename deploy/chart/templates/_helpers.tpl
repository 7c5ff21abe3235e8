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
  - apiGroups: [valueswatcher.dev]
    resources: [rolloutgroups]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets, replicasets, controllerrevisions]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [flagger.app]
    resources: [canaries]
    verbs: [list]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [list]
  - apiGroups: [external-secrets.io]
    resources: [externalsecrets]
    verbs: [list, watch]
  - apiGroups: [bitnami.com]
    resources: [sealedsecrets]
    verbs: [list, watch]
{{- include "values-watcher.gitRules" . }}
{{- end }}

{{/* To deliver a commit whole, to tell which chart is new, and to wake a Kustomization. */}}
{{- define "values-watcher.gitRules" }}
  - apiGroups: [kustomize.toolkit.fluxcd.io]
    resources: [kustomizations]
    verbs: [list, watch]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories, ocirepositories, helmcharts, externalartifacts]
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

{{/* Not empty in a dry run. As on the command line, the last flag wins. */}}
{{- define "values-watcher.isDryRun" -}}
{{- $dry := .Values.dryRun -}}
{{- range .Values.extraArgs -}}
{{- if regexMatch "^--dry-run(=|$)" . }}{{ $dry = not (regexMatch "=(0|[fF].*)$" .) }}{{ end -}}
{{- end -}}
{{- if $dry }}true{{ end -}}
{{- end }}

{{/* Not empty if extraArgs has a say in what is watched. */}}
{{- define "values-watcher.hasWatchFlag" -}}
{{- range .Values.extraArgs }}{{ if hasPrefix "--watch-" . }}true{{ end }}{{ end -}}
{{- end }}

{{/* Not empty if the install has the gate's policy. A dry run gives no passes, so it never has. */}}
{{- define "values-watcher.hasGate" -}}
{{- $enabled := (.Values.gates).enabled -}}
{{- if not (kindIs "bool" $enabled) -}}
{{- $enabled = and (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) .Values.rbac.create (not (include "values-watcher.isTenant" .)) -}}
{{- end -}}
{{- if and $enabled (not (include "values-watcher.isDryRun" .)) }}true{{ end -}}
{{- end }}

{{/* Not empty if the install has the gate's account. A tenant has it without the policy, which an administrator can bind to it. */}}
{{- define "values-watcher.hasGateAccount" -}}
{{- $automatic := not (kindIs "bool" (.Values.gates).enabled) -}}
{{- $forTenant := and $automatic .Values.rbac.create (include "values-watcher.isTenant" .) (not (include "values-watcher.isDryRun" .)) -}}
{{- if or $forTenant (include "values-watcher.hasGate" .) }}true{{ end -}}
{{- end }}

{{- define "values-watcher.gateAccount" -}}
{{- include "values-watcher.fullname" . }}-gate
{{- end }}

{{/*
Chart 0.3.0 named this Role values-watcher-gate under any release name, and deleting it opens that version's gates.
So the release that has it keeps it, and another release keeps out of its way.
*/}}
{{- define "values-watcher.gateRole" -}}
{{- $old := "values-watcher-gate" -}}
{{- $owner := lookup "rbac.authorization.k8s.io/v1" "Role" .Release.Namespace $old | dig "metadata" "annotations" "meta.helm.sh/release-name" "" -}}
{{- $name := include "values-watcher.gateAccount" . -}}
{{- if eq $owner .Release.Name }}{{ $old }}
{{- else if and $owner (eq $name $old) }}{{ $name }}-account
{{- else }}{{ $name }}
{{- end -}}
{{- end }}

{{/* What the gate covers until the watcher has first started. Where only the watcher can tell, that is nothing. */}}
{{- define "values-watcher.initialScope" -}}
{{- if not (or .Values.watch.labelSelector (include "values-watcher.hasWatchFlag" .)) -}}
{{- $entries := list -}}
{{- range .Values.watch.namespaces | default (list "*") }}{{ $entries = append $entries (print "namespace " .) }}{{ end -}}
{{- if .Values.watch.allReleases }}{{ $entries = append $entries "all-releases" }}{{ end -}}
{{- if and .Values.rbac.create (not .Values.watch.namespaces) }}{{ $entries = append $entries "namespace-settings" }}{{ end -}}
{{- join "; " $entries -}}
{{- end -}}
{{- end }}

{{- define "values-watcher.keySecret" -}}
{{- include "values-watcher.fullname" . }}-key
{{- end }}

{{/*
Not empty if a cluster-wide object exists and is not this release's, so that Helm would refuse to install it.
Takes a list: the root context, and the object.
*/}}
{{- define "values-watcher.belongsToAnother" -}}
{{- $release := (first .).Release -}}
{{- $object := last . -}}
{{- with lookup $object.apiVersion $object.kind "" $object.metadata.name -}}
{{- $name := dig "metadata" "annotations" "meta.helm.sh/release-name" "" . -}}
{{- $namespace := dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" . -}}
{{- if or (ne $name $release.Name) (ne $namespace $release.Namespace) }}true{{ end -}}
{{- end -}}
{{- end }}
