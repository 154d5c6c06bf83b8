//! A research turn: splits a question, has sub-agents research the parts concurrently, and merges
//! their findings.

use harness_base::Error;
use harness_models::{Finish, Message, Reply};
use harness_tool::Content;
use serde_json::Value;

use crate::conversation::fold;
use crate::sources::Sources;
use crate::sub_agents::MainToolbox;
use crate::template::fill;
use crate::turn::{Stop, Turn};
use crate::worker::{Worker, join_within};
use crate::{Event, StopCause, TurnResult};

const SPLIT: &str = include_str!("../prompts/research-split.md");
const BRANCH: &str = include_str!("../prompts/research-branch.md");
const MERGE: &str = include_str!("../prompts/research-merge.md");
const MAX_BRANCHES: usize = 4;
const BACKGROUND_BYTES: usize = 4000;

pub(crate) async fn answer(
    main: &mut Worker,
    turn: &Turn<'_>,
    main_toolbox: &MainToolbox<'_>,
    sources: &Sources<'_>,
    message: &[Content],
) -> Result<(), Stop> {
    let asked = message.iter().find_map(Content::as_text).unwrap_or_default();
    let question = &with_background(asked, main.conversation.transcript().messages());
    let parts = split(main, turn, question).await?.unwrap_or_else(|| vec![asked.to_owned()]);
    let start = |part: &String| {
        let task = Content::text(fill(BRANCH, &[("question", question), ("part", part)]));
        let attachments = message.iter().skip(1).cloned();
        main_toolbox.delegate(
            std::iter::once(task).chain(attachments).collect(),
            main_toolbox.tools_to_give(true),
        )
    };
    let ids: Vec<_> = parts.iter().map(start).collect::<Result<_, _>>().map_err(failed)?;

    let mut findings = Vec::new();
    let mut gaps = Vec::new();
    let mut removed = Vec::new();
    let mut is_out_of_steps = false;
    for (id, part) in ids.iter().zip(&parts) {
        let report = main_toolbox.reports_of(id).await.map_err(failed)?.pop();
        let Some(report) = report else { continue };
        let TurnResult { answer, limit, .. } = &report;
        is_out_of_steps |= *limit == Some(StopCause::Steps);
        let (answer, unverified) = sources.remove_unverified(fold::without_thinking(answer).trim());
        removed.extend(unverified);
        let error = report
            .error()
            .or_else(|| answer.is_empty().then(|| Error::failed("it gave no answer")));
        gaps.extend(error.map(|error| format!("- {part} ({})", error.message())));
        findings.extend((!answer.is_empty()).then_some((part, answer)));
    }

    let out_of_steps = is_out_of_steps.then_some(Stop::Steps(turn.budget.max_steps));
    let (merged, outcome) = match &findings[..] {
        [] if turn.stop.is_cancelled() => return Err(Stop::Cancelled),
        [] => {
            turn.take_model_call()?;
            let failure = format!("no part of the research found anything\n{}", gaps.join("\n"));
            return Err(out_of_steps.unwrap_or(failed(failure)));
        }
        [(_, answer)] if parts.len() == 1 => (answer.clone(), Ok(())),
        _ => {
            let sections = findings.iter().map(|(part, answer)| format!("## {part}\n\n{answer}"));
            let sections: Vec<_> = sections.collect();
            match merge(main, turn, question, &sections).await {
                Ok(merged) => (merged, Ok(())),
                Err(stop) => (sections.join("\n\n"), Err(stop)),
            }
        }
    };
    let (mut answer, unverified) = sources.remove_unverified(&merged);
    removed.extend(unverified);
    if !removed.is_empty() {
        removed.sort();
        removed.dedup();
        main.recorder
            .notify(format!("Taken out, as no call fetched or found them: {}", removed.join(" ")));
    }
    if !gaps.is_empty() {
        answer += &format!("\n\nNot researched to the end:\n{}", gaps.join("\n"));
    }
    main.work.answer.clone_from(&answer);
    let model = turn.model.name().to_owned();
    main.record(Event::Reply(Reply::new(answer, Vec::new()).by(model)))?;
    outcome.and(out_of_steps.map_or(Ok(()), Err))
}

