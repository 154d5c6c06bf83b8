//! Loads a page, lets its scripts finish, and takes what is then in it.

use std::time::{Duration, Instant};

use harness_sdk::{Result, bail};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use crate::chromium::Chromium;

/// The page's timers run this far ahead, at once, but stand still while it waits for the network.
const TIMERS_MS: u32 = 10_000;
/// A page that keeps a request open never lets them finish.
const SETTLING: Duration = Duration::from_secs(5);
const TAKE: &str = include_str!("take.js");

#[derive(Deserialize)]
pub struct Seen {
    pub url: String,
    pub status: u16,
    pub html: String,
    pub text_start: String,
    is_cut: bool,
    #[serde(skip)]
    pub remarks: Vec<String>,
}

pub fn visit(chromium: &mut Chromium, url: &Url, limit: Duration) -> Result<Seen> {
    let tab = chromium.ask("Target.createTarget", json!({"url": "about:blank"}))?;
    let attached = chromium
        .ask("Target.attachToTarget", json!({"targetId": tab["targetId"], "flatten": true}))?;
    chromium.session = attached["sessionId"].as_str().map(str::to_owned);
    chromium.tell("Browser.setDownloadBehavior", json!({"behavior": "deny"}))?;
    chromium.ask("Page.enable", json!({}))?;
    chromium.ask("Page.setLifecycleEventsEnabled", json!({"enabled": true}))?;

    let (deadline, seconds) = (Instant::now() + limit, limit.as_secs());
    let Some(loading) = chromium.ask_by(deadline, "Page.navigate", json!({"url": url.as_str()}))?
    else {
        bail!("{url} did not answer in {seconds} s (timeout_seconds).");
    };
    match loading["errorText"].as_str() {
        _ if loading["isDownload"] == true => bail!("{url} is a file, and no page. Use web_fetch."),
        Some(error) => bail!("{url} could not be loaded: {error}."),
        None => {}
    }
    // A script may have gone on to another page by then, which counts too.
    let mut has_started = false;
    let is_loaded = wait_for(chromium, deadline, |event| {
        let about = &event["params"];
        has_started |= about["loaderId"] == loading["loaderId"];
        has_started && about["name"] == "load" && about["frameId"] == loading["frameId"]
    })?;
    let policy = json!({"policy": "pauseIfNetworkFetchesPending", "budget": TIMERS_MS, "maxVirtualTimeTaskStarvationCount": 100});
    let is_settled = is_loaded && {
        chromium.tell("Emulation.setVirtualTimePolicy", policy)?;
        let deadline = deadline.min(Instant::now() + SETTLING);
        wait_for(chromium, deadline, |event| {
            event["method"] == "Emulation.virtualTimeBudgetExpired"
        })?
    };
    if !is_settled {
        chromium.tell("Runtime.terminateExecution", json!({}))?;
    }

    let mut seen = take(chromium, &loading["frameId"])?;
    if !seen.url.starts_with("http") {
        bail!("{url} went on to a page that could not be loaded.");
    }
    seen.remarks.extend(
        (!is_settled)
            .then(|| "The page was still at work. This is what it had by then.".to_owned()),
    );
    seen.remarks.extend(
        seen.is_cut.then(|| "The page is very large, and only its start was taken.".to_owned()),
    );
    Ok(seen)
}

fn wait_for(
    chromium: &mut Chromium,
    deadline: Instant,
    mut is_it: impl FnMut(&Value) -> bool,
) -> Result<bool> {
    while let Some(event) = chromium.next_event(deadline)? {
        if is_it(&event) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// In a world of its own, where the page cannot have replaced the functions that it uses.
fn take(chromium: &mut Chromium, frame: &Value) -> Result<Seen> {
    let world = chromium.ask("Page.createIsolatedWorld", json!({"frameId": frame}))?;
    let script = json!({"expression": TAKE, "contextId": world["executionContextId"], "returnByValue": true});
    let mut taken = chromium.ask("Runtime.evaluate", script)?;
    Ok(serde_json::from_value(taken["result"]["value"].take())
        .map_err(|_| "The page's content could not be read. Try web_fetch.")?)
}
