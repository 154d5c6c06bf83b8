//! Real builds and tests in small projects, with toolchains in the user's home. Under root, each also
//! runs as a user who is not.

use std::process::Command;

use harness_test_support::Outcome;

use super::git::make_repository;
use super::user::{NOBODY, User};
use super::{Jailed, LANDLOCK, NAMESPACES, SECRET, failed, in_both, passed};
use crate::fixtures::assert_has;

fn for_each_user(path: &'static [&'static str], set_up: impl Fn(&Jailed), test: impl Fn(&User)) {
    for uid in User::ids() {
        for mode in [NAMESPACES, LANDLOCK] {
            test(&User::new(mode, uid, path, &set_up));
        }
    }
}

/// What a shell of the real user's prints.
fn real(script: &str) -> String {
    Outcome::of(Command::new("sh").args(["-ec", script])).ok().trim().to_owned()
}

#[test]
fn cargo_test_passes_with_rustup_and_a_crate_that_the_user_downloaded() {
    let (rustup, sysroot) = (real("command -v rustup"), real("rustc --print sysroot"));
    let registry = real("echo ${CARGO_HOME:-$HOME/.cargo}/registry");
    let set_up = |jail: &Jailed| {
        jail.outside(&format!(
            "cd ..; mkdir -p .rustup/toolchains .cargo/bin .cargo/registry; cp {rustup} .cargo/bin; \
             for name in cargo rustc rustdoc; do ln -s rustup .cargo/bin/$name; done; \
             cp -al {sysroot} .rustup/toolchains/own 2>/dev/null || cp -aTf {sysroot} .rustup/toolchains/own; \
             cd {registry}; cp --parents cache/*/itoa-1.* index/*/config.json index/*/.cache/it/oa/itoa ~/.cargo/registry"
        ));
        jail.write(
            "../.rustup/settings.toml",
            "version = '12'\ndefault_toolchain = 'own'\n[overrides]\n",
        );
        jail.write("../.cargo/credentials.toml", format!("[registry]\ntoken = '{SECRET}'"));
        jail.write("../.cargo/config.toml", "[env]\nFROM_SETTINGS = '42'");
        jail.write(
            "Cargo.toml",
            "[package]\nname = 'small'\nedition = '2024'\n[dependencies]\nitoa = '1'",
        );
        jail.write("src/lib.rs", "#[test] fn works() { assert_eq!(itoa::Buffer::new().format(42), env!(\"FROM_SETTINGS\")); }");
    };
    for_each_user(&[".cargo/bin"], set_up, |user| {
        let (cargo, root) = (user.jail.root.join(".cargo"), user.jail.root.display());
        let before = user.jail.snapshot(&cargo.join("registry"));
        assert_has(passed(user.sh("cargo test", &[])), "1 passed");
        assert_has(failed(user.sh("cargo add absent", &[])), "--allow-net");
        // With the network, the jail's own cache takes over.
        assert!(!passed(user.sh("cargo test --offline", &["--allow-net"])).contains("Compiling"));
        failed(user.sh(&format!("cat {root}/.cargo/credentials.toml"), &[]));
        failed(user.sh(&format!("touch {root}/.cargo/bin/a || touch {root}/.rustup/a || echo >$(ls $CARGO_HOME/registry/cache/*/*)"), &[]));
        user.sh(
            &format!("for d in {root}/.cargo $CARGO_HOME; do touch $d/registry/planted; done"),
            &[],
        );
        assert_eq!(user.jail.snapshot(&cargo.join("registry")), before);
    });
}

#[test]
fn a_venvs_tests_pass_after_pip_install() {
    let set_up = |jail: &Jailed| {
        jail.write("wheel/adder.py", "def add(a, b): return a + b");
        jail.write(
            "wheel/adder-1.dist-info/METADATA",
            "Metadata-Version: 2.1\nName: adder\nVersion: 1\n",
        );
        jail.write(
            "wheel/adder-1.dist-info/WHEEL",
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        );
        jail.write("wheel/adder-1.dist-info/RECORD", "");
        jail.write("test_add.py", "import adder, unittest\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual(adder.add(1, 2), 3)");
        jail.outside("cd wheel; /usr/bin/python3 -m zipfile -c ../adder-1-py3-none-any.whl *");
    };
    for_each_user(&[], set_up, |user| {
        passed(user.sh("python3 -m venv .venv", &[]));
        assert_has(
            passed(user.sh(". .venv/bin/activate && pip install *.whl && python -m unittest", &[])),
            "Ran 1 test",
        );
        assert_has(
            failed(user.sh(".venv/bin/pip install --index-url http://127.0.0.1:9/ absent", &[])),
            "--allow-net",
        );
    });
}

