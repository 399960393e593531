# Copy to .github/workflows/. It removes what a runner that died left behind, once that has expired.
name: Sweep
on:
  schedule:
    - cron: "47 */6 * * *"
  workflow_dispatch:
permissions:
  contents: read
  id-token: write

jobs:
  sweep:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/setup-shakedown
      - run: pipx install aws-parallelcluster --preinstall six --preinstall 'setuptools<81'
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.SHAKEDOWN_ROLE }}
          aws-region: us-east-1
      - name: Sweep
        run: exec shakedown clean --expired --yes --target aws
