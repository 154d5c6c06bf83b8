//! Stores and removes the user's credential for a registry's host.

use harness_base::{Error, Result, blocking};
use harness_packaging::{INDEX_FILE, Location, document};
use serde::Serialize;

use crate::credentials::{Auth, host_of, key_name, protected_server};
use crate::failure::Failure;
use crate::{Client, Credential, Files, Registries};

/// A credential that was stored.
#[derive(Debug, Serialize)]
pub struct Login {
    /// The host that gets it.
    pub host: String,
    /// Where it is kept.
    pub stored_in: String,
}

impl Registries {
    /// Returns the host that a login to this registry is for. Fails if it can have none.
    pub fn host_for_login(root: &Location) -> Result<String> {
        Ok(host_of(&protected_server(root)?).to_owned())
    }

    /// Tries the credential on the registry, and stores it if it works.
    pub async fn login(&self, root: &Location, credential: Credential) -> Result<Login> {
        let server = protected_server(root)?;
        self.context.set_auth(Auth::with_credential(root.clone(), credential.clone()));
        let tried = match &*self.client(root) {
            Client::Oci(oci) => oci.check_access().await,
            Client::Files(Files::Git(git)) => git.check_access().await,
            Client::Files(files) => files.read(INDEX_FILE, document::MAX_INDEX_MIB).await.map(drop),
        };
        match tried {
            Ok(()) => {}
            Err(Failure::Missing) => self.context.reporter.warn(format_args!(
                "{root} has no {INDEX_FILE}, so it is not known whether {credential} works"
            )),
            Err(Failure::Denied { cause, .. }) => {
                let fix = match credential.user {
                    Some(_) => "Check --username and the password.",
                    None => {
                        "A password needs --username, and some servers want that with a token too."
                    }
                };
                return Err(
                    Failure::with_fix(cause, format!("Nothing was stored. {fix}")).about(root)
                );
            }
            Err(other) => return Err(other.about(root).with_hint("Nothing was stored.")),
        }
        let (keys, name) = (self.context.keys.clone(), key_name(&server));
        let stored_in = blocking(move || keys.store(&name, &credential.to_stored())).await?;
        Ok(Login { host: host_of(&server).to_owned(), stored_in })
    }

    /// Removes what [`Self::login`] stored, and returns the host. Fails if there is nothing.
    pub async fn logout(&self, root: &Location) -> Result<String> {
        let server = protected_server(root)?;
        let (keys, name) = (self.context.keys.clone(), key_name(&server));
        let host = host_of(&server).to_owned();
        if keys.stored_at(std::slice::from_ref(&name))?.is_none() {
            return Err(Error::failed(format_args!("you are not logged in to {host}")).with_hint(
                "A credential in a variable, in ~/.netrc or in Docker's config is removed there.",
            ));
        }
        blocking(move || keys.remove(&name)).await.map(|()| host)
    }
}
