//! docs/authoring.md, followed word for word with each language's real toolchain.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use harness_test_support::{Outcome, Scratch, sha256};
use serde_json::{Value, json};

use super::python::python_home;
use crate::fixtures::{BINARY, assert_has, checkout, toolchain_variables};

const SETTINGS: &str = "[settings]\ngreeting = { type = 'string', description = 'A word' }\n";

/// Someone with a new home, in an awkward folder: its path has a space, and it is the root of a
/// Cargo workspace and of an npm one.
struct Author {
    scratch: Scratch,
    folder: PathBuf,
}

impl Author {
    fn new() -> Self {
        // Not the shared compile cache, which would grow with each run: compiled Python and JavaScript
        // never build the same bytes twice.
        Self::in_home(Scratch::new(BINARY))
    }

    fn in_home(scratch: Scratch) -> Self {
        scratch.write("my tools/Cargo.toml", "[workspace]\n");
        scratch.write("my tools/package.json", r#"{"workspaces": ["*"]}"#);
        Self { folder: scratch.project.join("my tools"), scratch }
    }

    fn shell(&self, script: &str) -> Outcome {
        let mut path = vec![Path::new(BINARY).parent().unwrap().to_owned()];
        path.extend(env::var_os("HARNESS_TEST_GO").map(PathBuf::from));
        path.extend(env::split_paths(&env::var_os("PATH").unwrap()));
        let mut command = Command::new("sh");
        command.args(["-e", "-c", script]).current_dir(&self.folder).stdin(Stdio::null());
        command.env_clear().envs(toolchain_variables());
        command.env("PATH", env::join_paths(path).unwrap());
        command.env("HARNESS_HOME", &self.scratch.home);
        Outcome::of(command.env("CARGO_TARGET_DIR", self.scratch.root.join("target")))
    }

    fn file(&self, path: &str) -> PathBuf {
        self.folder.join("hello").join(path)
    }

    fn answer(&self, tool: &str, arguments: Value) -> String {
        self.scratch.call(tool, arguments).ok().trim_end().to_owned()
    }

    fn listing(&self, tool: &str) -> Value {
        let tools = self.scratch.harness(&["tools", "--json"]).exits(0).json();
        let found = tools.as_array().unwrap().iter().find(|listing| listing["name"] == tool);
        found.unwrap_or_else(|| panic!("no {tool} in {tools:#}")).clone()
    }

    /// Puts the SDK's test tools in place of `greet`, adds to the manifest, and builds.
    fn build_test_tools(&self, language: &str, source: &str, more: &str) {
        let tools = checkout().join("sdk").join(language).join("tests").join(source);
        fs::copy(tools, self.file(source)).unwrap();
        let manifest = fs::read_to_string(self.file("package.toml")).unwrap();
        fs::write(self.file("package.toml"), format!("{manifest}\n{more}")).unwrap();
        self.shell("harness build hello").ok();
    }

    fn assert_reads_settings(&self) {
        self.scratch.configure("[packages.hello]\ngreeting = 'Grüß dich'\n");
        let settings = self.scratch.call("settings", json!({})).exits(0).json();
        assert_eq!(settings, json!({"greeting": "Grüß dich"}));
    }

    fn assert_failed_build_keeps_component(&self, source: &str) {
        let component = || sha256(fs::read(self.file("component.wasm")).unwrap());
        let before = component();
        fs::write(self.file(source), "not a program").unwrap();
        self.shell("harness build hello").says("build command failed");
        assert_eq!(component(), before);
    }
}

/// The page's code blocks that are marked with `language`.
fn code_blocks(language: &str) -> Vec<String> {
    let page = fs::read_to_string(checkout().join("docs/authoring.md")).unwrap();
    let blocks = page.split("```").skip(1).step_by(2);
    blocks
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .map(From::from)
        .collect()
}

fn follow_the_page(language: &str, source: &str) -> Author {
    let start = format!("harness new hello --lang {language}\n");
    let commands = code_blocks("sh").into_iter().find(|block| block.starts_with(&start)).unwrap();
    let author = if language == "python" { Author::in_home(python_home()) } else { Author::new() };
    assert_eq!(author.shell(&commands).ok(), "1 passed, 0 failed.\nHello, Ada!\n");

    assert_eq!(code_blocks(language)[0], fs::read_to_string(author.file(source)).unwrap());
    let name = "\"Zoë\" \\ 100%s\n\t\u{1}𝒜😀";
    assert_eq!(author.answer("greet", json!({"name": name})), format!("Hello, {name}!"));
    let greet = author.listing("greet");
    assert_eq!(greet["description"], "Greet someone by name.");
    assert_eq!(greet["read_only"], true);
    let schema = json!({
        "type": "object",
        "properties": {"name": {"type": "string", "description": "Who to greet."}},
        "required": ["name"],
        "additionalProperties": false,
    });
    assert_eq!(greet["parameters"], schema);
    author
}

/// Checks what the Python and JavaScript SDKs have in common.
fn try_the_whole_sdk(author: &Author, language: &str, source: &str) {
    let more = format!("[capabilities]\nfiles = 'read'\n{SETTINGS}");
    author.build_test_tools(language, source, &more);
    // It wants a capability now.
    author.shell("harness install hello --link --yes").ok();
    let scratch = &author.scratch;

    author.assert_reads_settings();
    assert_eq!(author.listing("settings")["read_only"], false);
    assert_eq!(author.answer("parts", json!({})), "A caption\na,b");
    let remembered = scratch.call("remember", json!({})).exits(0).says("Remembering").json();
    assert_eq!(remembered, json!([null, {"n": 1}, null]));

    // More than one read's worth, with a character across the seam.
    let text = "€".repeat(400_000);
    scratch.write("long.txt", &text);
    assert!(author.answer("copy", json!({"path": "long.txt"})) == text, "the copy differs");
    scratch.call("copy", json!({"path": "absent.txt"})).fails("error: absent.txt does not exist");

    scratch.call("fail", json!({"how": "politely"})).fails("error: Try another way.\n");
    let mistake =
        scratch.call("fail", json!({"how": "by accident"})).fails("Error: not a number\n");
    mistake.says(if language == "js" {
        "  at run@"
    } else {
        "File \"tools.py\", line 43, in fail"
    });
    scratch.call("fail", json!({"how": "in the host"})).fails("`process` capability");

    // The component is a snapshot of the interpreter, but must not replay its random numbers.
    assert_ne!(author.answer("roll", json!({})), author.answer("roll", json!({})));
}

#[test]
fn a_tool_in_rust() {
    let author = follow_the_page("rust", "src/lib.rs");

    // The page's second example, which the link picks up with no install.
    fs::write(author.file("src/lib.rs"), &code_blocks("rust")[1]).unwrap();
    author.shell("harness build hello").ok();
    assert_eq!(author.answer("count_words", json!({"text": "a bc def", "min_length": 2})), "2");
    author.assert_failed_build_keeps_component("src/lib.rs");
}

#[test]
fn a_tool_in_python() {
    let author = follow_the_page("python", "tools.py");
    try_the_whole_sdk(&author, "python", "tools.py");

    let typed = author.listing("typed");
    assert_eq!(typed["description"], "Show the arguments as Python has them.");
    assert_eq!((&typed["read_only"], &typed["offered"]), (&json!(true), &json!(false)));
    let properties = json!({
        "count": {"type": "integer"},
        "ratio": {"type": "number"},
        "tags": {"type": "array", "items": {"type": "string"}},
        "scores": {"type": "object", "additionalProperties": {"type": "integer"}},
        "note": {"type": "string", "description": "Left out if need be."},
        "tone": {"type": "string", "enum": ["plain", "loud"], "default": "plain"},
        "exact": {"type": "boolean", "default": false},
    });
    assert_eq!(typed["parameters"]["properties"], properties);
    assert_eq!(typed["parameters"]["required"], json!(["count", "ratio", "tags", "scores"]));

    let fewest = json!({"count": 2.0, "ratio": 1, "tags": ["a"], "scores": {"b": 3.0}});
    assert_eq!(author.answer("typed", fewest), "(2, 1.0, ['a'], {'b': 3}, None, 'plain', False)");
    let all = json!({
        "count": 2, "ratio": 0.5, "tags": [], "scores": {}, "note": "n", "tone": "loud", "exact": true,
    });
    assert_eq!(author.answer("typed", all), "(2, 0.5, [], {}, 'n', 'loud', True)");
    author.scratch.call("fail", json!({"how": "by exit"})).fails("error: SystemExit: 3\n");
}

#[test]
fn a_tool_in_compiled_python() {
    let author = Author::new();
    author.shell("harness new hello --lang python-compiled").ok();
    // One build serves all checks: the template's tool and case, with two more tools beside it.
    let more = "import urllib.request\nfrom harness_sdk import http\n
@tool
def fetch(url: str) -> str:
    'A test.'
    return http.get(url).text + urllib.request.urlopen(url).read().decode()
@tool
def fail():
    'A test.'
    return {}['key']
";
    let append = |file: &str, text: &str| {
        fs::write(author.file(file), fs::read_to_string(author.file(file)).unwrap() + text)
            .unwrap();
    };
    append("tools.py", more);
    append("package.toml", "[capabilities]\nhosts = ['api.example']\n");
    let cases = "[[case]]\ntool = 'fetch'\narguments.url = 'https://api.example/'\nexpect.result = 'hihi'\n\
        http = [{ url = 'https://api.example/', body = 'hi' }]\n\
        [[case]]\ntool = 'fail'\nexpect.error = 'File \"tools.py\", line 20, in fail'\n";
    append("tests/cases.toml", cases);
    assert_eq!(author.shell("harness test hello").ok(), "3 passed, 0 failed.\n");
    author.shell("cd hello && echo 'from tools import greet\ndef test(): assert greet(1)' >test_a.py && pytest").ok();
}

#[test]
fn a_tool_in_go() {
    let author = follow_the_page("go", "main.go");
    let source = fs::read_to_string(author.file("main.go")).unwrap();
    let reading = "text, err := os.ReadFile(arguments.Name)\n\tos.Stdout.Write(text)\n\treturn err";
    let source =
        source.replace("fmt.Printf(\"Hello, %s!\", arguments.Name)\n\treturn nil", reading);
    fs::write(author.file("main.go"), source).unwrap();
    let manifest = fs::read_to_string(author.file("package.toml")).unwrap();
    fs::write(author.file("package.toml"), manifest + "[capabilities]\nmount = 'read'").unwrap();
    author.shell("harness build hello && harness install hello --link --yes").ok();
    author.scratch.write("docs/a.txt", "text");
    author.scratch.write("../outside", "secret");
    assert_eq!(author.answer("greet", json!({"name": "docs/a.txt"})), "text");
    author.scratch.call("greet", json!({"name": "../outside"})).fails("open ../outside");
}

#[test]
fn a_tool_in_javascript() {
    let author = follow_the_page("js", "tools.js");
    try_the_whole_sdk(&author, "js", "tools.js");

    let wait = author.listing("wait");
    assert_eq!((&wait["read_only"], &wait["offered"]), (&json!(true), &json!(false)));
    let arguments = json!({"list": [1, 0.5, "😀"], "flag": true});
    assert_eq!(author.scratch.call("wait", arguments.clone()).exits(0).json(), arguments);
}

#[test]
fn a_tool_in_c() {
    let author = follow_the_page("c", "tools.c");
    author.scratch.call("greet", json!({"name": "A\0da"})).fails("no NUL");

    author.build_test_tools("c", "tools.c", SETTINGS);
    author.assert_reads_settings();
    let typed = author.listing("typed");
    assert_eq!((&typed["read_only"], &typed["offered"]), (&json!(false), &json!(false)));
    assert_eq!(author.answer("typed", json!({})), "1 or so");
    let most = json!({"count": i64::MAX, "exact": true});
    assert_eq!(author.answer("typed", most), format!("{} exactly", i64::MAX));
    author.scratch.call("typed", json!({"count": -2})).fails("error: -2 is too few.\n");
    author.assert_failed_build_keeps_component("tools.c");
}

#[test]
fn the_c_sdk_reads_json() {
    let scratch = Scratch::new(BINARY);
    let program = scratch.root.join("json_test");
    let mut compile = Command::new("cc");
    // Older sanitizers crash at random on a position-independent program.
    compile.args(["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-no-pie", "-I."]);
    compile.args(["json.c", "tests/json_test.c", "-o"]).arg(&program);
    Outcome::of(compile.current_dir(checkout().join("sdk/c"))).ok();
    Outcome::of(Command::new(program).env("ASAN_OPTIONS", "detect_leaks=0")).ok();
}

#[test]
fn a_missing_toolchain_is_named_with_its_install_command() {
    // The language; the programs that are there; the part that they lack; what the build says.
    let cases = [
        ("rust", "", "", "cargo", "https://sh.rustup.rs | sh"),
        (
            "rust",
            "cargo rustc",
            "wasip2",
            "wasm32-wasip2 target",
            "rustup target add wasm32-wasip2",
        ),
        ("go", "", "", "Go 1.21 or later", "go.dev/doc/install"),
        ("python-compiled", "", "", "componentize-py", "pip install componentize-py==0.25.1"),
        ("js", "", "", "node", "apt install nodejs npm"),
        ("js", "node", "", "npm", "apt install npm"),
        ("c", "", "", "clang", "apt install clang"),
        ("c", "clang", "wasm-ld", "lld", "apt install lld"),
        ("c", "clang", "libc.a", "wasi-libc", "apt install wasi-libc"),
        ("c", "clang", "libgcc", "wasm32 runtime", "apt install libclang-rt-dev-wasm32"),
        ("c", "clang", "nothing", "wasm-component-ld", "cargo install wasm-component-ld"),
    ];
    for (language, programs, lacking, piece, install) in cases {
        // Asked where a part of it is, each stand-in names a file that exists, but for one part.
        let script = format!(
            r#"harness new hello --lang {language}
            mkdir bin
            ln -s "$(command -v sh)" "$(command -v harness)" "$(command -v grep)" bin
            for program in {programs}; do
                echo '#!/bin/sh
                case "$*" in *{lacking}*) echo /nowhere ;; *) echo /bin/sh ;; esac' >bin/$program
                chmod +x bin/$program
            done
            PATH=$PWD/bin
            harness build hello"#
        );
        let failure = Author::new().shell(&script).says("build command failed");
        assert_ne!(failure.code, Some(0));
        assert_has(&failure.stderr, &format!("{piece} is missing. Install it with:"));
        assert_has(&failure.stderr, install);
        assert_eq!(failure.stderr.matches("is missing").count(), 1, "{failure:#?}");
    }
}
