apiVersion: v2
name: values-watcher
description: Reconciles a Flux HelmRelease when the ConfigMaps and Secrets that hold its values change.
type: application
version: 0.5.0
kubeVersion: ">=1.27.0-0"
keywords: [flux, helm, gitops]
