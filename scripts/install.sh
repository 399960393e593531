# shellcheck shell=bash
# Sourced by the other scripts. Each function installs only what is missing, on Debian or Ubuntu.

tools=${XDG_CACHE_HOME:-$HOME/.cache}/shakedown/tools

# system_packages PROGRAM_OR_FILE:PACKAGE...: the only use of sudo.
system_packages() {
  local pair missing=() sudo=()
  for pair; do
    PATH=$PATH:/usr/sbin command -v "${pair%:*}" >/dev/null || [[ -e ${pair%:*} ]] || missing+=("${pair#*:}")
  done
  ((${#missing[@]})) || return 0
  if ! command -v apt-get >/dev/null; then
    echo "error: this is not Debian or Ubuntu: install your system's equivalents of ${missing[*]}" >&2
    return 1
  fi
  echo "Installing ${missing[*]}" >&2
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >&2
}

# venv NAME REQUIREMENT...: a Python environment in $tools/NAME, made again when the requirements change.
venv() {
  local folder=$tools/$1
  shift
  [[ $(cat "$folder/requirements" 2>/dev/null) != "$*" || ! -x $folder/bin/python3 ]] || return 0
  echo "Installing $* in $folder" >&2
  python3 -c 'import ensurepip' 2>/dev/null || system_packages :python3-venv
  python3 -m venv --clear "$folder"
  "$folder/bin/pip" install --quiet --disable-pip-version-check "$@"
  echo "$*" >"$folder/requirements"
}

# conda NAME PACKAGE...: packages of conda-forge in $tools/NAME, for programs that Debian and PyPI lack.
conda() {
  local folder=$tools/$1 micromamba=micromamba platform=linux-64
  shift
  [[ $(cat "$folder/requirements" 2>/dev/null) != "$*" ]] || return 0
  echo "Installing $* in $folder" >&2
  if ! command -v micromamba >/dev/null; then
    system_packages curl:curl bzip2:bzip2
    [[ $(uname -m) == x86_64 ]] || platform=linux-$(uname -m)
    curl -fsSL "https://conda.anaconda.org/conda-forge/$platform/micromamba-2.0.5-0.tar.bz2" | tar xjC "$tools" bin/micromamba
    micromamba=$tools/bin/micromamba
  fi
  "$micromamba" create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@"
  echo "$*" >"$folder/requirements"
}

install_for_local_target() {
  if ! command -v cargo >/dev/null; then
    echo "error: cargo is missing: install Rust from https://rustup.rs" >&2
    return 1
  fi
  # Without containers-storage, an unprivileged podman on Debian 12 copies the whole image for each node.
  system_packages cc:build-essential git:git ssh:openssh-client podman:podman podman:containers-storage runc:runc \
    iptables:iptables newuidmap:uidmap slirp4netns:slirp4netns mmdebstrap:mmdebstrap \
    /usr/share/keyrings/debian-archive-keyring.gpg:debian-archive-keyring
}

# Puts the Python tools on PATH.
install_for_tests() {
  install_for_local_target
  system_packages sshd:openssh-server chromium:chromium jq:jq python3:python3 shellcheck:shellcheck \
    node:nodejs tcsh:tcsh zsh:zsh fish:fish
  command -v cargo-nextest >/dev/null || cargo install --locked cargo-nextest@0.9.143
  venv python 'moto[server]==5.2.7' awscli==1.46.3 boto3==1.45.11 cfn-lint==1.64.0 jinja2==3.1.6 \
    junitparser==5.0.3 mypy==2.5.0 pytest==9.2.0 ruff==0.17.8
  # Each pins its own versions of what moto needs too. The older one still knows awsbatch and alinux2.
  venv pcluster aws-parallelcluster==3.16.1 boto3==1.45.11 six 'setuptools<81'
  venv pcluster-old aws-parallelcluster==3.15.0 boto3==1.45.11 six 'setuptools<81'
  venv cdk aws-cdk-lib==2.275.0
  conda opentofu opentofu=1.11.5 terraform-provider-aws=6.46.0
  ln -sf "$tools/opentofu/bin/tofu" "$tools/python/bin/"
  ln -sf "$tools/pcluster/bin/pcluster" "$tools/python/bin/pcluster"
  ln -sf "$tools/pcluster-old/bin/pcluster" "$tools/python/bin/pcluster-old"
  export PATH=$tools/python/bin:$PATH SHAKEDOWN_TEST_TOOLS=$tools
}

install_for_lints() {
  install_for_tests
  system_packages npm:npm
  conda actionlint actionlint
  ln -sf "$tools/actionlint/bin/actionlint" "$tools/python/bin/"
}
