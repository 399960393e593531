# shellcheck shell=bash

# supervise MARK FOLDER SCRIPT NODE: runs SCRIPT, and cuts its two streams with marks, each followed by a word: `dir` if
# there is no FOLDER; else `run` once the login profile is done, and then the exit status. NODE is empty on the runner.
# Standard input is a lifeline: if it closes first, the script is ended.
supervise() {
  local mark=$1 folder=$2 script=$3 node=$4 watchdog status begin start
  frame() {
    printf '\001%s:%s' "$1" "$2"
    printf '\001%s:%s' "$1" "$2" >&2
  }
  # Once nobody listens it discards the output, which spares the script's background children a broken pipe.
  relay() {
    cat || exec cat &>/dev/null
  }
  end_script() {
    [[ $node ]] && sudo -n bash -p -c "$(declare -f sweep); sweep $mark $$" && return
    sweep "$mark" $$
  }

  if [[ ! -d $folder ]]; then
    frame "$mark" dir
    return
  fi
  exec 3<&0
  {
    read -r -u 3
    # Apart, so that it goes on when the script's end has this one killed.
    end_script &
  } &>/dev/null &
  watchdog=$!

  printf -v begin '\\001%s:run' "$mark"
  printf -v begin 'exec </dev/null; builtin cd -- %q || exit; printf %q; printf %q >&2; ' "$folder" "$begin" "$begin"
  exec </dev/null 3<&- > >(relay) 2> >(relay >&2)
  exec 5< <(exec 2>/dev/null && printf %s "$begin$script")
  # The script is read from here, since a profile may close what it inherits.
  start="eval \"\$(</proc/$$/fd/5)\""
  export SHAKEDOWN_STEP=$mark
  {
    if [[ $node ]]; then
      start="exec /usr/bin/env -u TMOUT $BASH --norc -c '$start' step"
      # A profile that hands over to another shell leaves that one to read its commands from standard input.
      setsid "$BASH" -l -c "$start" <<<"$start" 2>&4 4>&- 5<&-
    else
      setsid "$BASH" --norc -c "$start" step 2>&4 4>&- 5<&-
    fi
    printf -v status %03d $?
    # It must be gone before the lifeline closes.
    kill -KILL "$watchdog"
    wait "$watchdog"
    frame "$mark" "$status" 2>&4
  } 4>&2 2>/dev/null
}
