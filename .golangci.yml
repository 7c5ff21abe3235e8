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
          files: ["**/internal/decide/*.go", "**/internal/gitops/*.go", "**/internal/hold/*.go", "**/internal/memory/*.go", "**/internal/rollout/*.go", "**/internal/preview/*.go", "**/internal/diagnose/*.go"]
          deny:
            - { pkg: k8s.io/client-go, desc: the rules and the findings have no client }
            - { pkg: sigs.k8s.io/controller-runtime, desc: the rules and the findings have no client }
            - { pkg: github.com/values-watcher/values-watcher/internal/kube, desc: the rules and the findings have no client }
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      forbid:
        - { pattern: \.Reveal$, msg: only index and internal/values see a source's bytes }
    gocyclo:
      min-complexity: 20
  exclusions:
    presets: [std-error-handling]
    rules:
      - { path: ^(index|internal/values|internal/source)/|_test\.go$, linters: [forbidigo] }
      # Tests start programs and read files by name, draw seeded numbers, and plant made-up passwords.
      - { path: ^test/|_test\.go$, linters: [gosec], text: "G101|G204|G304|G404|G70[0-9]" }
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/values-watcher/values-watcher]
