//! The page of one package.

use harness_packaging::{Archive, Release, path_in_registry};

use super::PAGE_FILE;
use super::html::{self, Html, code, element, element_with, join, lines, link, text};
use crate::signature::SUFFIX;

/// Describes `featured`, whose archive may be lost, and lists all `releases`.
pub(super) fn page(featured: &Release, archive: Option<&Archive>, releases: &[Release]) -> String {
    let Release { name, version, description, capabilities, dependencies, .. } = featured;
    // A pre-release is installed only if it is asked for.
    let request =
        if version.pre.is_empty() { name.to_string() } else { format!("{name}@{version}") };
    let mut rights = capabilities.in_words();
    if rights.is_empty() {
        rights.push("None: it can only compute.".to_owned());
    }
    let needs = dependencies.iter().map(|(name, range)| code(format!("{name} {range}")));
    let mut newest_first: Vec<_> = releases.iter().collect();
    newest_first.sort_by(|a, b| b.version.cmp(&a.version));
    let changelog = archive.and_then(Archive::changelog);

    let body = lines([
        element("nav", link(&format!("../{PAGE_FILE}"), "All packages")),
        element(
            "h1",
            join([text(name), text(" "), element("small", text(version)), badges(featured)]),
        ),
        element("p", text(description)),
        html::command(&format!("harness install {request}"), ".."),
        section("Tools", "dl", tools(featured, archive)),
        section("Capabilities", "ul", rights.iter().map(|it| element("li", text(it))).collect()),
        section("Dependencies", "ul", needs.map(|it| element("li", it)).collect()),
        section("Settings", "dl", archive.map(settings).unwrap_or_default()),
        section("Versions", "div", newest_first.into_iter().map(version_entry).collect()),
        section("Changelog", "pre", changelog.iter().map(|it| text(it.trim())).collect()),
    ]);
    html::document(name.as_str(), body)
}

pub(super) fn badges(release: &Release) -> Html {
    let words = [release.signer.map(|_| "signed"), release.yanked.then_some("yanked")];
    let badge = |word| [text(" "), element_with("span", &[("class", word)], text(word))];
    join(words.into_iter().flatten().flat_map(badge))
}

/// Returns a heading with its items in a `container`, or nothing if there are none.
fn section(heading: &str, container: &'static str, items: Vec<Html>) -> Html {
    if items.is_empty() {
        return Html::default();
    }
    element("section", lines([element("h2", text(heading)), element(container, lines(items))]))
}

fn term(name: Html, meaning: Html) -> Html {
    join([element("dt", name), element("dd", meaning)])
}

fn tools(release: &Release, archive: Option<&Archive>) -> Vec<Html> {
    let described = archive.iter().flat_map(|it| &it.package().contents.tools);
    let description = |name: &String| described.clone().find(|it| it.name == *name);
    let entry = |name| term(code(name), text(description(name).map_or("", |it| &it.description)));
    release.tools.iter().map(entry).collect()
}

fn settings(archive: &Archive) -> Vec<Html> {
    let settings = archive.package().manifest.settings.iter();
    settings.map(|(name, it)| term(code(name), text(&it.description))).collect()
}

fn version_entry(release: &Release) -> Html {
    let path = format!("../{}", path_in_registry(&release.name, &release.version));
    let file = path.rsplit('/').next().unwrap_or_default();
    let signature =
        |signer| join([code(signer), text(" "), link(&format!("{path}{SUFFIX}"), "signature")]);
    let reason = Some(&release.yank_reason).filter(|it| release.yanked && !it.is_empty());
    let facts = [
        ("Yanked", reason.map(text)),
        ("Published", (!release.date.is_empty()).then(|| text(&release.date))),
        ("For harness", Some(code(&release.harness))),
        ("Platforms", (!release.platforms.is_empty()).then(|| text(release.platforms.join(", ")))),
        ("Capabilities", Some(code(release.capabilities.in_short()))),
        ("sha256", Some(code(release.sha256))),
        ("Signer", release.signer.map(signature)),
        ("Download", Some(join([link(&path, file), text(format!(", {} bytes", release.size))]))),
    ];
    let facts = facts.into_iter().filter_map(|(label, fact)| Some(term(text(label), fact?)));
    let heading = element("h3", join([text(&release.version), badges(release)]));
    element("article", join([heading, element("dl", join(facts))]))
}
