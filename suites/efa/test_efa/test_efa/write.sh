#!/bin/bash
# Usage: write.sh FILE
# Prints LNet's counters before and after a write, each between rules. Direct I/O leaves nothing in the page cache.
set -eu
counters() {
  echo =====
  sudo lnetctl net show -v
  echo =====
}
# This also triggers the mount, so that the counters exist.
touch "$1"
counters
dd if=/dev/zero of="$1" bs=1M count=4096 oflag=direct
counters
rm "$1"
