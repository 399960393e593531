# shellcheck shell=bash
# What ParallelCluster's cookbook would do on a node, as far as the node package and Slurm need it.
# shellcheck source=harness/emulated/node/instance.sh
[[ -v id ]] || source /shakedown/bin/instance.sh ''

readonly PLUGIN=/etc/parallelcluster/slurm_plugin
readonly VIRTUALENV=/opt/parallelcluster/pyenv/versions/3.13/envs/node_virtualenv

# The folder of the configuration that the head node has applied last.
applied() {
  echo "$cluster/versions/$(<"$cluster/applied")"
}

install_node_package() {
  local program site=$VIRTUALENV/lib/python3.13/site-packages
  python3 -m venv --without-pip --system-site-packages "$VIRTUALENV"
  cp -rT /shakedown/node "$site"
  for program in "$site"/bin/*; do
    printf '#!/bin/sh\nset -a\n. /etc/environment\nexec %s %s "$@"\n' "$VIRTUALENV/bin/python" "$program" |
      install /dev/stdin "$VIRTUALENV/bin/${program##*/}"
  done
}

# share FOLDER PLACE
share() {
  mkdir -p "$1" "$2"
  echo "$1 $2 none bind 0 0" >>/etc/fstab
  mount "$2"
}

# set_up_node GROUP: what head and compute nodes have in common. GROUP is the folder of its actions and its proxy.
set_up_node() {
  useradd --system --uid 400 --create-home --home-dir /var/lib/pcluster-admin pcluster-admin
  printf '%s\n' 'pcluster-admin ALL=(root) NOPASSWD: ALL' 'slurm ALL=(pcluster-admin) NOPASSWD:SETENV: ALL' \
    >/etc/sudoers.d/parallelcluster
  install -d -o pcluster-admin /var/log/parallelcluster
  install -d -o slurm /var/spool/slurm.state
  mkdir -p "$PLUGIN" /var/spool/slurmd /etc/openmpi
  share "$cluster/home" /home
  share "$cluster/slurm" /opt/slurm
  ln -s /shakedown/bin/supervisord.conf /etc/
  rm -rf /etc/slurm
  ln -s /opt/slurm/etc /etc/slurm
  # Every node sees the same few cores, so ranks must neither bind to them nor spin on them.
  printf '%s\n' mpi_yield_when_idle=1 pml=ob1 btl=self,tcp btl_tcp_if_include=eth0 \
    >/etc/openmpi/openmpi-mca-params.conf
  ln -sf "$cluster/hosts" /etc/
  add_host "$cluster/hosts" "$address"
  install_node_package
  cp -rT "$1" "$instance/actions"
  [[ ! -s $1/proxy ]] || use_proxy "$(<"$1/proxy")"
}

mount_storage() {
  local volume place
  while read -r volume place; do
    share "/shakedown/volumes/$volume" "$place"
    [[ $role != head ]] || chmod 1777 "$place"
  done <"$(applied)/storage"
}

