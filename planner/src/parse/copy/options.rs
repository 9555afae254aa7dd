//! Checks the options of a COPY against each other, as PostgreSQL does.

use tarn_types::{Error, Result, SqlState};

use crate::Identifier;
use crate::copy::{Chosen, File, Format, Header, Options, Verbosity};

/// The formats and directions that allow an option.
#[derive(Clone, Copy, PartialEq)]
enum Only {
    NotBinary,
    /// PostgreSQL's own formats.
    Classic,
    Csv,
    In,
    Out,
    File,
}

const OPTIONS: [(&str, &[Only]); 18] = [
    ("format", &[]),
    ("encoding", &[]),
    ("log_verbosity", &[]),
    ("header", &[Only::Classic]),
    ("freeze", &[]),
    ("delimiter", &[Only::NotBinary, Only::Classic]),
    ("null", &[Only::NotBinary, Only::Classic]),
    ("default", &[Only::NotBinary, Only::In]),
    ("quote", &[Only::Csv]),
    ("escape", &[Only::Csv]),
    ("force_quote", &[Only::Csv, Only::Out]),
    ("force_not_null", &[Only::Csv, Only::In]),
    ("force_null", &[Only::Csv, Only::In]),
    ("on_error", &[Only::In]),
    ("reject_limit", &[]),
    ("compression", &[Only::File, Only::Out]),
    ("partition_by", &[Only::File, Only::Out]),
    ("append", &[Only::File, Only::Out]),
];

const FORMATS: [(&str, Format); 5] = [
    ("text", Format::Text),
    ("csv", Format::Csv),
    ("binary", Format::Binary),
    ("json", Format::Json),
    ("parquet", Format::Parquet),
];

/// An option as it is written.
pub(super) struct Setting {
    pub name: String,
    pub argument: Argument,
    pub position: usize,
}

pub(super) enum Argument {
    Absent,
    Word(String),
    Columns(Chosen),
}

impl Setting {
    pub fn word(name: &str, word: &str, position: usize) -> Self {
        Self { name: name.to_owned(), argument: Argument::Word(word.to_owned()), position }
    }

    fn text(&self) -> Result<&str> {
        match &self.argument {
            Argument::Word(word) => Ok(word),
            _ => Err(Error::new(SqlState::SYNTAX_ERROR, format!("{} requires a parameter", self.name))),
        }
    }

    fn is(&self, word: &str) -> bool {
        self.text().is_ok_and(|text| text.eq_ignore_ascii_case(word))
    }

    fn flag(&self) -> Result<bool> {
        match self.argument {
            Argument::Absent => Ok(true),
            _ if ["true", "on", "1"].iter().any(|word| self.is(word)) => Ok(true),
            _ if ["false", "off", "0"].iter().any(|word| self.is(word)) => Ok(false),
            _ => Err(Error::new(SqlState::SYNTAX_ERROR, format!("{} requires a Boolean value", self.name))),
        }
    }

    fn choice<T: Copy>(&self, label: &str, choices: &[(&str, T)]) -> Result<T> {
        let text = self.text()?;
        let found = choices.iter().find(|(word, _)| self.is(word)).map(|(_, choice)| *choice);
        found.ok_or_else(|| invalid(format!("COPY {label} \"{text}\" not recognized")).at(self.position))
    }

    fn byte(&self) -> Result<u8> {
        let &[byte] = self.text()?.as_bytes() else {
            return Err(refused(format!("COPY {} must be a single one-byte character", self.name)));
        };
        Ok(byte)
    }

    fn columns(&self) -> Result<Chosen> {
        let Argument::Columns(columns) = &self.argument else {
            let message = format!("argument to option \"{}\" must be a list of column names", self.name);
            return Err(invalid(message).at(self.position));
        };
        Ok(columns.clone())
    }

    /// One column needs no brackets.
    fn named_columns(&self) -> Result<Vec<Identifier>> {
        match &self.argument {
            Argument::Columns(Chosen::Named(columns)) => Ok(columns.clone()),
            _ => Ok(vec![Identifier { name: self.text()?.to_owned(), quoted: false }]),
        }
    }

