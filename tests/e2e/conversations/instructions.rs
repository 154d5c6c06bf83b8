//! `AGENTS.md`, role prompts, skills, commands, attachments and pictures.

use base64::Engine;
use harness_test_support::{ModelServer, Outcome, Response, Scratch};
use serde_json::{Value, json};

use super::{against, answering, assert_lacks, last_text, read, said, system_of};
use crate::fixtures::{assert_has, install, make_fifo, versioned, with_workspace};

fn prompt(scratch: &Scratch, arguments: &[&str]) -> (Value, Outcome) {
    let outcome = scratch.harness(&[&["prompt", "--json"], arguments].concat()).exits(0);
    (outcome.json(), outcome)
}

fn skill(description: &str) -> String {
    format!("---\nname: any\ndescription: {description}\n---\nThe steps of {description}.\n")
}

fn picture(scratch: &Scratch, path: &str, width: u32) {
    let pixels = image::RgbaImage::from_fn(width, 40, |x, _| image::Rgba([x as u8, 0, 0, 255]));
    pixels.save(scratch.project.join(path)).unwrap();
}

#[test]
fn the_users_instructions_come_before_the_projects_and_then_the_roles() {
    let (scratch, server) = (with_workspace(), answering());
    scratch.write("../home/AGENTS.md", "\u{FEFF}Of the user.\r\nTwo lines.\r\n");
    scratch.write(
        "AGENTS.md",
        "\u{FEFF}Of the project.".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    scratch.write("../one.md", "First role.");
    scratch.write("../two.md", "Second role.");
    let flags = ["--role-prompt-file", "../one.md", "--role-prompt-file", "../two.md"];
    scratch.run(&server, &flags).ok();

    let (request, texts) = (
        server.last_request(),
        ["Of the user.\nTwo lines.", "Of the project.", "First role.", "Second role."],
    );
    let system = system_of(&request);
    assert!(texts.map(|text| system.find(text).unwrap()).is_sorted(), "{system}");
    let (printed, _) = prompt(&scratch, &flags);
    assert_eq!(printed["system_prompt"], system);
    assert_eq!(
        printed["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["name"].clone())
            .collect::<Vec<_>>(),
        request.tool_names()
    );
    assert_has(scratch.harness(&["prompt"]).ok(), "Of the project.\n\n==== Tools\n\nread_file: ");
    assert_eq!(printed["on_demand"][0]["name"], "read_image");

    scratch
        .run(&server, &["--role-prompt-file", "gone.md"])
        .exits(2)
        .says("gone.md cannot be read");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_projects_files_reach_the_prompt_only_through_the_guard() {
    let scratch = with_workspace();
    scratch.write("../outside/SKILL.md", skill("dummy-secret"));
    scratch.write(".env", "dummy-secret");
    scratch.write(".agents/skills/piped/other", "");
    scratch.write(".harness/commands/other", "");
    scratch.link("AGENTS.md", ".env");
    scratch.link(".agents/skills/linked", "../../../outside");
    scratch.link(".harness/commands/leak.md", "../../../outside/SKILL.md");
    make_fifo(&scratch.project.join(".agents/skills/piped/SKILL.md"));

    let (_, outcome) = prompt(&scratch, &["See @.env, @../outside/SKILL.md and @AGENTS.md."]);
    assert_lacks(&outcome.stdout, "dummy-secret");
    outcome
        .says("AGENTS.md is left out: AGENTS.md goes through a symbolic link to a hidden file")
        .says("linked/SKILL.md is left out")
        .says("is a FIFO")
        .says("@.env is not attached: .env is hidden")
        .says("@../outside/SKILL.md is not attached");
    scratch.harness(&["prompt", "/leak"]).exits(2).says("leads outside the granted folders");
}

#[test]
fn the_nearer_skill_wins_and_only_its_line_enters_the_prompt() {
    let scratch = with_workspace();
    let package = versioned(&scratch, "notes", "0.1.0", "");
    let places = [
        ".harness/skills",
        ".agents/skills",
        "../home/skills",
        "../.agents/skills",
        &format!("{package}/skills"),
    ];
    for (nearness, place) in places.iter().enumerate() {
        for name in 0..=nearness {
            scratch.write(
                &format!("{place}/s{name}/SKILL.md"),
                skill(&format!("skill {name} from {nearness}")),
            );
        }
    }
    install(&scratch, &package).ok();
    let server = ModelServer::reacting(|request| match request.number {
        0 => {
            let system = system_of(request);
            let paths = system
                .lines()
                .filter_map(|line| line.strip_suffix("SKILL.md)")?.rsplit('(').next());
            Response::calls(paths.map(|folder| read(&format!("{folder}SKILL.md"))))
        }
        _ => Response::answer("Done."),
    });
    scratch.run(&server, &[]).ok();

    let (system, results) = (system_of(&server.last_request()), server.last_request().results());
    assert_lacks(&system, "The steps of");
    assert_eq!(results.len(), places.len());
    for (name, result) in results.iter().enumerate() {
        assert_has(&system, &format!("\n- s{name}: skill {name} from {name} ("));
        assert_has(result, &format!("The steps of skill {name} from {name}."));
    }
}

#[test]
fn broken_front_matter_is_named_and_costs_no_skill() {
    let scratch = with_workspace();
    scratch.write(".agents/skills/open/SKILL.md", "---\ndescription: Use when: it rains\nBody");
    scratch.write(".agents/skills/mute/SKILL.md", "---\nname: [mute\n---\n# Its title\n");
    scratch.write(".agents/skills/plain/SKILL.md", "Just text.\n");
    let (printed, outcome) = prompt(&scratch, &[]);
    for line in ["- open: Use when: it rains (", "- mute: Its title (", "- plain: Just text. ("] {
        assert_has(printed["system_prompt"].as_str().unwrap(), line);
    }
    assert_lacks(&outcome.stderr, "plain");
    outcome
        .says("open/SKILL.md is listed as far as it can be read, but its front matter has no end")
        .says("has no description");
}

#[test]
fn the_index_of_skills_stays_within_8000_characters() {
    let scratch = with_workspace();
    let bare = prompt(&scratch, &[]).0["system_prompt"].as_str().unwrap().chars().count();
    for (count, is_whole) in [(40, true), (300, false)] {
        for number in 0..count {
            scratch
                .write(&format!(".agents/skills/s{number:03}/SKILL.md"), skill(&"é".repeat(900)));
        }
        let (printed, outcome) = prompt(&scratch, &[]);
        let system = printed["system_prompt"].as_str().unwrap();
        assert!(
            (7000..=8000).contains(&(system.chars().count() - bare)),
            "{}",
            system.chars().count() - bare
        );
        assert_eq!(system.contains(&format!("- s{:03}: ", count - 1)), is_whole);
        assert_eq!(outcome.stderr.contains("do not fit the index"), !is_whole);
    }
}

#[test]
fn a_command_stands_for_its_prompt() {
    let (scratch, server) = (with_workspace(), answering());
    scratch.write("../home/commands/review.md", "The user's.");
    scratch.write(
        ".harness/commands/review.md",
        "---\r\ndescription: x\r\n---\r\nReview $ARGUMENTS, then {args}.\r\n",
    );
    scratch.write("../home/commands/plain.md", "Look.");
    scratch.write("commands/plain.md", "Not this.");
    scratch.write("commands/open.md", "---\nLook.");
    let run = |task| Outcome::of(&mut against(&scratch, &server, &["run", task]));
    for (task, expected) in [
        ("/review src/auth.py", "Review src/auth.py, then src/auth.py."),
        ("/review {args}", "Review {args}, then {args}."),
        ("/plain here", "Look.\n\nhere"),
        ("/etc/hosts is broken", "/etc/hosts is broken"),
        ("/tmp is full", "/tmp is full"),
    ] {
        run(task).ok();
        assert_eq!(last_text(&server.last_request()), expected);
    }
    run("/reveiw a").exits(2).says("there is no command /reveiw").says("Did you mean /review?");
    run("/open").exits(2).says("its front matter has no end");
}

#[test]
fn an_at_sign_attaches_a_file_a_folder_or_a_picture() {
    let scratch = with_workspace();
    scratch.write("src/a.rs", "fn a() {}\n");
    scratch.write("src/.env", "");
    scratch.write("my notes.txt", "Notes.");
    scratch.write("big.log", "line\n".repeat(50_000));
    scratch.write("data.bin", b"\0\x01");
    picture(&scratch, "shot.png", 20);
    let task = "Compare @src/a.rs, (@src) and @\"my notes.txt\" with @shot.png. @src/a.rs @big.log @data.bin @gone.rs @property me@src";
    let (printed, outcome) = prompt(&scratch, &[task]);

    let parts = printed["message"].as_array().unwrap();
    let texts: Vec<_> =
        parts.iter().map(|part| part["text"].as_str().unwrap_or("picture")).collect();
    let first = [
        task,
        "Attached file: src/a.rs\nfn a() {}\n",
        "Attached folder: src\na.rs",
        "Attached file: my notes.txt\nNotes.",
        "Attached picture: shot.png",
        "picture",
    ];
    assert_eq!((&texts[..6], texts.len()), (&first[..], 8));
    assert!(texts[6].ends_with("[It is cut here, in line 20000. Read the rest with a tool.]"));
    assert_has(texts[7], "not text");
    assert_lacks(&outcome.stderr, "@property");
    outcome.says("@gone.rs is not attached").says("Only the first 100000 bytes of @big.log");
}

#[test]
fn pictures_reach_the_model_and_a_large_one_is_scaled_down() {
    let (scratch, server) = (with_workspace(), answering());
    picture(&scratch, "../small.png", 20);
    picture(&scratch, "../wide.png", 3136);
    Outcome::of(&mut against(
        &scratch,
        &server,
        &["run", "--images", "../small.png", "../wide.png", "What is it?"],
    ))
    .ok();

    let parts = server.last_request().messages()[1]["content"].clone();
    let sent = |at: usize| {
        let data = parts[at]["image_url"]["url"].as_str().unwrap().split_once(',').unwrap().1;
        base64::engine::general_purpose::STANDARD.decode(data).unwrap()
    };
    assert_eq!(parts[0], json!({"type": "text", "text": "What is it?"}));
    assert_eq!(sent(1), scratch.bytes("../small.png"));
    assert_eq!(image::load_from_memory(&sent(2)).unwrap().into_rgb8().dimensions(), (1568, 20));

    scratch.write("../cut.png", &scratch.bytes("../wide.png")[..60]);
    scratch.write("../text.png", "no picture");
    for (file, words) in [
        ("../cut.png", "cannot be decoded"),
        ("../text.png", "is not a picture"),
        ("../gone.png", "cannot be read"),
    ] {
        scratch.run(&server, &["--images", file]).exits(2).says(words);
    }
    scratch.run(&server, &["--continue"]).ok();
    assert_has(said(&server.last_request()), "data:image/png");
}
