//! What a statement may say of CSV files. The rest is detected.

use tarn_types::{Error, Result, SqlState};

use super::scanner::ABSENT;
use crate::text::Settings;
use crate::text::values::ValueOptions;

pub(crate) struct Csv {
    pub(super) separator: Option<u8>,
    pub(super) quote: Option<u8>,
    pub(super) escape: Option<u8>,
    pub(super) comment: u8,
    /// The lines before the header, or before the first row.
    pub(super) skip: Option<usize>,
    /// The first has the names.
    pub(super) header_rows: Option<usize>,
    pub(super) footer_rows: Option<usize>,
    pub(super) skips_blank_rows: Option<bool>,
    pub(super) pads_rows: bool,
    /// Whether unquoted text loses the spaces before it, and those after it.
    pub(super) trims: [Option<bool>; 2],
    pub(super) values: ValueOptions,
}

/// A footer must lie within the last chunk of its file.
const MOST_FOOTER_ROWS: usize = 50;

impl Csv {
    pub fn new(mut settings: Settings) -> Result<Self> {
        let mut character = |names: &[&str]| {
            settings.parsed(names, "one ASCII character, or '' for none", |text| match text.as_bytes() {
                [] => Some(ABSENT),
                b"\\t" => Some(b'\t'),
                &[byte] if byte != b'\n' && byte != b'\r' => Some(byte),
                _ => None,
            })
        };
        let (separator, quote) = (character(&["sep", "delim", "delimiter", "separator"])?, character(&["quote"])?);
        let (escape, comment) = (character(&["escape"])?, character(&["comment"])?.unwrap_or(ABSENT));
        let is_taken = |byte: u8| byte != ABSENT && separator == Some(byte);
        if [quote.unwrap_or(b'"'), escape.unwrap_or(ABSENT), comment].into_iter().any(is_taken) || quote == Some(b' ') {
            let message = "the separator must differ from the quote, escape and comment characters";
            return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, message));
        }
        let mut count = |names: &[&str], most: usize| {
            settings
                .parsed(names, &format!("a number from 0 to {most}"), |text| text.parse().ok().filter(|n| *n <= most))
        };
        let (skip, footer_rows) = (count(&["skip", "skipRows"], 100_000)?, count(&["skip_footer"], MOST_FOOTER_ROWS)?);
        let header_rows = count(&["header_rows"], MOST_FOOTER_ROWS)?;
        let header = settings.flag(&["header"])?;
        if header.zip(header_rows).is_some_and(|(header, rows)| header != (rows > 0)) {
            return Err(Error::new(SqlState::SYNTAX_ERROR, "options \"header\" and \"header_rows\" conflict"));
        }
        let line_ends = ["\n", "\r", "\r\n", "\\n", "\\r", "\\r\\n"];
        settings.require(&["new_line", "lineSep"], &line_ends, "Lines end with LF, CR or both.")?;
        settings.require(&["multiLine"], &["true", "false"], "A value in quotes may always have line breaks.")?;
        settings.require(&["strict_mode"], &["true"], "COPY INTO can set bad rows aside.")?;
        let both = settings.flag(&["trim"])?;
        let trims = [settings.flag(&["ignoreLeadingWhiteSpace"])?, settings.flag(&["ignoreTrailingWhiteSpace"])?];
        let csv = Self {
            separator,
            quote,
            escape,
            comment,
            skip,
            header_rows: header_rows.or(header.map(usize::from)),
            footer_rows,
            skips_blank_rows: settings.flag(&["skip_blank_lines"])?,
            pads_rows: settings.flag(&["null_padding"])?.unwrap_or(false),
            trims: trims.map(|side| side.or(both)),
            values: ValueOptions::take(&mut settings)?,
        };
        settings.finish("CSV").map(|()| csv)
    }
}
