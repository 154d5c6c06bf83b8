//! Makes a filtered copy of a config file, in each format that package managers use. A copy is
//! built from the settings that pass, so no comment gets into it: one may hold an old token.

use std::fmt::Write;

use roxmltree::Node;
use toml::Value;

use super::credentials::is_secret_name;
use super::filter::Filter;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    /// Lines of `key=value`.
    Ini,
    /// Sections of `key = value` or `key: value`, where an indented line continues a value.
    PythonIni,
    /// Lines of `GOKEY=value`.
    GoEnv,
    /// Lines of `key value`.
    Yarnrc,
    Yaml,
    Toml,
    /// Cargo's settings, in which users choose most keys. All but the credentials carry over.
    CargoToml,
    MavenXml,
    /// A file that holds nothing but credentials.
    Credentials,
}

/// The elements of Maven's `settings` that carry over, apart from `servers`.
const MAVEN_SECTIONS: [&str; 5] =
    ["mirrors", "profiles", "activeProfiles", "pluginGroups", "offline"];

impl Format {
    /// Returns the filtered copy of `text`, or `None` if that is not in this format.
    pub(super) fn filter(self, text: &str, filter: &mut Filter<'_>) -> Option<String> {
        let text = text.trim_start_matches('\u{feff}');
        match self {
            Self::Ini | Self::PythonIni | Self::GoEnv | Self::Yarnrc => {
                Some(self.filter_lines(text, filter))
            }
            Self::Yaml => Some(filter_yaml(text, filter)),
            Self::Toml | Self::CargoToml => {
                let mut table = Value::Table(text.parse().ok()?);
                self.filter_toml("", &mut table, filter);
                toml::to_string(&table).ok()
            }
            Self::MavenXml => {
                let document = roxmltree::Document::parse(text).ok()?;
                Some(filter_maven(document.root_element(), filter))
            }
            Self::Credentials => {
                filter.has_credential = !text.trim().is_empty();
                Some(String::new())
            }
        }
    }

    /// Returns `text` as a line of comment.
    pub(crate) fn comment(self, text: &str) -> String {
        match self {
            Self::MavenXml => format!("<!-- {} -->\n", text.replace("--", "- ")),
            _ => format!("# {text}\n"),
        }
    }

    fn filter_lines(self, text: &str, filter: &mut Filter<'_>) -> String {
        let (separators, separator): (&[char], _) = match self {
            Self::PythonIni => (&['=', ':'], " = "),
            Self::Yarnrc => (&[' ', '\t'], " "),
            _ => (&['='], "="),
        };
        let mut copy = String::new();
        // The key that a more deeply indented line continues, with its indentation.
        let mut open = None;
        for (indent, line) in content_lines(text) {
            if let Some((_, key)) = open.filter(|(above, _)| indent > *above) {
                copy.extend(filter.allowlisted(key, line).map(|value| format!("    {value}\n")));
            } else if self == Self::PythonIni && line.starts_with('[') {
                copy.extend(line.split_inclusive(']').take(1).chain(["\n"]));
                open = None;
            } else {
                let (written, value) = line.split_once(separators).unwrap_or((line, "true"));
                let (written, mut value) = (written.trim(), value.trim());
                if matches!(self, Self::Ini | Self::Yarnrc) {
                    value = without_comment(value);
                }
                let key = written.trim_matches('"');
                let key = key.strip_prefix("GO").filter(|_| self == Self::GoEnv).unwrap_or(key);
                open = (self == Self::PythonIni).then_some((indent, key));
                if let Some(value) = filter.allowlisted(key, value) {
                    let _ = writeln!(copy, "{written}{separator}{value}");
                }
            }
        }
        copy
    }

