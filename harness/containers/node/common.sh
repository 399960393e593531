# shellcheck shell=bash
# What the scripts of a node share. /shakedown is the cluster's folder, which every node and the harness see.

# put FILE TEXT: no reader ever sees half of it.
put() {
  local new=/shakedown/.$HOSTNAME.$BASHPID.$RANDOM
  printf '%s\n' "$2" >"$new"
  mv -f "$new" "$1"
}

stay() {
  while :; do sleep 3600 || :; done
}

mount_run() {
  mount /run
  echo $$ >/run/boot.pid
  mkdir /run/sshd /run/munge
}

# add_host FILE ADDRESS: lets the nodes that share FILE find this one by its name.
add_host() {
  {
    flock 9
    put "$1" "$(grep -v " $HOSTNAME\$" "$1"; echo "$2 $HOSTNAME")"
  } 9>"$1.lock"
}

# use_proxy URL: in this shell and in every login shell.
use_proxy() {
  {
    printf 'export %s=%q\n' http_proxy "$1" https_proxy "$1" HTTP_PROXY "$1" HTTPS_PROXY "$1"
    echo 'export no_proxy=localhost,127.0.0.1 NO_PROXY=localhost,127.0.0.1'
  } >/etc/profile.d/proxy.sh
  # shellcheck source=/dev/null
  source /etc/profile.d/proxy.sh
}

# make_home USER KEY_FILE: the user's own key lets it reach the other nodes, since they share the home folder.
make_home() {
  local ssh=/home/$1/.ssh
  [[ -e /home/$1 ]] || cp -rT /etc/skel "/home/$1"
  mkdir -p "$ssh"
  [[ -e $ssh/id_ed25519 ]] || ssh-keygen -q -t ed25519 -N '' -f "$ssh/id_ed25519"
  cat "$2" "$ssh/id_ed25519.pub" >>"$ssh/authorized_keys"
  printf '%s\n' 'StrictHostKeyChecking no' 'UserKnownHostsFile /dev/null' 'LogLevel ERROR' >"$ssh/config"
  chown -R "$1:" "/home/$1"
}

run_per_boot_scripts() {
  local script
  for script in /var/lib/cloud/scripts/per-boot/*; do
    [[ ! -x $script ]] || "$script" || echo "$script failed."
  done
}

# run_actions EVENT FOLDER: runs the event's custom actions in order. The first to fail is described in FOLDER/failed.
run_actions() {
  local event=$1 folder=$2 number action status arguments
  for ((number = 1; ; number++)); do
    action=$folder/$event/$number
    [[ -d $action ]] || return 0
    if [[ ! -f $action/script ]]; then
      put "$folder/failed" "${event}DownloadFailure Failed to download $event script $number."
      return 1
    fi
    mapfile -d '' arguments <"$action/arguments"
    status=0
    (cd / && exec "$action/script" "${arguments[@]}") || status=$?
    if ((status)); then
      put "$folder/failed" "${event}ExecutionFailure Failed to execute $event script $number, return code: $status."
      return 1
    fi
  done
}

# within SECONDS COMMAND...: tries the command until it succeeds.
within() {
  local deadline=$((SECONDS + $1))
  until "${@:2}"; do
    if ((SECONDS > deadline)); then
      echo "still not true after $1 seconds: ${*:2}" >&2
      return 1
    fi
    sleep 0.1
  done
}

slurmctld_answers() {
  [[ $(scontrol ping) == *UP* ]]
}

start_slurmctld() {
  slurmctld
  within 120 slurmctld_answers
}

slurmctld_has_stopped() {
  ! pgrep -x slurmctld >/dev/null
}

stop_slurmctld() {
  pkill -x slurmctld
  within 60 slurmctld_has_stopped
}
