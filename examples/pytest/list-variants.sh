#!/usr/bin/env bash
# Prints the ids of a pytest test's parameters, one a line.
set -euo pipefail
collected=$(python3 -m pytest --collect-only --quiet "$1") || {
  echo "$collected"
  exit 1
}
sed -n 's/^[^[]*::[^[]*\[\(.*\)\]$/\1/p' <<<"$collected"
