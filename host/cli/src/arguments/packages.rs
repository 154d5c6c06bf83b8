//! The commands that manage and author packages, as they are typed.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use harness_config::Options;

use super::Format;

#[derive(Debug, Subcommand)]
pub enum PackageCommand {
    /// Install a package; or with none named, what the project's lock file names
    Install(Install),
    /// Remove an installed package and its grants
    Uninstall {
        name: String,
        #[command(flatten)]
        scope: Scope,
    },
    /// List the packages in use: the project's pins, or with none, those installed
    List(Scope),
    /// Find packages by their name, description or tools
    Search {
        /// [default: list all]
        words: Vec<String>,
        #[command(flatten)]
        scope: Scope,
    },
    /// Show a package's versions, capabilities, tools and changelog
    Info {
        #[arg(value_name = "NAME[@RANGE]")]
        package: String,
        #[command(flatten)]
        scope: Scope,
    },
    /// Check stored packages against their sha256
    Verify {
        /// [default: all]
        name: Option<String>,
        #[command(flatten)]
        scope: Scope,
    },
    /// Pin a package for this project, in harness.toml and harness.lock
    Pin {
        /// NAME, NAME@RANGE, oci://HOST/NAMESPACE/NAME[:TAG|@DIGEST], or a path in the project
        package: String,
        #[command(flatten)]
        grant: BareGrant,
        #[command(flatten)]
        signers: NewSigners,
        #[command(flatten)]
        asking: Asking,
    },
    /// Remove a pin
    Unpin {
        name: String,
        #[command(flatten)]
        asking: Asking,
    },
    /// Move the pins, or with none the installed packages, to the newest versions in their ranges
    Update {
        /// [default: all]
        names: Vec<String>,
        /// Show what would change, with new capabilities and changelogs, and change nothing
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        signers: NewSigners,
        #[command(flatten)]
        asking: Asking,
    },
    /// List the packages that have a newer version or were yanked, and what the newest brings
    Outdated(Scope),
    /// List what each package may use and what you always allow, or take some back
    #[command(mut_args = for_each_action)]
    Grants {
        #[command(subcommand)]
        action: Option<GrantAction>,
        /// [default: all]
        name: Option<String>,
        /// Only the grants that you saved by answering "always", and no package's
        #[arg(long)]
        saved: bool,
        #[command(flatten)]
        scope: Scope,
    },
    /// Trust the packages, registries and settings that this project's files name
    Trust {
        /// Forget what was trusted of this project
        #[arg(long)]
        revoke: bool,
        #[command(flatten)]
        asking: Asking,
    },
}

#[derive(Debug, Args)]
pub struct Install {
    /// NAME, NAME@RANGE, oci://HOST/NAMESPACE/NAME[:TAG|@DIGEST], or the path of a package folder, a Python file, an archive or a bare component
    pub package: Option<String>,
    /// Follow the path's edits and rebuilds
    #[arg(long, requires = "package")]
    pub link: bool,
    /// Fail if the lock file does not match the pins, and never write it
    #[arg(long, conflicts_with_all = ["package", "rights"])]
    pub locked: bool,
    /// Compile the packages in use afterwards [default: only for a lock file, without --locked]
    #[arg(long)]
    pub compile: bool,
    /// Leave each package to be compiled at its first call
    #[arg(long, conflicts_with = "compile")]
    pub no_compile: bool,
    #[command(flatten)]
    pub signers: NewSigners,
    #[command(flatten)]
    pub grant: BareGrant,
    #[command(flatten)]
    pub asking: Asking,
}

#[derive(Debug, Subcommand)]
pub enum GrantAction {
    /// Show what each package may use (the default)
    List { name: Option<String> },
    /// Cut a capability down, as in files=read, paths=docs/ or hosts=example.com
    Narrow {
        name: String,
        #[arg(value_name = "CAPABILITY=VALUE", required = true)]
        rights: Vec<String>,
        /// Write it into the package's pin in harness.toml, for the whole team
        #[arg(long = "project")]
        in_project: bool,
    },
    /// Take capabilities away, as in process or files=write; or revoke a saved grant
    Revoke {
        /// A package, or the host, port, path or git setting of a saved grant
        name: String,
        /// [default: all]
        #[arg(value_name = "CAPABILITY[=VALUE]")]
        rights: Vec<String>,
        /// Revoke the saved grant in other projects too
        #[arg(long, conflicts_with = "rights")]
        all_projects: bool,
        /// Write it into the package's pin in harness.toml, for the whole team
        #[arg(long = "project", conflicts_with = "all_projects")]
        in_project: bool,
    },
    /// Give back all that was narrowed or revoked
    Reset {
        name: String,
        /// Give back what the package's pin in harness.toml takes, and not what you took
        #[arg(long = "project")]
        in_project: bool,
    },
}

