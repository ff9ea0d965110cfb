# Measures the default branch, so that pull requests have something to be compared with.
name: passgate baseline

on:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      force:
        description: Measure every task again, as after drift
        type: boolean

permissions: {}

concurrency:
  group: passgate-baseline
  cancel-in-progress: false

jobs:
  refresh:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    permissions:
      actions: read # the trials that the merged pull request paid for
      contents: write # the baseline branch
      pull-requests: read # which pull request that is
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      # Ubuntu's AppArmor stops bubblewrap until a profile lets it make user namespaces.
      - name: Prepare the sandbox
        run: |
          sudo apt-get update -q
          sudo apt-get install -y -q bubblewrap
          if [ -e /proc/sys/kernel/apparmor_restrict_unprivileged_userns ]; then
            echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' |
              sudo apparmor_parser --replace
          fi
      - uses: ./
        with:
          force: ${{ inputs.force || false }}
        env:
          EVAL_API_KEY: ${{ secrets.EVAL_API_KEY }}
          EVAL_PROVIDER: ${{ vars.EVAL_PROVIDER }}
          EVAL_MODEL: ${{ vars.EVAL_MODEL }}
          EVAL_BASE_URL: ${{ vars.EVAL_BASE_URL }}
