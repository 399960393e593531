#!/bin/bash
# Usage: files.sh write|read DIR,... PREFIX AUTHOR,...
# Each author has a file in each folder, which holds the author's name.
set -eu
IFS=, read -ra dirs <<< "$2"
IFS=, read -ra authors <<< "$4"
for dir in "${dirs[@]}"; do
  for author in "${authors[@]}"; do
    file=$dir/$3-$author
    if [[ $1 == write ]]; then
      echo "$author" > "$file"
    fi
    diff <(echo "$author") "$file"
  done
done
