//! File tools can read what commands can, and nothing more.

use serde_json::json;

use super::git::make_repository;
use super::{Jailed, LANDLOCK, NAMESPACES, SECRET, passed, script, shell};
use crate::conversations::{assert_lacks, read, write};
use crate::fixtures::{action, and_terminal, assert_has, with_probe, with_workspace};

const SYSTEM_FILE: &str = "/etc/passwd";

#[test]
fn they_read_the_sessions_temp_folder_and_never_the_hosts() {
    let jail = Jailed::with_file_tools(NAMESPACES);
    let hosts = jail.write("../on-the-host", SECRET).display().to_string();
    jail.write(".env", SECRET);
    let server = script([
        shell(&format!(
            "echo printed >/tmp/o.txt; echo cached >~/c.txt; cd /tmp
            ln -s {hosts} host; ln -s $OLDPWD/.env env; ln -s /proc/self/environ proc; ln -s / top"
        )),
        read("/tmp/o.txt"),
        read("~/c.txt"),
        ("grep", json!({"pattern": "printed|secret|hides", "path": "/tmp"})),
        write("/tmp/new.txt", ""),
        read(&hosts),
        read("/tmp/host"),
        read(&format!("/tmp/top{hosts}")),
        read("/tmp/env"),
        read("/tmp/proc"),
    ]);
    let session =
        jail.run(&server, &["--json", "--reveal", ".env"]).turn_result()["session"].take();
    let [made, temp, home, found, refused @ ..]: [String; 10] =
        server.last_request().results().try_into().unwrap();
    passed(made);
    assert_has(temp, "printed");
    assert_has(home, "cached");
    assert_has(&found, "/tmp/o.txt");
    assert_lacks(found, ".env");
    refused.iter().for_each(|result| assert_has(result, "outside the granted folders"));
    jail.harness(&["sessions", "replay", session.as_str().unwrap()]).ok();
}

#[test]
fn they_read_the_system_and_tracked_files_with_the_jails_exclusions() {
    for mode in [NAMESPACES, LANDLOCK] {
        let jail = Jailed::with_file_tools(mode);
        jail.configure("hide = ['private.txt']");
        jail.write(".npmrc", "save-exact=true");
        jail.write("private.txt", SECRET);
        make_repository(&jail);
        jail.write(".env", SECRET);
        let library = jail.outside("python3 -c 'import json; print(json.__path__[0], end=\"\")'");
        let home_file = jail.write("../notes", SECRET);
        jail.link("link", &home_file);
        let [_, temp, source, listed, tracked, refused @ ..] = jail.session([
            shell("echo printed >/tmp/o.txt"),
            read("/tmp/o.txt"),
            read(&format!("{library}/decoder.py")),
            ("glob", json!({"pattern": "*.py", "path": library})),
            read(".npmrc"),
            write(".npmrc", ""),
            read(".env"),
            read("private.txt"),
            read("link"),
            read("~/../../../../../config.toml"),
            read(jail.home.join("config.toml").to_str().unwrap()),
            read("/etc/shadow"),
            read("/proc/self/environ"),
            read("/dev/zero"),
        ]);
        assert_has(temp, "printed");
        assert_has(source, "class JSONDecoder");
        assert_has(listed, "encoder.py");
        assert_has(tracked, "save-exact");
        for result in refused {
            let is_refused =
                ["is hidden", "outside the granted", "exists"].map(|it| result.contains(it));
            assert!(is_refused.contains(&true), "{result}");
        }
        assert_eq!(jail.text(".npmrc"), "save-exact=true");
    }
}

#[test]
fn nothing_widens_with_no_jail_with_no_commands_or_for_a_package_with_hosts() {
    let arguments = json!({"path": SYSTEM_FILE});
    let jail = Jailed::with_file_tools(NAMESPACES);
    assert_has(jail.call("read_file", arguments.clone()).ok(), "root");
    for flags in [["--sandbox", "off"], ["--tools", "read_file"]] {
        let call = ["call", "read_file", &arguments.to_string()];
        jail.harness(&[&call[..], &flags].concat()).fails("outside the granted folders");
    }
    with_workspace().call("read_file", arguments).fails("outside the granted folders");
    let third_party =
        and_terminal(with_probe("[capabilities]\nfiles = 'read'\nhosts = ['example.com']"));
    third_party.call("peek", action("files.read", SYSTEM_FILE, "")).fails("outside the granted");
}
