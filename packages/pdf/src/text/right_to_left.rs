//! Hebrew and Arabic stand on the page in the reverse of the order in which they are read.

pub fn is_in(text: &str) -> bool {
    !text.is_ascii() && text.chars().any(is_right_to_left)
}

fn is_right_to_left(letter: char) -> bool {
    // These three are the percent sign and the separators of Arabic numbers.
    matches!(letter, '\u{590}'..='\u{8FF}')
        && !letter.is_numeric()
        && !matches!(letter, '\u{66A}'..='\u{66C}')
}

fn runs_rightward(text: &str) -> bool {
    !is_in(text) && text.chars().any(|sign| sign.is_alphanumeric() || sign == '%')
}

/// From the glyphs' texts, left to right. The script that has more of them sets the line's direction.
pub fn in_logical_order(mut parts: Vec<&str>) -> String {
    let count = |is_kind: fn(&str) -> bool| parts.iter().filter(|part| is_kind(part)).count();
    if count(is_in) >= count(|part| !is_in(part) && part.chars().any(char::is_alphabetic)) {
        parts.reverse();
        reverse_runs(&mut parts, runs_rightward, is_in);
    } else {
        reverse_runs(&mut parts, is_in, runs_rightward);
    }
    parts.concat()
}

/// A run begins and ends with a member, and may hold spaces and punctuation.
fn reverse_runs(parts: &mut [&str], is_member: fn(&str) -> bool, ends_run: fn(&str) -> bool) {
    for stretch in parts.split_mut(|part| ends_run(part)) {
        let first = stretch.iter().position(|part| is_member(part));
        if let Some((first, last)) = first.zip(stretch.iter().rposition(|part| is_member(part))) {
            stretch[first..=last].reverse();
        }
    }
}
