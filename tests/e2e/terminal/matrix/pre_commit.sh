# shellcheck shell=bash disable=SC2154
# Each package is a git repository with one hook, which needs a Python environment.
publish() {
    for name in one two three; do
        git init -q source/$name
        (cd source/$name && create_hook $name)
        git clone -q --bare source/$name $name.git
        git -C $name.git update-server-info
    done
}
create_hook() {
    build_wheel "$1"
    printf '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n' >pyproject.toml
    printf 'import shutil\ndef build_wheel(folder, *_, **__):\n    shutil.copy("%s", folder)\n    return "%s"\n' ./*.whl ./*.whl >backend.py
    cat >.pre-commit-hooks.yaml <<YAML
- {id: $1, name: $1, language: python, entry: python -c "import $1", always_run: true, pass_filenames: false}
YAML
    git add -A
    git -c user.name=A -c user.email=a@example.com commit -qm Hook
    git tag v1.0
}
provide() {
    local program
    program=$(realpath "$(command -v pre-commit)")
    provide_from "${program%/bin/*}" bin/pre-commit
    sed -i "1s,.*,#!$(echo "$PWD"/tools/*/bin/python)," tools/*/bin/pre-commit
}
variables() { printf '%s\n' "PIP_INDEX_URL=$url/simple" VIRTUALENV_NO_PERIODIC_UPDATE=1; }
create() { echo repos: >.pre-commit-config.yaml; }
install() { pre-commit install --install-hooks; }
install_hooks() { install; }
add() {
    echo "- {repo: '$url/$1.git', rev: v1.0, hooks: [id: $1]}" >>.pre-commit-config.yaml
    git add -A
    install
}
check() {
    git commit --allow-empty -m Check 2>&1 | awk "{ print } /Passed/ { passed++ } END { exit passed != $# }"
    git reset -q --soft HEAD~
}
