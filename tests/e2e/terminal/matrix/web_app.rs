//! A web app in a monorepo's subfolder, with a real PostgreSQL outside the jail. The model is
//! scripted. The chat has no flag at all, and asks one narrow question for each need.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use harness_test_support::{Outcome, Terminal};
use rustix::process::{Pid, Signal, geteuid, kill_process};
use serde_json::json;

use super::Tool;
use crate::chat::terminal::READY;
use crate::conversations::against;
use crate::fixtures::assert_has;
use crate::terminal::git::make_repository;
use crate::terminal::ports::free_port;
use crate::terminal::user::NOBODY;
use crate::terminal::{Jailed, NAMESPACES, eventually, first_output, passed, script, shell};

const APP: &str = r#"
const query = (sql) => require("child_process").execFileSync("psql", [process.env.DATABASE, "-Atc", sql]).toString().trim();
const page = () => `<p id="shop"></p><script>shop.append("${query("select 6 * 7")} from ${require("one")}"); missing()</script>`;
if (process.argv[2] === "test") require("assert").match(page(), /42/);
else require("http").createServer((_, reply) => reply.setHeader("content-type", "text/html").end(page())).listen(process.argv[2], () => console.error("up"));
"#;

struct Postgres {
    server: Child,
    port: u16,
    _data: tempfile::TempDir,
}

impl Postgres {
    fn start() -> Self {
        let versions = std::fs::read_dir("/usr/lib/postgresql").unwrap();
        let programs = versions.map(|it| it.unwrap().path().join("bin")).max().unwrap();
        let data = tempfile::tempdir().unwrap();
        // PostgreSQL refuses to run as root.
        let owner = if geteuid().is_root() { NOBODY } else { geteuid().as_raw() };
        std::os::unix::fs::chown(&data, Some(owner), None).unwrap();
        let program = |name: &str| {
            let mut command = Command::new(programs.join(name));
            command.uid(owner).current_dir("/").env_clear().arg("-D").arg(data.path());
            command
        };
        Outcome::of(program("initdb").args(["--auth=trust", "--username=shop", "--no-sync"])).ok();
        let port = free_port();
        let options = ["-h", "127.0.0.1", "-k", "", "-p", &port.to_string()];
        let server = program("postgres").args(options).stderr(Stdio::null()).spawn().unwrap();
        eventually("PostgreSQL is ready", || {
            let mut probe = Command::new(programs.join("pg_isready"));
            probe
                .args(["-h", "127.0.0.1", "-p", &port.to_string()])
                .output()
                .unwrap()
                .status
                .success()
        });
        Self { server, port, _data: data }
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = kill_process(Pid::from_child(&self.server), Signal::QUIT);
        let _ = self.server.wait();
    }
}

#[test]
fn it_is_installed_tested_served_seen_and_committed() {
    let (npm, postgres, port) = (Tool::new("npm"), Postgres::start(), free_port());
    let mut jail = Jailed::new(NAMESPACES);
    crate::browser::add_to(&jail);
    jail.write("../set-up.sh", format!("{}configure", npm.script));
    jail.outside("bash ../set-up.sh");
    jail.write(".gitignore", "node_modules\n");
    jail.write("package.json", json!({"name": "shop", "workspaces": ["apps/*"]}).to_string());
    let run = |argument| {
        format!(
            "DATABASE=postgres://shop@localhost:{}/postgres node app.js {argument}",
            postgres.port
        )
    };
    let scripts = json!({"test": run("test".to_owned()), "start": run(port.to_string())});
    jail.write("apps/web/package.json", json!({"name": "web", "scripts": scripts}).to_string());
    jail.write("apps/web/app.js", APP);
    make_repository(&jail);
    let root = jail.project.clone();
    jail.scratch.project = root.join("apps/web");

    let model = script([
        shell("npm install one"),
        shell("npm install one"),
        shell("npm test"),
        ("start_process", json!({"command": "npm start --silent"})),
        first_output("p4"),
        ("browser_fetch", json!({"url": format!("http://localhost:{port}/"), "screenshot": true})),
        shell("git add -A :/ && git commit -qm 'Add one'"),
    ]);
    let chat = Terminal::start(&mut against(&jail, &model, &[]), (200, 200));
    chat.shows(READY).send("Add the dependency, and check the page.");
    for (question, choice) in [
        (format!("to connect to {}", npm.registry.address()), "2"),
        (format!("to change files in {}?", root.display()), "1"),
        (format!("`npm test` to connect to 127.0.0.1:{}", postgres.port), "2"),
    ] {
        chat.shows(&question).shows(&format!("{choice}. Allow for this conversation")).send(choice);
    }
    chat.shows(&format!("listens on port {port}.")).shows("Done.");
    chat.shows("1. Allow for this conversation").send("1");
    let url = format!("http://127.0.0.1:{port}/");
    chat.shows(&url);
    assert_has(jail.outside(&format!("curl -fsS {url}")), "42 from one");

    let request = model.last_request();
    let [_, installed, tested, _, _, seen, committed] = request.results().try_into().unwrap();
    for result in [installed, tested, committed] {
        passed(result);
    }
    assert_has(&seen, "42 from one");
    assert_has(&seen, "missing is not defined");
    assert_has(request.body().to_string(), "data:image/png;base64,");
    let changed = jail.outside("git show --name-only --format=%s; git status --porcelain");
    assert_eq!(changed, "Add one\n\napps/web/package.json\npackage-lock.json\n");
    jail.outside("npm test");
}
