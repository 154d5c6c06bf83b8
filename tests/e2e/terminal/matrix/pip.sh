# shellcheck shell=bash disable=SC2154
publish() { publish_wheels; }
configure() {
    mkdir -p ~/.config/pip
    printf '[global]\nindex-url = %s/simple\ndisable-pip-version-check = true\n' "$url" >~/.config/pip/pip.conf
}
create() { create_python_test && touch requirements.txt; }
install() {
    [ -d .venv ] || python3 -m venv .venv
    .venv/bin/pip install -r requirements.txt
}
add() { echo "$1" >>requirements.txt && install; }
check() { .venv/bin/python test.py "$@"; }
# Pip always asks its index, whatever it has cached.
reinstall_offline() { install; }
