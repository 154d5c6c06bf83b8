//! Gathers what the model should know about its surroundings: the state of things as a turn begins, and
//! the instructions of the folders that its calls have entered.

use std::collections::HashSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use harness_base::{AgentMode, lock};
use harness_fs::Folders;
use harness_loop::Briefing;
use harness_prompt::{Environment, nested_instructions};
use harness_runtime::Router;

pub(crate) const MODE_TOPIC: &str = "mode";
const PLAN_MODE: &str = include_str!("../prompts/plan-mode.md");
const PLAN_MODE_OVER: &str = include_str!("../prompts/plan-mode-over.md");

#[derive(Debug)]
pub(crate) struct Briefings {
    router: Arc<Router>,
    folders: Arc<Folders>,
    environment: Environment,
    /// The environment as it was when the turn began.
    at_turn_start: Mutex<Option<Briefing>>,
    /// Whether the model was ever told of plan mode, and so must be told that it is over.
    pub(crate) has_planned: AtomicBool,
    /// A file of instructions is read again on each use of its folder, and its faults are told once.
    shown_notices: Mutex<HashSet<String>>,
}

impl Briefings {
    pub(crate) fn new(router: Arc<Router>, folders: Arc<Folders>) -> Self {
        Self {
            environment: Environment::new(
                router.catalog(),
                router.settings(),
                Arc::clone(&folders),
            ),
            at_turn_start: Mutex::default(),
            has_planned: AtomicBool::default(),
            shown_notices: Mutex::default(),
            router,
            folders,
        }
    }

    pub(crate) async fn begin_turn(&self) {
        let approvals = self.router.approvals();
        let briefing = self.environment.briefing(approvals.granted(), approvals.can_ask()).await;
        *lock(&self.at_turn_start) = briefing;
    }

    pub(crate) fn take(&self, sub_agent: Option<&str>) -> Vec<Briefing> {
        let mut notices = Vec::new();
        let paths = self.router.take_used_paths(sub_agent);
        let mut nested = nested_instructions(&self.folders, &paths, &mut notices);
        for Briefing { topic, text } in &mut nested {
            self.router.provenance().see_private(&format!("{topic:?}"));
            harness_secrets::known().mask_text(text);
        }
        notices.retain(|notice| lock(&self.shown_notices).insert(notice.clone()));
        notices.into_iter().for_each(|notice| self.router.session().notify(notice));
        let mode = self.mode();
        lock(&self.at_turn_start).iter().cloned().chain(mode).chain(nested).collect()
    }

    /// Only plan mode is announced. In the others the model works alike.
    fn mode(&self) -> Option<Briefing> {
        let is_planning = self.router.mode_for_step() == AgentMode::Plan;
        let has_planned = self.has_planned.fetch_or(is_planning, Relaxed);
        let text = if is_planning { PLAN_MODE } else { has_planned.then_some(PLAN_MODE_OVER)? };
        Some(Briefing { topic: MODE_TOPIC.to_owned(), text: text.trim_end().to_owned() })
    }
}
