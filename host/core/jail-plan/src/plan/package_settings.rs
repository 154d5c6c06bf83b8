//! Gives commands the config files of the user's package managers, and says which credentials were
//! left out of them.

use std::path::Path;

use super::Plan;
use crate::Spec;
use crate::access::Permission;
use crate::home::{Content, GivenFile};
use crate::package_managers::{FilteredFile, Format, UserSettings, config_paths};

/// Where pnpm keeps its settings up to version 10, and since.
const PNPM_RC: &str = ".config/pnpm/rc";
const PNPM_YAML: &str = ".config/pnpm/config.yaml";

/// Puts a filtered copy of each file in the jail's home. Cargo's are shared with its caches.
pub(super) fn give(plan: &mut Plan, spec: &Spec, settings: &UserSettings) {
    for path in config_paths().filter(|path| !path.starts_with(".cargo")) {
        let file = settings.files.iter().find(|file| file.in_home == path);
        let own = own_settings(plan, path);
        let content = match file {
            Some(file) if is_readable(plan, file) => {
                plan.view.keep_symlinks_to(&file.source);
                // The jail's own settings cannot be added to this file.
                if let Some(store) = plan.pnpm_store.clone().filter(|_| !own.is_empty()) {
                    plan.set("npm_config_store_dir", &store);
                    plan.set("pnpm_config_store_dir", store);
                }
                Content::Symlink(file.source.clone().into())
            }
            _ => match file.and_then(|file| file.copy.clone()).unwrap_or_default() + &own {
                text if text.is_empty() => Content::Absent,
                text => Content::Text(text),
            },
        };
        let path = plan.folders.home.join(path).into();
        plan.home.files.push(GivenFile { path, content });
    }
    // An MCP server has grants of its own, so the advice would not apply to it.
    if spec.caches.is_empty() {
        report_withheld(plan, settings);
    }
}

fn report_withheld(plan: &mut Plan, settings: &UserSettings) {
    let unreadable = |file: &&FilteredFile| !is_readable(plan, file);
    let withheld: Vec<_> = settings.files.iter().filter(unreadable).collect();
    for file in
        withheld.iter().filter(|file| file.copy.is_none() && file.format != Format::Credentials)
    {
        plan.notices.push(format!(
            "Commands do not get the settings in {}, as it is malformed or in a folder that they can write.",
            file.source.display()
        ));
    }
    let files = withheld.iter().filter(|file| file.has_credential);
    let grants: Vec<_> = files
        .map(|file| format!("--reveal {}", file.source.display()))
        .chain(settings.secret_variables.iter().map(|name| format!("{name} in `pass_env`")))
        .collect();
    if !grants.is_empty() {
        let outcome = format!(
            "get the package managers' settings without their credentials. To grant those: {}.",
            grants.join(", ")
        );
        plan.notices.push(format!("Commands {outcome}"));
        plan.withheld_credentials = Some(format!("commands {outcome}"));
    }
}

/// Whether commands may read the user's own file, credentials and all.
fn is_readable(plan: &Plan, file: &FilteredFile) -> bool {
    let real = file.source.canonicalize();
    file.is_revealed || real.is_ok_and(|real| plan.view.permission(&real) != Permission::None)
}

/// Returns the lines that the jail adds to a config file.
fn own_settings(plan: &Plan, path: &str) -> String {
    let Some(store) = plan.pnpm_store.as_deref().and_then(Path::to_str) else {
        return String::new();
    };
    // A JSON string is also a string in both formats. Pnpm must copy, since a hard link would lead
    // into the store, or be one to a mirror's symlink.
    let store =
        format!("\"{}\"", store.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"));
    match path {
        PNPM_RC => format!("store-dir={store}\npackage-import-method=clone-or-copy\n"),
        PNPM_YAML => format!("storeDir: {store}\npackageImportMethod: clone-or-copy\n"),
        _ => String::new(),
    }
}
