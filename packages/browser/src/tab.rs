//! One tab. It keeps track of where the page goes, and answers what would hold the page up.

use std::time::{Duration, Instant};

use harness_sdk::{Result, bail};
use serde_json::{Value, json};

use crate::chromium::Chromium;
use crate::console::ConsoleErrors;

/// For Chromium to start, and for it to hand over the page once the time is up.
pub const PATIENCE: Duration = Duration::from_secs(20);
const MAX_NAVIGATIONS: usize = 20;
/// Twice, since a site may set a cookie and send the visitor back. More is a page that refreshes itself.
const MAX_VISITS: usize = 2;

pub struct Tab<'a> {
    chromium: &'a mut Chromium,
    session: Value,
    pub frame: Value,
    /// Each document that the main frame has asked for, in order.
    pub navigations: Vec<Navigation>,
    /// No more of them are let through.
    pub is_held: bool,
    pub is_loading: bool,
    pub has_used_its_time: bool,
    /// It stays empty unless [`Self::watch_console`] is called.
    pub console: ConsoleErrors,
}

pub struct Navigation {
    pub url: String,
    pub outcome: Outcome,
}

#[derive(PartialEq, Eq)]
pub enum Outcome {
    Pending,
    Failed,
    Answered(u64),
    /// It was no page, and was not opened.
    File,
}

impl<'a> Tab<'a> {
    pub fn open(chromium: &'a mut Chromium) -> Result<Self> {
        let mut tab = Self {
            chromium,
            session: Value::Null,
            frame: Value::Null,
            navigations: Vec::new(),
            is_held: false,
            is_loading: false,
            has_used_its_time: false,
            console: ConsoleErrors::default(),
        };
        tab.ask("Browser.setDownloadBehavior", json!({"behavior": "deny"}))?;
        // A tab's main frame has the tab's id.
        tab.frame =
            tab.ask("Target.createTarget", json!({"url": "about:blank"}))?["targetId"].take();
        let attach = json!({"targetId": tab.frame, "flatten": true});
        tab.session = tab.ask("Target.attachToTarget", attach)?["sessionId"].take();
        let patterns = ["Request", "Response"]
            .map(|stage| json!({"resourceType": "Document", "requestStage": stage}));
        tab.ask("Fetch.enable", json!({"patterns": patterns}))?;
        tab.ask("Page.enable", json!({}))?;
        Ok(tab)
    }

    pub fn watch_console(&mut self) -> Result<()> {
        self.ask("Runtime.enable", json!({}))?;
        self.ask("Log.enable", json!({})).map(drop)
    }

    /// Sends a request without waiting for its result.
    pub fn tell(&mut self, method: &str, params: Value) -> u64 {
        self.chromium.send(&self.session, method, params)
    }

    pub fn ask(&mut self, method: &str, params: Value) -> Result<Value> {
        let answer = self.ask_by(Instant::now() + PATIENCE, method, params)?;
        Ok(answer.ok_or("Chromium stopped answering. Try web_fetch.")?)
    }

    /// `None` if the result has not come by the deadline.
    pub fn ask_by(
        &mut self,
        deadline: Instant,
        method: &str,
        params: Value,
    ) -> Result<Option<Value>> {
        let id = self.tell(method, params);
        while let Some(mut message) = self.next(deadline)? {
            match message["error"]["message"].as_str() {
                _ if message["id"] != id => {}
                Some(problem) => bail!("Chromium refused {method}: {problem}."),
                None => return Ok(Some(message["result"].take())),
            }
        }
        Ok(None)
    }

    /// Whether it came true by the deadline.
    pub fn wait_until(&mut self, deadline: Instant, is_true: fn(&Self) -> bool) -> Result<bool> {
        while !is_true(self) && self.next(deadline)?.is_some() {}
        Ok(is_true(self))
    }

    fn next(&mut self, deadline: Instant) -> Result<Option<Value>> {
        let Some(message) = self.chromium.receive(deadline)? else { return Ok(None) };
        let (about, is_main) = (&message["params"], message["params"]["frameId"] == self.frame);
        match message["method"].as_str().unwrap_or_default() {
            "Fetch.requestPaused" if is_main && !self.admits(about) => {
                self.tell(
                    "Fetch.failRequest",
                    json!({"requestId": about["requestId"], "errorReason": "Aborted"}),
                );
            }
            "Fetch.requestPaused" => {
                _ = self.tell("Fetch.continueRequest", json!({"requestId": about["requestId"]}))
            }
            "Page.frameStartedLoading" if is_main => self.is_loading = true,
            "Page.frameStoppedLoading" if is_main => self.is_loading = false,
            "Page.downloadWillBegin" if is_main => self.conclude(Outcome::File),
            "Page.javascriptDialogOpening" => {
                _ = self.tell("Page.handleJavaScriptDialog", json!({"accept": false}))
            }
            "Emulation.virtualTimeBudgetExpired" => self.has_used_its_time = true,
            "Inspector.targetCrashed" => bail!("The page crashed Chromium. Try web_fetch."),
            event => self.console.note(event, about),
        }
        Ok(Some(message))
    }

    /// A request that is not admitted leaves the page as it is.
    fn admits(&mut self, paused: &Value) -> bool {
        if let Some(status) = paused["responseStatusCode"].as_u64() {
            let is_file = status < 300 && names_a_file(&paused["responseHeaders"]);
            self.conclude(if is_file { Outcome::File } else { Outcome::Answered(status) });
            return !is_file;
        } else if paused["responseErrorReason"].is_string() {
            self.conclude(Outcome::Failed);
            return true;
        }
        let url = paused["request"]["url"].as_str().unwrap_or_default().to_owned();
        let visits = self.navigations.iter().filter(|earlier| earlier.url == url).count();
        let is_admitted =
            !self.is_held && visits < MAX_VISITS && self.navigations.len() < MAX_NAVIGATIONS;
        self.navigations
            .extend(is_admitted.then_some(Navigation { url, outcome: Outcome::Pending }));
        is_admitted
    }

    fn conclude(&mut self, outcome: Outcome) {
        if let Some(last) = self.navigations.last_mut() {
            last.outcome = outcome;
        }
    }
}

/// Chromium would show these in a viewer, which has no text.
fn names_a_file(headers: &Value) -> bool {
    let text = |field: &Value| field.as_str().unwrap_or_default().to_ascii_lowercase();
    let mut types =
        headers.as_array().into_iter().flatten().filter(|it| text(&it["name"]) == "content-type");
    types.any(|it| {
        ["application/pdf", "image/", "audio/", "video/"]
            .iter()
            .any(|start| text(&it["value"]).starts_with(start))
    })
}
