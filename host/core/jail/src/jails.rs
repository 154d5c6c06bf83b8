//! Starts and caches a session's jails: one for commands without network access and one for those
//! with it, and two more for each limit to some paths, each started on first use. Each filtered
//! command gets a jail of its own. This module also resolves the user's [`crate::Mode`] to a [`Kind`].

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;

use harness_fs::CommandPaths;
use harness_jail_plan::files::make_folder;
use harness_jail_plan::{
    GitConfigChange, GitCopies, GitReview, Lease, NetworkAccess, Permission, Plan,
};

use crate::change_detector::ChangeDetector;
use crate::jail::Jail;
use crate::namespace_builder::{NamespaceBuilder, Refusal};
use crate::{JailError, Kind, Notify, Spec};

const UNJAILED: &str =
    "Commands run with no jail (--sandbox off), so they can do all that you can.";
const ONLY_A_PORT: &str = "Landlock holds a filtered command to the port of its proxy, and not to its address, so it could reach that one port of another machine, or wait for a connection.";
const HOME_IS_FIXED: &str = "To guard your dot files, Landlock also keeps commands from adding or removing files right in your home folder. They can list the names in dot folders.";
const UNTESTED: &str =
    "Commands run under Seatbelt, where the jail is untested. `harness doctor` tries it.";

type Started = Result<Arc<Jail>, JailError>;

pub(crate) struct Jails {
    pub(crate) spec: Arc<Spec>,
    notify: Notify,
    /// The shared jails, by the paths that they are limited to and whether they have network access.
    running: BTreeMap<(Option<CommandPaths>, bool), Arc<Jail>>,
    /// Outdated jails. They stay up until the next has started, or their placeholder files would be
    /// removed and made again, which would be reported as a change.
    outdated: Vec<Arc<Jail>>,
    kind: Option<Kind>,
    /// Why namespaces could not be used, if they were tried and Landlock was the fallback.
    fallback_reason: Option<Refusal>,
    /// The notices that the user has been shown, so that none is repeated.
    pub(crate) notices: Vec<String>,
    pub(crate) change_detector: ChangeDetector,
    git_copies: GitCopies,
    folder: Option<Lease>,
    is_closed: bool,
}

/// The inputs for starting a jail of any kind.
struct JailParams {
    spec: Arc<Spec>,
    network: NetworkAccess,
    /// The folder for the jail's own temporary files.
    folder: PathBuf,
}

impl JailParams {
    fn start(&self, kind: Kind) -> Result<Jail, JailError> {
        if self.network == NetworkAccess::Proxy && matches!(kind, Kind::Container | Kind::Seatbelt)
        {
            return Err(JailError::NoProxy(kind));
        }
        Jail::start(
            &self.spec,
            Plan::new(&self.spec, kind, self.network, &self.folder)?,
            &self.folder,
        )
    }
}

impl Jails {
    pub(crate) fn new(spec: Arc<Spec>, notify: Notify) -> Self {
        Self {
            spec,
            notify,
            running: BTreeMap::new(),
            outdated: Vec::new(),
            kind: None,
            fallback_reason: None,
            notices: Vec::new(),
            change_detector: ChangeDetector::default(),
            git_copies: GitCopies::default(),
            folder: None,
            is_closed: false,
        }
    }

    /// Returns the shared jail with or without network access. Starts a new one if there is none,
    /// or if the current one is no longer intact.
    pub(crate) fn get(&mut self, network: bool, paths: Option<&CommandPaths>) -> Started {
        let slot = (paths.cloned(), network);
        if let Some(jail) = self.running.get(&slot).filter(|jail| jail.is_intact()) {
            self.git_copies.refresh(&self.spec);
            return Ok(Arc::clone(jail));
        }
        // The old jail stays up for as long as one of its processes runs.
        self.outdated.extend(self.running.remove(&slot));
        self.free_idle_overlays(paths);
        let params = JailParams {
            spec: Arc::new(self.spec.limited_to(paths)),
            network: if network { NetworkAccess::Host } else { NetworkAccess::None },
            folder: self.folder()?,
        };
        let jail = Arc::new(self.choose_and_start(&params)?);
        self.outdated.retain(|old| old.plan.paths.is_some() != paths.is_some());
        self.git_copies.adopt(&jail.plan.git_copies);
        self.announce(&jail);
        Ok(Arc::clone(self.running.entry(slot).or_insert(jail)))
    }

