//! Hidden files in the project.

use harness_test_support::{ModelServer, Outcome, Response};

use super::{Jailed, LANDLOCK, NAMESPACES, SECRET, shell};
use crate::fixtures::assert_has;

#[test]
fn namespaces_mask_them_and_leave_them_as_they_were() {
    let jail = Jailed::new(NAMESPACES);
    jail.configure("hide = ['*.sqlite']");
    for path in [
        ".env",
        "a/b/.env.local",
        "node_modules/x/tls.key",
        ".aws/credentials",
        "db.sqlite",
        "real",
        "key.pem",
    ] {
        jail.write(path, SECRET);
    }
    jail.link("a/.envrc", "../real");
    jail.write(".env.example", "sample");
    jail.write("cacert.pem", "-----BEGIN CERTIFICATE-----");
    jail.write("b/.env/pyvenv.cfg", "a venv");
    let before = jail.snapshot(&jail.project);

    assert_eq!(jail.sh(&format!("grep -R {SECRET} .")), "p1 exited, exit code 1\n");
    assert_has(jail.passes("cat .env"), "hides it");
    jail.passes("grep sample .env.example && grep BEGIN cacert.pem && grep venv b/.env/pyvenv.cfg");
    for script in ["echo >.env", "mv .env open", "ln .env open", "rm .env", "umount .env"] {
        jail.is_refused(script);
    }
    assert_eq!(jail.snapshot(&jail.project), before);
}

#[test]
fn landlock_cannot_and_says_so() {
    let jail = Jailed::new(LANDLOCK);
    jail.write(".env", SECRET);
    let outcome = Outcome::of(&mut jail.shell_command("cat .env", &[]));
    assert_has(outcome.says("can read the project's hidden files").ok(), SECRET);
}

#[test]
fn one_that_the_user_saves_anew_during_a_session_is_masked_again() {
    let jail = Jailed::new(NAMESPACES);
    let (file, project) = (jail.write(".env", "old"), jail.project.clone());
    let server = ModelServer::reacting(move |request| {
        if request.number == 1 {
            std::fs::write(project.join("saved"), SECRET).unwrap();
            std::fs::rename(project.join("saved"), &file).unwrap();
        }
        let (tool, arguments) = shell("cat .env");
        if request.number < 2 { Response::call(tool, arguments) } else { Response::answer("Done.") }
    });
    jail.run(&server, &[]).ok();
    assert_has(&server.last_request().results()[1], "hides it");
}

#[test]
fn a_command_cannot_unmask_one_for_a_later_session() {
    let jail = Jailed::new(NAMESPACES);
    jail.outside("git init -q");
    for path in [".env", "config/.env", ".ssh/config"] {
        jail.write(path, SECRET);
    }
    jail.passes(
        "git add -f .env && mv config node_modules && touch node_modules/CACHEDIR.TAG && \
         git update-index --add --cacheinfo 100644,$(git hash-object -w .env),.ssh/config",
    );
    jail.is_refused(&format!("grep -r {SECRET} ."));
}

#[test]
fn past_the_limit_the_user_is_told() {
    let jail = Jailed::new(NAMESPACES);
    jail.write(".env", SECRET);
    (0..1001).for_each(|number| _ = jail.write(&format!("deep/{number}.key"), ""));
    let outcome = Outcome::of(&mut jail.shell_command("cat .env", &[]));
    assert_has(outcome.says("at most 1000 hidden files").ok(), "hides it");
}
