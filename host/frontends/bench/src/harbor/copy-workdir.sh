#!/bin/sh
# In a task's image: copies its working folder, or $1, to the mounted folder, and prints its path.
set -e
folder=${1:-$PWD}
[ "$folder" != / ] || folder=/workspace
owner=$(stat -c %u:%g /harness-copy)
[ ! -d "$folder" ] || cp -a "$folder/." /harness-copy/
chown -hR "$owner" /harness-copy
chmod u+rwx /harness-copy
printf '%s\n' "$folder"
