# shellcheck shell=bash

# sweep MARK [SUPERVISOR]: ends the processes whose SHAKEDOWN_STEP starts with MARK, with their descendants and
# sessions. Killing a process group would miss what `timeout`, `sudo` and `setsid` start.
sweep() {
  local -A ours=() warned=()
  local mark=$1 supervisor=${2:-none} round file line pid state parent session grown busy
  for ((round = 0; round < 50; round++)); do
    while IFS=/ read -r _ _ pid _; do
      ours[$pid]=1
    done < <(grep -lsz "^SHAKEDOWN_STEP=$mark" /proc/[0-9]*/environ)

    grown=1
    while ((grown)); do
      grown=0 busy=0
      local -a alive=()
      for file in /proc/[0-9]*/stat; do
        read -r line <"$file" || continue
        # shellcheck disable=SC2086 # The fields after the name are a letter and numbers.
        set -- ${line##*) }
        pid=${line%% *} state=$1 parent=$2 session=$4
        [[ $state == Z ]] && continue
        # While the supervisor lives, it may be about to start the script.
        [[ $pid == "$supervisor" ]] && busy=1
        if [[ ${ours[$pid]} ]]; then
          alive+=("$pid")
        elif [[ ${ours[$parent]}${ours[$session]} || ($parent == "$supervisor" && $session == "$pid") ]]; then
          ours[$pid]=1 grown=1
        fi
      done
    done

    ((busy || ${#alive[@]})) || return 0
    for pid in "${alive[@]}"; do
      if ((round >= 10)); then
        kill -KILL "$pid"
      elif [[ ! ${warned[$pid]} ]]; then
        warned[$pid]=1
        kill -TERM "$pid"
      fi
    done
    sleep 0.1
  done
}
