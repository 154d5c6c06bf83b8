//! Reads the settings of the user's package managers, and separates them from their credentials.
//! `plan` gives the result to commands, and `registries` finds the package indexes in it.

mod credentials;
mod filter;
mod formats;
mod registries;
mod table;

use std::collections::BTreeSet;
use std::env;
use std::path::PathBuf;

pub(crate) use self::credentials::is_secret_name;
use self::filter::Filter;
pub(crate) use self::formats::Format;
pub use self::registries::{Index, IndexProtocol, registry_indexes};
use self::table::{ConfigFile, MANAGERS, Manager, SHARED};
use crate::files::read_text;
use crate::host::is_beyond_commands;
use crate::{Host, Spec};

/// The settings of all the user's package managers.
#[derive(Debug, Default)]
pub(crate) struct UserSettings {
    /// The environment variables that carry over, with no credentials.
    pub(crate) variables: Vec<(String, String)>,
    pub(crate) files: Vec<FilteredFile>,
    /// The environment variables with a credential that was left out.
    pub(crate) secret_variables: BTreeSet<String>,
    /// The settings that commands cannot have written. A later one overrides an earlier one.
    trusted: Vec<Setting>,
}

#[derive(Debug)]
struct Setting {
    manager: &'static str,
    /// The key in lowercase, with no `-` or `_`.
    key: String,
    value: String,
}

/// One of the user's config files.
#[derive(Debug)]
pub(crate) struct FilteredFile {
    pub(crate) source: PathBuf,
    /// Its usual path in a home folder.
    pub(crate) in_home: &'static str,
    pub(crate) format: Format,
    /// The text that commands get. It is `None` if the file is malformed, or if a command could
    /// have put a symlink to any other file in its place.
    pub(crate) copy: Option<String>,
    /// Whether the copy has every setting of the file.
    pub(crate) is_complete: bool,
    pub(crate) has_credential: bool,
    /// Whether the user has granted commands the file itself.
    pub(crate) is_revealed: bool,
}

impl FilteredFile {
    pub(crate) fn is_cargos(&self) -> bool {
        self.in_home.starts_with(".cargo/")
    }
}

/// Returns the path in a home folder of each config file that commands may get.
pub(crate) fn config_paths() -> impl Iterator<Item = &'static str> {
    MANAGERS.iter().chain([&SHARED]).flat_map(|manager| manager.files).map(|file| file.path)
}

impl UserSettings {
    pub(crate) fn read(spec: &Spec, host: &Host) -> Self {
        let variables: Vec<_> = env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .collect();
        let mut settings = Self::default();
        for manager in MANAGERS.iter().chain([&SHARED]) {
            manager.files.iter().for_each(|file| settings.read_file(manager, file, spec, host));
            for (name, value) in &variables {
                settings.read_variable(manager, name, value, spec);
            }
        }
        settings
    }

    /// Returns the values that the user has given a key, the one that takes effect last.
    pub(crate) fn values(&self, manager: &str, key: &str) -> impl Iterator<Item = &str> {
        let key = credentials::normalise(key);
        let settings = self.trusted.iter().filter(move |it| it.manager == manager && it.key == key);
        settings.map(|setting| setting.value.as_str())
    }

    fn read_file(&mut self, manager: &Manager, file: &ConfigFile, spec: &Spec, host: &Host) {
        let named = file.variables.iter().find_map(env::var_os).map(PathBuf::from);
        let Some(source) = named.or_else(|| host.in_home(file.path)) else { return };
        let Some(text) = read_text(&source).filter(|_| source.is_absolute()) else { return };
        let mut filter = Filter::new(manager, &spec.pass_env);
        let is_trusted = is_beyond_commands(spec, &source);
        let copy = file.format.filter(&text, &mut filter).filter(|_| is_trusted).map(|copy| {
            let left_out = filter.left_out.join(", ");
            let note = format!("The jail of harness left these settings out: {left_out}");
            if left_out.is_empty() { copy } else { file.format.comment(&note) + &copy }
        });
        let real = source.canonicalize().ok().filter(|_| is_trusted);
        self.files.push(FilteredFile {
            is_revealed: real.is_some_and(|real| spec.revealed.iter().any(|it| it.real == real)),
            source,
            in_home: file.path,
            format: file.format,
            is_complete: copy.is_some() && !filter.has_changed_anything(),
            has_credential: filter.has_credential,
            copy,
        });
        if is_trusted {
            self.record(manager, filter);
        }
    }

    fn read_variable(&mut self, manager: &Manager, name: &str, value: &str, spec: &Spec) {
        let upper = name.to_ascii_uppercase();
        let key = manager.prefixes.iter().find_map(|prefix| {
            // A prefix with no `_`, like Go's, must not match `GOOGLE_API_KEY`.
            upper.strip_prefix(prefix).filter(|key| prefix.ends_with('_') || !key.contains('_'))
        });
        let Some(key) = key else { return };
        let mut filter = Filter::new(manager, &spec.pass_env);
        let words = value.split_inclusive(' ').filter(|word| !is_jails_own_option(word));
        let kept = filter.allowlisted(key, &words.collect::<String>());
        if !spec.pass_env.iter().any(|granted| granted == name) {
            self.variables.extend(kept.map(|kept| (name.to_owned(), kept)));
            self.secret_variables.extend(filter.has_credential.then(|| name.to_owned()));
        }
        self.record(manager, filter);
    }

    fn record(&mut self, manager: &Manager, filter: Filter<'_>) {
        self.secret_variables.extend(filter.needed_variables);
        let setting = |(key, value)| Setting { manager: manager.name, key, value };
        self.trusted.extend(filter.seen.into_iter().map(setting));
    }

    /// Returns the local files and folders that the settings name and package managers must read,
    /// such as certificates and folders of wheels.
    pub(crate) fn named_paths(&self) -> impl Iterator<Item = &str> {
        const KEYS: [&str; 10] = [
            "cert",
            "cafile",
            "cainfo",
            "httpcainfo",
            "httpscafilepath",
            "findlinks",
            "constraint",
            "buildconstraint",
            "directory",
            "localregistry",
        ];
        self.trusted.iter().flat_map(|Setting { key, value, .. }| {
            let is_path = KEYS.contains(&key.as_str());
            let paths = words(value)
                .filter_map(move |word| word.strip_prefix("file://").or(is_path.then_some(word)));
            paths.chain(is_path.then_some(value.as_str()))
        })
    }
}

/// Whether a word of `MAVEN_OPTS` sets what the jail must set itself.
fn is_jails_own_option(word: &str) -> bool {
    let starts = ["-Duser.home=", "-Dmaven.repo.local=", "-Dhttp.proxy", "-Dhttps.proxy"];
    starts.iter().any(|start| word.starts_with(start))
}

/// Splits a value that may be a list.
fn words(value: &str) -> impl Iterator<Item = &str> {
    value.split([' ', '\t', '\n', ',', '|']).filter(|word| !word.is_empty())
}
