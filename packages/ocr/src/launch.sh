# usage: sh -c SCRIPT sh ARGUMENT...
#
# Runs Tesseract on stdin. Its stdout comes first, then a NUL, and then its stderr.
# shellcheck shell=sh
command -v tesseract >/dev/null || exit 127
folder=$(mktemp -d) || exit 1
trap 'rm -rf "$folder"' EXIT

# Tesseract reads only once it has loaded its languages, and the host does not wait long for a reader.
cat >"$folder/input" || exit 1
# Its threads wait for each other by spinning, which is far slower than one thread on a busy machine.
OMP_THREAD_LIMIT=1 tesseract "$@" <"$folder/input" 2>"$folder/log"
status=$?
printf '\0'
tail -n 5 "$folder/log"
[ "$status" != 127 ] || status=1
exit "$status"
