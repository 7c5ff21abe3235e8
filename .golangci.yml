version: "2"
run:
  timeout: 10m
  allow-serial-runners: true
linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - depguard
    - errorlint
    - exhaustive
    - forbidigo
    - gocritic
    - gocyclo
    - gosec
    - misspell
    - promlinter
    - revive
    - unconvert
    - unparam
  settings:
    depguard:
      rules:
        pure:
          files: ["**/internal/decide/*.go", "**/internal/flux/gitops/*.go", "**/internal/decide/hold/*.go", "**/internal/decide/memory/*.go", "**/internal/decide/rollout/*.go", "**/internal/command/preview/*.go", "**/internal/command/diagnose/*.go"]
          deny:
            - { pkg: k8s.io/client-go, desc: the rules and the findings have no client }
            - { pkg: sigs.k8s.io/controller-runtime, desc: the rules and the findings have no client }
            - { pkg: github.com/values-watcher/values-watcher/internal/flux/kube, desc: the rules and the findings have no client }
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      forbid:
        - { pattern: \.Reveal$, msg: only index and internal/flux/values see a source's bytes }
    gocyclo:
      min-complexity: 20
  exclusions:
    presets: [std-error-handling]
    rules:
      - { path: ^(index|internal/flux/values|internal/flux/source)/|_test\.go$, linters: [forbidigo] }
      # Tests start programs and read files by name, draw seeded numbers, and plant made-up passwords.
      - { path: ^test/|_test\.go$, linters: [gosec], text: "G101|G204|G304|G404|G70[0-9]" }
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/values-watcher/values-watcher]
