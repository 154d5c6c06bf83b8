//! The page that lists a registry's packages.

use harness_base::pluralize;
use harness_packaging::Release;

use super::PAGE_FILE;
use super::html::{self, Html, code, element, element_with, join, lines, link, text};

/// `releases` has one version of each package.
pub(super) fn page(releases: &[&Release]) -> String {
    let count = format!(
        "This registry has {} for harness. To search it:",
        pluralize(releases.len(), "package")
    );
    let body = lines([
        element("h1", text("Packages")),
        element("p", text(count)),
        html::command("harness search", "."),
        element_with("ul", &[("class", "entries")], lines(releases.iter().copied().map(entry))),
    ]);
    html::document("Packages", body)
}

fn entry(release: &Release) -> Html {
    let name = link(&format!("{}/{PAGE_FILE}", release.name), &release.name);
    let tools = code(release.tools.join(", "));
    let heading = join([
        name,
        text(" "),
        element("small", text(&release.version)),
        super::package::badges(release),
    ]);
    element(
        "li",
        join([
            element("h2", heading),
            element("p", text(&release.description)),
            element("p", tools),
        ]),
    )
}
