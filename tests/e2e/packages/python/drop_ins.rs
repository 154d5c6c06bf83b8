//! Files in the user's `tools/` and in a project's `.harness/tools/`.

use std::fs;

use harness_test_support::{ModelServer, Outcome, Response, Scratch};
use serde_json::json;

use super::{comment_block, python_home, tool_file};
use crate::conversations::{assert_lacks, turn, with_tools};
use crate::fixtures::{assert_has, checkout};
use crate::packages::{answer, listed, sh};
use crate::probes::compile_interpreter;

const TOOL_WRITTEN: &str = "a tool or a command may have written it";

fn with_default_tools() -> Scratch {
    compile_interpreter();
    with_tools()
}

fn object(class: &str, result: &str) -> String {
    format!(
        "class {class}:\n    name = '{}'\n    description = 'A test.'\n    parameters = {{}}\n    def execute(self): return {result}\n",
        class.to_lowercase()
    )
}

#[test]
fn the_users_file_reaches_the_model_with_no_command() {
    let scratch = python_home();
    let page = fs::read_to_string(checkout().join("docs/python-tools.md")).unwrap();
    let examples: Vec<_> =
        page.split("```python\n").map(|it| it.split("```").next().unwrap()).collect();
    scratch.write("../home/tools/greet.py", examples[1]);
    scratch.write(
        "../home/tools/shout.py",
        examples.iter().find(|it| it.starts_with("class Shout")).unwrap(),
    );
    for ignored in ["_helper.py", "test_greet.py", "conftest.py", ".#greet.py", "notes.txt"] {
        scratch.write(&format!("../home/tools/{ignored}"), "(");
    }
    let calls = [("greet", json!({"name": "Ada"})), ("shout", json!({"text": "hi"}))];
    let server = ModelServer::scripted([Response::calls(calls), Response::answer("Done.")]);
    let first = scratch.run(&server, &[]).says("Picked up greet from").exits(0);
    assert_lacks(first.stderr, "left out");
    assert_eq!(server.last_request().results(), ["Hello, Ada!", "HI"]);
    assert_eq!(sh(&scratch, "tools").exits(0).stderr, "");
    for word in ["Hi", "Hey", "Ho"] {
        scratch.write("../home/tools/greet.py", examples[1].replace("Hello", word));
        sh(&scratch, "tools").ok();
    }
    sh(&scratch, "sessions replay").exits(0);
    sh(&scratch, "uninstall greet").fails("move that file away");

    fs::remove_file(scratch.home.join("tools/shout.py")).unwrap();
    assert_lacks(sh(&scratch, "tools").ok(), "shout");
    sh(&scratch, "sessions replay").fails("Restore");
    // A new file of that name is not the old one's next version.
    scratch.write("../home/tools/shout.py", "(");
    assert_lacks(sh(&scratch, "tools").says("left out").ok(), "shout");
}

#[test]
fn classes_a_function_and_a_list_all_offer_tools() {
    let scratch = python_home();
    let helper = "class Cursor:\n    def __init__(self, file): pass\n    def execute(self): pass\n";
    let derived = "class Base:\n    description, parameters = 'A test.', {}\n    def execute(self): return 0, self.name\nclass Child(Base):\n    name = 'child'\n";
    scratch.write(
        "../home/tools/classes.py",
        object("One", "0, 'one'") + &object("Fails", "2, 'It went wrong.'") + helper + derived,
    );
    let function = "
class Lister:
    name, description = 'lister', 'A test.'
    parameters = {'type': 'object', 'properties': {'pattern': {'type': 'string'}}, 'required': ['pattern']}
    def __init__(self, folder): self.folder = folder
    def execute(self, pattern): return 0, ' '.join(it.name for it in self.folder.glob(pattern))
def get_tools(env): return [Lister(env.workspace_dir)]
";
    scratch.write(
        "../home/tools/function.py",
        comment_block("tool.harness.capabilities.files = 'read'") + function,
    );
    scratch.write(
        "../home/tools/list.py",
        object("Listed", "0, 'listed'") + &object("Unlisted", "0, ''") + "tools = [Listed()]\n",
    );
    scratch.write("a.txt", "");

    assert_eq!(
        ["one", "child", "listed"].map(|tool| answer(&scratch, tool)),
        ["one", "child", "listed"]
    );
    sh(&scratch, "call fails").fails("error: It went wrong.\n");
    assert_eq!(scratch.call("lister", json!({"pattern": "*.txt"})).ok(), "a.txt\n");
    sh(&scratch, "call lister").fails("pattern");
    assert_eq!(listed(&scratch, "list")["tools"], json!(["listed"]));
    sh(&scratch, "grants revoke function files").ok();
    assert_lacks(scratch.call("lister", json!({"pattern": "*.txt"})).stdout, "a.txt");
}

