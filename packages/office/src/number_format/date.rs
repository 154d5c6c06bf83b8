//! Fills in a section that shows a date, a time or a duration. Each is stored as a number of days.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time, date};

use super::parse::{Section, Token};

const DAY_SECONDS: u64 = 86_400;
/// The day after the year 9999.
const END_OF_DATES: f64 = 2_958_466.0;
/// Excel counts a 29 February 1900, which never was.
const FALSE_LEAP_DAY: u64 = 60;
const MONTHS: &str =
    "January February March April May June July August September October November December";
const WEEKDAYS: [&str; 7] =
    ["Saturday", "Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday"];
/// The first day of each Japanese era, latest first, and its names for `g`, `gg` and `ggg`.
const ERAS: [(YearMonthDay, [&str; 3]); 5] = [
    ((2019, 5, 1), ["R", "令", "令和"]),
    ((1989, 1, 8), ["H", "平", "平成"]),
    ((1926, 12, 25), ["S", "昭", "昭和"]),
    ((1912, 7, 30), ["T", "大", "大正"]),
    ((1868, 1, 1), ["M", "明", "明治"]),
];
const JAPANESE: u32 = 0x411;
const TAIWANESE: u32 = 0x404;
const BUDDHIST_CALENDAR: u32 = 7;
const BUDDHIST_YEARS_AHEAD: i16 = 543;

/// Unlike a `Date`, it can hold the days that only Excel has.
type YearMonthDay = (i16, i8, i8);

/// The year from which a workbook counts its days.
#[derive(Clone, Copy, PartialEq)]
pub enum Epoch {
    Year1900,
    Year1904,
}

impl Epoch {
    pub fn new(is_1904: bool) -> Self {
        if is_1904 { Self::Year1904 } else { Self::Year1900 }
    }

    /// Day 0, for all days after the false leap day.
    fn start(self) -> Date {
        if self == Self::Year1904 { date(1904, 1, 1) } else { date(1899, 12, 30) }
    }

    /// Reads a date or a time in ISO 8601, as strict files store them.
    pub fn days_of(self, text: &str) -> Option<f64> {
        let text = text.trim_end_matches('Z');
        let start = self.start().to_datetime(Time::midnight());
        let time_alone = || Some(self.start().to_datetime(text.parse().ok()?));
        let moment = text.parse::<DateTime>().ok().or_else(time_alone)?;
        let days = moment.duration_since(start).as_secs_f64() / DAY_SECONDS as f64;
        let is_before_leap_day = self == Self::Year1900 && (2.0..61.0).contains(&days);
        Some(if is_before_leap_day { days - 1.0 } else { days })
    }

    fn date_of(self, days: u64) -> Option<YearMonthDay> {
        let days = match (self, days) {
            (Self::Year1900, 0) => return Some((1900, 1, 0)),
            (Self::Year1900, FALSE_LEAP_DAY) => return Some((1900, 2, 29)),
            (Self::Year1900, ..FALSE_LEAP_DAY) => days + 1,
            _ => days,
        };
        let date = self.start().checked_add(SignedDuration::from_hours(days as i64 * 24)).ok()?;
        Some((date.year(), date.month(), date.day()))
    }
}

/// A code that shows all of a value.
pub fn iso_code(days: f64) -> &'static str {
    match (days < 1.0, days.fract() == 0.0) {
        (true, _) => "hh:mm:ss",
        (false, true) => "yyyy-mm-dd",
        (false, false) => "yyyy-mm-dd hh:mm:ss",
    }
}

