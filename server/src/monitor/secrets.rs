//! Keeps passwords and keys out of what is shown, logged or stored. Text is not parsed, since it may be mistyped.

pub const HIDDEN: &str = "<hidden>";
/// No more of a text than this is kept.
const LONGEST_TEXT: usize = 16 << 10;
/// How the name of an option, a setting or a column ends whose value is a secret.
const NAMES: &str = "password passwd secret credential credentials secret_key access_key account_key api_key \
    private_key sas_key access_token auth_token bearer_token sas_token session_token";

pub struct Shown {
    pub text: String,
    pub had_secret: bool,
}

/// Cuts a text off before the first thing that may be a secret, or where it gets too long.
pub fn show(text: &str) -> Shown {
    let secret = secret_start(text);
    let (end, mark) = match secret {
        Some(start) if start <= LONGEST_TEXT => (start, HIDDEN),
        _ if text.len() > LONGEST_TEXT => (text.floor_char_boundary(LONGEST_TEXT), "…"),
        _ => (text.len(), ""),
    };
    Shown { text: [&text[..end], mark].concat(), had_secret: secret.is_some() }
}

pub fn has_secret(text: &str) -> bool {
    secret_start(text).is_some()
}

fn secret_start(text: &str) -> Option<usize> {
    let text = text.to_ascii_lowercase();
    [after_password(&text), in_role_statement(&text), named_value(&text), in_url(&text)].into_iter().flatten().min()
}

/// Any string or parameter after the word, as in `INSERT INTO users (password) VALUES ('…')`.
fn after_password(text: &str) -> Option<usize> {
    let word = text.find("password")?;
    Some(word + text[word..].find(['\'', '$'])?)
}

/// The first string in CREATE ROLE or ALTER ROLE, or what follows PASSWORD there even without quotes.
fn in_role_statement(text: &str) -> Option<usize> {
    let secret = |(at, verb): (usize, &str)| {
        let rest = text[at + verb.len()..].trim_start();
        let rest = ["role", "user", "group"].into_iter().find_map(|noun| rest.strip_prefix(noun))?;
        let rest = rest.strip_prefix(char::is_whitespace)?;
        let plain = nearby(rest).split([';', '\'', '$']).next().unwrap_or_default();
        let secret = plain.find("password").map_or(plain.len(), |word| word + "password".len());
        let secret = rest[secret..].trim_start();
        (!secret.is_empty() && !secret.starts_with(';')).then(|| text.len() - secret.len())
    };
    ["create", "alter"].into_iter().filter_map(|verb| text.match_indices(verb).find_map(secret)).min()
}

/// As much as a URL or a role's options can be, so that a search from each of many places takes linear time.
fn nearby(text: &str) -> &str {
    &text[..text.floor_char_boundary(2048)]
}

/// The value in `name 'value'`, `'name' = 'value'`, `name TO value`, `name=value` or `CREDENTIAL (…)`.
fn named_value(text: &str) -> Option<usize> {
    let value = |(at, name): (usize, &str)| {
        let rest = &text[at + name.len()..];
        let is_closed = rest.starts_with(['\'', '"']) && !rest[1..].starts_with(char::is_alphanumeric);
        let rest = rest[usize::from(is_closed)..].trim_start();
        let assigned = ["=>", "=", "to ", ":"].into_iter().find_map(|sign| rest.strip_prefix(sign));
        let is_value = ["'", "e'", "$"].iter().any(|start| rest.starts_with(start))
            || (name.starts_with("credential") && rest.starts_with('('));
        let value = assigned.filter(|_| !rest.starts_with("::")).or(is_value.then_some(rest))?;
        Some(text.len() - value.trim_start().len())
    };
    NAMES.split(' ').filter_map(|name| text.match_indices(name).find_map(value)).min()
}

/// A URL that has a password or a signature.
fn in_url(text: &str) -> Option<usize> {
    text.match_indices("://").map(|(at, mark)| at + mark.len()).find(|&start| {
        let url = nearby(&text[start..]).split(['\'', '"', ' ']).next().unwrap_or_default();
        let has_password = url.split_once('@').is_some_and(|(user, _)| user.contains(':'));
        has_password || ["sig=", "signature=", "token="].iter().any(|name| url.contains(name))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_cut_off_however_it_is_spelled() {
        for text in [
            "CREATE ROLE a LOGIN PASSWORD 'hunter2'",
            "alter user a with encrypted password $x$hunter2$x$",
            "CREATE ROLE a PASSWORD hunter2",
            "CREATE ROLE a PASSWORD \"hunter2\"",
            "CREATE ROLE a PASWORD 'hunter2'",
            "CRATE ROLE a PASSWORD /* x */ E'hunter2'",
            "SELECT 'host=db password=hunter2'",
            "SET app.api_key TO hunter2",
            "COPY INTO t FROM 's3://b/x' WITH (CREDENTIAL (AWS_KEY = 'hunter2'))",
            "CREATE TABLE t USING CSV OPTIONS ('aws_secret_access_key' 'hunter2')",
            "CREATE TABLE t USING CSV OPTIONS (secret'hunter2')",
            "SELECT '{\"client_secret\": \"hunter2\"}'",
            "SELECT * FROM read_csv('s3://AKIA:a/hunter2@bucket/x')",
            "SELECT * FROM read_csv('https://a.example/x?sv=1&sig=hunter2')",
        ] {
            let shown = show(text);
            assert!(shown.had_secret && shown.text.ends_with(HIDDEN) && !shown.text.contains("hunter"), "{text}");
        }
    }

    #[test]
    fn other_text_is_left_alone() {
        for text in [
            "SELECT rolpassword FROM pg_authid",
            "CREATE ROLE a LOGIN; SELECT 'é'",
            "CREATE TABLE users (password text)",
            "SELECT 'top secret', 'secret'::text FROM secrets WHERE token = 'a' AND customer_key = '1'",
            "SELECT * FROM delta_scan('abfss://box@account/t') WHERE url = 'https://a.example/?q=1'",
        ] {
            assert_eq!(show(text).text, text);
        }
    }
}
