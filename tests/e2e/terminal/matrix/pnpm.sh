# shellcheck shell=bash disable=SC2154
publish() { publish_node_packages; }
provide() { provide_node_program pnpm bin/pnpm.cjs; }
configure() { configure_npm; }
create() { create_node_project; }
install() { pnpm install; }
add() { pnpm add "$1"; }
check() { pnpm run test "$@"; }
