#!/bin/bash
# Builds and runs the CUDA sample deviceQuery, whose source comes with the AMI.
set -euo pipefail
samples=(/usr/local/cuda-samples-*)
source=$(find "${samples[-1]}" -name deviceQuery.cpp -print -quit)
program=$(mktemp -d)/deviceQuery
/usr/local/cuda/bin/nvcc -I "${samples[-1]}/Common" -o "$program" "$source"
"$program"
