# shellcheck shell=bash disable=SC2154
publish() {
    for name in one two three; do
        module=example.test/$name
        mkdir -p "source/$module@v1.0.0" "$module/@v"
        echo "module $module" | tee "source/$module@v1.0.0/go.mod" >"$module/@v/v1.0.0.mod"
        printf 'package %s\nconst Name = "%s"\n' $name $name >"source/$module@v1.0.0/name.go"
        echo v1.0.0 >"$module/@v/list"
        echo '{"Version": "v1.0.0"}' >"$module/@v/v1.0.0.info"
        (cd source && /usr/bin/python3 -c 'import sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w") as archive:
    for file in sys.argv[2:]: archive.write(file)' "../$module/@v/v1.0.0.zip" "$module@v1.0.0"/*)
    done
}
provide() { mkdir -p .local/bin && ln -s "$(realpath "$(command -v go)")" .local/bin/; }
configure() { go env -w "GOPROXY=$url" GOSUMDB=off; }
create() { go mod init project; }
install() { go mod download; }
add() {
    printf 'package project\nimport ("testing"; "example.test/%s")\n' "$1" >"$1_test.go"
    printf 'func Test_%s(t *testing.T) { if %s.Name != "%s" { t.Fail() } }\n' "$1" "$1" "$1" >>"$1_test.go"
    go get "example.test/$1@v1.0.0"
}
check() { [ "$(go test -vet=off -v . | grep -c -- '--- PASS')" = $# ]; }