    /// Filters the value of `key` in place. Returns whether to keep it.
    fn filter_toml(self, key: &str, value: &mut Value, filter: &mut Filter<'_>) -> bool {
        let mut judge = |text: &str| match self {
            Self::CargoToml => filter.unless_secret(key, text),
            _ => filter.allowlisted(key, text),
        };
        match value {
            // A provider's arguments may hold a token, so only plain built-in providers are kept.
            _ if key.contains("credential-provider") || key == "credential-alias" => {
                let words = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                let is_built_in = |word: &str| word.starts_with("cargo:") && !word.contains(' ');
                let is_plain = words.iter().all(|word| word.as_str().is_some_and(is_built_in));
                filter.has_credential |= !is_plain;
                is_plain
            }
            Value::Table(table) => {
                // In cargo's `[env]`, `NAME = { value = "x" }` sets NAME.
                table.retain(|inner, value| {
                    self.filter_toml(if inner == "value" { key } else { inner }, value, filter)
                });
                !table.is_empty()
            }
            Value::Array(items) => {
                items.retain_mut(|item| self.filter_toml(key, item, filter));
                !items.is_empty()
            }
            Value::String(text) => judge(text).map(|kept| *text = kept).is_some(),
            other => judge(&other.to_string()).is_some(),
        }
    }
}

/// Returns the trimmed lines that are neither blank nor comments, each with its indentation.
fn content_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    // The tools end a line at a lone CR too. A credential after one must not pass as part of a value.
    let lines =
        text.split(['\n', '\r']).map(|line| (line.len() - line.trim_start().len(), line.trim()));
    lines.filter(|(_, line)| !line.is_empty() && !line.starts_with(['#', ';']))
}

fn without_comment(value: &str) -> &str {
    let start = [" #", " ;", "\t#", "\t;"].into_iter().filter_map(|mark| value.find(mark)).min();
    value[..start.unwrap_or(value.len())].trim_end()
}

/// Filters YAML in block style, which is how these tools write it. Other styles are left out.
fn filter_yaml(text: &str, filter: &mut Filter<'_>) -> String {
    let mut copy = String::new();
    // The keys above the current line, each with its indentation and whether it is in the copy.
    let mut parents: Vec<(usize, &str, bool)> = Vec::new();
    for (indent, line) in content_lines(text) {
        let line = without_comment(line);
        let item = line.strip_prefix("- ");
        // The items of a list may be indented no further than its key.
        parents.retain(|(above, ..)| *above < indent + usize::from(item.is_some()));
        let (start, key, value) = match (item, line.split_once(": "), parents.last()) {
            (Some(item), None, Some((_, key, _))) => ("-".to_owned(), *key, item),
            (None, Some((key, value)), _) => (format!("{key}:"), key, value.trim()),
            _ => {
                parents.extend(line.strip_suffix(':').map(|key| (indent, key, false)));
                continue;
            }
        };
        let key = key.trim_matches(['"', '\'']);
        if value.starts_with(['{', '|', '>', '&', '*']) {
            filter.has_credential |= is_secret_name(key);
            filter.leave_out(key);
        } else if let Some(value) = filter.allowlisted(key, value) {
            for (indent, key, is_copied) in parents.iter_mut().filter(|parent| !parent.2) {
                let _ = writeln!(copy, "{:indent$}{key}:", "", indent = *indent);
                *is_copied = true;
            }
            let _ = writeln!(copy, "{:indent$}{start} {value}", "");
        }
    }
    copy
}

fn filter_maven(settings: Node<'_, '_>, filter: &mut Filter<'_>) -> String {
    let mut copy = String::new();
    for section in settings.children().filter(Node::is_element) {
        let name = section.tag_name().name();
        if MAVEN_SECTIONS.contains(&name) {
            copy += &filter_element(section, filter);
        } else if name == "servers" {
            let servers = section.children().filter_map(|server| granted_server(server, filter));
            let _ = writeln!(copy, "<servers>{}</servers>", servers.collect::<String>());
        } else {
            // This records `localRepository`, which tells where the user's cache is.
            filter.allowlisted(name, &text_of(section));
        }
    }
    format!("<settings>\n{copy}</settings>\n")
}

fn filter_element(element: Node<'_, '_>, filter: &mut Filter<'_>) -> String {
    let name = element.tag_name().name();
    let content = if element.children().any(|child| child.is_element()) {
        let children = element.children().filter(Node::is_element);
        Some(children.map(|child| filter_element(child, filter)).collect())
    } else {
        filter.unless_secret(name, &text_of(element)).map(|text| escape_xml(&text))
    };
    content.map(|content| format!("<{name}>{content}</{name}>\n")).unwrap_or_default()
}

