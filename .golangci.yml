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
          files:
            - "**/internal/decide/*.go"
            - "**/internal/decide/{change,memory,schedule}/*.go"
            - "**/internal/flux/{gitops,release,window,workload}/*.go"
            - "**/internal/command/{assess,diagnose,preview,redact,shell}/*.go"
          deny:
            - { pkg: k8s.io/client-go, desc: the rules and the findings have no client }
            - { pkg: sigs.k8s.io/controller-runtime, desc: the rules and the findings have no client }
            - { pkg: github.com/values-watcher/values-watcher/internal/flux/kube, desc: the rules and the findings have no client }
        flux:
          files: ["**/internal/flux/**/*.go", "**/index/*.go", "!$test"]
          deny:
            - { pkg: github.com/values-watcher/values-watcher/internal/decide, desc: what we know does not depend on what we decide }
            - { pkg: github.com/values-watcher/values-watcher/internal/command, desc: what we know does not depend on the commands }
            - { pkg: github.com/values-watcher/values-watcher/watcher, desc: what we know does not depend on the watcher }
        decide:
          files: ["**/internal/decide/*.go", "**/internal/decide/*/*.go", "**/watcher/*.go", "!$test"]
          deny:
            - { pkg: github.com/values-watcher/values-watcher/internal/command, desc: the watcher does not depend on the commands }
        command:
          files: ["**/internal/command/**/*.go", "!$test"]
          deny:
            - { pkg: github.com/values-watcher/values-watcher/internal/decide/engine, desc: the commands ask the memory and the scheduler }
            - { pkg: github.com/values-watcher/values-watcher/watcher, desc: only cmd may reach the package that writes }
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
