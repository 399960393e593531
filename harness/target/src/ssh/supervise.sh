# shellcheck shell=bash

# supervise MARK FOLDER SCRIPT SUDO: runs SCRIPT, and frames its two streams with marks, each followed by a word: `dir`
# if there is no FOLDER; else `run`, the exit status, and `eof` once no child of the script can write any more.
# File descriptor 3 is a lifeline: if it closes first, the script is ended, as root if SUDO is not empty.
supervise() {
  local mark=$1 folder=$2 script=$3 sudo=$4 watchdog status
  frame() {
    printf '\001%s:%s' "$mark" "$1"
  }
  frame_both() {
    frame "$1"
    frame "$1" >&2
  }
  # Once nobody listens it discards the output, which spares the script's background children a broken pipe.
  relay() {
    cat || exec cat &>/dev/null
    frame eof
  }
  end_script() {
    [[ $sudo ]] && sudo -n bash -c "$(declare -f sweep); sweep $mark $$" && return
    sweep "$mark" $$
  }

  if ! builtin cd -- "$folder" 2>/dev/null; then
    frame_both dir
    return
  fi
  frame_both run
  {
    read -r -u 3
    # Apart, so that it goes on when the script's end has this one killed.
    end_script &
  } &>/dev/null &
  watchdog=$!

  exec 3<&- > >(relay) 2> >(relay >&2)
  {
    # shellcheck disable=SC2016 # The inner shell expands it.
    SHAKEDOWN_STEP=$mark setsid "$BASH" -c 'eval "$(</dev/fd/3)"' step 3< <(printf %s "$script") 2>&4 4>&-
    printf -v status %03d $?
    # It must be gone before the next command arrives on its lifeline.
    kill -KILL "$watchdog"
    wait "$watchdog"
    frame_both "$status" 2>&4
  } 4>&2 2>/dev/null
}
