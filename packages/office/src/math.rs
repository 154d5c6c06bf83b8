//! Writes Office's equations as LaTeX. Symbols stay Unicode characters.

use crate::xml::Element;

/// Takes an `oMath` element, or one that holds several.
pub fn to_latex(math: &Element) -> String {
    if math.name == "oMath" {
        return format!("${}$", content(math));
    }
    Vec::from_iter(math.descendants_named("oMath").map(to_latex)).join("\n")
}

fn content(parent: &Element) -> String {
    parent.children.iter().map(convert).collect()
}

fn convert(element: &Element) -> String {
    let argument = |name| content(element.child(name));
    let all = |parent: &Element, separator: &str| {
        Vec::from_iter(parent.children_named("e").map(content)).join(separator)
    };
    let script = |sign, name| match argument(name) {
        text if text.is_empty() => text,
        text => format!("{sign}{{{text}}}"),
    };
    let scripts = || script('_', "sub") + &script('^', "sup");
    let base = || match argument("e") {
        text if text.chars().count() == 1 => text,
        text => format!("{{{text}}}"),
    };
    let properties = element.child(&format!("{}Pr", element.name));
    // A sign is one character. A longer one would be repeated between all arguments.
    let sign = |name, default| {
        let sign: &str = properties.value(name).unwrap_or(default);
        sign[..sign.ceil_char_boundary(1)].replace('{', "\\{").replace('}', "\\}")
    };
    match element.name.as_str() {
        "t" | "delText" => element.text.clone(),
        "del" if !element.children.is_empty() => format!("[deleted: {}]", content(element)),
        "f" if properties.value("type") == Some("noBar") => {
            format!("{{{} \\atop {}}}", argument("num"), argument("den"))
        }
        "f" => format!("\\frac{{{}}}{{{}}}", argument("num"), argument("den")),
        "sSub" | "sSup" | "sSubSup" => base() + &scripts(),
        "sPre" => format!("{{}}{}{}", scripts(), base()),
        "rad" => match argument("deg") {
            degree if degree.is_empty() => format!("\\sqrt{{{}}}", argument("e")),
            degree => format!("\\sqrt[{degree}]{{{}}}", argument("e")),
        },
        "nary" => format!("{}{} {}", sign("chr", "∫"), scripts(), base()),
        "d" => sign("begChr", "(") + &all(element, &sign("sepChr", "|")) + &sign("endChr", ")"),
        "func" => format!("{} {}", argument("fName"), base()),
        "limLow" => base() + &script('_', "lim"),
        "limUpp" => base() + &script('^', "lim"),
        "acc" => base() + &sign("chr", "\u{302}"),
        "bar" if properties.value("pos") == Some("top") => {
            format!("\\overline{{{}}}", argument("e"))
        }
        "bar" => format!("\\underline{{{}}}", argument("e")),
        "eqArr" => format!("\\begin{{aligned}}{}\\end{{aligned}}", all(element, " \\\\ ")),
        "m" => {
            let rows = Vec::from_iter(element.children_named("mr").map(|row| all(row, " & ")));
            format!("\\begin{{matrix}}{}\\end{{matrix}}", rows.join(" \\\\ "))
        }
        _ => content(element),
    }
}
