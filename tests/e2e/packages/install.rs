//! Building, installing, inspecting and removing packages.

use std::fs;
use std::io::{Read, Write};

use flate2::write::GzEncoder;
use harness_test_support::{Outcome, Scratch, Tiny, sha256};
use serde_json::json;

use super::assert_refused;
use crate::fixtures::{assert_has, empty_home, install, spawn, versioned};

#[test]
fn workspace_installs_offline_and_stays_away_once_uninstalled() {
    let scratch = empty_home();
    assert_eq!(scratch.harness(&["list", "--json"]).json(), json!([]));
    scratch.harness(&["install", "workspace"]).says("Installed workspace").ok();
    scratch.harness(&["install", "workspace"]).says("already installed").ok();

    let listed = &scratch.harness(&["list", "--json"]).json()[0];
    assert_eq!(
        (&listed["source"], &listed["capabilities"]),
        (&json!("first-party"), &json!({"files": "write"}))
    );
    assert_eq!(
        scratch.harness(&["info", "workspace", "--json"]).json()["versions"][0]["sha256"],
        listed["sha256"]
    );
    assert_has(
        scratch.harness(&["info", "workspace"]).ok(),
        "files: read and change files in the granted folders",
    );
    assert_has(scratch.harness(&["verify"]).ok(), listed["sha256"].as_str().unwrap());

    scratch.harness(&["uninstall", "workspace"]).ok();
    scratch.harness(&["uninstall", "workspace"]).fails("is not installed");
    assert_eq!(scratch.snapshot(&scratch.home.join("packages/store")).len(), 0);
    let tools = scratch.harness(&["tools"]).ok();
    assert!(tools.contains("run_command") && !tools.contains("read_file"), "{tools}");
    scratch.harness(&["info", "worksapce"]).fails("Did you mean `workspace`?");
}

#[test]
fn a_strangers_package_needs_consent_and_more_rights_need_it_again() {
    let scratch = empty_home();
    let folder = versioned(&scratch, "notes", "1.0.0", "[capabilities]\nmount = 'read'\n");
    assert_refused(&scratch, &format!("install {folder}"), "pass --yes")
        .says("mount: read everything in the granted folders, including .env");
    install(&scratch, &folder).ok();
    scratch.harness(&["install", &folder]).says("already installed").ok();

    versioned(&scratch, "notes", "1.0.0", "[capabilities]\nmount = 'write'\n");
    assert_refused(&scratch, &format!("install {folder}"), "pass --yes")
        .says("mount: read and change");
}

#[test]
fn only_build_runs_the_build_command_and_its_archive_is_reproducible() {
    let (scratch, build) =
        (empty_home(), "[build]\ncommand = 'echo noise && mv ready.wasm c.wasm'\n");
    let archives = [0, 1].map(|copy| {
        let folder = format!("{}-{copy}", scratch.project.display());
        fs::rename(versioned(&scratch, "notes", "1.0.0", build), &folder).unwrap();
        fs::rename(format!("{folder}/c.wasm"), format!("{folder}/ready.wasm")).unwrap();
        for skill in if copy == 0 { ["a", "b"] } else { ["b", "a"] } {
            let file =
                fs::File::open(scratch.write(&format!("{folder}/skills/{skill}/SKILL.md"), skill))
                    .unwrap();
            file.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(copy))
                .unwrap();
        }
        assert_refused(&scratch, &format!("install {folder} --yes"), "Run `harness build");
        let archive = scratch.harness(&["build", &folder]).says("noise").ok().trim().to_owned();
        scratch.harness(&["build", &folder]).fails("its build command failed");
        archive
    });
    assert_eq!(scratch.bytes(&archives[0]), scratch.bytes(&archives[1]));

    let installed = scratch.harness(&["install", &archives[0], "--yes", "--json"]).json();
    let hash = sha256(scratch.bytes(&archives[0]));
    assert_eq!(installed["sha256"], hash);
    assert_eq!(
        scratch.text(&format!("../home/packages/store/{hash}/package/skills/b/SKILL.md")),
        "b"
    );
}

