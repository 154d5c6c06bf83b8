# shellcheck shell=bash disable=SC2154
publish() { publish_node_packages && publish_to_npm "$MATRIX_NODE_MODULES/husky"; }
configure() { configure_npm; }
create() {
    create_node_project
    npm pkg set scripts.prepare=husky && npm install --save-dev husky
    mkdir -p .husky && echo 'echo "the hook ran"' >.husky/pre-commit
}
install() { npm install; }
install_hooks() { install; }
add() { npm install "$1"; }
check() {
    npm test -- "$@"
    git commit --allow-empty -m Check 2>&1 | grep "the hook ran"
    git reset -q --soft HEAD~
}
# Husky's own folder is ignored by git, and stays.
reinstall_offline() { rm -r node_modules && install; }
