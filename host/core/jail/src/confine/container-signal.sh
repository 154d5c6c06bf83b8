#!/bin/sh
# usage: MARK SIGNAL
#
# Signals each process that has MARK in its environment, and its process group. A KILL is repeated
# until no such process is left.
while :; do
    targets=
    for process in /proc/[0-9]*; do
        if tr '\0' '\n' <"$process/environ" | grep -qxF "$1"; then
            # "PID (NAME) STATE PARENT GROUP ..."
            group=$(sed 's/.*) . [0-9]* \([0-9]*\) .*/\1/' "$process/stat")
            case " $targets " in *" -$group "*) ;; *) targets="$targets -$group" ;; esac
        fi
    done 2>/dev/null
    for target in $targets; do kill "-$2" "$target"; done
    [ -n "$targets" ] && [ "$2" = 9 ] || exit 0
done
