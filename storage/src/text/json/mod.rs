//! JSON files: values one after another, on lines of their own or not, or the elements of one array.
//!
//! Each value is a row, and each key of the objects a column. Every value's syntax is checked, but only those of the
//! columns that a scan wants are converted.

mod infer;
mod parser;
mod rows;
mod values;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tarn_types::jsonb::{Kind, scan_value};
use tarn_types::{Error, Result};

use self::infer::Seen;
use self::parser::JsonParser;
use self::rows::{Framing, Rows};
use super::columns::{MAX_COLUMNS, too_many_columns};
use super::format::{Detected, Format, Found, Layout, Parser, Request, Sampling};
use super::{Chunk, Settings, Window};

/// The name of the one column, where rows are not taken apart.
const WHOLE: &str = "value";

pub(super) struct Json {
    is_array: Option<bool>,
    has_records: Option<bool>,
}

struct JsonLayout {
    framing: Framing,
    start: usize,
    /// The key of each detected column, or `None` if each row is one value.
    keys: Option<Vec<String>>,
}

impl Json {
    pub fn new(mut settings: Settings) -> Result<Self> {
        let is_array = settings.parsed(&["format"], "auto, array or newline_delimited", |name| {
            match name.to_lowercase().as_str() {
                "auto" => Some(None),
                "array" => Some(Some(true)),
                "newline_delimited" | "nd" | "unstructured" => Some(Some(false)),
                _ => None,
            }
        })?;
        let has_records = settings.flag(&["records"])?;
        // Spark must be told that a value may span lines. Here any may.
        settings.flag(&["multiLine"])?;
        settings.finish("JSON")?;
        Ok(Self { is_array: is_array.flatten(), has_records })
    }

    /// How the file that begins with `text` is framed, and where its rows start.
    fn framing(&self, text: &[u8]) -> Result<(Framing, usize)> {
        const LINES_SEEN: usize = 100;
        let head = text.trim_ascii_start();
        let stands_alone = || {
            let head = String::from_utf8_lossy(head);
            !scan_value(&head, |_, _| {}).is_ok_and(|end| head[end..].trim_ascii_start().starts_with(['[', '{']))
        };
        match head.first() {
            Some(b'[') if self.is_array.unwrap_or_else(stands_alone) => {
                return Ok((Framing::Array, text.len() - head.len() + 1));
            }
            Some(_) if self.is_array == Some(true) => {
                return Err(rows::malformed("The file does not begin with \"[\"."));
            }
            _ => {}
        }
        let lines = head.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end).filter(|line| !line.is_empty());
        let is_object: Vec<bool> = lines.take(LINES_SEEN).map(|line| matches!(line, [b'{', .., b'}'])).collect();
        let has_lines = 2 * is_object.iter().filter(|&&is_object| is_object).count() >= is_object.len();
        Ok((if has_lines { Framing::Lines } else { Framing::Stream }, 0))
    }
}

/// What the rows that have been looked at hold.
#[derive(Default)]
struct Sample {
    /// In the order in which they first appear.
    keys: Vec<(String, Seen)>,
    places: FxHashMap<String, usize>,
    /// The rows themselves.
    whole: Seen,
    objects: u64,
    rows: u64,
    first_fault: Option<Error>,
}

impl Sample {
    fn add(&mut self, chunk: &Chunk, framing: Framing, takes_keys: bool) -> Result<()> {
        let (text, mut members) = (rows::text_of(chunk)?, Vec::new());
        let mut rows = Rows::new(chunk, framing);
        while let Some(row) = rows.next(text, &mut members)? {
            let row = match row {
                Ok(row) => row,
                Err(bad) => {
                    self.first_fault.get_or_insert_with(|| bad.reason.context(format!("line {}", bad.line)));
                    continue;
                }
            };
            self.rows += u64::from(row.kind() != Kind::Null);
            self.objects += u64::from(row.kind() == Kind::Object);
            self.whole.add(row);
            let mut next = 0;
            for (key, value) in members.iter().filter(|_| takes_keys) {
                // The scan reports a key that text cannot hold.
                let Ok(key) = key.unquoted() else { continue };
                if self.keys.get(next).is_none_or(|(expected, _)| *expected != key) {
                    next = self.place(&key)?;
                }
                self.keys[next].1.add(*value);
                next += 1;
            }
        }
        Ok(())
    }

    fn place(&mut self, key: &str) -> Result<usize> {
        if let Some(&place) = self.places.get(key) {
            return Ok(place);
        }
        if self.keys.len() == MAX_COLUMNS {
            return Err(too_many_columns().hint("With records => false, each object is one value of type jsonb."));
        }
        self.places.insert(key.to_owned(), self.keys.len());
        self.keys.push((key.to_owned(), Seen::default()));
        Ok(self.keys.len() - 1)
    }

    /// A column must have a name, and a key need not.
    fn column_name(&self, key: &str) -> String {
        let mut name = if key.is_empty() { "unnamed" } else { key }.to_owned();
        while key.is_empty() && self.places.contains_key(&name) {
            name.push('_');
        }
        name
    }
}

impl Format for Json {
    fn detect(&self, window: &mut Window, sampling: &Sampling) -> Result<Detected> {
        let (framing, start) = self.framing(window.text())?;
        window.skip(start)?;
        let (mut sample, mut bytes) = (Sample::default(), 0);
        while (bytes == 0 || sample.rows < sampling.rows.max(1))
            && let Some(chunk) = window.next_chunk(&|text| framing.cut(text))?
        {
            sample.add(&chunk, framing, self.has_records != Some(false))?;
            bytes += chunk.len;
        }
        if let Some(fault) = sample.first_fault.take().filter(|_| sample.rows == 0) {
            return Err(fault);
        }
        let has_records = self.has_records.unwrap_or(sample.objects > 0 || sample.rows == 0);
        let found = |name: String, seen: &Seen| Found { name, ty: seen.ty(), note: None };
        let columns = match has_records {
            true => sample.keys.iter().map(|(key, seen)| found(sample.column_name(key), seen)).collect(),
            false => vec![found(WHOLE.to_owned(), &sample.whole)],
        };
        let format = if framing == Framing::Array { "array" } else { "newline_delimited" };
        Ok(Detected {
            columns,
            has_names: has_records,
            row_bytes: bytes as f64 / sample.rows.max(1) as f64,
            description: format!(
                "format => '{format}', records => {has_records}, encoding => '{}'",
                window.encoding_name()
            ),
            layout: Arc::new(JsonLayout {
                framing,
                start,
                keys: has_records.then(|| sample.keys.into_iter().map(|(key, _)| key).collect()),
            }),
        })
    }
}

impl Layout for JsonLayout {
    fn start(&self) -> usize {
        self.start
    }

    fn cut(&self, text: &[u8]) -> usize {
        self.framing.cut(text)
    }

    fn has_keys(&self) -> bool {
        self.keys.is_some()
    }

    fn parser(self: Arc<Self>, chunk: Chunk, request: &Arc<Request>) -> Result<Box<dyn Parser>> {
        Ok(Box::new(JsonParser::new(&self, &chunk, request)?))
    }
}
