//! Says what a call printed, which capabilities it used or was refused, and what would allow them.

use harness_fs::Access;
use harness_net::HostPort;
use harness_packaging::{Capabilities, MANIFEST_FILE, Runtime, is_component_file, python};
use harness_runtime::TracedCall;
use harness_sandbox::{Attempt, Need};

/// Returns the report of a call, as lines of text with the known secrets masked.
pub fn explain(call: &TracedCall<'_>) -> String {
    let TracedCall { tool, package, trace, .. } = call;
    let about = &package.package.manifest.package;
    let mut lines = Vec::new();
    for (stream, bytes) in [("stdout", &trace.stdout), ("stderr", &trace.stderr)] {
        lines
            .extend(String::from_utf8_lossy(bytes).lines().map(|line| format!("{stream}: {line}")));
    }
    let mut advised = Vec::new();
    for Attempt { needs, action, refusal } in &trace.attempts {
        let verdict = if refusal.is_some() { "refused" } else { "used" };
        lines.push(format!("{verdict} {}: {action}", key_of(needs)));
        let Some(refusal) = refusal else { continue };
        let advice = advice_for(call, |has| with(has, needs)).unwrap_or_else(|| refusal.clone());
        if !advised.contains(&advice) {
            lines.extend(advice.lines().map(|line| format!("  {line}")));
            advised.push(advice);
        }
    }
    lines.extend(
        (trace.left_out > 0).then(|| format!("[{} more attempts are left out]", trace.left_out)),
    );
    lines.extend(unobserved(call));
    if lines.is_empty() {
        lines.push("It printed nothing, and tried no capability.".to_owned());
    }
    let mut report = format!("{tool}, of {} {}:\n", about.name, about.version);
    lines.iter().for_each(|line| report.extend(["  ", line, "\n"]));
    harness_secrets::known().mask_text(&mut report);
    report
}

/// Describes the capabilities whose single uses the host does not see.
fn unobserved(call: &TracedCall<'_>) -> Vec<String> {
    let TracedCall { package, capabilities, has_failed, .. } = call;
    let manifest = &package.package.manifest;
    let mut lines = Vec::new();
    if let Some(access) = capabilities.mount {
        let paths = capabilities.paths.as_ref().map(|paths| format!("{paths} of "));
        let paths = paths.unwrap_or_default();
        lines.push(format!("had mount: {paths}the project at /workspace, to {}", word_for(access)));
    }
    lines.extend(capabilities.data.then(|| "had data: a private folder at /data".to_owned()));
    for (name, secret) in &manifest.capabilities.secrets {
        if !package.has_secret(name) {
            lines.push(format!("lacked the secret {name}: set {}", secret.env.join(" or ")));
        }
    }
    // WASI refuses these itself. Python turns to `files` when it has no mount, which the host does see.
    let missing = match capabilities.mount {
        None if manifest.package.runtime != Runtime::Python => Some((Access::Read, "no folder")),
        Some(Access::Read) => Some((Access::Write, "no folder to write in")),
        _ => None,
    };
    let is_explained = call
        .trace
        .attempts
        .iter()
        .any(|it| it.refusal.is_some() || matches!(it.needs, Need::Files(_)));
    if let Some((access, what)) = missing.filter(|_| *has_failed && !is_explained) {
        let advice =
            advice_for(call, |has| edited(has, |it| it.mount = it.mount.max(Some(access))));
        lines.push(format!("had {what}. If it failed to open a file, it needs `mount`."));
        lines.extend(advice.iter().flat_map(|it| it.lines()).map(|line| format!("  {line}")));
    }
    lines
}

/// Says how to get what `widen` adds to a set of capabilities. Returns `None` if the call had that, and
/// so was refused by another rule.
fn advice_for(
    call: &TracedCall<'_>,
    widen: impl Fn(&Capabilities) -> Capabilities,
) -> Option<String> {
    let TracedCall { package, capabilities, .. } = call;
    let lacking = |has: &Capabilities| {
        Some(widen(has).beyond_ignoring_paths(has)).filter(|it| !it.is_empty())
    };
    lacking(capabilities)?;
    let declared = &package.package.manifest.capabilities;
    let Some(undeclared) = lacking(declared) else {
        return Some(match lacking(&package.capabilities) {
            None => "The package has that, but this tool is marked read-only.".to_owned(),
            Some(_) => format!(
                "The package declares that, but does not get it. Install it again, run `harness grants reset {}`, or leave out --read-only.",
                package.name()
            ),
        });
    };
    let line = line_for(&undeclared, &widen(declared));
    let path = package.path().unwrap_or("".as_ref());
    let then = if package.is_drop_in() { "" } else { ", and install it again to grant it" };
    Some(if is_component_file(path) {
        format!("To allow it, install it again with --grant {}", undeclared.in_short())
    } else if python::is_script(path) {
        let file = path.display();
        format!(
            "To allow it, put this under [tool.harness.capabilities] in the `# /// script` block of {file}{then}:\n  # {line}"
        )
    } else {
        format!("To allow it, put this under [capabilities] in {MANIFEST_FILE}{then}:\n  {line}")
    })
}

/// Returns the line of a manifest with `all` that gives the capability `new`.
fn line_for(new: &Capabilities, all: &Capabilities) -> String {
    let [new, all] = [new, all].map(|it| toml::Table::try_from(it).unwrap_or_default());
    let lines = all.iter().filter(|(key, _)| new.contains_key(*key));
    lines.map(|(key, value)| format!("{key} = {value}")).collect()
}

/// Returns the least that has both `capabilities` and `need`.
fn with(capabilities: &Capabilities, need: &Need) -> Capabilities {
    edited(capabilities, |has| match need {
        Need::Files(access) => has.files = has.files.max(Some(*access)),
        Need::Process => has.process = true,
        Need::Tool(name) if !has.tools.iter().any(|it| it == "*" || it == name) => {
            has.tools.push(name.clone())
        }
        Need::Host(place) if !has.hosts.iter().any(|pattern| place.matches(pattern)) => {
            has.hosts.push(pattern_for(place))
        }
        Need::Tool(_) | Need::Host(_) | Need::Secret(_) => {}
    })
}

fn edited(capabilities: &Capabilities, edit: impl FnOnce(&mut Capabilities)) -> Capabilities {
    let mut copy = capabilities.clone();
    edit(&mut copy);
    copy
}

fn pattern_for(place: &HostPort) -> String {
    if [80, 443].contains(&place.port()) { place.host() } else { place.to_string() }
}

fn key_of(need: &Need) -> &'static str {
    match need {
        Need::Files(_) => "files",
        Need::Host(_) => "hosts",
        Need::Process => "process",
        Need::Tool(_) => "tools",
        Need::Secret(_) => "secrets",
    }
}

fn word_for(access: Access) -> &'static str {
    if access == Access::Write { "read and change" } else { "read" }
}
