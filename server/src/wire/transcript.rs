//! The replies to one Query message, in the form in which the console's page gets them.

use bytes::Buf;
use pgwire::messages::PgWireBackendMessage as Reply;
use pgwire::messages::data::FieldDescription;
use pgwire::messages::response::TransactionStatus;
use serde::Serialize;
use tarn_types::{Error, Type};

use super::writer::report_fields;

/// The most rows that are kept of one statement.
pub const ROW_LIMIT: usize = 10_000;
/// About the most memory that the rows of all statements take.
const BYTE_LIMIT: usize = 32 << 20;

#[derive(Default, Serialize)]
pub struct Transcript {
    /// One for each statement that completed.
    results: Vec<Table>,
    notices: Vec<Notice>,
    pub error: Option<Box<Notice>>,
    /// How the session stands, unless it has ended.
    pub status: Option<&'static str>,
    #[serde(skip)]
    current: Table,
    #[serde(skip)]
    bytes: usize,
}

#[derive(Default, Serialize)]
struct Table {
    /// Absent if the statement gives no rows.
    columns: Option<Vec<Column>>,
    /// In PostgreSQL's text form, so that no number is rounded on its way to the screen.
    rows: Vec<Vec<Option<String>>>,
    /// Whether there were more rows.
    cut: bool,
    /// Absent if the statement was stopped at the limit.
    tag: Option<String>,
}

#[derive(Serialize)]
struct Column {
    name: String,
    r#type: String,
    #[serde(skip)]
    is_binary: bool,
}

/// An error, a warning or a notice.
#[derive(Default, Serialize)]
pub struct Notice {
    severity: String,
    code: String,
    message: String,
    detail: Option<String>,
    hint: Option<String>,
    context: Option<String>,
    /// In characters, from 1.
    position: Option<usize>,
}

impl Transcript {
    pub(super) fn add(&mut self, reply: Reply) {
        match reply {
            Reply::RowDescription(row) => self.current.columns = Some(row.fields.into_iter().map(column).collect()),
            Reply::DataRow(row) => self.add_row(row.data.len(), |columns| {
                let mut rest = &row.data[..];
                columns.iter().map(|column| take_value(&mut rest).map(|bytes| column.show(bytes))).collect()
            }),
            Reply::CopyOutResponse(copy) => {
                let line = Column { name: "line".to_owned(), r#type: "text".to_owned(), is_binary: copy.format != 0 };
                self.current.columns = Some(vec![line]);
            }
            Reply::CopyData(line) => self.add_row(line.data.len(), |columns| {
                columns.iter().map(|column| Some(column.show(&line.data))).collect()
            }),
            Reply::CommandComplete(complete) => self.complete(Some(complete.tag)),
            Reply::PortalSuspended(_) => self.complete(None),
            Reply::NoticeResponse(notice) => self.notices.push(Notice::from_fields(notice.fields)),
            Reply::ErrorResponse(error) => self.error = Some(Box::new(Notice::from_fields(error.fields))),
            Reply::ReadyForQuery(ready) => {
                self.status = Some(match ready.status {
                    TransactionStatus::Idle => "idle",
                    TransactionStatus::Transaction => "transaction",
                    TransactionStatus::Error => "failed",
                });
            }
            _ => {}
        }
    }

    fn add_row(&mut self, bytes: usize, values: impl FnOnce(&[Column]) -> Vec<Option<String>>) {
        let Table { columns, rows, cut, .. } = &mut self.current;
        let columns = columns.as_deref().unwrap_or_default();
        let bytes = self.bytes + bytes + (columns.len() + 1) * size_of::<String>();
        *cut |= rows.len() == ROW_LIMIT || bytes > BYTE_LIMIT;
        if !*cut {
            rows.push(values(columns));
            self.bytes = bytes;
        }
    }

    fn complete(&mut self, tag: Option<String>) {
        self.results.push(Table { tag, ..std::mem::take(&mut self.current) });
    }
}

fn column(field: FieldDescription) -> Column {
    let name_of_type = Type::from_oid(field.type_id).map_or_else(|| field.type_id.to_string(), |ty| ty.to_string());
    Column { name: field.name, r#type: name_of_type, is_binary: field.format_code != 0 }
}

impl Column {
    /// The values of a binary cursor or COPY are shown as `bytea`.
    fn show(&self, bytes: &[u8]) -> String {
        if self.is_binary {
            bytes.iter().fold("\\x".to_owned(), |text, byte| text + &format!("{byte:02x}"))
        } else {
            String::from_utf8_lossy(bytes).into_owned()
        }
    }
}

/// The next value of a DataRow, or `None` for NULL.
fn take_value<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::try_from(rest.get_i32()).ok()?;
    rest.split_off(..length)
}

impl Notice {
    pub(super) fn from_fields(fields: Vec<(u8, String)>) -> Self {
        let mut notice = Self::default();
        for (code, text) in fields {
            match code {
                b'V' => notice.severity = text,
                b'C' => notice.code = text,
                b'M' => notice.message = text,
                b'D' => notice.detail = Some(text),
                b'H' => notice.hint = Some(text),
                b'W' => notice.context = Some(text),
                b'P' => notice.position = text.parse().ok(),
                _ => {}
            }
        }
        notice
    }
}

impl From<Error> for Box<Notice> {
    fn from(error: Error) -> Self {
        Box::new(Notice::from_fields(report_fields("FATAL", &error, None)))
    }
}