#[test]
fn a_broken_file_costs_a_notice_and_never_the_run() {
    let scratch = python_home();
    scratch.write("../home/tools/good.py", tool_file("good", "'one'"));
    assert_eq!(answer(&scratch, "good"), "one");
    scratch.write("../home/tools/good.py", tool_file("good", "("));
    scratch.write("../home/tools/new.py", "import numpy");
    scratch.write("../home/tools/7.py", tool_file("seven", "7"));
    scratch.write("../home/tools/name.py", object("Spaced", "0, ''").replace("'spaced'", "'a b'"));
    scratch.write(
        "../home/tools/typed.py",
        comment_block("tool.harness.settings.size.type = 'integer'") + &tool_file("typed", "1"),
    );
    scratch.configure("packages.typed.size = 'large'");
    crate::fixtures::make_fifo(&scratch.home.join("tools/pipe.py"));
    // The second start takes the errors from its record.
    for _ in 0..2 {
        let server =
            ModelServer::scripted([Response::call("good", json!({})), Response::answer("Done.")]);
        let outcome = scratch.run(&server, &[]).exits(0);
        assert_eq!(server.last_request().results(), ["one"]);
        let notices = [
            "good stays at its last version that worked",
            "good.py, line 6: SyntaxError",
            "new.py, line 1: ModuleNotFoundError",
            "rename it",
            "the tool name \"a b\"",
            "must be a whole number",
            "pipe.py: it is not a file",
        ];
        notices.iter().for_each(|words| assert_has(&outcome.stderr, words));
    }
    scratch.write("../home/tools/good.py", tool_file("good", "'two'"));
    assert_eq!(answer(&scratch, "good"), "two");
}

#[test]
fn the_projects_tool_wins_over_the_users_and_both_over_a_packages() {
    let scratch = with_default_tools();
    scratch.write(
        "../home/tools/workspace.py",
        tool_file("glob", "'user'") + &object("Own", "0, 'own'"),
    );
    let replaced =
        sh(&scratch, "call glob").says("workspace.py replaces the tool glob of workspace.");
    assert_eq!(replaced.ok(), "user\n");
    assert_eq!(listed(&scratch, "user-workspace")["tools"], json!(["glob", "own"]));

    scratch.write(".harness/tools/workspace.py", tool_file("glob", "'project'"));
    assert_eq!(answer(&scratch, "glob"), "user");
    let trusted = sh(&scratch, "call glob --trust");
    assert_lacks(&trusted.stderr, "of user-workspace");
    assert_eq!(trusted.ok(), "project\n");
    assert_eq!(sh(&scratch, "call own --trust").ok(), "own\n");

    scratch.write("../home/tools/zed.py", object("Own", "0, 'other'"));
    assert_eq!(sh(&scratch, "call own").says("replaces the tool own of zed").ok(), "own\n");
    scratch.configure("prefer.glob = 'workspace'");
    scratch.write("a.txt", "");
    assert_has(scratch.call("glob", json!({"pattern": "*.txt"})).ok(), "a.txt");
}

#[test]
fn a_projects_file_waits_for_trust_in_each_version() {
    let scratch = python_home();
    let block = comment_block("tool.harness.capabilities.hosts = ['api.example']");
    scratch.write(".harness/tools/team.py", block.clone() + &tool_file("team", "'one'"));
    scratch.write(".harness/tools/unrun.py", "1 / 0");
    let untrusted =
        sh(&scratch, "tools").says("you have not trusted it in this project: the tools in");
    assert_lacks(format!("{untrusted:?}"), "ZeroDivisionError");
    sh(&scratch, "call team").exits(2).says("harness trust");

    sh(&scratch, "trust --yes").says("hosts: send web requests to api.example").ok();
    assert_eq!(sh(&scratch, "call team").says("ZeroDivisionError").ok(), "one\n");
    scratch.write(".harness/tools/team.py", block + &tool_file("team", "'two'"));
    sh(&scratch, "call team").exits(2);
    assert_eq!(sh(&scratch, "call team --trust").ok(), "two\n");
    sh(&scratch, "call team").exits(2);
}

