# A tag such as v1.2.3 makes a draft release with the archives, their checksums and SBOMs. If the repository has the
# variable IMAGE (REGISTRY/REPOSITORY) and the secrets REGISTRY_USER and REGISTRY_PASSWORD, it also pushes the image.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
jobs:
  release:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          cache-dependency-path: "**/go.sum"
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run
      - name: Publish the archives
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          syft=$(tools/get syft)
          PATH=$(dirname "$syft"):$PATH "$(tools/get goreleaser)" release --clean
      - name: Push the image
        if: vars.IMAGE != ''
        env:
          IMAGE: ${{ vars.IMAGE }}
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          printenv REGISTRY_PASSWORD | "$(tools/get ko)" login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin
          make image PUSH=true IMG="$IMAGE:$GITHUB_REF_NAME"
