//! Makes and checks SSH signatures with `ssh-keygen`, as git does. So every type of key works, and so do
//! passphrases, agents and hardware keys.

use std::io::Write;
use std::path::Path;

use harness_base::{Error, Result, blocking};
use harness_packaging::Signer;

use crate::subprocess::{self, Programs};

/// What follows an archive's name in that of its signature.
pub(crate) const SUFFIX: &str = ".sig";
pub(crate) const MAX_MIB: u64 = 1;
/// This is part of what is signed, so a signature of a commit or a mail cannot pass for one of a package.
const NAMESPACE: &str = "harness";

pub(crate) struct Signature {
    pub(crate) bytes: Vec<u8>,
    pub(crate) signer: Signer,
}

impl Signature {
    /// Signs `content`. `key` is a private key's file, or the public one of a key in the user's agent.
    pub(crate) async fn make(programs: &Programs, key: &Path, content: &[u8]) -> Result<Self> {
        let fix = "Name an SSH key's file, or the .pub file of a key that your agent has.";
        if !key.exists() {
            return Err(
                Error::usage(format_args!("there is no key at {}", key.display())).with_hint(fix)
            );
        }
        let folder = tempfile::tempdir()?;
        let file = folder.path().join("archive");
        fs_err::write(&file, content)?;
        let mut sign = programs.command("ssh-keygen");
        sign.args(["-q", "-Y", "sign", "-n", NAMESPACE, "-f"]);
        sign.arg(std::path::absolute(key)?).arg(&file);
        // It keeps the terminal, where it may ask for a passphrase or a touch.
        let status =
            blocking(move || sign.status().map_err(|error| subprocess::not_started(&sign, &error)));
        if !status.await?.success() {
            return Err(Error::failed(format_args!(
                "ssh-keygen could not sign with {}, and nothing was published",
                key.display()
            ))
            .with_hint(fix));
        }
        Self::check(
            programs,
            fs_err::read(folder.path().join(format!("archive{SUFFIX}")))?,
            content,
        )
        .await
    }

    /// Fails unless `bytes` are a good signature of `content`, by whichever key.
    pub(crate) async fn check(programs: &Programs, bytes: Vec<u8>, content: &[u8]) -> Result<Self> {
        let mut file = tempfile::NamedTempFile::new()?;
        // Git on Windows gives a checked-out signature CRLF line endings, which ssh-keygen refuses.
        file.write_all(String::from_utf8_lossy(&bytes).replace("\r\n", "\n").as_bytes())?;
        let mut check = programs.command("ssh-keygen");
        check.args(["-Y", "check-novalidate", "-n", NAMESPACE, "-s"]).arg(file.path());
        let content = content.to_vec();
        let output = blocking(move || subprocess::run(check, &content)).await?;
        let signer = String::from_utf8_lossy(&output.stdout).parse().ok();
        match signer.filter(|_| output.status.success()) {
            Some(signer) => Ok(Self { bytes, signer }),
            None => Err(Error::failed(format_args!(
                "its signature is bad: {}",
                subprocess::complaint(&output)
            ))
            .with_hint("The archive or its signature was changed. Tell the registry's owner.")),
        }
    }
}
