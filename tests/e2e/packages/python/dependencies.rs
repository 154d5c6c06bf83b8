//! Vendoring with the real pip. Its index is a folder of the test's own, except for `requests`.

use std::fs;
use std::process::Command;

use harness_test_support::{ModelServer, Outcome, Response, Scratch, TlsProxy, sha256};

use super::{comment_block, python_home, tool_file};
use crate::fixtures::{assert_has, toolchain_variables};
use crate::packages::{answer, clone_of, sh};

const SHOUT: &str = "shout-1.0-py3-none-any.whl";

/// Puts a wheel with these files into the index. Its name gives its version and its platform.
fn add_wheel(scratch: &Scratch, wheel: &str, requires: &str, files: &[(&str, &str)]) {
    let [name, version, ..] = wheel.split('-').collect::<Vec<_>>()[..] else { panic!("{wheel}") };
    let folder = format!("../wheels/{wheel}");
    let about = format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}\n");
    scratch.write(&format!("{folder}/{name}-{version}.dist-info/METADATA"), about);
    scratch.write(&format!("{folder}/{name}-{version}.dist-info/WHEEL"), "Wheel-Version: 1.0\n");
    files.iter().for_each(|(path, text)| _ = scratch.write(&format!("{folder}/{path}"), text));
    fs::create_dir_all(scratch.root.join("index")).unwrap();
    let mut zip = Command::new("sh");
    zip.args(["-c", "python3 -m zipfile --create \"../../index/$0\" *", wheel]);
    Outcome::of(zip.current_dir(scratch.project.join(folder))).ok();
}

fn with_index() -> Scratch {
    let scratch = python_home();
    let module = "import marks\ndef shout(text): return text.upper() + marks.MARK";
    add_wheel(&scratch, SHOUT, "Requires-Dist: marks", &[("shout.py", module)]);
    let module =
        "import importlib.resources as r\nMARK = (r.files('marks') / 'mark.txt').read_text()";
    add_wheel(
        &scratch,
        "marks-1.0-py3-none-any.whl",
        "",
        &[("marks/__init__.py", module), ("marks/mark.txt", "!")],
    );
    scratch
}

/// Runs a command line with the pip of this machine, which sees only the index of `owner`.
fn with_pip(scratch: &Scratch, owner: &Scratch, line: &str) -> Outcome {
    let mut command = scratch.command(&line.split(' ').collect::<Vec<_>>());
    command
        .envs(toolchain_variables())
        .env("PIP_NO_INDEX", "1")
        .env("PIP_FIND_LINKS", owner.root.join("index"));
    Outcome::of(&mut command)
}

fn script(dependencies: &str) -> String {
    comment_block(&format!("dependencies = [\n{dependencies}\n]"))
        + "import shout\n"
        + &tool_file("loud", "shout.shout('hi')")
}

#[test]
fn they_are_vendored_with_hashes_and_then_need_no_pip() {
    let scratch = with_index();
    scratch.write("shout.py", script("'Shout>=1'"));
    with_pip(&scratch, &scratch, "pin shout.py --yes")
        .says("Vendored marks==1.0, shout==1.0.")
        .ok();
    assert_eq!(answer(&scratch, "loud"), "HI!");
    let hash = sha256(scratch.bytes(&format!("../index/{SHOUT}")));
    assert_has(
        scratch.text("shout.vendor/requirements.txt"),
        &format!("shout==1.0 --hash=sha256:{hash}\n"),
    );

    let clone = clone_of(&scratch);
    Outcome::of(clone.command(&["install", "--locked", "--yes"]).env("PATH", "")).ok();
    assert_eq!(answer(&clone, "loud"), "HI!");

    // A changed wheel is refused, and a build fetches the locked one again.
    clone.write(&format!("shout.vendor/{SHOUT}"), "changed");
    sh(&clone, "install --locked --yes").fails("no wheel beside it has the sha256 of shout==1.0");
    add_wheel(&scratch, "shout-2.0-py3-none-any.whl", "", &[("shout.py", "shout = str.title")]);
    with_pip(&clone, &scratch, "build shout.py").says("Vendored shout==1.0.").ok();
    sh(&clone, "install --locked --yes").ok();

    fs::remove_file(clone.project.join("shout.vendor").join(SHOUT)).unwrap();
    add_wheel(&scratch, SHOUT, "", &[("shout.py", "swapped = True")]);
    with_pip(&clone, &scratch, "build shout.py").fails("does not have the locked sha256");
}

