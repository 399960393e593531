#!/bin/bash
# Usage: patch.sh minimal|full|minimal-capped|full-capped
# Patches the OS, and gives the newest kernel a Lustre client. The last line of output is that kernel's version.
# /var/lib/patched-packages gets a line for each package that has a new version.
set -euxo pipefail
flavour=$1

newest_kernel() {
  printf '%s\n' /boot/vmlinuz-[1-9]* | sed 's|.*/vmlinuz-||' | sort -V | tail -n 1
}

packages() {
  if command -v dpkg-query >/dev/null; then
    dpkg-query --show --showformat '${binary:Package} ${Version}\n'
  else
    rpm --query --all --queryformat '%{NAME}.%{ARCH} %{VERSION}-%{RELEASE}\n'
  fi | sort
}

patch_ubuntu() {
  export DEBIAN_FRONTEND=noninteractive NEEDRESTART_MODE=l
  local apt=(apt-get -y -o DPkg::Lock::Timeout=600 -o Dpkg::Options::=--force-confold) kernel
  "${apt[@]}" update
  if [[ $flavour == *-capped ]]; then
    # Without the packages that track the newest kernel, no upgrade brings one.
    "${apt[@]}" remove '?installed?name(^linux-(image-|headers-|modules-extra-)?aws)'
    kernel=$(apt-cache pkgnames lustre-client-modules- | grep -Eo '[0-9].*-aws$' | sort -V | tail -n 1)
    "${apt[@]}" install "linux-image-$kernel" "linux-headers-$kernel" "linux-modules-extra-$kernel"
  fi
  if [[ $flavour == minimal* ]]; then
    "${apt[@]}" install unattended-upgrades
    unattended-upgrade --verbose
  else
    "${apt[@]}" dist-upgrade
  fi
  "${apt[@]}" install "lustre-client-modules-$(newest_kernel)"
}

# RHEL and Rocky. FSx has one repository of Lustre clients for each minor release.
patch_enterprise_linux() {
  local scope=() release
  [[ $flavour == full* ]] || scope=(--security)
  if [[ $flavour == *-capped ]]; then
    dnf -y upgrade "${scope[@]}" --exclude='kernel*'
    release=$(uname -r | grep -Eo 'el[0-9]+_[0-9]+')
    dnf -y upgrade "kernel*-*.$release*"
  else
    dnf -y upgrade "${scope[@]}"
  fi
  release=$(newest_kernel | grep -Po 'el\K[0-9]+_[0-9]+' | tr _ .)
  sed -Ei "s|/el/[0-9.]+/|/el/$release/|" /etc/yum.repos.d/aws-fsx.repo
  dnf -y --refresh distro-sync kmod-lustre-client lustre-client
}

# Its kernels come with the Lustre client, so there is nothing to cap.
patch_amazon_linux() {
  local options=()
  [[ $flavour == full* ]] || options+=(--security)
  [[ $version == 2 ]] || options+=(--releasever=latest)
  yum -y upgrade "${options[@]}"
}

read -r distribution version < <(bash -c '. /etc/os-release; echo "$ID $VERSION_ID"')
before=$(packages)
case $distribution in
  ubuntu) patch_ubuntu ;;
  amzn) patch_amazon_linux ;;
  *) patch_enterprise_linux ;;
esac
# What this script only adds or removes is no patch.
awk 'NR == FNR { had[$1]; same[$0]; next } $1 in had && !($0 in same)' <(echo "$before") <(packages) \
  >/var/lib/patched-packages
[[ $(newest_kernel) == "$(uname -r)" ]] || echo "kernel $(newest_kernel)" >>/var/lib/patched-packages
modinfo -k "$(newest_kernel)" lustre
newest_kernel
