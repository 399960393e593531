#!/bin/bash
# Fails once the scenario has seen this node.
touch /shared/waiting
# Listing the folder refreshes NFS's cache, which would go on saying that the file is missing.
until [[ $(ls /shared) == *go* ]]; do
  sleep 1
done
exit 1
