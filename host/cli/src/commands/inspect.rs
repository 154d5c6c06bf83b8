//! Prints what is known of packages.

use harness_base::Result;
use harness_manager::{
    Available, Details, Found, Grant, Info, Summary, release_of, settings_of, skills_of,
};
use serde::Serialize;

use crate::arguments::Format;
use crate::terminal;

const LINE_CHARS: usize = 100;

pub fn list(packages: Vec<Summary>, format: Format) -> Result<()> {
    let if_none = "No package is in use. Add one with `harness install NAME`.";
    rows(packages, format, if_none, |it| {
        let version = if it.pinned { format!("{} (pinned)", it.version) } else { it.version };
        [it.name, version, it.source, it.description]
    })
}

pub fn search(found: Vec<Found>, format: Format) -> Result<()> {
    rows(found, format, "No package matches.", |Found { available, source, .. }| {
        let release = release_of(&available);
        let version = format!("{}{}", release.version, objections(&available));
        [
            release.name.to_string(),
            version,
            source,
            terminal::excerpt(&release.description, LINE_CHARS),
        ]
    })
}

pub fn grants(grants: Vec<Grant>, format: Format) -> Result<()> {
    rows(grants, format, "No package is in use.", |it| {
        let by: Vec<_> =
            it.narrowed_by.iter().map(|by| if by == "user" { "you" } else { by }).collect();
        let by = match by[..] {
            [] | ["you"] => String::new(),
            _ => format!("; narrowed by {}", by.join(" and ")),
        };
        let withheld = it.withheld_in_short.map(|rights| format!("(withheld: {rights}{by})"));
        [it.name, it.version, it.capabilities.in_short(), withheld.unwrap_or_default()]
    })
}

pub fn info(info: &Info, format: Format) -> Result<()> {
    if format.json {
        return Ok(terminal::json(info)?);
    }
    let mut fields = Fields::default();
    fields.add("name", [info.name.clone()]);
    info.details.iter().for_each(|details| fields.add_details(details));
    match &info.installed {
        Some(Summary { version, source, sha256, pinned, capabilities, .. }) => {
            let lines = [
                format!("{version}, {source}"),
                format!("sha256 {sha256}"),
                format!("granted: {}", capabilities.in_short()),
            ];
            fields.add(if *pinned { "pinned" } else { "installed" }, lines);
        }
        None => fields.add("installed", ["no".to_owned()]),
    }
    fields.add("registry", info.source.clone());
    fields.add("versions", info.versions.iter().flat_map(version_lines));
    let changelog = info.details.iter().filter_map(|details| details.changelog.as_deref());
    fields.add("changelog", changelog.flat_map(|text| text.trim().lines()).map(str::to_owned));
    Ok(terminal::table(fields.0)?)
}

/// A two-column table of labels and their values.
#[derive(Default)]
struct Fields(Vec<[String; 2]>);

impl Fields {
    fn add(&mut self, label: &str, lines: impl IntoIterator<Item = String>) {
        let labels = std::iter::once(label).chain(std::iter::repeat(""));
        self.0.extend(labels.zip(lines).map(|(label, line)| [label.to_owned(), line]));
    }

    fn add_details(&mut self, details: &Details) {
        let line =
            |name: &str, about: &str| terminal::excerpt(&format!("{name}: {about}"), LINE_CHARS);
        self.add("version", [details.version.clone()]);
        self.add("description", [details.description.clone()]);
        self.add("license", details.license.iter().map(|it| terminal::excerpt(it, LINE_CHARS)));
        self.add("asks for", details.capabilities.in_words());
        self.add(
            "needs",
            details.dependencies.iter().map(|(name, range)| format!("{name} {range}")),
        );
        self.add("tools", details.tools.iter().map(|(name, about)| line(name, about)));
        self.add(
            "not offered",
            details.left_out.iter().map(|it| terminal::excerpt(it, LINE_CHARS)),
        );
        let settings = settings_of(details).iter().map(|(name, setting)| {
            let default = setting.default.as_ref().map(|value| format!(", {value} by default"));
            line(
                &format!("{name} ({}{})", setting.kind, default.unwrap_or_default()),
                &setting.description,
            )
        });
        self.add("settings", settings);
        self.add(
            "skills",
            skills_of(details).iter().map(|skill| line(&skill.name, &skill.description)),
        );
    }
}

fn version_lines(available: &Available) -> impl Iterator<Item = String> {
    let it = release_of(available);
    let date = terminal::excerpt(&it.date, 10);
    let about = format!("{}, {date}, {} bytes, for harness {}", it.version, it.size, it.harness);
    let needs = it.dependencies.iter().map(|(name, range)| format!("  needs {name} {range}"));
    let signer = it.signer.map(|signer| format!("  signed by {signer}"));
    let reason = (it.yanked && !it.yank_reason.is_empty())
        .then(|| format!("  {}", it.yank_notice().unwrap_or_default()));
    let lines = [about + &objections(available), format!("  sha256 {}", it.sha256)];
    lines.into_iter().chain(signer).chain(reason).chain(needs)
}

fn objections(available: &Available) -> String {
    let all = release_of(available)
        .yanked
        .then_some("yanked")
        .into_iter()
        .chain(available.unfit.as_deref());
    all.map(|objection| format!(" ({})", terminal::excerpt(objection, LINE_CHARS))).collect()
}

fn rows<T: Serialize>(
    items: Vec<T>,
    format: Format,
    if_none: &str,
    row: impl Fn(T) -> [String; 4],
) -> Result<()> {
    if format.json {
        return Ok(terminal::json(&items)?);
    } else if items.is_empty() {
        terminal::note(if_none);
    }
    Ok(terminal::table(items.into_iter().map(row))?)
}
