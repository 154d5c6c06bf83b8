use super::{Epoch, Format};

#[track_caller]
fn check(cases: &[(&str, f64, &str)]) {
    for (code, value, expected) in cases {
        let shown = Format::parse(code).number(*value, Epoch::Year1900);
        assert_eq!(shown, *expected, "{value} as {code}");
    }
}

#[test]
fn general_has_fifteen_digits() {
    check(&[
        ("General", 0.1 + 0.2, "0.3"),
        ("General", 0.0, "0"),
        ("General", -1.0 / 3.0, "-0.333333333333333"),
        ("General", 123_456_789_012_345.0, "123456789012345"),
        ("General", 1.5e21, "1.5E+21"),
        ("General", 2.5e-12, "2.5E-12"),
        ("General\" kg\"", -2.5, "-2.5 kg"),
        ("@", 7.0, "7"),
    ]);
}

#[test]
fn numbers_are_rounded_in_decimal_and_fill_their_placeholders() {
    check(&[
        ("0.00", 1.005, "1.01"),
        ("0%", 0.285, "29%"),
        ("#,##0.00", 999_999.995, "1,000,000.00"),
        ("0.00", -0.004, "0.00"),
        ("#.##", 0.5, ".5"),
        (".00", 12.5, "12.50"),
        ("00000", 501.0, "00501"),
        ("0.0,,\"M\"", 1_250_000.0, "1.3M"),
        ("0.0 kg", 2.0, "2.0 kg"),
        ("[$€-407]\\ #,##0.00", -1234.5, "-€ 1,234.50"),
        ("0.00E+00", 999_999.5, "1.00E+06"),
        ("##0.0E+0", 0.000_012_34, "12.3E-6"),
        ("# ?/?", -2.75, "-2 3/4"),
        ("# ?/?", 1.999, "2"),
        ("?/16", 1.5, "24/16"),
        ("# ??/100", 0.3, "30/100"),
    ]);
}

#[test]
fn a_currency_with_no_quotes_makes_no_date() {
    check(&[
        ("RM#,##0.00", 1234.5, "RM1,234.50"),
        ("USD #,##0.00", 1234.5, "USD 1,234.50"),
        ("EUR 0.00;EUR -0.00", -1234.5, "EUR -1234.50"),
        ("Rs. #,##0.00", 1234.5, "Rs. 1,234.50"),
        ("Rs.0.00", 1234.5, "Rs.1234.50"),
        ("S/ #,##0", 1234.5, "S/ 1,235"),
        ("CHF General", 1234.5, "CHF 1234.5"),
        ("0.0 km/h", 12.0, "12.0 km/h"),
    ]);
}

#[test]
fn the_sign_of_a_number_is_never_lost() {
    let accounting = r#"_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)"#;
    let scaled = r#"[>=1000000]0.0,,"M";[>=1000]0.0,"K";0"#;
    check(&[
        (accounting, -1234.5, "$(1,234.50)"),
        (accounting, 0.0, "$-"),
        (scaled, 1500.0, "1.5K"),
        (scaled, -1500.0, "-1500"),
        ("[<100]0.0;0", -5.0, "-5.0"),
        ("[>=0]0;(0)", -5.0, "(5)"),
        ("0.00;[Red]0.00", -5.0, "-5.00"),
        ("0.00;[Red]-0.00", -5.0, "-5.00"),
        ("0.00;@", -5.0, "-5.00"),
        ("[<=9999999]###-####;(###) ###-####", 5_551_234_567.0, "(555) 123-4567"),
    ]);
}

#[test]
fn dates_times_and_durations() {
    check(&[
        ("dddd, mmmm d, yyyy", 45351.0, "Thursday, February 29, 2024"),
        ("[$-409]d\\-mmm\\-yy;@", 45351.0, "29-Feb-24"),
        ("yyyy-mm-dd hh:mm", 45_351.999_999, "2024-03-01 00:00"),
        ("DD.MM.YYYY", 59.0, "28.02.1900"),
        ("DD.MM.YYYY", 61.0, "01.03.1900"),
        ("h:mm AM/PM", 0.5, "12:00 PM"),
        ("mm:ss.00", 61.257 / 86400.0, "01:01.26"),
        ("hh:mm:ss.000 dd/mm/yyyy", 45000.5, "12:00:00.000 15/03/2023"),
        ("yyyy-mm-dd hh:mm:00", 45_000.500_1, "2023-03-15 12:00:00"),
        ("[h]:mm", 1.5, "36:00"),
        ("[h]:mm", -0.25, "-6:00"),
        ("[$-411]ggge\"年\"m\"月\"d\"日\"", 45351.0, "令和6年2月29日"),
        ("[$-404]e/m/d", 45351.0, "113/2/29"),
        ("[$-107041E]d/m/yyyy", 45351.0, "29/2/2567"),
        ("B2dd/mm/yyyy", 45351.0, "2024-02-29"),
        ("yyyy-mm-dd", -1.0, "[not a date: -1]"),
        ("yyyy-mm-dd", 20_240_229.0, "[not a date: 20240229]"),
    ]);
    assert_eq!(Format::parse("ddd yyyy-mm-dd").number(0.0, Epoch::Year1904), "Fri 1904-01-01");
}

#[test]
fn fuzz_any_code_takes_any_number() {
    let codes =
        ["#,##0.0,%;[Red][<-1]\\(# ??/16);0.0E+0;é@", "[$é-411]ggge mmm [h]:mm:ss.00 A/P_)"];
    harness_fuzz::fuzz(2000, &codes, |code| {
        let format = Format::parse(code);
        for value in [0.0, -0.3, 45351.7, 2_958_465.999_999_9, f64::MAX, f64::MIN_POSITIVE] {
            assert!(!format.number(value, Epoch::Year1904).ends_with(' '));
        }
    });
}
