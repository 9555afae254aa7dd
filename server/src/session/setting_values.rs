//! The forms that the values of settings take.

use std::time::Duration;

use tarn_types::{Error, SqlState, Type, Value, Zone, text};

/// Why a value was not taken, with advice for the client.
pub enum Refusal {
    Invalid(String),
    /// PostgreSQL would take it, but Tarn could not then behave as PostgreSQL does.
    Unsupported(String),
}

pub type Checked<T> = Result<T, Refusal>;

pub fn invalid(name: &str, value: &str, refusal: Refusal) -> Error {
    match refusal {
        Refusal::Invalid(hint) => {
            let message = format!("invalid value for parameter \"{name}\": \"{value}\"");
            Error::new(SqlState::INVALID_PARAMETER_VALUE, message).hint(hint)
        }
        Refusal::Unsupported(hint) => Error::unsupported(format_args!("setting \"{name}\" to \"{value}\"")).hint(hint),
    }
}

pub fn boolean(value: &str) -> Checked<bool> {
    match text::parse(&Type::Bool, value, &Zone::default()) {
        Ok(Value::Bool(on)) => Ok(on),
        _ => Err(Refusal::Invalid("The value must be on or off.".to_owned())),
    }
}

pub fn on_off(on: bool) -> String {
    if on { "on" } else { "off" }.to_owned()
}

pub fn integer(value: &str, least: i32, greatest: i32) -> Checked<String> {
    let number = value.trim().parse().ok().filter(|number: &i32| (least..=greatest).contains(number));
    let refuse = || Refusal::Invalid(format!("Give an integer from {least} to {greatest}."));
    number.map(|number| number.to_string()).ok_or_else(refuse)
}

/// Kilobytes per unit, largest first.
const MEMORY_UNITS: [(&str, u64); 4] = [("TB", 1 << 30), ("GB", 1 << 20), ("MB", 1 << 10), ("kB", 1)];

/// An amount of memory, in kilobytes unless it has a unit, and its text in the largest unit that divides it.
pub fn memory(value: &str) -> Checked<String> {
    let refuse = || Refusal::Invalid("Give at least 64 kB and under 2 TB, in \"kB\", \"MB\", \"GB\" or \"TB\".".into());
    quantity(value, &MEMORY_UNITS).filter(|(kilobytes, _)| *kilobytes >= 64).map(|(_, text)| text).ok_or_else(refuse)
}

/// As [`memory`], with no least amount, and with the amount in bytes.
pub fn bytes(value: &str) -> Checked<(usize, String)> {
    let refuse = || Refusal::Invalid("Give an amount under 2 TB, in \"kB\", \"MB\", \"GB\" or \"TB\".".into());
    quantity(value, &MEMORY_UNITS).map(|(kilobytes, text)| ((kilobytes << 10) as usize, text)).ok_or_else(refuse)
}

/// The one of `honoured` that `value` spells. `refused` are the other values that PostgreSQL takes.
pub fn choice<'a>(value: &str, honoured: &[&'a str], refused: &[&str]) -> Checked<&'a str> {
    let spelled = |choice: &&str| choice.eq_ignore_ascii_case(value);
    honoured.iter().copied().find(spelled).ok_or_else(|| {
        let hint = format!("Available values: {}.", honoured.join(", "));
        if refused.iter().any(spelled) { Refusal::Unsupported(hint) } else { Refusal::Invalid(hint) }
    })
}

/// Milliseconds per unit, longest first.
const TIME_UNITS: [(&str, u64); 5] = [("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000), ("ms", 1)];

/// A length of time, in milliseconds unless it has a unit, and its text in the longest unit that divides it.
pub fn duration(value: &str) -> Checked<(Duration, String)> {
    let refuse =
        || Refusal::Invalid("Give a time of at most 24 days, in \"ms\", \"s\", \"min\", \"h\" or \"d\".".into());
    quantity(value, &TIME_UNITS).map(|(millis, text)| (Duration::from_millis(millis), text)).ok_or_else(refuse)
}

pub fn milliseconds_or_kilobytes(value: &str) -> Option<u64> {
    quantity(value, &TIME_UNITS).or_else(|| quantity(value, &MEMORY_UNITS)).map(|(amount, _)| amount)
}

/// A number of the last of the `units`, which is the default, and its text in the first unit that divides it.
fn quantity(value: &str, units: &[(&str, u64)]) -> Option<(u64, String)> {
    let (number, unit) = value.split_at(value.find(char::is_alphabetic).unwrap_or(value.len()));
    let (_, factor) = units.iter().rfind(|(name, _)| unit.is_empty() || *name == unit.trim_end())?;
    let amount = (number.trim().parse::<f64>().ok()? * *factor as f64).round();
    let amount = (0.0..=f64::from(i32::MAX)).contains(&amount).then_some(amount as u64)?;
    let unit = units.iter().find(|(_, factor)| amount > 0 && amount.is_multiple_of(*factor));
    Some((amount, unit.map_or_else(|| "0".to_owned(), |(name, factor)| format!("{}{name}", amount / factor))))
}

/// Identifiers with commas between them, folded to lowercase unless they are quoted.
pub fn identifiers(value: &str) -> Checked<Vec<String>> {
    let refuse = || Refusal::Invalid("Separate the names with commas.".to_owned());
    let (mut names, mut rest) = (Vec::new(), value.trim());
    while !rest.is_empty() {
        let (name, after) = leading_identifier(rest).ok_or_else(refuse)?;
        names.push(name);
        rest = match after.trim_start() {
            "" => "",
            after => after.strip_prefix(',').filter(|rest| !rest.is_empty()).ok_or_else(refuse)?.trim_start(),
        };
    }
    Ok(names)
}

fn leading_identifier(text: &str) -> Option<(String, &str)> {
    let (mut pieces, mut rest) = (Vec::new(), text);
    // A doubled quote reads as the end of one quoted piece and the start of the next.
    while let Some(quoted) = rest.strip_prefix('"') {
        let (piece, after) = quoted.split_once('"')?;
        pieces.push(piece);
        rest = after;
    }
    if !pieces.is_empty() {
        return Some((pieces.join("\""), rest));
    }
    let (name, rest) = text.split_at(text.find(|c: char| c == ',' || c.is_whitespace()).unwrap_or(text.len()));
    (!name.is_empty()).then(|| (name.to_ascii_lowercase(), rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_shown_in_their_longest_unit() {
        let shown = |value| duration(value).ok().map(|(_, text)| text);
        for (value, text) in [("0", "0"), ("1500", "1500ms"), ("120 s", "2min"), ("1.5h", "90min"), ("24h", "1d")] {
            assert_eq!(shown(value).as_deref(), Some(text));
        }
        for value in ["", "-1", "5 years", "25d", "s"] {
            assert_eq!(shown(value), None, "{value}");
        }
    }

    #[test]
    fn identifier_lists_follow_quoting() {
        assert_eq!(identifiers(r#" "$user", Public ,"A"",b" "#).ok().unwrap(), ["$user", "public", "A\",b"]);
        assert!(identifiers("").ok().unwrap().is_empty());
        for value in ["a b", "a,", ",a", "\"a"] {
            assert!(identifiers(value).is_err(), "{value}");
        }
    }
}
