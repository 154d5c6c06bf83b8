//! Decides which of the git settings that commands made in the jail reach the user's real config,
//! and asks the user about those that are not harmless.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use harness_base::{PermissionRequest, Privilege, lock};
use harness_jail::{GitConfigChange, GitConfigGrant, GitReview, Processes, join_truncated};
use harness_session::Activity;
use tokio_util::sync::CancellationToken;

use crate::approvals::{Approvals, Requester, Verdict};

const MAX_LISTED: usize = 8;

pub(super) struct GitConfigGate {
    processes: Arc<Processes>,
    approvals: Arc<Approvals>,
    /// What the `git_config` setting allows.
    grants: Vec<GitConfigGrant>,
    /// The changes that were put to the user and not allowed. They are not brought up again.
    raised: Mutex<BTreeSet<GitConfigChange>>,
    /// The notes of the last review. A problem that lasts is reported only once.
    last_notes: Mutex<Vec<String>>,
}

impl GitConfigGate {
    pub(super) fn new(
        processes: Arc<Processes>,
        approvals: Arc<Approvals>,
        grants: Vec<GitConfigGrant>,
    ) -> Self {
        Self {
            processes,
            approvals,
            grants,
            raised: Mutex::default(),
            last_notes: Mutex::default(),
        }
    }

    /// Copies back what commands have changed, with at most one question. Returns notes for the user
    /// and the model.
    pub(super) async fn settle(
        self: &Arc<Self>,
        requester: &Requester,
        cancel: &CancellationToken,
    ) -> Vec<String> {
        let GitReview { withheld, mut notes, .. } = self.review_off_thread(Vec::new()).await;
        if withheld.is_empty() {
            return notes;
        }
        let request = request(requester, &withheld);
        let verdict = cancel.run_until_cancelled(self.approvals.ask(&request)).await;
        match verdict.unwrap_or(Verdict::NobodyAsked) {
            verdict if verdict.is_allowed() => {
                lock(&self.raised).retain(|change| !withheld.contains(change));
                let later = self.review_off_thread(withheld).await;
                notes.extend(without_asking(later));
            }
            verdict => {
                let refusal = refusal(&withheld, verdict);
                requester.record(Activity::Refused, &refusal);
                notes.push(refusal);
            }
        }
        notes
    }

    /// Like [`Self::settle`], for when there is no tool call to ask in. This blocks.
    pub(super) fn settle_without_asking(&self) -> Vec<String> {
        without_asking(self.review(&[]))
    }

    async fn review_off_thread(self: &Arc<Self>, approved: Vec<GitConfigChange>) -> GitReview {
        let this = Arc::clone(self);
        tokio::task::spawn_blocking(move || this.review(&approved)).await.unwrap_or_default()
    }

    /// Copies back what is harmless, granted or `approved`, and returns only what is news.
    fn review(&self, approved: &[GitConfigChange]) -> GitReview {
        let answered =
            self.approvals.granted().into_iter().filter_map(|privilege| match privilege {
                Privilege::GitConfig(grant) => grant.parse().ok(),
                _ => None,
            });
        let grants: Vec<_> = answered.chain(self.grants.iter().cloned()).collect();
        let is_allowed =
            |change: &GitConfigChange| approved.contains(change) || change.is_granted(&grants);
        let mut review = self.processes.review_git(&is_allowed);

        review.withheld.retain(|change| lock(&self.raised).insert(change.clone()));
        let earlier = std::mem::replace(&mut *lock(&self.last_notes), review.notes.clone());
        review.notes.retain(|note| !earlier.contains(note));
        review
    }
}

fn without_asking(GitReview { withheld, mut notes, .. }: GitReview) -> Vec<String> {
    notes.extend((!withheld.is_empty()).then(|| refusal(&withheld, Verdict::NobodyAsked)));
    notes
}

fn request(requester: &Requester, changes: &[GitConfigChange]) -> PermissionRequest {
    let question = "Allow these git settings from the jail to apply to your own git too?";
    let details = changes.iter().map(|change| format!("{change}, in {:?}", change.file));
    let warning = "A setting can make git run a program outside the jail, or use another remote.";
    let request =
        requester.request(question.to_owned(), details.chain([warning.to_owned()]).collect());
    match privileges(changes) {
        Some(privileges) => request.granting(privileges),
        None => request,
    }
}

fn privileges(changes: &[GitConfigChange]) -> Option<Vec<Privilege>> {
    let grants: Option<Vec<_>> = changes.iter().map(GitConfigChange::as_grants).collect();
    Some(grants?.into_iter().flatten().map(Privilege::GitConfig).collect())
}

fn refusal(changes: &[GitConfigChange], verdict: Verdict) -> String {
    let listed = join_truncated(changes.iter().map(ToString::to_string).collect(), MAX_LISTED);
    let who = if verdict == Verdict::Denied { "The user said no" } else { "Nobody was asked" };
    let flags = privileges(&changes[..changes.len().min(MAX_LISTED)]).map(|privileges| {
        let flags: Vec<_> = privileges.iter().map(ToString::to_string).collect();
        format!(" The user can allow that with {}.", flags.join(" "))
    });
    format!(
        "These git settings hold only in the jail, and not for the user's own git: {listed}. {who}.{}",
        flags.unwrap_or_default()
    )
}
