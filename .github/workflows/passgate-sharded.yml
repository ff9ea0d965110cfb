# The gate or the refresh on four machines, whichever the caller's event asks for.
# It runs only when called: docs/github.md shows the two callers.
name: passgate sharded

on:
  workflow_call:
    inputs:
      force:
        description: A refresh measures every task again
        type: boolean
        default: false
      require-live:
        description: Whether a change needs live trials, as for the action
        type: string
        default: "false"
    secrets:
      EVAL_API_KEY:
        required: false

# The permissions are the caller's, as the gate and the refresh need different ones.
jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        shard: [1/4, 2/4, 3/4, 4/4]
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
          require-live: ${{ inputs.require-live }}
          shard: ${{ matrix.shard }}
          force: ${{ inputs.force }}
        env:
          EVAL_API_KEY: ${{ secrets.EVAL_API_KEY }}
          EVAL_PROVIDER: ${{ vars.EVAL_PROVIDER }}
          EVAL_MODEL: ${{ vars.EVAL_MODEL }}
          EVAL_BASE_URL: ${{ vars.EVAL_BASE_URL }}

  # Require this job. It runs whatever became of the shards, because a skipped job satisfies a
  # required check.
  verdict:
    needs: shard
    if: always()
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: passgate-*-shard-*
          path: ${{ runner.temp }}/artifacts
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
          require-live: ${{ inputs.require-live }}
          artifacts: ${{ runner.temp }}/artifacts
        env:
          EVAL_API_KEY: ${{ secrets.EVAL_API_KEY }}
          EVAL_PROVIDER: ${{ vars.EVAL_PROVIDER }}
          EVAL_MODEL: ${{ vars.EVAL_MODEL }}
          EVAL_BASE_URL: ${{ vars.EVAL_BASE_URL }}