#[test]
fn npm_test_passes_with_node_from_nvm() {
    const BIN: &str = ".nvm/versions/node/v0/bin";
    let (node, npm) = (
        real("realpath $(command -v node)"),
        real("dirname $(dirname $(realpath $(command -v npm)))"),
    );
    let set_up = |jail: &Jailed| {
        jail.outside(&format!(
            "mkdir -p ../{BIN}; cd ../{BIN}; mkdir -p ../lib/node_modules; ln {node} node || cp {node} node; \
             cp -a {npm} ../lib/node_modules/npm; ln -s ../lib/node_modules/npm/bin/npm-cli.js npm"
        ));
        jail.write("../.npmrc", format!("//example.invalid/:_authToken={SECRET}"));
        jail.write("adder/package.json", r#"{"name": "adder", "version": "1.0.0"}"#);
        jail.write("adder/index.js", "module.exports = (a, b) => a + b;");
        jail.write(
            "package.json",
            r#"{"scripts": {"test": "node --test"}, "dependencies": {"adder": "file:adder"}}"#,
        );
        jail.write("add.test.js", "require('node:test')('adds', () => require('assert').equal(require('adder')(1, 2), 3));");
    };
    for_each_user(&[BIN], set_up, |user| {
        let printed = passed(user.sh("command -v npm && npm install && npm test", &[]));
        assert!(printed.contains(BIN) && printed.contains("pass 1"), "{printed}");
    });
}

#[test]
fn git_commit_passes() {
    for_each_user(&[], make_repository, |user| {
        assert_has(
            passed(user.sh("echo two >file && git commit -qam second && git log --format=%s", &[])),
            "second\nfirst",
        );
    });
}

#[test]
fn root_can_commit_in_another_users_project() {
    in_both(|jail| {
        jail.write(".env", "TRACKED=1\n");
        make_repository(jail);
        if rustix::process::geteuid().is_root() {
            jail.outside(&format!("chown -R {NOBODY} ."));
        }
        assert_has(
            jail.passes("echo two >file && git commit -qam second && git show HEAD:.env"),
            "TRACKED",
        );
    });
}

#[test]
fn certificates_that_a_variable_names_can_be_read() {
    in_both(|jail| {
        let bundle = jail.write("../company/ca.pem", "-----BEGIN CERTIFICATE-----");
        passed(
            Outcome::of(jail.shell_command("cat $SSL_CERT_FILE", &[]).env("SSL_CERT_FILE", bundle))
                .ok(),
        );
    });
}

#[test]
fn a_folder_on_path_shows_its_programs_and_not_its_neighbours() {
    let set_up = |jail: &Jailed| {
        for path in [
            "../work/bin/tool",
            "../.local/share/pipx/venvs/b/bin/linked",
            "../.pyenv/versions/3/bin/real",
        ] {
            jail.write(path, "#!/bin/sh\necho ran");
        }
        jail.write("../.local/share/pipx/venvs/b/pyvenv.cfg", "");
        jail.write("../.pyenv/shims/shim", "#!/bin/sh\nexec $PYENV_ROOT/versions/3/bin/real");
        for path in [
            "../work/notes",
            "../work/bin/.env",
            "../work/lib/deep/.env",
            "../work/versions/a",
            "../.local/share/keyrings/login",
        ] {
            jail.write(path, SECRET);
        }
        jail.outside("cd ..; mkdir .local/bin; ln -s ../share/pipx/venvs/b/bin/linked .local/bin; chmod +x work/bin/tool .local/bin/* .pyenv/shims/* .pyenv/versions/3/bin/*");
    };
    for_each_user(&["work/bin", ".local/bin", ".pyenv/shims", ""], set_up, |user| {
        assert_has(passed(user.sh("tool && linked && shim", &[])), "ran\nran\nran");
        failed(user.sh(&format!("grep -r {SECRET} ../work ../.local ../work/bin/.env"), &[]));
    });
}