    /// Starts a jail for one filtered command, and returns it with its proxy's listener. It shares
    /// no temp folder or loopback interface, so no other command can use its proxy.
    pub(crate) fn filtered(
        &mut self,
        sees_folders: bool,
        paths: Option<&CommandPaths>,
    ) -> Result<(Arc<Jail>, TcpListener), JailError> {
        let folder = tempfile::Builder::new().prefix("own-").tempdir_in(self.folder()?)?.keep();
        let _lease_during_start = Lease::take(&folder)?;
        let mut spec = Spec { throwaway: true, ..self.spec.limited_to(paths) };
        if !sees_folders {
            (spec.project, spec.others, spec.read_only) =
                (make_folder(&folder.join("empty"))?, Vec::new(), false);
            (spec.repository, spec.paths, spec.revealed) = (None, None, Vec::new());
            // Programs that a command may have written there must still not run outside the jail.
            spec.excluded = self.spec.granted().map(|(folder, _)| folder.to_owned()).collect();
        }
        let params = JailParams { spec: Arc::new(spec), network: NetworkAccess::Proxy, folder };
        let mut jail = self.choose_and_start(&params)?;
        jail.plan.fixed_workdir = (!sees_folders).then(|| params.spec.project.clone());
        let listener = jail.take_listener()?;
        self.announce(&jail);
        Ok((Arc::new(jail), listener))
    }

    fn announce(&mut self, jail: &Jail) {
        self.kind = Some(jail.plan.kind);
        if jail.plan.fixed_workdir.is_none() {
            self.change_detector.watch(&jail.plan.watched);
        }
        for notice in self.notices_for(jail) {
            if !self.notices.contains(&notice) {
                (self.notify)(&notice);
                self.notices.push(notice);
            }
        }
    }

    /// Has later commands run in new jails, built from `spec`. Running processes keep theirs.
    pub(crate) fn replace_spec(&mut self, spec: Arc<Spec>) {
        self.spec = spec;
        self.outdate_running();
    }

    /// Has later commands run in jails whose granted folders are read-only, or are as granted.
    pub(crate) fn set_read_only(&mut self, read_only: bool) {
        if self.spec.read_only != read_only {
            self.replace_spec(Arc::new(Spec { read_only, ..Spec::clone(&self.spec) }));
        }
    }

    /// Retires each idle jail that has overlays, so that the next jail gets what it downloaded.
    fn free_idle_overlays(&mut self, paths: Option<&CommandPaths>) {
        let is_idle = |jail: &Arc<Jail>| Arc::strong_count(jail) == 1;
        let idle = self.running.extract_if(.., |(own, _), jail| {
            own.as_ref() == paths && is_idle(jail) && jail.plan.layers_lock.is_some()
        });
        self.outdated.extend(idle.map(|(_, jail)| jail));
        for lock in
            self.outdated.iter().filter(|it| is_idle(it)).flat_map(|it| &it.plan.layers_lock)
        {
            let _ = lock.unlock();
        }
    }

    fn outdate_running(&mut self) {
        self.outdated.extend(std::mem::take(&mut self.running).into_values());
    }

    /// See [`crate::Processes::review_git`].
    pub(crate) fn review_git(
        &mut self,
        is_allowed: &dyn Fn(&GitConfigChange) -> bool,
    ) -> GitReview {
        let review = self.git_copies.review(&self.spec, is_allowed);
        review.writes.iter().for_each(|write| self.change_detector.excuse(write));
        self.change_detector.watch(&review.unguarded);
        if review.writes.iter().any(|write| write.adds_code_paths) {
            self.outdate_running();
        }
        review
    }

    pub(crate) fn close(&mut self) {
        (self.running, self.folder, self.is_closed) = (BTreeMap::new(), None, true);
        self.outdated.clear();
        self.change_detector = ChangeDetector::default();
    }

