//! Loads a page, lets its scripts finish, and takes what is then in it.

use std::time::{Duration, Instant};

use harness_sdk::{Result, bail, untrusted};
use serde::Deserialize;
use serde_json::json;
use url::Url;

use crate::tab::{Navigation, Outcome, Tab};

/// The page's timers run this far ahead, at once.
const TIMERS_MS: u32 = 10_000;
/// First they stand still while the page waits for the network. It may keep a request open for good,
/// so then they run regardless.
const PHASES: [(&str, Duration); 2] =
    [("pauseIfNetworkFetchesPending", Duration::from_secs(5)), ("advance", Duration::from_secs(2))];
const TAKE: &str = include_str!("take.js");
const TAKE_ATTEMPTS: usize = 3;

#[derive(Deserialize)]
pub struct Seen {
    pub url: String,
    pub status: u16,
    pub html: String,
    pub text_start: String,
    /// The URLs of its frames.
    pub frames: Vec<String>,
    is_cut: bool,
    #[serde(skip)]
    pub remarks: Vec<String>,
}

pub fn visit(tab: &mut Tab<'_>, url: &Url, limit: Duration) -> Result<Seen> {
    let deadline = Instant::now() + limit;
    let Some(started) = tab.ask_by(deadline, "Page.navigate", json!({"url": url.as_str()}))? else {
        bail!("{url} did not answer in {} s (timeout_seconds).", limit.as_secs());
    };
    if let Some(error) = started["errorText"].as_str() {
        match tab.navigations.last().map(|last| &last.outcome) {
            _ if started["isDownload"] == true => {
                bail!("{url} is a file, and no page. Use web_fetch.")
            }
            Some(Outcome::File) => bail!("{url} is a file, and no page. Use web_fetch."),
            Some(Outcome::Answered(300..400)) => bail!("{url} redirects in a loop."),
            Some(Outcome::Answered(status)) => bail!("The server answered {status}, with no page."),
            _ => bail!("{url} could not be loaded: {error}."),
        }
    }

    let is_settled = settle(tab, deadline)?;
    tab.is_held = true;
    if !is_settled {
        tab.tell("Page.stopLoading", json!({}));
        tab.tell("Runtime.terminateExecution", json!({}));
    }
    let mut seen = (1..TAKE_ATTEMPTS).fold(take(tab), |taken, _| taken.or_else(|_| take(tab)))?;
    let onward =
        tab.navigations.last().and_then(|last| where_it_went(last, !seen.url.starts_with("http")));
    if !seen.url.starts_with("http") {
        bail!(
            "{}",
            onward.unwrap_or_else(|| "The page went on to one that is not on the web.".to_owned())
        );
    }
    let busy = (!is_settled)
        .then(|| "The page was still at work. This is what it had by then.".to_owned());
    seen.remarks.extend(onward.or(busy));
    seen.remarks.extend(
        seen.is_cut.then(|| "The page is very large, and only its start was taken.".to_owned()),
    );
    Ok(seen)
}

/// Whether the page loaded, and its timers ran with nothing left to wait for.
fn settle(tab: &mut Tab<'_>, deadline: Instant) -> Result<bool> {
    if !tab.wait_until(deadline, |tab| !tab.is_loading)? {
        return Ok(false);
    }
    for (phase, (policy, time)) in PHASES.into_iter().enumerate() {
        let policy = json!({"policy": policy, "budget": TIMERS_MS, "maxVirtualTimeTaskStarvationCount": 100});
        tab.tell("Emulation.setVirtualTimePolicy", policy);
        if tab.wait_until(deadline.min(Instant::now() + time), |tab| tab.has_used_its_time)? {
            return Ok(phase == 0);
        }
        // It may be on its way to a slow page.
        tab.wait_until(deadline, |tab| {
            tab.navigations.last().is_none_or(|it| it.outcome != Outcome::Pending)
        })?;
    }
    Ok(false)
}

/// What to say of the last navigation, unless it led to the page that was taken.
fn where_it_went(last: &Navigation, has_no_page: bool) -> Option<String> {
    let what = match last.outcome {
        Outcome::Pending => "did not answer in time".to_owned(),
        Outcome::Failed => "could not be loaded".to_owned(),
        Outcome::File => "is a file, for web_fetch".to_owned(),
        Outcome::Answered(status) if has_no_page => format!("answered {status}, with no page"),
        Outcome::Answered(_) => return None,
    };
    Some(format!("The page went on to this URL, which {what}:\n{}", untrusted(&last.url)))
}

/// In a world of its own, where the page cannot have replaced the functions that it uses.
fn take(tab: &mut Tab<'_>) -> Result<Seen> {
    let world = tab.ask("Page.createIsolatedWorld", json!({"frameId": tab.frame}))?;
    let script = json!({"expression": TAKE, "contextId": world["executionContextId"], "returnByValue": true});
    let taken = tab.ask("Runtime.evaluate", script)?["result"]["value"].take();
    Ok(serde_json::from_value(taken)
        .map_err(|_| "The page's content could not be read. Try web_fetch.")?)
}
