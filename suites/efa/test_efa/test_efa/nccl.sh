#!/bin/bash
# Usage: nccl.sh GPUS_PER_NODE
# Builds NCCL and its benchmarks, and runs an all-reduce on every GPU of the job. The EFA installer brings the plug-in.
set -euo pipefail
mpi=/opt/amazon/openmpi
work=$(mktemp -d -p /shared)
cd "$work"
curl --fail --location --retry 3 https://github.com/NVIDIA/nccl/archive/refs/tags/v2.28.3-1.tar.gz | tar -xz
curl --fail --location --retry 3 https://github.com/NVIDIA/nccl-tests/archive/refs/tags/v2.17.1.tar.gz | tar -xz
mv nccl-tests-* tests
mv nccl-* nccl
capability=$(nvidia-smi --id=0 --query-gpu=compute_cap --format=csv,noheader | tr -d .)
export NVCC_GENCODE=-gencode=arch=compute_$capability,code=sm_$capability
make --silent -j "$(nproc)" -C nccl src.build
make --silent -j "$(nproc)" -C tests MPI=1 MPI_HOME="$mpi" NCCL_HOME="$work/nccl/build"
"$mpi/bin/mpirun" --map-by "ppr:$1:node" --bind-to none -x FI_PROVIDER=efa -x NCCL_DEBUG=INFO \
  -x "LD_LIBRARY_PATH=$work/nccl/build/lib:/usr/local/cuda/lib64:${LD_LIBRARY_PATH:-}" \
  tests/build/all_reduce_perf --minbytes 8 --maxbytes 1G --stepfactor 2 --check 1
