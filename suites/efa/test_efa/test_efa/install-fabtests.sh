#!/bin/bash
# Builds the fabtests of the installed libfabric's release into /shared/fabtests.
set -euxo pipefail
prefix=/shared/fabtests
version=$(/opt/amazon/efa/bin/fi_info --version | grep -Po '^libfabric: \K[0-9]+\.[0-9]+\.[0-9]+')
cd "$(mktemp -d)"
curl --fail --location --retry 3 "https://github.com/ofiwg/libfabric/archive/refs/tags/v$version.tar.gz" |
  tar -xz --strip-components=1
cd fabtests
./autogen.sh
options=(--prefix="$prefix" --with-libfabric=/opt/amazon/efa)
[[ ! -d /usr/local/cuda ]] || options+=(--with-cuda=/usr/local/cuda)
./configure "${options[@]}"
make -j "$(nproc)" install
# Some OSes' own Python is too old or lacks venv. The one that ParallelCluster installs is neither.
pythons=(/opt/parallelcluster/pyenv/versions/3*/bin/python3)
"${pythons[-1]}" -m venv "$prefix/venv"
"$prefix/venv/bin/pip" install --requirement pytest/requirements.txt pyyaml
