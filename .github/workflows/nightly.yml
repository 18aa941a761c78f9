# docs/contributing.md says what the runner needs.
name: bench

on:
  schedule:
    - cron: "17 2 * * *"
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: bench-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  gate:
    # A fork's code must not run on your own GPU machine.
    if: github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 240
    env:
      HISTORY: results/history
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the baseline's commit is rebuilt

      - name: Fetch the history
        if: github.event_name != 'pull_request'
        uses: actions/cache/restore@v5
        with:
          path: results/history
          key: bench-history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: bench-history-

      - name: Gate the night
        if: github.event_name != 'pull_request'
        run: ci/nightly --device cuda

      - name: Gate the pull request
        if: github.event_name == 'pull_request'
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: ci/nightly --device cuda --against "$BASE"

      - name: Keep the history
        if: always() && github.event_name != 'pull_request'
        uses: actions/cache/save@v5
        with:
          path: results/history
          key: bench-history-${{ github.run_id }}-${{ github.run_attempt }}

      - name: Show the summary
        if: always() && hashFiles('results/nightly/summary.md') != ''
        run: cat results/nightly/summary.md >> "$GITHUB_STEP_SUMMARY"

      - name: Keep the report and a copy of the history
        if: always()
        uses: actions/upload-artifact@v6
        with:
          name: bench-${{ github.run_attempt }}
          path: results
