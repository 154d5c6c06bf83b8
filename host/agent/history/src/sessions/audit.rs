//! Sums up what each package of a session read, wrote and contacted, and what it was refused.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use harness_base::Result;
use harness_loop::{Event, Record};
use harness_session::{Activity, Fact};
use serde::Serialize;

use super::Sessions;

/// Stands for the harness itself, as when it runs the check of `--until`.
const HARNESS: &str = "(harness)";
/// Stands for whoever changed files while no call was running.
const BACKGROUND: &str = "(background)";

/// What the tools of one session did.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Audit {
    /// The session's id.
    pub session: String,
    /// Names the first private data that the conversation saw. The egress guard held from then on.
    pub private_data: Option<String>,
    /// The packages and MCP servers that were called, by name.
    pub packages: Vec<PackageAudit>,
    /// What this audit lacks, if anything.
    pub gaps: BTreeSet<String>,
}

/// What one package did. Each list is sorted, and has each entry once.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct PackageAudit {
    /// The package's name.
    pub package: String,
    /// Its tools that were called.
    pub tools: BTreeSet<String>,
    /// The files that it read. What its commands read is not known.
    pub read: BTreeSet<String>,
    /// The folders that it listed or searched.
    pub searched: BTreeSet<String>,
    /// The files that it or its commands created, changed or removed.
    pub wrote: BTreeSet<String>,
    /// The commands that it started.
    pub ran: BTreeSet<String>,
    /// Each `HOST:PORT` that it or its commands were let through to.
    pub contacted: BTreeSet<String>,
    /// The names of the secrets that were sent for it, or that its commands were given.
    pub secrets: BTreeSet<String>,
    /// The requests that carried the model's text to a host that was not allowed, with nobody to ask.
    pub sent_unasked: BTreeSet<String>,
    /// The reason for each refusal.
    pub refused: BTreeSet<String>,
}

impl Sessions {
    /// Returns what each package of the session read, wrote and contacted, and what was refused.
    pub fn audit(&self, id: &str) -> Result<Audit> {
        let stored = self.stored(id)?;
        let mut audit = Audit { session: stored.id.clone(), ..Audit::default() };
        let mut packages = BTreeMap::<String, PackageAudit>::new();
        for Fact { package, activity, subject } in stored.facts()? {
            match activity {
                Activity::SawPrivateData => _ = audit.private_data.get_or_insert(subject),
                Activity::Gap => _ = audit.gaps.insert(subject),
                _ => {
                    let name = if package.is_empty() { HARNESS.to_owned() } else { package };
                    packages.entry(name).or_default().add(activity, subject);
                }
            }
        }

        // What commands change is known only from the snapshots that undo takes.
        let mut tools_by_call = HashMap::new();
        // The changes to ignored and large files come just before a call's other changes.
        let mut backed_up = Vec::new();
        for record in
            harness_loop::records(&stored, &["call_started", "backed_up", "files_changed"])?
        {
            match record? {
                Record { agent, event: Event::CallStarted { id, name, .. }, .. } => {
                    tools_by_call.insert((agent, id), name);
                }
                Record { event: Event::BackedUp { changes }, .. } => backed_up = changes,
                Record { agent, event: Event::FilesChanged { call, changes, .. }, .. } => {
                    let tool = call.and_then(|id| tools_by_call.get(&(agent, id)));
                    let owner = packages
                        .iter()
                        .find(|(_, it)| tool.is_some_and(|tool| it.tools.contains(tool)));
                    let name =
                        owner.map(|(name, _)| name).or(tool).map_or(BACKGROUND, String::as_str);
                    let files = changes
                        .into_iter()
                        .chain(backed_up.drain(..))
                        .filter(|it| !it.is_of_folder());
                    let wrote = &mut packages.entry(name.to_owned()).or_default().wrote;
                    wrote.extend(files.map(|change| change.path.0.display().to_string()));
                }
                _ => {}
            }
        }
        let named = packages.into_iter().map(|(package, it)| PackageAudit { package, ..it });
        Ok(Audit { packages: named.collect(), ..audit })
    }
}

impl PackageAudit {
    fn add(&mut self, activity: Activity, subject: String) {
        let list = match activity {
            Activity::Called => &mut self.tools,
            Activity::Read => &mut self.read,
            Activity::Searched => &mut self.searched,
            Activity::Wrote => &mut self.wrote,
            Activity::Ran => &mut self.ran,
            Activity::Contacted => &mut self.contacted,
            Activity::UsedSecret => &mut self.secrets,
            Activity::SentUnasked => &mut self.sent_unasked,
            Activity::Refused => &mut self.refused,
            Activity::SawPrivateData | Activity::Gap => return,
        };
        list.insert(subject);
    }
}
