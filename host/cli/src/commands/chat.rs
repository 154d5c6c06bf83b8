//! `harness` with no command: a conversation in the terminal, a line at a time.

use harness::model::Model;
use harness::{Error, Question, Questions, Result, Sessions, Settings, Status, Task};

use super::run::{Job, Runner};
use super::{sessions, undo};
use crate::arguments::Chat;
use crate::consent::Consent;
use crate::terminal::{self, BOLD, DIM};
use crate::{interrupt, questions};

const HELP: &str = "Type a message, or /undo, /redo, /compact, /research QUESTION or /exit. Ctrl+C cancels a turn.";
const CHOICES: usize = 20;

struct Person;

pub async fn open(Chat { latest, resume, mut agent }: Chat) -> Result<Status> {
    require_terminal()?;
    let trace_dir = agent.trace_dir.take();
    let mut options = agent.options();
    let mut settings = Settings::load(options.clone())?;
    let sessions = Sessions::new(&settings);
    let session = match resume {
        Some(Some(id)) => Some(sessions.find(Some(&id))?),
        Some(None) => Some(choose(&sessions)?),
        None => latest.then(|| sessions.find(None)).transpose()?,
    };
    if let Some(session) = &session {
        terminal::say(&[(
            DIM,
            &format!("Going on with {}: {}", session.id, terminal::excerpt(&session.title, 60)),
        )]);
        if !session.is_here && options.folder.is_none() {
            options.folder = Some(session.folder.clone());
            settings = Settings::load(options)?;
        }
    }
    let model = settings.model()?;
    let runner = Runner::open(
        &settings,
        session.as_ref().map(|it| it.id.as_str()),
        trace_dir.as_deref(),
        false,
    )
    .await?;
    converse(runner, &settings, &*model, None).await
}

pub fn require_terminal() -> Result<()> {
    if questions::is_terminal() {
        return Ok(());
    }
    Err(Error::usage(
        "a chat needs a terminal\nIn a script, use `harness run TASK`, with --continue or --session ID to go on. `harness --help` lists the commands.",
    ))
}

pub async fn converse(
    mut runner: Runner,
    settings: &Settings,
    model: &dyn Model,
    first: Option<(Job, Task)>,
) -> Result<Status> {
    runner.agent = runner.agent.with_questions(Person).with_permissions(Consent { yes: false });
    if let Some((job, task)) = first {
        runner.turn(job, model, task).await?;
    }
    terminal::say(&[(DIM, HELP)]);
    let status = loop {
        if interrupt::is_terminated() {
            break Status::Cancelled;
        }
        let line =
            match runner.next_cancel()?.run_until_cancelled(questions::typed_line("> ")).await {
                None => break Status::Cancelled,
                Some(line) => line?.unwrap_or_else(|| "/exit".to_owned()),
            };
        match line.as_str() {
            "" => {}
            "/exit" => break Status::Done,
            line => follow(line, &mut runner, settings, model)
                .await
                .unwrap_or_else(|error| terminal::error(&error.to_string())),
        }
    };
    runner.close();
    Ok(status)
}

async fn follow(
    line: &str,
    runner: &mut Runner,
    settings: &Settings,
    model: &dyn Model,
) -> Result<()> {
    match line.split_once(' ').unwrap_or((line, "")) {
        ("/help", _) => terminal::note(HELP),
        ("/undo", flag) => undo::show(&runner.agent.undo(is_partly(flag)?)?, undo::UNDO)?,
        ("/redo", flag) => undo::show(&runner.agent.redo(is_partly(flag)?)?, undo::REDO)?,
        ("/compact", _) => {
            let cancel = runner.next_cancel()?;
            if !runner.agent.compact(model, &cancel).await? {
                terminal::note("The conversation is as short as it gets.");
            }
        }
        ("/research", question) => {
            _ = runner.turn(Job::Research, model, Task::compose(settings, question)?).await?
        }
        _ => _ = runner.turn(Job::Task, model, Task::compose(settings, line)?).await?,
    }
    Ok(())
}

fn is_partly(flag: &str) -> Result<bool> {
    match flag.trim() {
        "" => Ok(false),
        "--partly" => Ok(true),
        other => Err(Error::usage(format_args!(
            "{other:?} is not understood, so nothing is done\nThe only option is --partly."
        ))),
    }
}

fn choose(stored: &Sessions) -> Result<harness::SessionInfo> {
    let choices: Vec<_> = stored.list()?.take(CHOICES).collect();
    if choices.is_empty() {
        return stored.find(None);
    }
    for (number, choice) in (1..).zip(&choices) {
        terminal::note(&format!("{number:>3}. {}", sessions::row(choice)[1..].join("  ")));
    }
    let answer = questions::require("Which one", Some("1"))?;
    match answer.parse::<usize>().ok().and_then(|number| choices.get(number.checked_sub(1)?)) {
        Some(choice) => Ok(choice.clone()),
        None => Err(Error::usage(format_args!(
            "{answer:?} is none of these\nAnswer with a number from 1 to {}.",
            choices.len()
        ))),
    }
}

#[async_trait::async_trait]
impl Questions for Person {
    async fn answer(&self, Question { question, options, .. }: &Question) -> Option<String> {
        terminal::say(&[(BOLD, &format!("\nThe model asks: {question}"))]);
        for (number, option) in (1..).zip(options) {
            terminal::note(&format!("  {number}. {option}"));
        }
        let answer =
            questions::typed_line("Your answer: ").await.ok()?.filter(|it| !it.is_empty())?;
        let chosen =
            answer.parse::<usize>().ok().and_then(|number| options.get(number.checked_sub(1)?));
        Some(chosen.cloned().unwrap_or(answer))
    }
}
