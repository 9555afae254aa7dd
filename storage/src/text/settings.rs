//! The options of a statement that reads plain files. Each part takes its own, and one that is left is an error.

use tarn_types::{Error, FileOptions, Result, SqlState};

pub(crate) struct Settings(Vec<(String, String)>);

impl Settings {
    pub fn new(options: &FileOptions) -> Self {
        Self(options.settings.clone())
    }

    /// The values under any of an option's `names`, in whatever case and with or without underscores.
    pub fn list(&mut self, names: &[&str]) -> Option<Vec<String>> {
        let names: Vec<String> = names.iter().map(|name| FileOptions::plain_name(name)).collect();
        let own = self.0.extract_if(.., |(name, _)| names.contains(&FileOptions::plain_name(name)));
        Some(own.map(|(_, value)| value).collect::<Vec<_>>()).filter(|values| !values.is_empty())
    }

    pub fn text(&mut self, names: &[&str]) -> Result<Option<String>> {
        let mut values = self.list(names).unwrap_or_default();
        if values.len() > 1 {
            return Err(Error::new(SqlState::SYNTAX_ERROR, format!("option \"{}\" takes only one value", names[0])));
        }
        Ok(values.pop())
    }

    /// `expected` completes "It takes …" for a value that `parse` refuses.
    pub fn parsed<T>(
        &mut self,
        names: &[&str],
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(text) = self.text(names)? else { return Ok(None) };
        parse(&text).map(Some).ok_or_else(|| {
            let message = format!("invalid value for option \"{}\": \"{text}\"", names[0]);
            Error::new(SqlState::INVALID_PARAMETER_VALUE, message).hint(format!("It takes {expected}."))
        })
    }

    pub fn flag(&mut self, names: &[&str]) -> Result<Option<bool>> {
        self.parsed(names, "true or false", parse_flag)
    }

    /// Takes an option of another engine, if it asks for one of the things that Tarn does anyway.
    pub fn require(&mut self, names: &[&str], allowed: &[&str], hint: &str) -> Result<()> {
        let Some(text) = self.text(names)? else { return Ok(()) };
        let is_same = |own: &&str| {
            own.eq_ignore_ascii_case(&text) || parse_flag(own).is_some_and(|own| parse_flag(&text) == Some(own))
        };
        if allowed.iter().any(is_same) {
            return Ok(());
        }
        Err(Error::unsupported(format_args!("the option {} => '{text}'", names[0])).hint(hint))
    }

    pub fn finish(self, format: &str) -> Result<()> {
        let Some((name, _)) = self.0.first() else { return Ok(()) };
        Err(Error::new(
            SqlState::INVALID_PARAMETER_VALUE,
            format!("option \"{name}\" not recognized for {format} files"),
        ))
    }
}

pub(crate) fn parse_flag(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "t" | "on" | "yes" | "1" => Some(true),
        "false" | "f" | "off" | "no" | "0" => Some(false),
        _ => None,
    }
}
