# shellcheck shell=bash

# supervise MARK FOLDER SCRIPT SUDO: runs SCRIPT, and frames its two streams with marks that carry its exit status.
# File descriptor 3 is a lifeline: if it closes first, the script is ended, as root if SUDO is not empty.
supervise() {
  local mark=$1 folder=$2 script=$3 sudo=$4 watchdog status
  frame() {
    printf '\001%s:%s' "$mark" "$1"
    printf '\001%s:%s' "$mark" "$1" >&2
  }
  if ! builtin cd -- "$folder" 2>/dev/null; then
    frame dir
    return
  fi
  frame run

  {
    read -r -u 3
    trap '' TERM
    [[ $sudo ]] && sudo -n bash -c "$(declare -f sweep); sweep $mark $$" && exit
    sweep "$mark" $$
  } &>/dev/null &
  watchdog=$!

  # Once nobody listens, these discard the output, which spares the script's background children a broken pipe.
  exec 3<&- > >(cat; exec cat &>/dev/null) 2> >(cat >&2; exec cat &>/dev/null)
  {
    # shellcheck disable=SC2016 # The inner shell expands it.
    SHAKEDOWN_STEP=$mark setsid "$BASH" -c 'eval "$(</dev/fd/3)"' step 3< <(printf %s "$script") 2>&4 4>&-
    printf -v status %03d $?
    kill "$watchdog"
    frame "$status" 2>&4
  } 4>&2 2>/dev/null
}
