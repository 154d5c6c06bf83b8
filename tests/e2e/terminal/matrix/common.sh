# shellcheck shell=bash
# The steps of the matrix. Each tool's script comes after this one, and defines these:
#
#   publish          Builds the packages one, two and three in the folder that $url serves.
#   provide          Puts the tool in .local/bin of the user's home, unless the system has it.
#   variables        Prints what the user's shell exports.
#   configure        Writes the user's settings.
#   create           Writes a project with no dependency.
#   add NAME         Adds a dependency.
#   install          Installs the project's dependencies.
#   check NAME...    Runs the project's tests, which use those dependencies.
#   install_hooks    Installs git's hooks for the user. The jail's reach them only with their consent.
set -euo pipefail
: "${url:?}"

provide() { :; }
variables() { :; }
configure() { :; }
install_hooks() { :; }
# Some tools make their caches read-only, and then an ordinary user cannot remove them.
unlock_caches() { chmod -Rf u+w ~/go ~/.cache || true; }
commit() { git add -A && git commit -qm "Add a dependency"; }
reinstall_offline() { git clean -qfdx && install; }

# Leaves the user with only their settings, their tools and a new clone.
clone_afresh() {
    git clone -q . ../clone
    find . -mindepth 1 -delete
    cp -a ../clone/. .
    unlock_caches
    rm -rf ~/{clone,.cache,.npm,.local/share,.m2/repository,go,.cargo/registry}
}

# usage: provide_from FOLDER PROGRAM...   An ordinary user cannot reach what root installed.
provide_from() {
    mkdir -p tools .local/bin
    local name=${1##*/}
    cp -al "$1" tools/ 2>/dev/null || cp -af "$1" tools/
    for program in "${@:2}"; do ln -s "$PWD/tools/$name/$program" .local/bin/; done
}

# usage: provide_node_program PACKAGE SCRIPT
provide_node_program() {
    provide_from "$MATRIX_NODE_MODULES/$1"
    mkdir tools/node_modules
    mv "tools/$1" tools/node_modules/
    ln -s "$PWD/tools/node_modules/$1/$2" ".local/bin/$1"
}

# usage: build_wheel NAME   Its module has a function that returns its name.
build_wheel() {
    local info=$1-1.0.dist-info
    mkdir "$info"
    echo "def name(): return '$1'" >"$1.py"
    printf 'Metadata-Version: 2.1\nName: %s\nVersion: 1.0\n' "$1" >"$info/METADATA"
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >"$info/WHEEL"
    printf '%s,,\n' "$1.py" "$info"/{METADATA,WHEEL,RECORD} >"$info/RECORD"
    /usr/bin/python3 -m zipfile -c "$1-1.0-py3-none-any.whl" "$1.py" "$info"
}

publish_wheels() {
    for name in one two three; do
        build_wheel $name
        mkdir -p simple/$name
        echo "<a href=\"/$name-1.0-py3-none-any.whl\">$name-1.0-py3-none-any.whl</a>" >simple/$name/index.html
    done
}

create_python_test() {
    printf '.venv\n__pycache__\n' >.gitignore
    echo 'import sys; assert all(__import__(name).name() == name for name in sys.argv[1:])' >test.py
}

# usage: publish_to_npm FOLDER
publish_to_npm() {
    node - "$1" "$url" <<'JS'
const [fs, [folder, url]] = [require("fs"), process.argv.slice(2)];
const { name, version, bin } = JSON.parse(fs.readFileSync(`${folder}/package.json`));
const file = `${name}/-/${name}-${version}.tgz`;
fs.mkdirSync(`${name}/-`, { recursive: true });
const options = ["--hard-dereference", "--exclude=./node_modules", "--transform=s,^\\.,package,"];
require("child_process").execFileSync("tar", [...options, "-czf", file, "-C", folder, "."]);
const hash = require("crypto").createHash("sha512").update(fs.readFileSync(file)).digest("base64");
const release = { name, version, bin, dist: { tarball: `${url}/${file}`, integrity: `sha512-${hash}` } };
const [versions, time] = [{ [version]: release }, { [version]: "2020-01-01T00:00:00.000Z" }];
fs.writeFileSync(`${name}/${version}`, JSON.stringify(release));
fs.writeFileSync(`${name}/index.json`, JSON.stringify({ name, "dist-tags": { latest: version }, versions, time }));
JS
}

publish_node_packages() {
    for name in one two three; do
        mkdir -p source/$name
        echo "{\"name\": \"$name\", \"version\": \"1.0.0\"}" >source/$name/package.json
        echo "module.exports = '$name'" >source/$name/index.js
        publish_to_npm source/$name
    done
}

configure_npm() {
    printf 'registry=%s/\naudit=false\nupdate-notifier=false\n//other.invalid/:_authToken=dummy\n' "$url" >~/.npmrc
}

create_node_project() {
    echo node_modules >.gitignore
    echo '{"name": "project", "version": "1.0.0", "scripts": {"test": "node test.js"}}' >package.json
    echo 'for (const name of process.argv.slice(2)) require("assert").equal(require(name), name)' >test.js
}
