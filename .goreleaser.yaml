# `make dist` builds these without publishing them, and the release workflow publishes them.
version: 2
project_name: values-watcher
builds:
  - main: ./cmd/values-watcher
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags:
      - -s -w -X main.version={{ envOrDefault "VERSION" .Tag }} -X main.commit={{ envOrDefault "COMMIT" .FullCommit }}
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]
archives:
  - id: archives
    formats: [tar.gz]
    name_template: '{{ .ProjectName }}_{{ envOrDefault "VERSION" .Tag }}_{{ .Os }}_{{ .Arch }}'
    files: [LICENSE]
checksum:
  name_template: checksums.txt
  ids: [archives]
sboms:
  - artifacts: archive
    args: [$artifact, --output, spdx-json=$document]
    env: [SYFT_CHECK_FOR_APP_UPDATE=false]
release:
  draft: true
