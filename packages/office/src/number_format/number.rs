//! Fills in a section that shows a number: fixed, scientific, or as a fraction.

use super::decimal::{Decimal, general};
use super::parse::Token;

const MAX_DENOMINATOR_DIGITS: u32 = 7;

pub fn write(tokens: &[Token], value: f64) -> String {
    let magnitude = value.abs();
    let is_fraction = |pair: &[Token]| pair[0].is_digit() && pair[1] == Token::Slash;
    let (text, is_zero) = if tokens.contains(&Token::General) || !tokens.iter().any(Token::is_digit)
    {
        let piece = |token: &Token| match token {
            Token::General | Token::Text => general(magnitude),
            _ => token.literal().to_owned(),
        };
        let text = String::from_iter(tokens.iter().map(piece));
        let is_blank = text.trim().is_empty();
        (text, is_blank)
    } else if let Some(fraction) =
        tokens.windows(2).position(is_fraction).and_then(|at| fraction(tokens, at + 1, magnitude))
    {
        fraction
    } else if let Some(at) = tokens.iter().position(|it| matches!(it, Token::Exponent { .. })) {
        (scientific(tokens, at, magnitude), false)
    } else {
        fixed(tokens, Decimal::of(magnitude))
    };
    if value < 0.0 && !is_zero { format!("-{}", text.trim_start()) } else { text }
}

fn count_digits(tokens: &[Token]) -> usize {
    tokens.iter().filter(|token| token.is_digit()).count()
}

/// The second half starts with the decimal point, if there is one.
fn split_at_point(tokens: &[Token]) -> (&[Token], &[Token]) {
    tokens.split_at(tokens.iter().position(|it| *it == Token::Point).unwrap_or(tokens.len()))
}

/// Returns the text, and whether the number was rounded to zero.
fn fixed(tokens: &[Token], mut number: Decimal) -> (String, bool) {
    // A comma between digits groups them, and one after the last divides by a thousand.
    let mut is_grouped = false;
    let mut kept: Vec<Token> = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        if *token != Token::Comma || !kept.last().is_some_and(Token::is_digit) {
            kept.push(token.clone());
        } else if tokens[index..]
            .iter()
            .find(|it| **it != Token::Comma)
            .is_some_and(Token::is_digit)
        {
            is_grouped = true;
        } else {
            number = number.times_ten_to(-3);
        }
        if *token == Token::Percent {
            number = number.times_ten_to(2);
        }
    }
    let (before, after) = split_at_point(&kept);
    let (whole, fraction) = number.round(count_digits(after));
    let fraction = fraction.trim_end_matches('0');
    let mut text = integer(before, &whole, is_grouped);
    let mut digits = fraction.chars();
    for token in after {
        match token {
            Token::Digit(placeholder) => text.extend(digits.next().or(padding(*placeholder))),
            _ => text += token.literal(),
        }
    }
    (text, whole.is_empty() && fraction.is_empty())
}

/// What a placeholder shows when no digit is left for it.
fn padding(placeholder: char) -> Option<char> {
    (placeholder == '0').then_some('0')
}

/// Fills the placeholders from the right. The leftmost takes all digits that remain.
fn integer(tokens: &[Token], digits: &str, is_grouped: bool) -> String {
    let Some(leftmost) = tokens.iter().position(Token::is_digit) else {
        return String::from_iter(tokens.iter().map(Token::literal)) + digits;
    };
    let mut digits = digits.chars().rev();
    let mut reversed = String::new();
    let mut written = 0;
    for (index, token) in tokens.iter().enumerate().rev() {
        let Token::Digit(placeholder) = token else {
            reversed.extend(token.literal().chars().rev());
            continue;
        };
        let own = digits.next().or(padding(*placeholder));
        let surplus = digits.by_ref().take(if index == leftmost { usize::MAX } else { 0 });
        for digit in own.into_iter().chain(surplus) {
            if is_grouped && written > 0 && written % 3 == 0 {
                reversed.push(',');
            }
            reversed.push(digit);
            written += 1;
        }
    }
    reversed.chars().rev().collect()
}

fn scientific(tokens: &[Token], at: usize, magnitude: f64) -> String {
    let (mantissa, after) = (&tokens[..at], &tokens[at + 1..]);
    let (before_point, after_point) = split_at_point(mantissa);
    // With several places before the point, the exponent is a multiple of their count.
    let step = count_digits(before_point).max(1) as i32;
    let number = Decimal::of(magnitude);
    let mut exponent = number.exponent.div_euclid(step) * step;
    let (whole, _) = number.times_ten_to(-exponent).round(count_digits(after_point));
    if whole.len() > step as usize {
        exponent += step;
    }
    let (mut text, _) = fixed(mantissa, number.times_ten_to(-exponent));
    if let Token::Exponent { letter, shows_plus } = tokens[at] {
        text.push(letter);
        text.extend(if exponent < 0 { Some('-') } else { shows_plus.then_some('+') });
    }
    text + &integer(after, &exponent.abs().to_string(), false)
}

/// Returns what [`fixed`] does, or `None` if no denominator follows the slash.
fn fraction(tokens: &[Token], slash: usize, magnitude: f64) -> Option<(String, bool)> {
    let start = tokens[..slash].iter().rposition(|it| !it.is_digit()).map_or(0, |at| at + 1);
    let sign_of = |token: &Token| match token {
        Token::Digit(placeholder) => Some(*placeholder),
        _ => token.literal().parse().ok().filter(char::is_ascii_digit),
    };
    let pattern = String::from_iter(tokens[slash + 1..].iter().map_while(sign_of));
    if pattern.is_empty() {
        return None;
    }
    let before = &tokens[..start];
    let after = String::from_iter(tokens[slash + 1 + pattern.len()..].iter().map(Token::literal));
    let denominator = match pattern.parse::<u32>() {
        Ok(given @ 1..) => given.into(),
        _ => denominator(magnitude.fract(), (pattern.len() as u32).min(MAX_DENOMINATOR_DIGITS)),
    };
    let parts = (magnitude * denominator).round();
    let has_whole = count_digits(before) > 0;
    let whole = if has_whole { (parts / denominator).floor() } else { 0.0 };
    let numerator = if has_whole { parts % denominator } else { parts };
    let digits =
        if whole > 0.0 || (has_whole && parts == 0.0) { whole.to_string() } else { String::new() };
    let is_grouped = before.contains(&Token::Comma);
    let before = Vec::from_iter(before.iter().filter(|it| **it != Token::Comma).cloned());
    let mut text = integer(&before, &digits, is_grouped);
    if numerator > 0.0 || !has_whole {
        text += &format!("{numerator}/{denominator}");
    }
    Some((text + &after, parts == 0.0))
}

/// The denominator of the last convergent of a continued fraction that has at most so many digits.
fn denominator(mut rest: f64, digits: u32) -> f64 {
    let limit = f64::from(10_u32.pow(digits));
    let (mut previous, mut current) = (0.0, 1.0);
    while rest > 1e-9 {
        // The nudge keeps a quotient such as 2.9999999999999996 from losing one.
        let quotient = (1.0 / rest + 1e-9).floor();
        let next = quotient * current + previous;
        if next >= limit {
            break;
        }
        (previous, current) = (current, next);
        rest = 1.0 / rest - quotient;
    }
    current
}