fn failed(message: impl std::fmt::Display) -> Stop {
    Stop::Failed(Error::failed(message))
}

/// Appends the conversation's last answer, to which the question may refer.
fn with_background(question: &str, messages: &[Message]) -> String {
    let last_answer = messages.iter().rev().find_map(|message| match message {
        Message::Assistant(reply) if reply.calls.is_empty() => {
            Some(fold::without_thinking(&reply.text))
        }
        _ => None,
    });
    let background = last_answer.map(|text| join_within(vec![text.to_owned()], BACKGROUND_BYTES));
    background.map_or(question.to_owned(), |text| {
        format!("{question}\n\nIt follows this answer:\n{text}")
    })
}

/// Asks the model to split the question into parts. Returns `None` if the model fails to.
async fn split(
    main: &mut Worker,
    turn: &Turn<'_>,
    question: &str,
) -> Result<Option<Vec<String>>, Stop> {
    main.recorder
        .emit_best_effort(&Event::Activity { message: "splitting the question".to_owned() });
    let request = join_within(vec![question.to_owned()], main.aside_limit(turn));
    let cause = match main.ask_aside(turn, "split", SPLIT, request).await {
        Ok(reply) => match sub_questions(fold::without_thinking(&reply.text)) {
            Some(parts) => return Ok(Some(parts)),
            None => "the model gave no list".to_owned(),
        },
        Err(Stop::Model(error)) => error.cause().to_owned(),
        Err(stop) => return Err(stop),
    };
    main.recorder.notify(format!("The question is researched whole, as the split failed: {cause}"));
    Ok(None)
}

/// Extracts the questions from the first JSON list of them, and ignores the text around it.
fn sub_questions(reply: &str) -> Option<Vec<String>> {
    let list_at = |(at, _): (usize, &str)| {
        let list: Vec<Value> =
            serde_json::Deserializer::from_str(&reply[at..]).into_iter().next()?.ok()?;
        let mut parts = Vec::new();
        for item in &list {
            let words: Vec<_> =
                item.as_str().or(item["question"].as_str())?.split_whitespace().collect();
            if !words.is_empty() && !parts.contains(&words.join(" ")) && parts.len() < MAX_BRANCHES
            {
                parts.push(words.join(" "));
            }
        }
        Some(parts).filter(|parts| !parts.is_empty())
    };
    reply.match_indices('[').find_map(list_at)
}

async fn merge(
    main: &mut Worker,
    turn: &Turn<'_>,
    question: &str,
    sections: &[String],
) -> Result<String, Stop> {
    main.recorder.emit_best_effort(&Event::Activity { message: "merging the findings".to_owned() });
    let texts = [&[format!("The question: {question}")], sections].concat();
    let reply =
        main.ask_aside(turn, "merge", MERGE, join_within(texts, main.aside_limit(turn))).await?;
    match (reply.finish, fold::without_thinking(&reply.text).trim()) {
        (Finish::Complete, "") => Err(failed("the model did not merge the findings")),
        (Finish::Complete, text) => Ok(text.to_owned()),
        (Finish::Length, _) => Err(Stop::OutputTokens),
        _ => Err(Stop::Filtered),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_found_as_models_write_it() {
        let parts = |reply| sub_questions(reply).map(|parts| parts.join("|"));
        assert_eq!(parts("Sure [1]:\n```json\n[\"a\", \"b\\nc\", \"a\"]\n```").unwrap(), "a|b c");
        assert_eq!(parts(r#"{"parts": [{"question": "a"}]}"#).unwrap(), "a");
        assert_eq!(parts(r#"["1", "2", "3", "4", "5"]"#).unwrap(), "1|2|3|4");
        assert_eq!([parts("[]"), parts("No."), parts("[\"cut")], [None, None, None]);
    }
}
