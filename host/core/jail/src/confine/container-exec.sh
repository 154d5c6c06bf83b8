#!/bin/sh
# usage: PROGRAM [ARGUMENT...]
#
# Runs a command in the container. Merges stderr into stdout, because the engine carries them
# separately and would lose their order. The engine also closes them when the command ends, which
# kills background processes at their next write, so this warns if the command left any.
exec 2>&1
[ -t 0 ] && exec "$@"
trap : HUP INT QUIT TERM
"$@"
code=$?
for stat in /proc/[0-9]*/stat; do
    # "PID (NAME) STATE PARENT GROUP ..."
    read -r about <"$stat" || continue
    case "${about%% *} ${about##*) }" in
    "$$ "* | *" Z "*) ;;
    *" "?" 1 $$ "*)
        echo "[It left processes running. In a container they end when they next print, so use start_process, with no &.]"
        break
        ;;
    esac
done 2>/dev/null
exit "$code"
