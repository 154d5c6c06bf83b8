//! `harness secret`, as it is typed.

use clap::Subcommand;

use super::{Project, Scope};

#[derive(Debug, Subcommand)]
pub enum SecretCommand {
    /// Store a secret. The value comes from a hidden prompt, or from stdin
    Set {
        /// The variable that the package's manifest names, or PACKAGE.SECRET
        name: String,
        /// Is accepted only so that it can be refused without being printed
        #[arg(hide = true)]
        value: Option<String>,
        /// Store a value for this host only, such as a staging server
        #[arg(long, value_name = "HOST[:PORT]")]
        host: Option<String>,
        /// Accept a name that looks like a typo
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        project: Project,
    },
    /// Show each secret, its host, and where it is set, but never its value
    List(Scope),
    /// Remove the stored values of a secret
    Remove {
        name: String,
        /// Only the value for this host
        #[arg(long, value_name = "HOST[:PORT]")]
        host: Option<String>,
        #[command(flatten)]
        project: Project,
    },
}
