name: values-watcher diff
description: Says what a change of a Flux repository does to each HelmRelease, and fails if Flux would refuse it.
inputs:
  path:
    description: The folder that Flux builds the cluster from, such as clusters/production.
    required: true
  base-ref:
    description: The commit to compare with. The default is a pull request's target, if the checkout has a fetch-depth of 2.
    default: HEAD^
  kube-version:
    description: The version of Kubernetes to render charts for, such as 1.34.
    default: ""
  vars:
    description: Variables that are not in Git, one KEY=VALUE on each line. The report shows their values.
    default: ""
  allow-fields:
    description: Unknown fields to let through, such as those of a later Flux, separated by commas.
    default: ""
  strict:
    description: With true, it also fails on an ignored key, and on anything that the change can affect and that was not checked.
    default: "false"
runs:
  using: composite
  steps:
    - id: source
      shell: bash
      working-directory: ${{ github.action_path }}
      run: echo "hash=$(find . -name '*.go' -o -name 'go.*' | sort | git hash-object --stdin-paths | git hash-object --stdin)" >> "$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/values-watcher
        key: values-watcher-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/setup-go@v5
      with:
        go-version-file: ${{ github.action_path }}/go.mod
        cache: false
    - if: steps.cache.outputs.cache-hit != 'true'
      name: Build
      shell: bash
      working-directory: ${{ github.action_path }}
      run: CGO_ENABLED=0 go build -buildvcs=false -o "$RUNNER_TEMP/values-watcher" ./cmd/values-watcher
    # The inputs reach the script as variables, so that none of them can be taken for a command.
    - name: Diff
      shell: bash
      env:
        INPUT_PATH: ${{ inputs.path }}
        INPUT_BASE_REF: ${{ inputs.base-ref }}
        INPUT_KUBE_VERSION: ${{ inputs.kube-version }}
        INPUT_VARS: ${{ inputs.vars }}
        INPUT_ALLOW_FIELDS: ${{ inputs.allow-fields }}
        INPUT_STRICT: ${{ inputs.strict }}
      run: |
        flags=(--path="$INPUT_PATH" --base-ref="$INPUT_BASE_REF" --kube-version="$INPUT_KUBE_VERSION"
          --allow-field="${INPUT_ALLOW_FIELDS// /}" --strict="$INPUT_STRICT")
        while read -r line; do
          if [ -n "$line" ]; then flags+=(--var="$line"); fi
        done <<< "$INPUT_VARS"
        "$RUNNER_TEMP/values-watcher" diff "${flags[@]}" --render --check -o markdown | tee -a "$GITHUB_STEP_SUMMARY"
