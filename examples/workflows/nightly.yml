# Copy to .github/workflows/, and set the variable SHAKEDOWN_ROLE to a role that GitHub may assume for six hours.
name: Nightly
on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:
permissions:
  contents: read

jobs:
  shard:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      id-token: write
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/setup-shakedown
      - run: pipx install aws-parallelcluster --preinstall six --preinstall 'setuptools<81'
      - uses: actions/cache/restore@v4
        with:
          path: reports/*.out/history.json
          key: history-${{ github.run_id }}
          restore-keys: history-
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.SHAKEDOWN_ROLE }}
          role-duration-seconds: 21600
          aws-region: us-east-1
      - name: Run
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        # With `exec`, a cancellation's signal reaches shakedown. The limit leaves time for teardown in a job's six hours.
        run: >-
          exec shakedown run -c configs/nightly.yaml --target aws
          --shard "$SHARD" --global-build-number "$GITHUB_RUN_NUMBER"
          --retry-on-failures --time-limit 4h --reports cw
      - name: Remove what a cancelled run left
        if: always()
        run: if [ -e reports/latest ]; then exec shakedown clean; fi
      - name: Pack the run without its SSH key
        if: always()
        run: |
          mkdir shards
          cp -R "$(readlink -e reports/latest)" shards/
          rm -rf shards/*.out/private
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: shards/
          overwrite: true

  merge:
    needs: shard
    if: always()
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/setup-shakedown
      - uses: actions/cache/restore@v4
        with:
          path: reports/*.out/history.json
          key: history-${{ github.run_id }}
          restore-keys: history-
      - uses: actions/download-artifact@v5
        with:
          pattern: shard-*
          path: shards
          merge-multiple: true
      - name: Merge
        run: shakedown report shards/*.out --output-dir merged --history reports
      - name: Add tonight to the history
        if: always()
        run: mkdir -p reports && cp -R shards/*.out reports/
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: reports/*.out/history.json
          key: history-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: nightly
          path: |
            merged/
            shards/
          overwrite: true
