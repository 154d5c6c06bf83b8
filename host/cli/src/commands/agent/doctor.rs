//! `harness doctor`.

use std::fmt::Write;

use harness_agent::{Checkup, ServiceCheck};
use harness_base::Result;
use harness_config::Settings;
use harness_jail::LimitsReport;
use harness_loop::Status;

use crate::arguments::Inspection;
use crate::terminal;

/// How much is shown of what a tool says about its failure.
pub const MAX_PROBLEM_CHARS: usize = 300;

pub async fn doctor(flags: Inspection) -> Result<Status> {
    let (options, format) = flags.options();
    let checkup = Checkup::run(&Settings::load(options)?).await?;
    if format.json {
        terminal::json(&checkup)?;
    } else {
        terminal::data(&describe(&checkup))?;
    }
    Ok(if checkup.ok { Status::Done } else { Status::Failed })
}

fn describe(
    Checkup { model, endpoints, packages, services, mcp_servers, jail, problems, notes, .. }: &Checkup,
) -> String {
    let mut text = format!("Model: {}\n", model.as_deref().unwrap_or("none is set"));
    for endpoint in endpoints {
        let label = format!("{} at {}", endpoint.model, endpoint.origin);
        match &endpoint.problem {
            Some(problem) => row(&mut text, "FAILED", &format!("{label}: {problem}")),
            None => {
                let calls =
                    if endpoint.called_tool { " and calls tools" } else { ", but called no tool" };
                let size = endpoint.context_tokens.map(|it| format!(" ({it} tokens of context)"));
                row(
                    &mut text,
                    "ok",
                    &format!("{label} answers{calls}{}", size.unwrap_or_default()),
                );
            }
        }
    }

    text.push_str("\nPackages\n");
    for package in packages {
        let label = format!("{} {}", package.name, package.version);
        match (&package.problem, package.tools.len()) {
            (Some(problem), _) => row(&mut text, "FAILED", &format!("{label}: {problem}")),
            (None, 1) => row(&mut text, "ok", &format!("{label}, 1 tool")),
            (None, tools) => {
                row(&mut text, "ok", &format!("{label}, {}", terminal::pluralize(tools, "tool")))
            }
        }
    }

    for ServiceCheck { package, name, tool, problem, .. } in services {
        match problem {
            Some(problem) => {
                let said = terminal::excerpt(problem, MAX_PROBLEM_CHARS);
                row(&mut text, "FAILED", &format!("{package}'s {name}, tried with {tool}: {said}"));
            }
            None => row(&mut text, "ok", &format!("{package}'s {name} works with {tool}")),
        }
    }

    if !mcp_servers.is_empty() {
        text.push_str("\nMCP servers\n");
    }
    for harness_agent::McpCheck { name, confinement, tools, problem, .. } in mcp_servers {
        let count = terminal::pluralize(tools.len() as u64, "tool");
        match problem {
            Some(problem) => row(&mut text, "FAILED", &format!("{name}: {problem}")),
            None => row(&mut text, "ok", &format!("{name}, {count}. It {confinement}.")),
        }
    }

    let _ = writeln!(text, "\nJail: {}", jail.mode.as_deref().unwrap_or("none"));
    for trial in &jail.checks {
        let verdict = match (trial.enforced, trial.promised) {
            (true, _) => "enforced",
            (false, false) => "not enforced",
            (false, true) => "FAILED",
        };
        row(&mut text, verdict, trial.rule);
    }
    jail.limits.iter().for_each(|limits| row(&mut text, "limits", &describe_limits(limits)));
    jail.problem.iter().for_each(|problem| row(&mut text, "FAILED", problem));
    jail.notes.iter().for_each(|note| row(&mut text, "note", note));

    if !problems.is_empty() || !notes.is_empty() {
        text.push_str("\nAlso\n");
    }
    problems.iter().for_each(|problem| row(&mut text, "FAILED", problem));
    notes.iter().for_each(|note| row(&mut text, "note", note));
    text
}

fn describe_limits(LimitsReport { mechanism, memory_mib, processes, .. }: &LimitsReport) -> String {
    let how = match *mechanism {
        "rlimits" => "by rlimits and a watchdog. No cgroup is delegated to harness; with systemd, this gives it one:\n  systemd-run --user --scope -p Delegate=yes harness".to_owned(),
        "container" => "by the container's engine, for all of a session's commands together".to_owned(),
        "none" => "but nothing enforces that here".to_owned(),
        cgroup => format!("by {cgroup}"),
    };
    let processes = terminal::pluralize(processes, "process");
    format!("a command is held to {memory_mib} MiB of memory and {processes}, {how}")
}

fn row(text: &mut String, verdict: &str, about: &str) {
    let _ = writeln!(text, "  {verdict:12}  {}", about.replace('\n', &format!("\n{:16}", "")));
}
