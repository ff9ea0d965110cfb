# The offline check on every pull request, and live trials on those labelled live-evals.
name: passgate

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
  merge_group:

permissions: {}

# Runs wait for each other: cancelling would let any label throw away a paid run.
concurrency:
  group: passgate-${{ github.event.pull_request.number || github.ref }}
  cancel-in-progress: false

jobs:
  # Require this job. It has no `if`, because a skipped job satisfies a required check.
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      actions: read # the trials that earlier pushes paid for
      contents: read
      pull-requests: write # the comment
      statuses: write # the verdict of each commit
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
          # A change that alters a request or a grade stays red until it has had live trials.
          require-live: unless-same
        env:
          EVAL_API_KEY: ${{ secrets.EVAL_API_KEY }}
          EVAL_PROVIDER: ${{ vars.EVAL_PROVIDER }}
          EVAL_MODEL: ${{ vars.EVAL_MODEL }}
          EVAL_BASE_URL: ${{ vars.EVAL_BASE_URL }}