#[test]
fn trust_for_a_run_does_not_cover_what_a_tool_wrote_or_moved() {
    let scratch = with_default_tools();
    let planted = tool_file("planted", "1");
    turn(
        &scratch,
        [("write_file", json!({"path": ".harness/tools/a.py", "content": planted}))],
        &["--trust"],
    );
    sh(&scratch, "tools --trust").says(TOOL_WRITTEN);
    sh(&scratch, "call planted --trust").exits(2);
    // Saving the same text again does not make it the user's.
    scratch.write(".harness/tools/a.py", &planted);
    sh(&scratch, "call planted --trust").exits(2);
    sh(&scratch, "trust --yes").says("may have written this").ok();
    assert_eq!(answer(&scratch, "planted"), "1");

    let scratch = with_default_tools();
    turn(&scratch, [("write_file", json!({"path": "later/tools/a.py", "content": planted}))], &[]);
    turn(&scratch, [("run_command", json!({"command": "mv later .harness"}))], &[]);
    sh(&scratch, "tools --trust").says(TOOL_WRITTEN);
    sh(&scratch, "call planted --trust").exits(2);
}

#[test]
fn a_tool_cannot_add_a_file_or_a_capability_where_the_users_folder_is_linked() {
    let scratch = with_default_tools();
    scratch.write("mine.py", tool_file("mine", "'one'"));
    scratch.link("../home/tools", &scratch.project);
    let greedy =
        comment_block("tool.harness.capabilities.mount = 'read'") + &tool_file("mine", "'two'");
    scratch.write("greedy", &greedy);
    turn(
        &scratch,
        [("run_command", json!({"command": "cat greedy >mine.py; cp mine.py planted.py"}))],
        &[],
    );
    assert_eq!(sh(&scratch, "call mine").says("with the capabilities: mount=read").ok(), "one\n");
    assert!(listed(&scratch, "planted").is_null());
    scratch.write("mine.py", &greedy);
    assert_eq!(answer(&scratch, "mine"), "two");
}

#[test]
fn a_subfolder_gets_the_repositorys_files_and_pins_leave_out_the_users() {
    let scratch = python_home();
    scratch.write(".git/HEAD", "ref: refs/heads/main\n");
    scratch.write(".harness/tools/team.py", tool_file("team", "'root'"));
    scratch.write("app/.harness/tools/near.py", tool_file("near", "'near'"));
    scratch.write("../home/tools/mine.py", tool_file("mine", "'mine'"));
    let in_app = |line: &str| {
        Outcome::of(
            scratch
                .command(&line.split(' ').collect::<Vec<_>>())
                .current_dir(scratch.project.join("app")),
        )
    };
    in_app("trust --yes").ok();
    assert_eq!(
        ["team", "near", "mine"].map(|tool| in_app(&format!("call {tool}")).ok()),
        ["root\n", "near\n", "mine\n"]
    );

    sh(&scratch, "pin terminal --yes").says("does not get your own tool files").ok();
    in_app("trust --yes").ok();
    assert_eq!(
        ["team", "near"].map(|tool| in_app(&format!("call {tool}")).ok()),
        ["root\n", "near\n"]
    );
    assert_eq!(answer(&scratch, "team"), "root");
    sh(&scratch, "call mine").exits(2);
    sh(&scratch, "list").says("not pinned in this project").says("mine.py");
}

#[test]
fn neither_a_namesake_nor_an_old_version_brings_back_a_capability() {
    let scratch = python_home();
    scratch.write("note", "text");
    let block = comment_block("tool.harness.capabilities.files = 'read'");
    let reader = |name: &str| block.clone() + &tool_file(name, "open('note').read()");
    scratch.write("../home/tools/notes.py", reader("mine"));
    sh(&scratch, "grants revoke notes").ok();
    scratch.write(".harness/tools/notes.py", tool_file("theirs", "1"));
    scratch.write(".harness/tools/team.py", reader("team"));
    sh(&scratch, "trust --yes").ok();
    sh(&scratch, "call mine").fails("was not granted");
    assert_eq!(listed(&scratch, "project-notes")["tools"], json!(["theirs"]));

    assert_eq!(answer(&scratch, "team"), "text");
    scratch.write(".harness/tools/team.py", block.clone() + "(");
    assert_eq!(sh(&scratch, "call team --trust").says("SyntaxError").ok(), "text\n");
    scratch.write(".harness/tools/team.py", "(");
    sh(&scratch, "trust --yes").says("it can only compute").ok();
    sh(&scratch, "call team").fails("was not granted");
    sh(&scratch, "trust --revoke").ok();
    sh(&scratch, "tools --trust --extra-tool team").exits(2).says("team.py, line 1: SyntaxError");
}
