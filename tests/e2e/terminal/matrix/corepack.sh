# shellcheck shell=bash disable=SC2154
publish() { publish_node_packages && publish_to_npm "$MATRIX_NODE_MODULES/pnpm"; }
provide() {
    provide_node_program corepack dist/corepack.js
    node -p "require('$MATRIX_NODE_MODULES/pnpm/package.json').version" >pnpm-version
}
variables() { printf '%s\n' "COREPACK_NPM_REGISTRY=$url" COREPACK_INTEGRITY_KEYS=0 COREPACK_DEFAULT_TO_LATEST=0; }
configure() { configure_npm; }
create() { create_node_project && npm pkg set "packageManager=pnpm@$(cat ~/pnpm-version)"; }
install() { corepack pnpm install; }
add() { corepack pnpm add "$1"; }
check() { corepack pnpm run test "$@"; }
