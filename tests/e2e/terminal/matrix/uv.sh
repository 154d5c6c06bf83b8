# shellcheck shell=bash disable=SC2154
publish() { publish_wheels; }
provide() { provide_from "$(realpath "$(command -v uv)")" && ln -s "$PWD/tools/uv" .local/bin/; }
configure() {
    mkdir -p ~/.config/uv
    printf '[[index]]\nurl = "%s/simple"\ndefault = true\n' "$url" >~/.config/uv/uv.toml
}
# This makes the user's cache too large to mirror whole.
pad_cache() { mkdir -p ~/.cache/uv/archive-v0/other && touch ~/.cache/uv/archive-v0/other/{1..600}; }
create() {
    pad_cache
    create_python_test
    printf '[project]\nname = "project"\nversion = "1"\nrequires-python = ">=3.8"\n' >pyproject.toml
}
install() { uv sync; }
add() { uv add "$1"; }
check() { uv run test.py "$@"; }
# After an edit, uv resolves again.
reinstall_offline() {
    sed -i 's/^version = "1"/version = "2"/; s/"one.*"/"one>=0.5"/' pyproject.toml
    rm -r .venv
}
