//! The ways in which a list counts.

/// Larger numbers are written in digits, in every style.
const MAX_SPELLED: u32 = 3999;

/// Writes a number in a style that has this name in Word. Returns `None` for an unknown style.
pub fn write(number: u32, style: &str) -> Option<String> {
    let nth = |signs: &str| {
        signs.chars().nth(number as usize - 1).map_or_else(|| number.to_string(), String::from)
    };
    Some(match style {
        "none" | "bullet" => String::new(),
        "decimalZero" => format!("{number:02}"),
        "decimal" | "decimalHalfWidth" | "decimalFullWidth" => number.to_string(),
        _ if !(1..=MAX_SPELLED).contains(&number) => number.to_string(),
        "lowerLetter" => letters(number),
        "upperLetter" => letters(number).to_uppercase(),
        "lowerRoman" => roman(number).to_lowercase(),
        "upperRoman" => roman(number),
        "ordinal" => ordinal(number),
        "decimalEnclosedCircle" | "decimalEnclosedCircleChinese" => nth("①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳"),
        "ideographTraditional" => nth("甲乙丙丁戊己庚辛壬癸"),
        "ganada" => nth("가나다라마바사아자차카타파하"),
        "russianLower" => nth("абвгдежзиклмнопрстуфхцчшщыэюя"),
        "russianUpper" => nth("АБВГДЕЖЗИКЛМНОПРСТУФХЦЧШЩЫЭЮЯ"),
        "chineseCounting"
        | "chineseCountingThousand"
        | "japaneseCounting"
        | "taiwaneseCounting"
        | "taiwaneseCountingThousand" => chinese(number)?,
        _ => return None,
    })
}

/// After z come aa, bb and cc.
fn letters(number: u32) -> String {
    let letter = char::from(b'a' + ((number - 1) % 26) as u8);
    letter.to_string().repeat(number.div_ceil(26) as usize)
}

fn roman(mut number: u32) -> String {
    let values = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
    let mut text = String::new();
    for (value, sign) in values.into_iter().zip("M CM D CD C XC L XL X IX V IV I".split(' ')) {
        text += &sign.repeat((number / value) as usize);
        number %= value;
    }
    text
}

fn ordinal(number: u32) -> String {
    let suffix = match (number % 100, number % 10) {
        (11..=13, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    };
    format!("{number}{suffix}")
}

/// The styles agree only below 100.
fn chinese(number: u32) -> Option<String> {
    const DIGITS: [&str; 10] = ["", "一", "二", "三", "四", "五", "六", "七", "八", "九"];
    let ones = DIGITS[number as usize % 10];
    Some(match number as usize / 10 {
        0 => ones.to_owned(),
        1 => format!("十{ones}"),
        tens => format!("{}十{ones}", DIGITS.get(tens)?),
    })
}

#[cfg(test)]
mod tests {
    use super::write;

    #[test]
    fn numbers_are_spelled_as_word_does() {
        for (number, style, expected) in [
            (28, "lowerLetter", "bb"),
            (1994, "upperRoman", "MCMXCIV"),
            (112, "ordinal", "112th"),
            (21, "chineseCounting", "二十一"),
            (21, "decimalEnclosedCircle", "21"),
            (0, "upperLetter", "0"),
            (u32::MAX, "lowerRoman", "4294967295"),
        ] {
            assert_eq!(write(number, style).as_deref(), Some(expected));
        }
    }
}
