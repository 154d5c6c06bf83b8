# shellcheck shell=bash disable=SC2154
publish() { publish_node_packages; }
configure() { configure_npm; }
create() { create_node_project; }
install() { npm install; }
add() { npm install "$1"; }
check() { npm test -- "$@"; }
