# Generated from deploy/components/sidecar/container.yaml by `make generate`.
# Add this patch to your FluxInstance, and put your image's name in it.
# Apply crd.yaml, key.yaml and networkpolicy.yaml of this directory yourself.
apiVersion: fluxcd.controlplane.io/v1
kind: FluxInstance
metadata:
  name: flux
  namespace: flux-system
spec:
  kustomize:
    patches:
      - target:
          kind: Deployment
          name: helm-controller
        patch: |
          - op: add
            path: /spec/template/spec/containers/-
            value:
              name: values-watcher
              image: values-watcher
              imagePullPolicy: IfNotPresent
              args:
                - run
                - --enable-leader-election
                # helm-controller has 8080 and 9440.
                - --metrics-addr=:8081
                - --health-addr=:9441
              env:
                - name: RUNTIME_NAMESPACE
                  valueFrom:
                    fieldRef:
                      fieldPath: metadata.namespace
                # Keep this about a tenth below the memory limit.
                - name: GOMEMLIMIT
                  value: 230MiB
              ports:
                - name: watcher-prom
                  containerPort: 8081
                  protocol: TCP
                - name: watcher-healthz
                  containerPort: 9441
                  protocol: TCP
              # No readiness probe: a failing one would mark helm-controller's whole pod unready.
              livenessProbe:
                httpGet:
                  path: /healthz
                  port: watcher-healthz
                timeoutSeconds: 5
              resources:
                requests:
                  cpu: 10m
                  memory: 64Mi
                limits:
                  cpu: "1"
                  memory: 256Mi
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                runAsNonRoot: true
                capabilities:
                  drop: [ALL]
                seccompProfile:
                  type: RuntimeDefault
              terminationMessagePolicy: FallbackToLogsOnError