#[test]
fn a_bad_package_names_its_file_and_cause() {
    let scratch = empty_home();
    let tiny = Tiny::default;
    let cases = [
        (
            "[capabilities]\nfile = 'read'",
            tiny().component(),
            "package.toml, line 8: unknown field `file`",
        ),
        ("harness = '>=9'", tiny().component(), "bad 1.0.0 needs harness >=9"),
        ("platforms = ['plan9']", tiny().component(), "runs on plan9"),
        (
            "[dependencies]\nnotes = '^1'",
            tiny().component(),
            "bad 1.0.0 needs notes ^1, which no registry has",
        ),
        ("[tools.other]", tiny().component(), "the component has no such tool"),
        ("", b"text".to_vec(), "c.wasm: it is not a WebAssembly component"),
        ("", wat::parse_str("(module)").unwrap(), "c.wasm: it is a core WebAssembly module"),
        ("", wat::parse_str("(component)").unwrap(), "does not export harness:tools/provider"),
        ("", tiny().component()[..99].to_vec(), "not a valid component"),
        ("", Tiny { interface: "2.0.0", ..tiny() }.component(), "built for interface 2.0.0"),
        (
            "",
            Tiny { imports: r#"(import "other:thing/run" (func))"#, ..tiny() }.component(),
            "other:thing/run",
        ),
        ("", Tiny { tool: "two words", ..tiny() }.component(), "the tool name \"two words\""),
        ("", Tiny { schema: r#"{"type": 3}"#, ..tiny() }.component(), "not a JSON Schema"),
    ];
    for (more, component, words) in cases {
        assert_refused(
            &scratch,
            &format!("install {} --yes", scratch.package("bad", "1.0.0", more, &component)),
            words,
        );
    }
    assert_refused(&scratch, "install ./nowhere --yes", "nowhere/package.toml");
}

#[test]
fn a_hostile_archive_is_refused_and_nothing_is_written() {
    let scratch = empty_home();
    let built = scratch.harness(&["build", &versioned(&scratch, "notes", "1.0.0", "")]).ok();
    let good = scratch.bytes(built.trim());
    let mut plain = Vec::new();
    flate2::read::GzDecoder::new(good.as_slice()).read_to_end(&mut plain).unwrap();
    let gzip = |tar: &[u8]| {
        let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(tar).and_then(|()| gzip.finish()).unwrap()
    };
    // The header is filled in by hand, since the tar crate refuses to write these names.
    let with_entry = |name: &str, kind, size| {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_link_name("../outside").unwrap();
        header.set_cksum();
        gzip(&[header.as_bytes(), plain.as_slice()].concat())
    };
    let at = plain.windows(4).position(|bytes| bytes == b"\0asm").unwrap();
    let other_component = [&plain[..at], b"\0ASM", &plain[at + 4..]].concat();
    let (file, planted) = (tar::EntryType::Regular, scratch.root.join("planted"));

    for (archive, words) in [
        (with_entry("../../../../planted", file, 0), "is not a plain path"),
        (with_entry(planted.to_str().unwrap(), file, 0), "is not a plain path"),
        (with_entry("skills", tar::EntryType::Symlink, 0), "is a link"),
        (with_entry("skills", tar::EntryType::Link, 0), "is a link"),
        (with_entry("Package.toml", file, 0), "clashes with another entry"),
        (with_entry("bomb", file, 1 << 40), "unpacks to more than 256 MiB"),
        (gzip(&other_component), "does not have the sha256 in contents.json"),
        (good[..good.len() - 4].to_vec(), "not a valid package archive"),
    ] {
        scratch.write("a.tar.gz", archive);
        assert_refused(&scratch, "install a.tar.gz --yes", words);
    }
    assert!(!planted.exists());
}

#[test]
fn a_changed_store_is_found_never_run_and_repaired_by_an_install() {
    let scratch = Scratch::new(crate::fixtures::BINARY);
    let folder = versioned(&scratch, "notes", "1.0.0", "");
    let installed = scratch.harness(&["install", &folder, "--yes", "--json"]).json();
    scratch.harness(&["tools"]).ok();
    let entry = scratch.home.join("packages/store").join(installed["sha256"].as_str().unwrap());
    for file in [
        "archive.tar.gz",
        "seal",
        "package/package.toml",
        "package/contents.json",
        "package/extra",
        "package/component.wasm",
    ] {
        fs::write(entry.join(file), Tiny::default().component()).unwrap();
        scratch.harness(&["verify", "notes"]).fails("Install the package again");
        if file.ends_with(".json") || file.ends_with(".toml") {
            scratch.call("version", json!({})).fails("notes").says("was changed");
        } else if file.ends_with(".wasm") {
            fs::remove_dir_all(scratch.home.join("cache")).unwrap();
            scratch.call("version", json!({})).fails("component.wasm: it was changed");
        }
        install(&scratch, &folder).says("Installed notes").ok();
        assert_eq!(
            scratch.harness(&["verify", "notes", "--json"]).exits(0).json()[0]["problem"],
            json!(null)
        );
    }
}

#[test]
fn installs_that_race_or_are_killed_leave_one_whole_version() {
    let scratch = empty_home();
    let versions = ["1.0.0", "2.0.0", "3.0.0"];
    let archives = versions.map(|version| {
        scratch
            .harness(&[
                "build",
                &versioned(&scratch, "notes", version, "[capabilities]\nfiles = 'read'"),
            ])
            .ok()
    });
    let mut random = fastrand::Rng::with_seed(5);
    for round in 0..25 {
        if round > 0 {
            scratch.harness(&["uninstall", "notes"]).ok();
        }
        install(&scratch, archives[0].trim()).ok();
        let start = |index: usize| {
            spawn(&mut scratch.command(&["install", archives[index].trim(), "--yes"]))
        };
        let (mut killed, rival) = (start(1), (round % 2 == 0).then(|| start(2)));
        std::thread::sleep(std::time::Duration::from_micros(random.u64(..25_000)));
        killed.kill().and_then(|()| killed.wait()).unwrap();
        rival
            .into_iter()
            .for_each(|rival| _ = Outcome::from(rival.wait_with_output().unwrap()).ok());

        scratch.harness(&["verify"]).ok();
        let listed = &scratch.harness(&["list", "--json"]).json()[0];
        assert_eq!(listed["capabilities"], json!({"files": "read"}));
        assert_eq!(listed["version"], scratch.call("version", json!({})).ok().trim());
    }
}

#[test]
fn a_damaged_snapshot_is_made_again() {
    let scratch = empty_home();
    install(&scratch, &versioned(&scratch, "notes", "1.0.0", "[capabilities]\nfiles = 'read'"))
        .ok();
    let before = super::listed(&scratch, "notes");
    super::replace_in(&scratch, "../home/packages/snapshot", "\"read\"", "\"write\"");
    assert_eq!(super::listed(&scratch, "notes"), before);
}
