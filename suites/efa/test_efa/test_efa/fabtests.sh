#!/bin/bash
# Usage: fabtests.sh PYTEST_EXPRESSION
# Runs fabtests between the job's two nodes, which it reaches over SSH. `quick` leaves out the forms of a test that take many minutes each.
set -euxo pipefail
prefix=/shared/fabtests
mapfile -t nodes < <(scontrol show hostnames)
export PATH=$prefix/venv/bin:$prefix/bin:$PATH
python3 "$prefix/bin/runfabtests.py" -vvv -t quick -b --nworkers 1 --expression "$1" \
  -E "PATH=$prefix/bin:/opt/amazon/efa/bin:/usr/bin:/bin" --junit-xml "$prefix/report.xml" efa "${nodes[@]}"
