//! Chooses what builds a jail of namespaces, and finds out whether that works on this machine.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use harness_jail_namespaces::{Blueprint, Machine, Staging, bubblewrap, needs_user_namespace};
use harness_jail_plan::{Host, Plan};

use crate::wire::{CleanupConfig, SupervisorConfig};
use crate::{JailError, Kind, Spec, helper, this_program};

/// Bubblewrap is preferred, because systems that restrict user namespaces often exempt it.
pub(crate) enum NamespaceBuilder {
    Bubblewrap(PathBuf),
    /// The supervisor builds the jail itself.
    BuiltIn,
}

/// Why namespaces do not work here.
#[derive(Debug, Clone)]
pub(crate) struct Refusal {
    pub(crate) cause: String,
    /// What the user can do about it, in whole sentences.
    pub(crate) fix: String,
}

impl From<Refusal> for JailError {
    fn from(Refusal { cause, fix }: Refusal) -> Self {
        Self::Failed { kind: Kind::Namespaces, cause: format!("{cause}.\n{fix}") }
    }
}

/// Predicts the kind of jail that a command would get, without starting one.
pub fn predict_kind(spec: &Spec) -> Kind {
    Kind::for_mode(spec.mode).unwrap_or_else(|| match NamespaceBuilder::find(spec).refusal(spec) {
        None => Kind::Namespaces,
        Some(_) => Kind::Landlock,
    })
}

impl NamespaceBuilder {
    pub(crate) fn find(spec: &Spec) -> Self {
        Host::new(spec).find("bwrap").map_or(Self::BuiltIn, Self::Bubblewrap)
    }

    /// Tells the helpers how to build the jail, with the inner mounts of `staging`.
    pub(crate) fn configure(
        &self,
        spec: &Spec,
        plan: &Plan,
        staging: Staging,
        cleanup: &mut CleanupConfig,
        setup: &mut SupervisorConfig,
    ) {
        let blueprint = Blueprint::new(spec, plan, &staging);
        match self {
            Self::Bubblewrap(bwrap) => cleanup.wrapper = bubblewrap::wrapper(bwrap, &blueprint),
            Self::BuiltIn => setup.blueprint = Some(blueprint),
        }
        setup.inner_mounts = staging.mounts;
        setup.overrides_file_modes = !needs_user_namespace(spec);
    }

    /// Tries the simplest possible jail. Returns why it failed, or `None` if it works.
    pub(crate) fn refusal(&self, spec: &Spec) -> Option<Refusal> {
        let trial = self.trial(needs_user_namespace(spec));
        let cause = match trial.and_then(|mut trial| trial.stdin(Stdio::null()).output()) {
            Ok(output) if output.status.success() => return None,
            Ok(output) => {
                let error_output = String::from_utf8_lossy(&output.stderr);
                error_output.lines().next().map_or_else(|| output.status.to_string(), Into::into)
            }
            Err(error) => error.to_string(),
        };
        let has_bubblewrap = matches!(self, Self::Bubblewrap(_));
        let missing = if has_bubblewrap { "" } else { "bubblewrap is not installed, and " };
        Some(Refusal {
            cause: format!("{missing}{cause}"),
            fix: Machine::this(has_bubblewrap).fix(),
        })
    }

    fn trial(&self, has_user_namespace: bool) -> io::Result<Command> {
        let (argv, role) = match self {
            Self::Bubblewrap(bwrap) => {
                let mut argv = bubblewrap::wrapper(bwrap, &Blueprint::simplest(has_user_namespace));
                argv.extend(["/bin/sh", "-c", ":"].map(OsString::from));
                (argv, None)
            }
            Self::BuiltIn => {
                let role =
                    if has_user_namespace { helper::TRY_AS_USER } else { helper::TRY_AS_ROOT };
                (vec![this_program()?.into()], Some((helper::ROLE, role)))
            }
        };
        let mut trial = Command::new(&argv[0]);
        trial.args(&argv[1..]).env_clear().envs(role);
        Ok(trial)
    }
}
