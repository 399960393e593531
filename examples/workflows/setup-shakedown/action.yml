# Copy this folder to .github/actions/. It builds shakedown from this repository, once for each change to it.
name: Set up shakedown
description: Puts shakedown on PATH.
runs:
  using: composite
  steps:
    - id: cache
      uses: actions/cache@v4
      with:
        path: ~/.cargo/bin/shakedown
        key: shakedown-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('Cargo.toml', 'Cargo.lock', 'harness/**', 'templates/**') }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: rustup update stable && cargo +stable install --locked --path .