/// Returns `None` for a value that is no date.
pub fn write(section: &Section, days: f64, epoch: Epoch) -> Option<String> {
    let tokens = &section.tokens;
    let language = section.locale & 0xFFFF;
    let calendar = (section.locale >> 16) & 0x1F;
    if days.abs() >= END_OF_DATES {
        return None;
    } else if matches!(calendar, 5 | 6 | 8 | 14..) {
        // A Gregorian date in the pattern of a Hijri or a lunar one would be misread.
        return Some(super::Format::DateOrTime.number(days, epoch));
    }
    // The value is rounded to the second, or to the decimals that are shown. Larger units are cut.
    let places = tokens.iter().filter(|token| token.is_digit()).count().min(3);
    let ticks_per_second = 10_u64.pow(places as u32);
    let ticks = (days.abs() * (DAY_SECONDS * ticks_per_second) as f64).round() as u64;
    let seconds = ticks / ticks_per_second;
    let decimals = format!("{:0places$}", ticks % ticks_per_second);
    let mut decimals = decimals.chars();
    let whole_days = seconds / DAY_SECONDS;
    let hour = seconds / 3600 % 24;
    let (year, month, day) = epoch.date_of(whole_days)?;
    let (era_start, era_names) = ERAS.iter().find(|(start, _)| *start <= (year, month, day))?;
    let has = |wanted: fn(&Token) -> bool| tokens.iter().any(wanted);
    let has_meridiem = has(|token| matches!(token, Token::Meridiem(..)));
    let has_era = language == JAPANESE || has(|token| matches!(token, Token::Date('g', _)));

    let mut text = String::from(if days < 0.0 { "-" } else { "" });
    for (index, token) in tokens.iter().enumerate() {
        let padded = |number: u64, length: usize| format!("{number:00$}", length.min(2));
        let name = |name: &str, length| name[..if length == 3 { 3 } else { name.len() }].to_owned();
        let year_in = |year: i16, length| {
            if length > 2 { year.to_string() } else { padded(year as u64 % 100, 2) }
        };
        text += &match *token {
            Token::Elapsed('h', length) => padded(seconds / 3600, length),
            Token::Elapsed('m', length) => padded(seconds / 60, length),
            Token::Elapsed(_, length) => padded(seconds, length),
            Token::Date('h', length) if has_meridiem => padded((hour + 11) % 12 + 1, length),
            Token::Date('h', length) => padded(hour, length),
            Token::Date('m', length @ ..=2) if is_minute(tokens, index) => {
                padded(seconds / 60 % 60, length)
            }
            Token::Date('s', length) => padded(seconds % 60, length),
            Token::Meridiem(before, after) => if hour < 12 { before } else { after }.to_owned(),
            Token::Digit(_) => decimals.next().unwrap_or('0').to_string(),
            Token::Date(..) if days < 0.0 => return None,
            Token::Date('d', length @ ..=2) => padded(day as u64, length),
            Token::Date('d', length) => {
                let shift = if epoch == Epoch::Year1904 { 6 } else { 0 };
                name(WEEKDAYS[(whole_days as usize + shift) % 7], length)
            }
            Token::Date('m', length @ ..=2) => padded(month as u64, length),
            Token::Date('m', length) => {
                let month = MONTHS.split(' ').nth(month as usize - 1)?;
                if length == 5 { month[..1].to_owned() } else { name(month, length) }
            }
            Token::Date('g', length) => era_names[length.min(3) - 1].to_owned(),
            Token::Date('e', _) if language == TAIWANESE => (year - 1911).to_string(),
            Token::Date('e', length) if has_era => padded((year - era_start.0 + 1) as u64, length),
            Token::Date('e', _) => year.to_string(),
            Token::Date(letter, length) if letter == 'b' || calendar == BUDDHIST_CALENDAR => {
                year_in(year + BUDDHIST_YEARS_AHEAD, length)
            }
            Token::Date(_, length) => year_in(year, length),
            _ => token.literal().to_owned(),
        };
    }
    Some(text)
}

/// `m` is a minute after an hour or before a second, and otherwise a month.
fn is_minute(tokens: &[Token], index: usize) -> bool {
    let unit = |token: &Token| match token {
        Token::Date(unit, _) | Token::Elapsed(unit, _) => Some(*unit),
        _ => None,
    };
    tokens[..index].iter().rev().find_map(unit) == Some('h')
        || tokens[index + 1..].iter().find_map(unit) == Some('s')
}