#[test]
fn a_task_never_downloads_and_a_build_follows_the_declaration() {
    let scratch = with_index();
    sh(&scratch, "new hello --lang python").ok();
    let manifest = scratch.text("hello/package.toml");
    let declare = |it: &str| {
        scratch.write("hello/package.toml", format!("{manifest}[python]\ndependencies = ['{it}']"))
    };
    declare("shout==1.0");
    scratch.write("hello/tools.py", tool_file("loud", "__import__('shout').shout('hi')"));
    with_pip(&scratch, &scratch, "install hello --link --yes").fails("not vendored yet");
    with_pip(&scratch, &scratch, "build hello").ok();
    sh(&scratch, "install hello --link --yes").ok();

    add_wheel(&scratch, "shout-2.0-py3-none-any.whl", "", &[("shout.py", "shout = str.title")]);
    declare("shout>=2");
    assert_eq!(with_pip(&scratch, &scratch, "call loud").says("Run `harness build").ok(), "HI!\n");
    with_pip(&scratch, &scratch, "build hello").ok();
    assert_eq!(answer(&scratch, "loud"), "Hi");
    assert_eq!(fs::read_dir(scratch.project.join("hello/vendor")).unwrap().count(), 2);

    scratch.write("hello/vendor/requirements.txt", "mine\n");
    with_pip(&scratch, &scratch, "build hello").fails("Move it out of the way");
    assert_eq!(scratch.text("hello/vendor/requirements.txt"), "mine\n");
}

#[test]
fn one_that_is_not_pure_python_is_named_with_its_line_and_never_built() {
    let scratch = with_index();
    add_wheel(&scratch, "fast-1.0-cp314-cp314-manylinux_2_17_x86_64.whl", "", &[("fast.so", "")]);
    add_wheel(
        &scratch,
        "wrapper-1.0-py3-none-any.whl",
        "Requires-Dist: fast",
        &[("wrapper.py", "")],
    );
    add_wheel(&scratch, "mislabelled-1.0-py3-none-any.whl", "", &[("mislabelled/core.so", "")]);
    let marker = scratch.root.join("marker");
    scratch.write("../sdist-1.0/backend.py", format!("open({marker:?}, 'w')"));
    let system = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']";
    scratch.write("../sdist-1.0/pyproject.toml", system);
    Outcome::of(
        Command::new("tar")
            .args(["-czf", "index/sdist-1.0.tar.gz", "sdist-1.0"])
            .current_dir(&scratch.root),
    )
    .ok();
    let by_url =
        format!("Requires-Dist: sdist @ file://{}/index/sdist-1.0.tar.gz", scratch.root.display());
    add_wheel(&scratch, "indirect-1.0-py3-none-any.whl", &by_url, &[("indirect.py", "")]);
    for (name, words) in [
        ("indirect", "would have to be built from source"),
        ("fast", "has no wheel of pure Python"),
        ("wrapper", "or something that it needs"),
        ("sdist", "has no wheel of pure Python"),
        ("mislabelled", "mislabelled/core.so is native code"),
    ] {
        scratch.write("a.py", script(&format!("'shout',\n'{name}',")));
        with_pip(&scratch, &scratch, "install a.py --yes").fails("a.py, line 4: ").says(words);
    }
    assert!(!marker.exists());
    scratch.write("a.py", script("'marks'"));
    Outcome::of(scratch.command(&["build", "a.py"]).env("PATH", ""))
        .fails("`python3 -m pip` is missing");
}

#[test]
fn the_real_requests_sends_through_the_host() {
    let scratch = python_home();
    let block = comment_block(
        "dependencies = ['requests==2.34.2']\ntool.harness.capabilities.hosts = ['api.example']",
    );
    let body =
        tool_file("post", "requests.post('https://api.example/a', json=[1], timeout=5).json()");
    scratch.write("a.py", format!("{block}import requests\n{body}"));
    let mut install = scratch.command(&["install", "a.py", "--yes"]);
    Outcome::of(install.envs(toolchain_variables())).ok();
    let server = ModelServer::reacting(|request| Response::raw(200, request.bytes.clone()));
    let proxy = TlsProxy::to(&server, &["api.example"]);
    assert_eq!(Outcome::of(proxy.apply(&mut scratch.command(&["call", "post"]))).ok(), "[1]\n");
}
