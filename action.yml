name: passgate
description: Block a pull request that makes your LLM agent worse, and do not block on noise.
branding:
  icon: shield
  color: green

inputs:
  config:
    description: The suite's config file.
    default: passgate.yaml
  name:
    description: >-
      Keeps this job's verdicts and baselines apart from another's, as in a matrix. Defaults to the
      config's name.
  token:
    description: For the comment, the commit status and the baseline branch.
    default: ${{ github.token }}
  label:
    description: A pull request that carries this label gets live trials.
    default: live-evals
  accept-label:
    description: Adding this label accepts a regression, a doubt or broken replays, for one commit.
    default: accept-regression
  require-live:
    description: >-
      With true, a change to the agent does not pass without a live verdict. With
      unless-same, it does if the offline check shows that it alters no request and no grade.
    default: "false"
  results:
    description: Gate this results file, written by an earlier step, and run no trials.
  provider:
    description: The provider to read, if the results hold several.
  prompt:
    description: The prompt to read, if the results hold several.
  scorer:
    description: The scorer to read, if the results hold several.
  agent:
    description: The agent to read, if the results hold several.
  shard:
    description: I/N. Run this share of the trials, and leave the verdict to a later job.
  trials:
    description: >-
      Trials for each task across a pull request's shards. Defaults to gate.max_rounds, or to as
      many as a thin baseline has.
  artifacts:
    description: The folder with the downloaded artifacts of the shards, or of a fork's run.
  force:
    description: With true, a refresh measures every task fresh, even where the baseline holds.
    default: "false"
  no-sandbox:
    description: With true, the agent's commands run on the runner as it is, as macOS needs.
    default: "false"
  upload:
    description: With false, neither the results nor the page are uploaded, as Enterprise Server needs.
    default: "true"
  python-version:
    description: The Python that runs passgate itself. Your agent and tools keep the one on PATH.
    default: "3.12"

outputs:
  verdict:
    description: >-
      pass, regression, inconclusive, no-baseline, accepted, checked, check-failed, invalid,
      refreshed, measured, relayed or skipped.
    value: ${{ steps.ci.outputs.verdict }}
  trials:
    description: How many trials this job's result is made of; 0 if it needed none.
    value: ${{ steps.ci.outputs.trials }}
  folder:
    description: The results folder.
    value: ${{ steps.ci.outputs.folder }}
  run-file:
    description: The run file, without holdout details; empty if there were no trials.
    value: ${{ steps.ci.outputs.run-file }}
  artifact:
    description: The name under which the results folder is uploaded.
    value: ${{ steps.ci.outputs.artifact }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    # -I keeps the checkout and the caller's PYTHONPATH out of passgate's own imports.
    - name: Install passgate
      shell: bash
      env:
        PASSGATE_PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        bash "$GITHUB_ACTION_PATH/action/with-library" "$PASSGATE_PYTHON" \
          "$PASSGATE_PYTHON" -I "$GITHUB_ACTION_PATH/action/install.py" "$RUNNER_TEMP/passgate-venv"

    - id: ci
      name: Run passgate ci
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        PASSGATE_CONFIG: ${{ inputs.config }}
        PASSGATE_NAME: ${{ inputs.name }}
        PASSGATE_MATRIX: ${{ toJSON(matrix) }}
        PASSGATE_LABEL: ${{ inputs.label }}
        PASSGATE_ACCEPT_LABEL: ${{ inputs.accept-label }}
        PASSGATE_REQUIRE_LIVE: ${{ inputs.require-live }}
        PASSGATE_RESULTS: ${{ inputs.results }}
        PASSGATE_PROVIDER: ${{ inputs.provider }}
        PASSGATE_PROMPT: ${{ inputs.prompt }}
        PASSGATE_SCORER: ${{ inputs.scorer }}
        PASSGATE_AGENT: ${{ inputs.agent }}
        PASSGATE_SHARD: ${{ inputs.shard }}
        PASSGATE_TRIALS: ${{ inputs.trials }}
        PASSGATE_ARTIFACTS: ${{ inputs.artifacts }}
        PASSGATE_FORCE: ${{ inputs.force }}
        PASSGATE_NO_SANDBOX: ${{ inputs.no-sandbox }}
        PASSGATE_UPLOAD: ${{ inputs.upload }}
        PASSGATE_PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        exec bash "$GITHUB_ACTION_PATH/action/with-library" "$PASSGATE_PYTHON" \
          "$RUNNER_TEMP/passgate-venv/bin/python" -I -m passgate ci

    # Full artifact storage says nothing about the change, so it must not turn the job red.
    - id: upload
      if: always() && inputs.upload == 'true' && steps.ci.outputs.artifact != ''
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.ci.outputs.artifact }}
        path: ${{ steps.ci.outputs.folder }}
        overwrite: true

    - if: always() && steps.upload.outcome == 'failure'
      shell: bash
      run: |
        echo "::warning title=passgate::The results were not uploaded; artifact storage may be full." \
          "This job's verdict stands, but a later job that needs the results will miss them."

    # A file that is uploaded alone and unarchived opens in the browser. It is named after the file,
    # but `overwrite` goes by `name`.
    - id: page
      if: always() && inputs.upload == 'true' && steps.ci.outputs.page-file != ''
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.ci.outputs.page-name }}
        path: ${{ steps.ci.outputs.page-file }}
        archive: false
        overwrite: true

    - name: Link the comment to the page
      if: always() && github.event_name == 'pull_request' && steps.page.outputs.artifact-url != ''
      continue-on-error: true
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        PASSGATE_PYTHON: ${{ steps.python.outputs.python-path }}
        CONFIG: ${{ inputs.config }}
        SUITE: ${{ steps.ci.outputs.suite }}
        PAGE: ${{ steps.page.outputs.artifact-url }}
      run: |
        exec bash "$GITHUB_ACTION_PATH/action/with-library" "$PASSGATE_PYTHON" \
          "$RUNNER_TEMP/passgate-venv/bin/python" -I -m passgate ci-link \
          --config "$CONFIG" --suite "$SUITE" "$PAGE"
