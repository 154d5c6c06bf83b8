//! Why something could not be read from a registry or written to it, and what to do about that.

use std::fmt::Display;
use std::io;
use std::time::Duration;

use harness_base::Error;
use harness_net::client::root_cause;

pub(crate) const OWNERS_FIX: &str = "Get a fresh copy of the registry, or tell its owner.";
pub(crate) const CERTIFICATE_FIX: &str = "If it has a private CA, add that to the system's \
                                          certificates, or name its PEM file in SSL_CERT_FILE.";

#[derive(Debug, Clone)]
pub(crate) enum Failure {
    Missing,
    Offline,
    /// The failure may be temporary, so it is worth a retry, and a cached copy may be used.
    Unreachable {
        cause: String,
        retry_after: Option<Duration>,
    },
    /// The registry wants a credential, or another one.
    Denied {
        cause: String,
        fix: String,
    },
    Refused {
        cause: String,
        fix: String,
    },
}

impl Failure {
    pub(crate) fn unreachable(cause: impl Display) -> Self {
        Self::Unreachable { cause: cause.to_string(), retry_after: None }
    }

    pub(crate) fn refused(cause: impl Display) -> Self {
        Self::with_fix(cause, "Check the address, or tell the registry's owner.")
    }

    pub(crate) fn with_fix(cause: impl Display, fix: impl Display) -> Self {
        Self::Refused { cause: cause.to_string(), fix: fix.to_string() }
    }

    /// Explains a request that got no response.
    pub(crate) fn of_request(error: &reqwest::Error) -> Self {
        match root_cause(error) {
            cause if cause.contains("certificate") => Self::with_fix(cause, CERTIFICATE_FIX),
            cause => Self::unreachable(format_args!("it cannot be reached: {cause}")),
        }
    }

    /// Explains a status that is about neither credentials nor a missing file.
    pub(crate) fn of_status(status: u16, cause: String, retry_after: Option<Duration>) -> Self {
        match status {
            408 | 429 | 500.. => Self::Unreachable { cause, retry_after },
            _ => Self::refused(cause),
        }
    }

    /// Says what is missing and what to do, if that is the failure. Any other stays as it is.
    pub(crate) fn if_missing(self, cause: &str, fix: impl Display) -> Self {
        if matches!(self, Self::Missing) { Self::with_fix(cause, fix) } else { self }
    }

    pub(crate) fn is_temporary(&self) -> bool {
        matches!(self, Self::Offline | Self::Unreachable { .. })
    }

    /// Makes the error that the user sees. `what` names the file or the repository.
    pub(crate) fn about(self, what: impl Display) -> Error {
        let is_denial = matches!(self, Self::Denied { .. });
        let (mut cause, fix) = match self {
            Self::Missing => ("there is no such file".to_owned(), OWNERS_FIX.to_owned()),
            Self::Offline => (
                "it is not downloaded with --offline".to_owned(),
                "Leave out that flag.".to_owned(),
            ),
            Self::Unreachable { cause, .. } => {
                (cause, "Check the address and the network, and try again.".to_owned())
            }
            Self::Denied { cause, fix } | Self::Refused { cause, fix } => (cause, fix),
        };
        // A server may repeat what it was sent.
        harness_secrets::known().mask_text(&mut cause);
        let error = Error::failed(cause).context(what).with_hint(fix);
        if is_denial {
            error.with_source(io::Error::from(io::ErrorKind::PermissionDenied))
        } else {
            error
        }
    }
}

/// Whether a registry was reached, and wanted a credential or another one.
pub fn is_denial(error: &Error) -> bool {
    let source = std::error::Error::source(error).and_then(|it| it.downcast_ref::<io::Error>());
    source.is_some_and(|it| it.kind() == io::ErrorKind::PermissionDenied)
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::with_fix(error.message(), error.hint().unwrap_or(OWNERS_FIX))
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::with_fix(error, "Correct that, and try again.")
    }
}
