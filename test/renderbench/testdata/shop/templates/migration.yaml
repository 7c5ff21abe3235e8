{{- $component := dict "root" . "name" "migrate" }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "shop.metadata" $component | nindent 2 }}
  annotations:
    helm.sh/hook: post-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: {{ include "shop.image" $component }}
          envFrom:
            - secretRef:
                name: {{ include "shop.prefix" . }}-database
