# shellcheck shell=bash
# What the scripts of a node share. /shakedown is the cluster's folder, which every node and the harness see.

# put FILE TEXT: no reader ever sees half of it.
put() {
  printf '%s\n' "$2" >"/shakedown/.$HOSTNAME.$BASHPID"
  mv -f "/shakedown/.$HOSTNAME.$BASHPID" "$1"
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
