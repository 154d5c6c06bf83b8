//! Real package managers install, test and commit in the jail, and the user carries on afterwards.
//! `scripts/test-matrix` runs it all. `common.sh` explains the script that each tool has.

mod web_app;

use std::path::{Path, PathBuf};
use std::process::Command;

use harness_test_support::{ModelServer, Outcome, Response};

use super::git::make_repository;
use super::user::User;
use super::{Jailed, LANDLOCK, NAMESPACES, passed};
use crate::fixtures::assert_has;

/// Lists the user's caches, so that any change to them shows.
const LIST_CACHES: &str =
    "cd; find .cache .npm .local/share .m2 go .cargo -printf '%p %s %T@\\n' 2>/dev/null | sort";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Start {
    FreshClone,
    Installed,
}

/// One tool's script, and a registry on loopback with the packages that it published.
struct Tool {
    script: String,
    registry: ModelServer,
    _packages: tempfile::TempDir,
}

impl Tool {
    fn new(name: &str) -> Self {
        let packages = tempfile::tempdir().unwrap();
        let registry = serve(packages.path().to_owned());
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/e2e/terminal/matrix");
        let read = |name| std::fs::read_to_string(folder.join(format!("{name}.sh"))).unwrap();
        let script = format!("url=http://{}\n{}{}", registry.address(), read("common"), read(name));
        let mut publish = Command::new("bash");
        Outcome::of(publish.args(["-c", &format!("{script}publish")]).current_dir(&packages)).ok();
        Self { script, registry, _packages: packages }
    }

    fn works(&self, start: Start, mode: &'static str, uid: Option<u32>) {
        let steps = |steps: &str| format!("{}{steps}", self.script);
        let set_up = |jail: &Jailed| {
            make_repository(jail);
            let mut provide = Command::new("bash");
            Outcome::of(provide.args(["-c", &steps("provide")]).current_dir(&jail.root)).ok();
        };
        let mut user = User::new(mode, uid, &[".local/bin"], set_up);
        let variables = user.outside(&steps("variables"));
        let variables = variables.lines().map(|line| line.split_once('=').unwrap());
        user.variables = variables.map(|(name, value)| (name.into(), value.into())).collect();
        user.outside(&steps("configure; create; add one; commit"));
        match start {
            Start::FreshClone => user.outside(&steps("clone_afresh")),
            Start::Installed => user.outside(&steps("install; check one")),
        };

        let caches = user.outside(LIST_CACHES);
        if start == Start::Installed {
            let requests = self.registry.requests().len();
            passed(user.sh(&steps("reinstall_offline; check one"), &[]));
            assert_eq!(self.registry.requests().len(), requests);
        }
        let work = steps("install; check one; add two; check one two; commit");
        passed(user.sh(&work, &["--net", self.registry.address()]));
        // What the jail downloaded is still there for the next session.
        passed(user.sh(&steps("check one two"), &[]));
        assert_eq!(user.outside(LIST_CACHES), caches);

        assert_has(user.outside("git show HEAD"), "two");
        user.outside(&steps(
            "install_hooks; check one two; add three; check one two three; commit; unlock_caches",
        ));
        println!("passed: {start:?}");
    }
}

/// Serves the files of a folder.
fn serve(folder: PathBuf) -> ModelServer {
    ModelServer::reacting(move |request| {
        let path = folder.join(request.path.split('?').next().unwrap().trim_start_matches('/'));
        let candidates = [
            (path.join("index.html"), "text/html"),
            (path.join("index.json"), "application/json"),
            (path, "application/octet-stream"),
        ];
        let found = candidates.into_iter().find_map(|(file, media_type)| {
            Some(Response::raw(200, std::fs::read(file).ok()?).header("content-type", media_type))
        });
        // The server answers HEAD with a body, so no connection can be used twice.
        let response = found.unwrap_or_else(|| Response::raw(404, ""));
        response.header("connection", "close").header("cache-control", "max-age=3600")
    })
}

#[test]
fn npm_adds_to_what_the_user_installed() {
    Tool::new("npm").works(Start::Installed, NAMESPACES, None);
}

#[test]
fn cargo_adds_to_what_the_user_installed() {
    Tool::new("cargo").works(Start::Installed, LANDLOCK, None);
}

macro_rules! matrix {
    ($($tool:ident)*) => {$(
        #[test]
        #[ignore = "scripts/test-matrix installs the tool and runs this"]
        fn $tool() {
            let tool = super::Tool::new(stringify!($tool));
            for uid in super::User::ids() {
                for mode in [super::NAMESPACES, super::LANDLOCK] {
                    tool.works(super::Start::FreshClone, mode, uid);
                    tool.works(super::Start::Installed, mode, uid);
                }
            }
        }
    )*};
}

mod all {
    matrix!(pip uv npm pnpm pnpm_native corepack cargo go maven pre_commit husky);
}
