//! A session's jails: one for commands with no network and one for those with it, each started when it
//! is first needed; and one for each filtered command. This is where a mode comes to a kind.

use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;

use crate::confine::bubblewrap;
use crate::jail::Jail;
use crate::lease::Lease;
use crate::plan::{Host, Plan, Reach, entries, make_folder};
use crate::tripwire::Tripwire;
use crate::wire::Exit;
use crate::{JailError, Kind, Mode, Notify, Spec};

const UNJAILED: &str =
    "Commands run with no jail (--sandbox off), so they can do all that you can.";
const ONLY_A_PORT: &str = "Landlock holds a filtered command to the port of its proxy, and not to its address, so it could reach that one port of another machine, or wait for a connection.";
const UNTESTED: &str =
    "Commands run under Seatbelt, where the jail is untested. `harness doctor` tries it.";

pub(crate) struct Jails {
    spec: Arc<Spec>,
    notify: Notify,
    /// By whether it has the network.
    running: [Option<Arc<Jail>>; 2],
    kind: Option<Kind>,
    /// Why namespaces are not used, where they were tried.
    fallback: Option<String>,
    /// What the user has been told.
    pub(crate) remarks: Vec<String>,
    pub(crate) tripwire: Tripwire,
    folder: Option<Lease>,
    is_closed: bool,
}

/// What a jail is built of, whatever its kind.
struct Site {
    spec: Arc<Spec>,
    exit: Exit,
    /// For what is the jail's own.
    folder: PathBuf,
}

impl Site {
    fn start(&self, kind: Kind) -> Result<Jail, JailError> {
        if self.exit == Exit::Proxy && matches!(kind, Kind::Container | Kind::Seatbelt) {
            return Err(JailError::NoProxy(kind));
        }
        Jail::start(&self.spec, Plan::new(&self.spec, kind, self.exit, &self.folder)?, &self.folder)
    }
}

/// The kind that a command would get, found without starting a jail.
pub fn foresee(spec: &Spec) -> Kind {
    let works = |bwrap: PathBuf| bubblewrap::obstacle(&bwrap, spec).is_none();
    named_by(spec.mode).unwrap_or_else(|| match Host::new(spec).find("bwrap").is_some_and(works) {
        true => Kind::Namespaces,
        false => Kind::Landlock,
    })
}

/// `None` if it depends on what works here.
fn named_by(mode: Mode) -> Option<Kind> {
    match mode {
        Mode::Off => Some(Kind::Off),
        Mode::Container => Some(Kind::Container),
        Mode::Landlock => Some(Kind::Landlock),
        Mode::Namespaces => Some(Kind::Namespaces),
        Mode::Auto => cfg!(target_os = "macos").then_some(Kind::Seatbelt),
    }
}

impl Jails {
    pub(crate) fn new(spec: Arc<Spec>, notify: Notify) -> Self {
        Self {
            spec,
            notify,
            running: [None, None],
            kind: None,
            fallback: None,
            remarks: Vec::new(),
            tripwire: Tripwire::default(),
            folder: None,
            is_closed: false,
        }
    }

    pub(crate) fn get(&mut self, network: bool) -> Result<Arc<Jail>, JailError> {
        let slot = usize::from(network);
        if let Some(jail) = self.running[slot].as_ref().filter(|jail| jail.is_sound()) {
            return Ok(Arc::clone(jail));
        }
        // It stands for as long as a process of its own runs.
        self.running[slot] = None;
        let site = Site {
            spec: Arc::clone(&self.spec),
            exit: if network { Exit::Host } else { Exit::None },
            folder: self.folder()?,
        };
        let jail = Arc::new(self.choose_and_start(&site)?);
        self.announce(&jail);
        Ok(Arc::clone(self.running[slot].insert(jail)))
    }

    /// A jail that shares not even a temp folder or a loopback, so that no other command can use its proxy.
    pub(crate) fn filtered(
        &mut self,
        sees_folders: bool,
    ) -> Result<(Arc<Jail>, TcpListener), JailError> {
        let folder = tempfile::Builder::new().prefix("own-").tempdir_in(self.folder()?)?.keep();
        let _until_its_warden_has_it = Lease::take(&folder)?;
        let mut spec = Spec { throwaway: true, ..Spec::clone(&self.spec) };
        if !sees_folders {
            (spec.project, spec.others, spec.read_only) =
                (make_folder(&folder.join("empty"))?, Vec::new(), false);
            // What a command could have put in them must still not be run outside the jail.
            spec.unseen = self.spec.granted().map(|(folder, _)| folder.to_owned()).collect();
        }
        let site = Site { spec: Arc::new(spec), exit: Exit::Proxy, folder };
        let mut jail = self.choose_and_start(&site)?;
        jail.plan.only_folder = (!sees_folders).then(|| site.spec.project.clone());
        let listener = jail.take_listener()?;
        self.announce(&jail);
        Ok((Arc::new(jail), listener))
    }

