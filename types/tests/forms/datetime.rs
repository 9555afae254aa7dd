use tarn_types::datetime::{self, Civil, Interval};
use tarn_types::text::{self, IntervalUnit};
use tarn_types::{Type, Value, Zone};

use crate::{new_york, outcome, parse, show};

fn interval(text: &str) -> Interval {
    Interval::unpack(parse(&Type::Interval, text).unwrap().as_integer().unwrap())
}

fn show_interval(interval: Interval) -> String {
    show(&Type::Interval, &Value::I128(interval.pack()))
}

fn instant(text: &str) -> i64 {
    parse(&Type::TimestampTz, text).unwrap().as_integer().unwrap() as i64
}

#[test]
fn each_day_follows_the_last() {
    assert_eq!(Civil::from_days(0), Civil { year: 1970, month: 1, day: 1 });
    for days in (-800_000..-700_000).chain(-40_000..60_000).chain([i32::MIN, i32::MAX - 1]) {
        let date @ Civil { year, month, day } = Civil::from_days(days);
        let next = Civil::new(year, month, day + 1).or(Civil::new(year, month + 1, 1)).or(Civil::new(year + 1, 1, 1));
        assert_eq!((date.to_days(), next), (days.into(), Some(Civil::from_days(days + 1))));
    }
}

#[test]
fn intervals_move_the_wall_clock() {
    for (start, step, expected) in [
        ("2024-01-31", "1 month", "2024-02-29 00:00:00-05"),
        ("2024-03-09 12:00", "1 day", "2024-03-10 12:00:00-04"),
        ("2024-03-09 12:00", "24 hours", "2024-03-10 13:00:00-04"),
        ("2024-03-09 02:30", "1 day", "2024-03-10 03:30:00-04"),
        ("2024-01-01", "-7000 years", "error 22008"),
        ("2024-01-01", "-infinity", "-infinity"),
        ("infinity", "-infinity", "error 22008"),
    ] {
        let end = datetime::add_interval_in(instant(start), interval(step), &new_york());
        assert_eq!(outcome(end.map(|end| show(&Type::TimestampTz, &Value::I64(end)))), expected, "{start} + {step}");
    }
}

#[test]
fn interval_arithmetic() {
    for (left, operator, right, expected) in [
        ("1 mon 1 day", "*", "1.5", "1 mon 16 days 12:00:00"),
        ("1 mon", "/", "7", "4 days 06:51:25.6896"),
        ("1 day", "/", "0", "error 22012"),
        ("0", "*", "inf", "error 22008"),
        ("1 day", "*", "1e10", "error 22008"),
        ("1 day", "-", "1 hour", "1 day -01:00:00"),
        ("infinity", "+", "-infinity", "error 22008"),
    ] {
        let result = match operator {
            "*" => interval(left).times(right.parse().unwrap()),
            "/" => interval(left).divided_by(right.parse().unwrap()),
            "+" => interval(left).plus(interval(right)),
            _ => interval(left).minus(interval(right)),
        };
        assert_eq!(outcome(result.map(show_interval)), expected, "{left} {operator} {right}");
    }
    let elapsed = datetime::difference(instant("2024-03-09"), instant("2024-03-11"));
    assert_eq!(outcome(elapsed.map(show_interval)), "-1 days -23:00:00");
}

#[test]
fn a_qualifier_gives_the_unit_and_drops_smaller_ones() {
    use IntervalUnit::{Day, Hour, Minute, Second, Year};
    for (input, first, last, expected) in [
        ("90", Day, Day, "90 days"),
        ("1.9", Year, Year, "1 year"),
        ("1 2", Day, Hour, "1 day 02:00:00"),
        ("1:30", Minute, Second, "00:01:30"),
        ("1 2:03:04", Hour, Minute, "1 day 02:03:00"),
    ] {
        assert_eq!(
            outcome(text::parse_interval(input, first, last, Default::default()).map(show_interval)),
            expected,
            "{input}"
        );
    }
}

#[test]
fn zone_settings() {
    for (setting, expected) in [
        ("utc", "UTC 2020-07-01 12:00:00+00"),
        ("europe/paris", "Europe/Paris 2020-07-01 14:00:00+02"),
        ("5.5", "<+05:30>-05:30 2020-07-01 17:30:00+05:30"),
        ("-7", "<-07>+07 2020-07-01 05:00:00-07"),
        ("GMT+05:30", "GMT+05:30 2020-07-01 06:30:00-05:30"),
        ("abc3def", "ABC3DEF 2020-07-01 10:00:00-02"),
        ("PST", "error 22023"),
    ] {
        let noon = Value::I64(instant("2020-07-01 12:00Z"));
        let shown = Zone::parse(setting)
            .map(|zone| format!("{} {}", zone.name(), text::to_string(&Type::TimestampTz, &noon, &zone)));
        assert_eq!(outcome(shown), expected);
    }
}

#[test]
fn relative_words_go_by_the_transaction_and_the_zone() {
    let now = instant("2024-03-01 02:00Z");
    let read = |ty, word| show(&ty, &text::parse_at(&ty, word, &new_york(), now).unwrap());
    assert_eq!(read(Type::Date, "today"), "2024-02-29");
    assert_eq!(read(Type::Timestamp, "tomorrow 8:00"), "2024-03-01 08:00:00");
    assert_eq!(read(Type::TimestampTz, "now"), "2024-02-29 21:00:00-05");
}
