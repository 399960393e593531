#!/bin/bash
# Records its arguments, each in brackets, and fails unless there are three.
set -eu
umask 022
printf -v line '[%s]' "$@"
echo "$line" | tee -a /var/log/custom-action-args
(($# == 3))
