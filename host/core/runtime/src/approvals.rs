//! Puts a session's permission requests to the user, one at a time, and remembers the lasting answers.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use harness_base::{
    Answer, Asker, CallId, Decision, Nobody, PermissionRequest, Permissions, Privilege, lock,
};
use harness_config::{SavedGrant, SavedGrants, Settings};
use harness_session::{Activity, AnsweredRequest, Audit, Session, SessionEvent};

use crate::observer::{OpenQuestion, WriteObserver};

/// How a request ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// It is allowed for the call or the command that asked.
    Once,
    /// It is allowed for the rest of the session, at least.
    Lasting,
    /// The user did not see it, because an earlier answer covers what it names.
    Covered,
    Denied,
    NobodyAsked,
}

impl Verdict {
    pub fn is_allowed(self) -> bool {
        matches!(self, Self::Once | Self::Lasting | Self::Covered)
    }

    /// Tells the model why it did not get `privilege`, and how the user can grant it.
    pub fn refusal(self, privilege: &Privilege) -> String {
        match self {
            Self::NobodyAsked => {
                format!("Nobody was asked. The user can allow it with {privilege}.")
            }
            _ => format!("The user said no, and can allow it with {privilege}."),
        }
    }
}

/// The tool call that a request comes from.
#[derive(Debug, Clone)]
pub(crate) struct Requester {
    pub(crate) asker: Asker,
    pub(crate) call: CallId,
    pub(crate) audit: Arc<Audit>,
}

impl Requester {
    /// Adds to the audit of the call's package.
    pub(crate) fn record(&self, activity: Activity, subject: &str) {
        // The later lines of a refusal are advice for the model.
        let is_refusal = activity == Activity::Refused;
        let subject = subject.split_once('\n').filter(|_| is_refusal).map_or(subject, |it| it.0);
        self.audit.record(&self.asker.package, activity, subject);
    }

    pub(crate) fn request(&self, question: String, details: Vec<String>) -> PermissionRequest {
        let mut request = PermissionRequest::new(question, details);
        request.asker = Some(self.asker.clone());
        request.call = Some(self.call.clone());
        request
    }
}

/// Who answers a session's requests, and what they have granted so far.
pub struct Approvals {
    permissions: Mutex<Arc<dyn Permissions>>,
    /// The lasting grants: those that were saved, and those of this session.
    granted: Mutex<BTreeSet<Privilege>>,
    /// The kinds of request that the user allowed for this conversation.
    allowed_kinds: Mutex<BTreeSet<String>>,
    /// The user's reasons for refusals, each for the sub-agent that asked or for the main agent.
    reasons: Mutex<Vec<(Option<String>, String)>>,
    /// Held while a request is open, since its answer may settle the next one.
    open_request: tokio::sync::Mutex<()>,
    saved: SavedGrants,
    project: PathBuf,
    session: Weak<Session>,
    observer: Option<Arc<dyn WriteObserver>>,
}

impl Approvals {
    pub(crate) fn new(
        settings: &Settings,
        session: &Arc<Session>,
        observer: Option<Arc<dyn WriteObserver>>,
    ) -> Self {
        Self {
            permissions: Mutex::new(Arc::new(Nobody)),
            granted: Mutex::new(settings.saved_privileges.iter().cloned().collect()),
            allowed_kinds: Mutex::default(),
            reasons: Mutex::default(),
            open_request: tokio::sync::Mutex::default(),
            saved: settings.home.saved_grants(),
            project: settings.project.folder.clone(),
            session: Arc::downgrade(session),
            observer,
        }
    }

    pub(crate) fn set_permissions(&self, permissions: Arc<dyn Permissions>) {
        *lock(&self.permissions) = permissions;
    }

    /// Whether anyone is there to answer a request.
    pub fn can_ask(&self) -> bool {
        lock(&self.permissions).can_ask()
    }

    /// Returns what the user has granted in lasting answers. Flags and settings are not included.
    pub fn granted(&self) -> BTreeSet<Privilege> {
        lock(&self.granted).clone()
    }

    /// Returns a message about each refusal for which the user has given this agent a reason.
    pub fn take_reasons(&self, sub_agent: Option<&str>) -> Vec<String> {
        let mut reasons = lock(&self.reasons);
        reasons.extract_if(.., |(agent, _)| agent.as_deref() == sub_agent).map(|it| it.1).collect()
    }

    /// Asks the user, unless an earlier answer covers the request. Dropping the future withdraws the
    /// question.
    pub(crate) async fn ask(&self, request: &PermissionRequest) -> Verdict {
        if self.is_covered(request) {
            return Verdict::Covered;
        } else if !self.can_ask() {
            return Verdict::NobodyAsked;
        }
        let question = OpenQuestion::open(self.observer.clone(), request.call.clone()).await;
        let verdict = self.ask_in_turn(request).await;
        question.close().await;
        verdict
    }

    async fn ask_in_turn(&self, request: &PermissionRequest) -> Verdict {
        let _open_request = self.open_request.lock().await;
        if self.is_covered(request) {
            return Verdict::Covered;
        }
        let permissions = Arc::clone(&lock(&self.permissions));
        let mut shown =
            ShownRequest { approvals: self, request, since: Instant::now(), decision: None };
        let decision = shown.decision.insert(permissions.decide(request).await);
        match decision.answer {
            Answer::No => Verdict::Denied,
            Answer::Once => Verdict::Once,
            lasting => {
                self.remember(request, lasting);
                Verdict::Lasting
            }
        }
    }

    fn is_covered(&self, PermissionRequest { privileges, kind, .. }: &PermissionRequest) -> bool {
        let granted = self.granted();
        (!privileges.is_empty() && privileges.iter().all(|it| granted.contains(it)))
            || kind.as_ref().is_some_and(|kind| lock(&self.allowed_kinds).contains(kind))
    }

    fn remember(&self, request: &PermissionRequest, answer: Answer) {
        lock(&self.granted).extend(request.privileges.iter().cloned());
        lock(&self.allowed_kinds).extend(request.kind.clone());
        let project = match answer {
            Answer::Project => Some(&self.project),
            Answer::Everywhere => None,
            _ => return,
        };
        let privileges = request.privileges.iter().cloned();
        let grants =
            privileges.map(|privilege| SavedGrant { project: project.cloned(), privilege });
        if let Err(error) = self.saved.edit(|saved| saved.extend(grants))
            && let Some(session) = self.session.upgrade()
        {
            session.notify(format!(
                "Your answer holds for this conversation only, as it could not be saved: {error}"
            ));
        }
    }
}

/// A request that the user sees. It is logged when dropped, which also covers one that is withdrawn.
struct ShownRequest<'a> {
    approvals: &'a Approvals,
    request: &'a PermissionRequest,
    since: Instant,
    decision: Option<Decision>,
}

impl Drop for ShownRequest<'_> {
    fn drop(&mut self) {
        let Self { approvals, request, since, decision } = self;
        if let Some(reason) = decision.as_ref().and_then(|it| it.reason.as_ref()) {
            let agent = request.call.as_ref().and_then(|call| call.agent.clone());
            let message = format!("Asked {:?}, the user said no: {reason}", request.question);
            lock(&approvals.reasons).push((agent, message));
        }
        if let Some(session) = approvals.session.upgrade() {
            let answered = AnsweredRequest::new(request, decision.take(), since.elapsed());
            // A log that cannot be written fails the turn at its next event.
            let _ = session.emit(None, SessionEvent::PermissionAnswered(answered));
        }
    }
}

impl std::fmt::Debug for Approvals {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Approvals").field("granted", &self.granted).finish_non_exhaustive()
    }
}