    fn announce(&mut self, jail: &Jail) {
        self.kind = Some(jail.plan.kind);
        if jail.plan.only_folder.is_none() {
            self.tripwire.watch(&jail.plan.watched);
        }
        for remark in self.remarks_on(jail) {
            if !self.remarks.contains(&remark) {
                (self.notify)(&remark);
                self.remarks.push(remark);
            }
        }
    }

    pub(crate) fn close(&mut self) {
        (self.running, self.folder, self.is_closed) = ([None, None], None, true);
        self.tripwire = Tripwire::default();
    }

    fn choose_and_start(&mut self, site: &Site) -> Result<Jail, JailError> {
        match self.kind.or(named_by(self.spec.mode)) {
            Some(Kind::Off) if self.spec.read_only => Err(JailError::ReadOnlyUnjailed),
            Some(kind) => site.start(kind),
            None => self.start_strongest(site),
        }
    }

    fn start_strongest(&mut self, site: &Site) -> Result<Jail, JailError> {
        let obstacle = match Host::new(&self.spec).find("bwrap") {
            None => "bubblewrap is not installed".to_owned(),
            Some(bwrap) => match site.start(Kind::Namespaces) {
                Ok(jail) => return Ok(jail),
                // A project that merely breaks the stronger jail must not get the weaker one.
                Err(error) => bubblewrap::obstacle(&bwrap, &self.spec).ok_or(error)?,
            },
        };
        self.fallback = Some(obstacle.clone());
        site.start(Kind::Landlock).map_err(|error| match error {
            JailError::Failed { cause, .. } => {
                JailError::NoneWorks(format!("{obstacle}, and {cause}"))
            }
            other => other,
        })
    }

    fn folder(&mut self) -> std::io::Result<PathBuf> {
        if self.is_closed {
            return Err(std::io::Error::other("the session has ended"));
        } else if let Some(folder) = &self.folder {
            return Ok(folder.path().to_owned());
        }
        let all = make_folder(&self.spec.storage.join("running"))?;
        // What a kill or a power cut left is held by no one, and so goes when it is let go.
        entries(&all).for_each(|left| drop(Lease::take(&left.path())));
        loop {
            let made = tempfile::Builder::new().prefix("").tempdir_in(&all)?.keep();
            match Lease::take(&made) {
                // Another session has just swept it away.
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
                lease => return Ok(self.folder.insert(lease?).path().to_owned()),
            }
        }
    }

    fn remarks_on(&self, jail: &Jail) -> Vec<String> {
        let mut remarks = match jail.plan.kind {
            Kind::Off => vec![UNJAILED.to_owned()],
            Kind::Seatbelt => vec![UNTESTED.to_owned()],
            Kind::Landlock if jail.plan.only_folder.is_some() => Vec::new(),
            Kind::Landlock => self.remarks_on_landlock(jail),
            Kind::Namespaces | Kind::Container => Vec::new(),
        };
        if jail.plan.exit == Exit::Proxy && jail.plan.kind == Kind::Landlock {
            remarks.push(ONLY_A_PORT.to_owned());
        }
        remarks.extend(jail.plan.remarks.iter().cloned());
        remarks
    }

    fn remarks_on_landlock(&self, jail: &Jail) -> Vec<String> {
        let why =
            self.fallback.as_ref().map(|cause| format!(", as namespaces cannot be used ({cause})"));
        let signals =
            if jail.ready.scopes_signals { "" } else { " They can signal your other processes." };
        let mut remarks = vec![format!(
            "Commands run under Landlock{}. There they can read the project's hidden files, such as .env, and \
             change the mode and times of any file of yours. They can write git's hooks and settings, which is reported.{signals}",
            why.unwrap_or_default()
        )];
        let view = &jail.plan.view;
        for hole in view.guarded().filter(|path| view.reach(path) != Reach::Write) {
            remarks.push(format!(
                "To keep commands from changing {}, Landlock also keeps them from adding or removing files right in the folders above it.",
                hole.display()
            ));
        }
        remarks
    }
}