#[derive(Debug, Subcommand)]
pub enum AuthorCommand {
    /// Start a package with one working tool
    New {
        /// Its name, and the folder to make
        name: PathBuf,
        #[arg(long, default_value = "rust")]
        lang: Language,
    },
    /// Build a package, and pack it into its dist/ folder
    Build {
        /// A package folder, or a Python file
        #[arg(default_value = ".")]
        dir: PathBuf,
        #[command(flatten)]
        format: Format,
    },
    /// Build a package and add it to a registry
    Publish {
        /// A package folder, a Python file or an archive
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// A folder, which is made if need be; a git URL; or oci://HOST/NAMESPACE
        #[arg(long, value_name = "PATH|URL", default_value = "registry")]
        registry: String,
        /// Sign it with this SSH key. For a key in your agent, name its .pub file
        #[arg(long, value_name = "KEY")]
        sign: Option<PathBuf>,
        /// Write no web pages into the registry
        #[arg(long)]
        no_pages: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Withdraw a published version. Lock files that name it keep working
    Yank {
        #[arg(value_name = "NAME@VERSION")]
        release: String,
        /// A folder, a git URL, or oci://HOST/NAMESPACE
        #[arg(long, value_name = "PATH|URL", default_value = "registry")]
        registry: String,
        /// Why, for the users of that version
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        /// Restore it
        #[arg(long, conflicts_with = "reason")]
        undo: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Store a token or a password for a registry's host. It is read from a prompt, or from stdin
    Login {
        /// Its https, git or oci:// address
        registry: String,
        /// The user that the password belongs to [default: none, for a token]
        #[arg(long, short, value_name = "NAME")]
        username: Option<String>,
        /// Changes nothing. Scripts for `docker login` have it
        #[arg(long, hide = true)]
        password_stdin: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Remove what `login` stored for a registry's host
    Logout {
        registry: String,
        #[command(flatten)]
        format: Format,
    },
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum Language {
    Rust,
    #[value(alias = "py")]
    Python,
    /// Python with an interpreter of its own, which can have native extensions
    PythonCompiled,
    #[value(alias = "javascript")]
    Js,
    C,
    #[value(alias = "golang")]
    Go,
}

#[derive(Debug, Args)]
pub struct Test {
    /// A package folder, with cases in tests/*.toml; or FILE.py, with cases in FILE.test.toml
    #[arg(default_value = ".")]
    pub dir: PathBuf,
    /// Rewrite what each failing case expects to what came of it
    #[arg(long)]
    pub update: bool,
    /// Run only the cases with this in their name
    #[arg(long, value_name = "TEXT")]
    pub case: Option<String>,
    /// Show what every call printed and which capabilities it tried, and not only a failed one
    #[arg(long, short)]
    pub verbose: bool,
    #[command(flatten)]
    pub format: Format,
}

/// The project, and where its packages may come from.
#[derive(Debug, Args)]
pub struct Project {
    /// The project [default: the current folder]
    #[arg(long, value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Trust what the project's files name, for this run only
    #[arg(long)]
    trust: bool,
    /// A registry to look in first. Repeatable
    #[arg(long, value_name = "PATH|URL")]
    registry: Vec<String>,
    /// Download no package or index, and use what is stored
    #[arg(long)]
    offline: bool,
}

#[derive(Debug, Args)]
pub struct Scope {
    #[command(flatten)]
    pub project: Project,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Debug, Args)]
pub struct Asking {
    /// Say yes to what is asked
    #[arg(long, short)]
    pub yes: bool,
    #[command(flatten)]
    pub scope: Scope,
}

#[derive(Debug, Args)]
pub struct BareGrant {
    /// Give a Python file or a bare component a capability, as in mount=read. Repeatable
    #[arg(long = "grant", value_name = "CAPABILITY", value_delimiter = ',', requires = "package")]
    pub rights: Vec<String>,
}

#[derive(Debug, Args)]
pub struct NewSigners {
    /// Let a package's signer change to the key with this fingerprint, or to none. Repeatable
    #[arg(long, value_name = "FINGERPRINT")]
    pub accept_signer: Vec<String>,
}

impl Project {
    pub fn add_to(&self, mut options: Options) -> Options {
        (options.folder, options.trust) = (self.folder.clone(), self.trust);
        (options.registries, options.offline) = (self.registry.clone(), self.offline);
        options
    }
}

impl From<Language> for harness_templates::Language {
    fn from(language: Language) -> Self {
        match language {
            Language::Rust => Self::Rust,
            Language::Python => Self::Python,
            Language::Js => Self::JavaScript,
            Language::C => Self::C,
            Language::PythonCompiled => Self::CompiledPython,
            Language::Go => Self::Go,
        }
    }
}

/// So that a flag of `grants` may come after its action too.
fn for_each_action(argument: clap::Arg) -> clap::Arg {
    let is_flag = argument.get_long().is_some();
    argument.global(is_flag)
}
