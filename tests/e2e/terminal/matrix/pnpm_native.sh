# shellcheck shell=bash disable=SC2154
# From version 12, pnpm is a native program with other files of settings.
publish() { publish_node_packages; }
provide() { provide_from "$(echo "$MATRIX_NODE_MODULES"/@pnpm/exe.* | cut -d' ' -f1)" pnpm; }
configure() { configure_npm; }
create() { create_node_project; }
install() { pnpm install; }
add() { pnpm add "$1"; }
check() { pnpm run test "$@"; }
