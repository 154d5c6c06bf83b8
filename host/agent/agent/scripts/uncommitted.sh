# shellcheck shell=sh
# Prints a repository's uncommitted changes. The names come last, since only the end of a long output is kept.
base=$(git rev-parse --verify --quiet HEAD || git hash-object -t tree /dev/null)
git --no-optional-locks diff --no-color --no-ext-diff --relative "$base" || exit
git --no-optional-locks diff --no-color --name-status --relative "$base"
git ls-files --others --exclude-standard | sed 's/^/New and untracked, so read it whole: /'
