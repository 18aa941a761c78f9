# docs/guides/ci.md says how to use this.
name: trainbench
description: Gate the training speed of a pull request on its base

inputs:
  working-directory:
    description: The folder that holds the project file
    default: .
  arguments:
    description: More options for `bench nightly`, such as --job train
    default: ""
  comment:
    description: Whether to keep a comment on the pull request up to date
    default: "true"
  name:
    description: Of the comment and the artifact. Give each use in one workflow its own
    default: trainbench
  token:
    description: For the comment
    default: ${{ github.token }}

outputs:
  exit:
    description: The gate's exit status
    value: ${{ steps.gate.outputs.exit }}

runs:
  using: composite
  steps:
    - id: version
      shell: bash
      run: '"$GITHUB_ACTION_PATH/ci/action/install" --key'

    - id: cache
      if: steps.version.outputs.key != ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/trainbench-wheel
        key: ${{ steps.version.outputs.key }}

    - if: steps.version.outputs.key != ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/ci/action/install"'

    # Now, since a job that fails the gate would save nothing at its end.
    - if: steps.version.outputs.key != '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/trainbench-wheel
        key: ${{ steps.version.outputs.key }}

    # The pull request's code runs in this step, so the token is not given to it.
    - id: gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGUMENTS: ${{ inputs.arguments }}
        OUT: ${{ runner.temp }}/trainbench-results
      run: '"$GITHUB_ACTION_PATH/ci/action/gate"'

    - id: upload
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.name }}
        path: ${{ runner.temp }}/trainbench-results
        if-no-files-found: ignore
        overwrite: true
      continue-on-error: true

    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        OUT: ${{ runner.temp }}/trainbench-results
        NAME: ${{ inputs.name }}
        COMMENT: ${{ inputs.comment }}
        TOKEN: ${{ inputs.token }}
        REPORT_URL: ${{ steps.upload.outputs.artifact-url }}
      run: python3 "$GITHUB_ACTION_PATH/ci/action/publish.py"
      continue-on-error: true

    - shell: bash
      env:
        EXIT: ${{ steps.gate.outputs.exit }}
      run: exit "${EXIT:-2}"