    fn check_allowed(&self, format: Format, is_in: bool, has_file: bool) -> Result<()> {
        let known = OPTIONS.iter().find(|(name, _)| *name == self.name);
        let Some((_, limits)) = known.filter(|(_, limits)| has_file || !limits.contains(&Only::File)) else {
            let message = format!("option \"{}\" not recognized", self.name);
            return Err(Error::new(SqlState::SYNTAX_ERROR, message).at(self.position));
        };
        let name = self.name.to_uppercase();
        limits.iter().try_for_each(|limit| match limit {
            Only::NotBinary if format == Format::Binary => {
                Err(Error::new(SqlState::SYNTAX_ERROR, format!("cannot specify {name} in BINARY mode")))
            }
            Only::Classic if matches!(format, Format::Json | Format::Parquet) => {
                Err(refused(format!("COPY {name} requires text or CSV mode")))
            }
            Only::Csv if format != Format::Csv => Err(refused(format!("COPY {name} requires CSV mode"))),
            Only::In if !is_in && name == "DEFAULT" => Err(refused("COPY DEFAULT cannot be used with COPY TO")),
            Only::In if !is_in => Err(invalid(format!("COPY {name} cannot be used with COPY TO"))),
            Only::Out if is_in => Err(refused(format!("COPY {name} cannot be used with COPY FROM"))),
            _ => Ok(()),
        })
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
}

fn refused(message: impl Into<String>) -> Error {
    Error::new(SqlState::FEATURE_NOT_SUPPORTED, message)
}

/// `location` is that of the file, unless the data passes through the client.
pub(super) fn check(
    mut settings: Vec<Setting>,
    location: Option<String>,
    is_in: bool,
    lists_columns: bool,
) -> Result<(Options, Option<File>)> {
    let Some(location) = location else { return Ok((options(&settings, is_in, false, lists_columns)?, None)) };
    let get = |name: &str| settings.iter().find(|setting| setting.name == name);
    let partition_by = get("partition_by").map_or(Ok(Vec::new()), Setting::named_columns)?;
    let file = File {
        is_folder: !is_in && (location.ends_with('/') || !partition_by.is_empty()),
        appends: get("append").map_or(Ok(false), Setting::flag)?,
        compression: get("compression").map(Setting::text).transpose()?.map(str::to_lowercase),
        location,
        partition_by,
    };
    if file.appends && !file.is_folder {
        return Err(invalid("COPY APPEND requires a folder").hint("End the path with a slash."));
    }
    if let Some(format) = implied_format(&file).filter(|_| get("format").is_none()) {
        // A first line that is no header must not be dropped as one.
        let header = Setting::word("header", if is_in { "match" } else { "true" }, 0);
        let header = Some(header).filter(|_| format == "csv" && get("header").is_none());
        settings.extend(header.into_iter().chain([Setting::word("format", format, 0)]));
    }
    Ok((options(&settings, is_in, true, lists_columns)?, Some(file)))
}

/// The format of a file for which PostgreSQL's default, text, cannot be meant.
fn implied_format(file: &File) -> Option<&'static str> {
    let name = file.location.to_lowercase();
    let name = [".gz", ".zst"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(&name);
    match name.rsplit_once('.').map(|(_, extension)| extension) {
        Some("csv") => Some("csv"),
        Some("json" | "jsonl" | "ndjson") => Some("json"),
        Some("parquet") => Some("parquet"),
        _ => file.is_folder.then_some("parquet"),
    }
}

fn options(settings: &[Setting], is_in: bool, has_file: bool, lists_columns: bool) -> Result<Options> {
    let get = |name: &str| settings.iter().find(|setting| setting.name == name);
    let formats = if has_file { &FORMATS[..] } else { &FORMATS[..3] };
    let format = get("format").map_or(Ok(Format::Text), |it| it.choice("format", formats))?;
    if is_in && matches!(format, Format::Json | Format::Parquet) {
        return Err(Error::unsupported("COPY FROM a JSON or Parquet file").hint("Use COPY INTO."));
    }
    for (index, setting) in settings.iter().enumerate() {
        if settings[..index].iter().any(|earlier| earlier.name == setting.name) {
            return Err(Error::new(SqlState::SYNTAX_ERROR, "conflicting or redundant options").at(setting.position));
        }
        setting.check_allowed(format, is_in, has_file)?;
    }
    // Rows in a lake are never vacuumed for their age, so all are as good as frozen.
    if get("freeze").map_or(Ok(false), Setting::flag)? && !is_in {
        return Err(invalid("COPY FREEZE cannot be used with COPY TO"));
    }
    if let Some(encoding) = get("encoding").map(Setting::text).transpose()? {
        let name = encoding.to_ascii_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        if !["utf8", "unicode", "sqlascii"].contains(&name.as_str()) {
            return Err(Error::unsupported(format_args!("COPY in the encoding \"{encoding}\"")).hint("Use UTF8."));
        }
    }
    let is_csv = format == Format::Csv;
    let quote = get("quote").map_or(Ok(b'"'), Setting::byte)?;
    let chosen = |name| get(name).map_or(Ok(Chosen::Named(Vec::new())), Setting::columns);
    let verbosities = [("silent", Verbosity::Silent), ("default", Verbosity::Default), ("verbose", Verbosity::Verbose)];
    let options = Options {
        format,
        delimiter: get("delimiter").map_or(Ok(if is_csv { b',' } else { b'\t' }), Setting::byte)?,
        quote,
        escape: get("escape").map_or(Ok(quote), Setting::byte)?,
        null: get("null").map_or(Ok(if is_csv { "" } else { "\\N" }), Setting::text)?.to_owned(),
        default: get("default").map(Setting::text).transpose()?.map(str::to_owned),
        header: get("header").map_or(Ok(Header::Absent), |it| header(it, format, is_in))?,
        force_quote: chosen("force_quote")?,
        force_not_null: chosen("force_not_null")?,
        force_null: chosen("force_null")?,
        lists_columns,
        reject_limit: reject_limit(get("on_error"), get("reject_limit"), format)?,
        verbosity: get("log_verbosity")
            .map_or(Ok(Verbosity::Default), |it| it.choice("LOG_VERBOSITY", &verbosities))?,
    };
    check_unambiguous(&options).map(|()| options)
}

fn header(setting: &Setting, format: Format, is_in: bool) -> Result<Header> {
    let is_match = setting.is("match");
    match is_match || setting.flag()? {
        false => Ok(Header::Absent),
        _ if is_match && !is_in => Err(refused("cannot use \"match\" with HEADER in COPY TO")),
        _ if format == Format::Binary => Err(refused("cannot specify HEADER in BINARY mode")),
        _ => Ok(if is_match { Header::Match } else { Header::Present }),
    }
}

fn reject_limit(on_error: Option<&Setting>, limit: Option<&Setting>, format: Format) -> Result<Option<u64>> {
    let ignores = on_error.map_or(Ok(false), |it| it.choice("ON_ERROR", &[("stop", false), ("ignore", true)]))?;
    if ignores && format == Format::Binary {
        return Err(Error::new(SqlState::SYNTAX_ERROR, "only ON_ERROR STOP is allowed in BINARY mode"));
    }
    let Some(limit) = limit else { return Ok(ignores.then_some(u64::MAX)) };
    match limit.text()?.parse::<i64>() {
        Err(_) => Err(Error::new(SqlState::SYNTAX_ERROR, "reject_limit requires a numeric value")),
        Ok(limit @ ..=0) => Err(invalid(format!("REJECT_LIMIT ({limit}) must be greater than zero"))),
        Ok(_) if !ignores => Err(invalid("COPY REJECT_LIMIT requires ON_ERROR to be set to IGNORE")),
        Ok(limit) => Ok(Some(limit.unsigned_abs())),
    }
}

/// Refuses characters and markers that could be mistaken for one another.
fn check_unambiguous(options: &Options) -> Result<()> {
    let &Options { format, delimiter, quote, .. } = options;
    let is_csv = format == Format::Csv;
    if matches!(delimiter, b'\n' | b'\r') {
        return Err(invalid("COPY delimiter cannot be newline or carriage return"));
    }
    if !is_csv && matches!(delimiter, b'\\' | b'.' | b'a'..=b'z' | b'0'..=b'9') {
        return Err(invalid(format!("COPY delimiter cannot be \"{}\"", char::from(delimiter))));
    }
    if is_csv && delimiter == quote {
        return Err(invalid("COPY delimiter and quote must be different"));
    }
    for (name, marker) in [("NULL", Some(&options.null)), ("DEFAULT", options.default.as_ref())] {
        let Some(marker) = marker else { continue };
        if marker.contains(['\n', '\r']) {
            let name = name.to_lowercase();
            return Err(invalid(format!("COPY {name} representation cannot use newline or carriage return")));
        }
        let character = match marker.as_bytes() {
            bytes if bytes.contains(&delimiter) => "COPY delimiter",
            bytes if is_csv && bytes.contains(&quote) => "CSV quote",
            _ => continue,
        };
        let message = format!("{character} character must not appear in the {name} specification");
        return Err(if name == "NULL" { invalid(message) } else { refused(message) });
    }
    if options.default.as_ref() == Some(&options.null) {
        return Err(refused("NULL specification and DEFAULT specification cannot be the same"));
    }
    Ok(())
}