/// Copies a `server` whose password is in a variable that the user has granted.
fn granted_server(server: Node<'_, '_>, filter: &mut Filter<'_>) -> Option<String> {
    let field = |name| server.children().find(|child| child.has_tag_name(name)).map(text_of);
    let id = field("id")?;
    let password = field("password").unwrap_or_default();
    filter.is_granted_reference(&password).then(|| {
        let [id, user] = [id, field("username").unwrap_or_default()].map(|it| escape_xml(&it));
        format!("<server><id>{id}</id><username>{user}</username><password>{password}</password></server>")
    })
}

fn text_of(element: Node<'_, '_>) -> String {
    let texts = element.children().filter(Node::is_text).filter_map(|text| text.text());
    texts.collect::<String>().trim().to_owned()
}

fn escape_xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::super::table::MANAGERS;
    use super::*;

    /// Checks the copy of a file, as it is and as Windows saves it.
    #[track_caller]
    fn check(manager: &str, format: Format, text: &str, expected: &str) {
        let manager = MANAGERS.iter().find(|it| it.name == manager).unwrap();
        let granted = ["GRANTED".to_owned()];
        for text in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
            let mut filter = Filter::new(manager, &granted);
            assert_eq!(format.filter(&text, &mut filter).unwrap(), expected);
            assert!(filter.has_credential);
        }
    }

    #[test]
    fn files_of_lines_lose_their_credentials_and_comments() {
        check(
            "pip",
            Format::PythonIni,
            "[global] # s3\n  extra-index-url:\n    https://u:s3@a.test\n  # s3\n  client-cert =\n    s3\n  pre = 1\n",
            "[global]\nextra-index-url = \n    https://a.test\npre = 1\n",
        );
        check(
            "npm",
            Format::Ini,
            "@a:registry = https://a.test/ ; s3\n//a.test/:_authToken=s3\n//b.test/:_authToken=${GRANTED}\n_auth=${OTHER}\nproxy=x\n",
            "@a:registry=https://a.test/\n//b.test/:_authToken=${GRANTED}\n",
        );
        check(
            "go",
            Format::GoEnv,
            "GOPROXY=https://s3@a.test\nGOBIN=/x\n",
            "GOPROXY=https://a.test\n",
        );
        check(
            "yarn",
            Format::Yarnrc,
            "\"@a:registry\" \"http://a\"\n_auth s3\n",
            "\"@a:registry\" \"http://a\"\n",
        );
    }

    #[test]
    fn a_lone_carriage_return_ends_a_line() {
        check("npm", Format::Ini, "registry=http://a\r//a/:_authToken=s3\r", "registry=http://a\n");
    }

    #[test]
    fn nested_files_lose_their_credentials_at_any_depth() {
        check(
            "yarn",
            Format::Yaml,
            "npmScopes:\n  a:\n    npmAuthToken: s3\n  b:\n    npmRegistryServer: http://b # s3\n  c: {npmAuthToken: s3}\nunsafeHttpWhitelist:\n- b\n",
            "npmScopes:\n  b:\n    npmRegistryServer: http://b\nunsafeHttpWhitelist:\n- b\n",
        );
        check(
            "uv",
            Format::Toml,
            "publish-token = 's3'\n[[index]]\nurl = 'https://u:s3@a.test'\ndefault = true\n",
            "[[index]]\nurl = \"https://a.test\"\ndefault = true\n",
        );
        check(
            "cargo",
            Format::CargoToml,
            "env.API_KEY.value = 's3'\nregistries.a = { index = 'x', token = 's3', credential-provider = 'echo s3' }\n",
            "[registries.a]\nindex = \"x\"\n",
        );
        check(
            "maven",
            Format::MavenXml,
            "<settings xmlns='x'><!-- s3 --><servers><server><id>a</id><password>s3</password></server></servers>\n<proxies><proxy>s3</proxy></proxies>\
             <profiles><profile><id>a&amp;b</id><gpg.passphrase>s3</gpg.passphrase></profile></profiles></settings>",
            "<settings>\n<servers></servers>\n<profiles><profile><id>a&amp;b</id>\n</profile>\n</profiles>\n</settings>\n",
        );
    }
}