    fn choose_and_start(&mut self, params: &JailParams) -> Result<Jail, JailError> {
        match self.kind.or(Kind::for_mode(self.spec.mode)) {
            Some(Kind::Off) if self.spec.read_only => Err(JailError::ReadOnlyUnjailed),
            Some(Kind::Namespaces) => params.start(Kind::Namespaces).map_err(|error| {
                NamespaceBuilder::find(&self.spec).refusal(&self.spec).map_or(error, Into::into)
            }),
            Some(kind) => params.start(kind),
            None => self.start_strongest(params),
        }
    }

    fn start_strongest(&mut self, params: &JailParams) -> Result<Jail, JailError> {
        // Fall back only if namespaces fail for any project. Otherwise a project could get the
        // weaker jail by breaking the stronger one.
        let refusal = match params.start(Kind::Namespaces) {
            Ok(jail) => return Ok(jail),
            Err(error) => NamespaceBuilder::find(&self.spec).refusal(&self.spec).ok_or(error)?,
        };
        let Refusal { cause: reason, fix } = self.fallback_reason.insert(refusal);
        params.start(Kind::Landlock).map_err(|error| match error {
            JailError::Failed { cause, .. } => {
                JailError::NoneWorks(format!("{reason}, and {cause}.\n{fix}"))
            }
            other => other,
        })
    }

    /// Returns the session's temporary folder, creating it on first use.
    fn folder(&mut self) -> std::io::Result<PathBuf> {
        if self.is_closed {
            return Err(std::io::Error::other("the session has ended"));
        } else if let Some(folder) = &self.folder {
            return Ok(folder.path().to_owned());
        }
        let all = make_folder(&self.spec.storage.join("running"))?;
        Ok(self.folder.insert(Lease::new_folder(&all)?).path().to_owned())
    }

    fn notices_for(&self, jail: &Jail) -> Vec<String> {
        let mut notices = match jail.plan.kind {
            Kind::Off => vec![UNJAILED.to_owned()],
            Kind::Seatbelt => vec![UNTESTED.to_owned()],
            Kind::Landlock if jail.plan.fixed_workdir.is_some() => Vec::new(),
            Kind::Landlock => self.landlock_notices(jail),
            Kind::Namespaces | Kind::Container => Vec::new(),
        };
        if jail.plan.network == NetworkAccess::Proxy && jail.plan.kind == Kind::Landlock {
            notices.push(ONLY_A_PORT.to_owned());
        }
        notices.extend(jail.plan.notices.iter().cloned());
        notices.extend(jail.plan.notices_of_refusals(&jail.ready.mounted));
        notices
    }

    fn landlock_notices(&self, jail: &Jail) -> Vec<String> {
        let why = self
            .fallback_reason
            .as_ref()
            .map(|refusal| format!(", as namespaces cannot be used ({})", refusal.cause));
        let fix = self.fallback_reason.as_ref().map(|refusal| format!("\n{}", refusal.fix));
        let signals =
            if jail.ready.scopes_signals { "" } else { " They can signal your other processes." };
        let mut notices = vec![format!(
            "Commands run under Landlock{}. There they can read the project's hidden files, such as .env, and \
             change the mode and times of any file of yours. They can write git's hooks and settings, which is reported.{signals}{}",
            why.unwrap_or_default(),
            fix.unwrap_or_default()
        )];
        let view = &jail.plan.view;
        let holes = view.guarded().filter(|path| view.permission(path) != Permission::Write);
        let has_home = self.spec.granted_home().is_some();
        let (dotfiles, holes): (Vec<_>, Vec<_>) =
            holes.partition(|hole| has_home && self.spec.dotfiles.is_one(hole));
        notices.extend((!dotfiles.is_empty()).then(|| HOME_IS_FIXED.to_owned()));
        for hole in holes {
            notices.push(format!(
                "To keep commands from changing {}, Landlock also keeps them from adding or removing files right in the folders above it.",
                hole.display()
            ));
        }
        notices
    }
}