# fetch_and_run EVENT: as the cookbook does, it takes the scripts as their buckets hold them now.
fetch_and_run() {
  local action
  for action in "$instance/actions/$1"/*/; do
    if [[ -d $action ]] && call_aws s3 "$(<"$action/object")" --output "$action/script"; then
      sed -i 's/\r$//' "$action/script"
      chmod +x "$action/script"
    fi
  done
  PATH=/opt/absent:$PATH run_actions "$1" "$instance/actions"
}

why_an_action_failed() {
  cut -d' ' -f2- "$instance/actions/failed"
}

start_munge() {
  munged --force --key-file "$cluster/munge.key"
}

# supervise NAME PROGRAM USER: from the next start of supervisord.
supervise() {
  printf '%s\n' "[program:$1]" "command = $2" "user = $3" 'startsecs = 0' 'redirect_stderr = true' \
    "stdout_logfile = /var/log/parallelcluster/$1" >"/etc/parallelcluster/$1.supervisord"
}

start_supervisord() {
  supervisord --configuration /etc/supervisord.conf
}

# signal STATUS REASON: to the wait condition of the creation or the update.
signal() {
  cfn-signal --exit-code "$1" --reason "$2" "$(<"$(applied)/handle")"
}

fail_head() {
  signal 1 "$1"
  stay
}

# Puts the files of the applied configuration in their places.
configure_head() {
  cp -rT "$(applied)/root" /
  cat /shakedown/bin/slurm.conf "$(applied)/nodes.conf" >/opt/slurm/etc/slurm.conf
}

static_nodes_are_up() {
  local states
  states=$(sinfo --noheader --Node --format '%N %t') || return
  ! grep -e -st- <<<"$states" | grep -qvE ' (idle|alloc|mix|maint)$'
}

set_up_head() {
  local program
  echo '127.0.0.1 localhost' >"$cluster/hosts"
  cp "$cluster/wanted" "$cluster/applied"
  set_up_node "$(applied)/head"
  make_home "${users[0]}" "$instance/key.pub"
  /shakedown/bin/login start
  fetch_and_run OnNodeStart || fail_head "$(why_an_action_failed)"

  mount_storage
  mkdir -p /opt/slurm/{bin,etc} /opt/parallelcluster/scripts/slurm
  install -d -o pcluster-admin /opt/slurm/etc/pcluster/.slurm_plugin
  ln -s /usr/bin/{sacct,salloc,sbatch,scancel,sinfo,squeue,srun} /shakedown/bin/scontrol /opt/slurm/bin/
  ln -s /shakedown/bin/fleet-status /usr/local/bin/get-compute-fleet-status.sh
  ln -s /shakedown/bin/fleet-status /usr/local/bin/update-compute-fleet-status.sh
  for program in resume suspend; do
    ln -s /shakedown/bin/power "/opt/parallelcluster/scripts/slurm/slurm_$program"
  done
  echo CgroupPlugin=disabled >/opt/slurm/etc/cgroup.conf
  configure_head
  "$VIRTUALENV/bin/python" -m compileall -qq "$VIRTUALENV/lib" || :
  (umask 077 && head -c 128 /dev/urandom >"$cluster/munge.key")
  start_munge
  install -o slurm /dev/null /var/log/slurmctld.log
  start_slurmctld || fail_head 'Failed to bootstrap the head node. slurmctld did not start.'
  /shakedown/bin/fleet-status create
  fetch_and_run OnNodeConfigured || fail_head "$(why_an_action_failed)"

  supervise clustermgtd "$VIRTUALENV/bin/clustermgtd" pcluster-admin
  supervise manage /shakedown/bin/manage root
  start_supervisord
  touch "$instance/ready"
  within 120 test -e /opt/slurm/etc/pcluster/.slurm_plugin/clustermgtd_heartbeat ||
    fail_head "Failed to bootstrap the head node. clustermgtd: $(tail -n 1 /var/log/parallelcluster/clustermgtd)"
  until static_nodes_are_up; do
    [[ $(get-compute-fleet-status.sh) != *PROTECTED* ]] ||
      fail_head 'Cluster has been set to PROTECTED mode due to failures detected in static node provisioning.'
    sleep 0.5
  done
  signal 0 'HeadNode setup complete'
}

# The daemon that launched this instance saves its name, once it has given it one.
find_name() {
  local query
  query=$(jq -n --arg table "parallelcluster-slurm-$owner" --arg id "$id" '{TableName: $table, IndexName: "InstanceId",
    KeyConditionExpression: "InstanceId = :id", ExpressionAttributeValues: {":id": {S: $id}}}')
  until HOSTNAME=$(dynamodb Query "$query" | jq --raw-output --exit-status '.Items[0].Id.S'); do sleep 0.5; done
}

# node_field NAME: as Slurm has it for this node.
node_field() {
  scontrol show node "$HOSTNAME" | grep -oP "\b$1=\K\S+"
}

has_address() {
  [[ $(node_field NodeAddr) == "$address" ]]
}

has_registered_since() {
  [[ $(node_field SlurmdStartTime) != "$1" ]]
}

# A container's uptime is the host's, so slurmd must say itself that the node has booted.
start_slurmd() {
  slurmd -b --instance-id "$id"
}

resume() {
  scontrol update "nodename=$HOSTNAME" state=resume reason='Node start up' || :
}

fail_compute() {
  why_an_action_failed
  shutdown
  stay
}

set_up_compute() {
  local last_start
  find_name
  hostname "$HOSTNAME"
  set_up_node "$(applied)/queues/$queue"
  printf %s "$HOSTNAME" >"$PLUGIN/slurm_nodename"
  /shakedown/bin/login start
  fetch_and_run OnNodeStart || fail_compute
  mount_storage
  start_munge
  fetch_and_run OnNodeConfigured || fail_compute

  # No real instance boots before the daemon has told Slurm its address.
  within 30 has_address || :
  last_start=$(node_field SlurmdStartTime) || :
  start_slurmd
  supervise computemgtd "$VIRTUALENV/bin/computemgtd" pcluster-admin
  touch "$instance/ready"
  within 30 has_registered_since "$last_start" || :
  [[ $HOSTNAME != *-st-* ]] || resume
  start_supervisord
  # A real node has been up for minutes by now. Here the boot may be dated after the resume, which Slurm takes for another.
  for _ in {1..5}; do
    sleep 2
    [[ $HOSTNAME != *-st-* || $(scontrol show node "$HOSTNAME") != *'Reason=Node unexpectedly rebooted'* ]] || resume
  done
}

restart_node() {
  if [[ $role == compute ]]; then
    HOSTNAME=$(<"$PLUGIN/slurm_nodename")
    hostname "$HOSTNAME"
  fi
  if [[ -e $instance/ready ]]; then
    start_munge
    if [[ $role == head ]]; then start_slurmctld; else start_slurmd; fi
    start_supervisord
  fi
  /shakedown/bin/login start
}
