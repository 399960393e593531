# Copy to .github/workflows/. It runs on the emulated target, so it needs no credentials and is safe for forks.
name: Pull request
on: pull_request
permissions:
  contents: read

jobs:
  affected:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          # --changed-since needs the commit at which the branch began.
          fetch-depth: 0
      - uses: ./.github/actions/setup-shakedown
      - name: Install what builds the nodes' image
        run: sudo apt-get update && sudo apt-get install --yes runc mmdebstrap debian-archive-keyring
      - name: Run
        run: exec shakedown run -c configs/pr.yaml --target emulated --changed-since "origin/$GITHUB_BASE_REF"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report
          path: |
            reports/*.out/
            !reports/*.out/private/
          if-no-files-found: ignore
          overwrite: true
