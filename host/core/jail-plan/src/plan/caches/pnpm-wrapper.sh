#!/bin/sh
# Runs pnpm, or corepack, in a jail whose store has another path than the user's. While pnpm changes
# node_modules, that folder names the jail's store. Before and after, it names the user's.

real=$(
    IFS=:
    set -f
    for folder in $PATH; do
        if [ "$folder" != "${0%/*}" ] && [ -x "$folder/${0##*/}" ]; then
            printf %s "$folder/${0##*/}"
            break
        fi
    done
)

# usage: replace_store OLD NEW
replace_store() {
    folder=$PWD
    while [ -n "$folder" ] && [ ! -f "$folder/node_modules/.modules.yaml" ]; do
        folder=${folder%/*}
    done
    record=$folder/node_modules/.modules.yaml
    [ -w "$record" ] || return 0
    OLD=$1 NEW=$2 awk '
        /^ *"?storeDir"?:/ && (at = index($0, ENVIRON["OLD"])) {
            $0 = substr($0, 1, at - 1) ENVIRON["NEW"] substr($0, at + length(ENVIRON["OLD"]))
        }
        { print }' "$record" >"$record.$$" && mv "$record.$$" "$record"
}

installs=$(($# == 0))
for word; do
    case $word in
    run | exec | dlx) break ;;
    add | i | it | install* | ci | rm | remove | un | uninstall | up | update | upgrade | dedupe | prune | \
        fetch | import | ln | link | unlink | rb | rebuild | patch* | approve-builds | use) installs=1 ;;
    esac
done

# Any command may install what is missing, so each ends with the user's path in place.
trap 'replace_store "$PNPM_STORE_OF_JAIL" "$PNPM_STORE_OF_USER"' EXIT
trap 'exit 130' INT TERM HUP
[ "$installs" = 0 ] || replace_store "$PNPM_STORE_OF_USER" "$PNPM_STORE_OF_JAIL"
"$real" "$@"
