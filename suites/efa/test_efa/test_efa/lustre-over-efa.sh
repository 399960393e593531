#!/bin/bash
# Sets up the Lustre client for EFA, with AWS's own script. It runs before any file system is mounted.
set -euxo pipefail
cd "$(mktemp -d)"
curl --fail --location --retry 5 --output client.zip \
  https://docs.aws.amazon.com/fsx/latest/LustreGuide/samples/configure-efa-fsx-lustre-client.zip
unzip client.zip
# The AMI loads LNet at boot. The script's module options apply only on loading, and without them it cannot bind
# every device. Each command fails where there is nothing for it to do, and a later step counts the devices.
lnetctl lnet unconfigure || true
lustre_rmmod || true
cd configure-efa-fsx-lustre-client
bash setup.sh
