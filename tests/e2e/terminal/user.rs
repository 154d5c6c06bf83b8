//! A user with toolchains in their home, who may be another than the one who runs the tests.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use harness_test_support::Outcome;

use super::Jailed;
use crate::fixtures::BINARY;

pub const NOBODY: u32 = 65534;

pub struct User {
    pub jail: Jailed,
    uid: Option<u32>,
    /// Folders in the home that come first on PATH.
    path: &'static [&'static str],
    /// What the user's shell exports.
    pub variables: Vec<(String, String)>,
}

impl User {
    /// The user who runs the tests, and under root, an ordinary one too.
    pub fn ids() -> impl Iterator<Item = Option<u32>> {
        [None].into_iter().chain(rustix::process::geteuid().is_root().then_some(Some(NOBODY)))
    }

    /// `set_up` runs as the user who runs the tests. What it leaves is then given to `uid`.
    pub fn new(
        mode: &'static str,
        uid: Option<u32>,
        path: &'static [&'static str],
        set_up: impl Fn(&Jailed),
    ) -> Self {
        println!("In the {mode} jail, as {uid:?}:");
        let jail = Jailed::new(mode);
        set_up(&jail);
        if let Some(uid) = uid {
            // The binary and the compiled code are where only root can reach. Files with more
            // than one link are the real toolchains' too.
            jail.passes("true");
            jail.outside(&format!(
                "cd ..; cp {BINARY} harness; shared=$(readlink home/cache); rm home/cache; mkdir home/cache; \
                 cp -r $shared/compiled home/cache; find . \\( -type d -o -links 1 \\) -exec chown -h {uid}:{uid} {{}} +"
            ));
        }
        Self { jail, uid, path, variables: Vec::new() }
    }

    /// Runs a command in the jail.
    #[track_caller]
    pub fn sh(&self, script: &str, flags: &[&str]) -> String {
        let usual = self.jail.shell_command(script, flags);
        let binary = self.uid.map_or(BINARY.into(), |_| self.jail.root.join("harness"));
        let mut command = self.command(binary);
        let variables = usual.get_envs().filter(|(name, _)| *name != "PATH");
        command.args(usual.get_args()).envs(variables.map(|(name, value)| (name, value.unwrap())));
        Outcome::of(&mut command).ok()
    }

    /// Runs a command in the user's own shell.
    #[track_caller]
    pub fn outside(&self, script: &str) -> String {
        let mut bash = self.command("/bin/bash".into());
        // Java would otherwise use the real home of this account.
        bash.env("JAVA_TOOL_OPTIONS", format!("-Duser.home={}", self.jail.root.display()));
        Outcome::of(bash.args(["-ec", script])).ok()
    }

    fn command(&self, program: PathBuf) -> Command {
        let root = &self.jail.root;
        let path = self.path.iter().map(|folder| root.join(folder));
        let path = std::env::join_paths(path.chain(["/usr/bin", "/bin"].map(PathBuf::from)));
        let mut command = Command::new(program);
        command.current_dir(&self.jail.project).env_clear().envs(self.variables.iter().cloned());
        command.env("HOME", root).env("PATH", path.unwrap());
        if let Some(uid) = self.uid {
            command.uid(uid).gid(uid);
        }
        command
    }
}
