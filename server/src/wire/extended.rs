//! The extended query protocol: prepared statements and portals.

use std::num::NonZeroUsize;
use std::sync::Arc;

use bytes::Bytes;
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, Close, CloseComplete, Describe, Execute, Parse, ParseComplete,
};
use pgwire::messages::response::EmptyQueryResponse;
use tarn_types::{Error, Result, SqlState, Type, Value, Zone, binary, text};

use super::cursor::{Cursor, Format, Formats};
use super::handler::Handler;
use super::writer::Writer;
use super::{protocol_violation, utf8};
use crate::statement::{self, Call, Prepared};

/// A prepared statement with its parameters, and how far it has run.
pub struct Portal {
    prepared: Arc<Prepared>,
    formats: Formats,
    progress: Progress,
}

enum Progress {
    Bound(Vec<(Type, Value)>),
    Sending(Cursor),
    /// The statement has run, and it had no rows to send.
    Done,
}

impl Handler<'_> {
    pub async fn parse(&mut self, message: Parse) -> Result<()> {
        let name = message.name.unwrap_or_default();
        if name.is_empty() {
            self.session.prepared.remove("");
        } else if self.session.prepared.contains_key(&name) {
            let message = format!("prepared statement \"{name}\" already exists");
            return Err(Error::new(SqlState::DUPLICATE_PREPARED_STATEMENT, message));
        }
        let sql = Arc::clone(self.sql.insert(message.query.into()));
        let declared = message.type_oids.into_iter().map(parameter_type).collect::<Result<_>>()?;
        let prepared = statement::prepare(&mut self.session, sql, declared).await?;
        self.session.prepared.insert(name, Arc::new(prepared));
        self.writer.send(ParseComplete::new());
        Ok(())
    }

    pub fn bind(&mut self, message: Bind) -> Result<()> {
        let statement_name = message.statement_name.unwrap_or_default();
        let prepared = self.session.prepared_statement(&statement_name)?;
        let (given, wanted) = (message.parameters.len(), prepared.parameters.len());
        if given != wanted {
            return Err(protocol_violation(format!(
                "bind message supplies {given} parameters, \
                 but prepared statement \"{statement_name}\" requires {wanted}"
            )));
        }
        if let Some(statement) = &prepared.statement {
            statement::check_allowed(&self.session, statement)?;
        }
        let name = message.portal_name.unwrap_or_default();
        if !name.is_empty() && self.portals.contains_key(&name) {
            return Err(Error::new(SqlState::DUPLICATE_CURSOR, format!("cursor \"{name}\" already exists")));
        }

        let formats = Formats::new(&message.parameter_format_codes, wanted, "parameter")?;
        let zone = &self.session.options().time_zone;
        let values = (prepared.parameters.iter().zip(message.parameters).enumerate())
            .map(|(index, (ty, bytes))| Ok((ty.clone(), parameter(ty, bytes, formats.get(index), zone)?)))
            .collect::<Result<_>>()?;
        let formats = match &prepared.fields {
            Some(fields) => Formats::new(&message.result_column_format_codes, fields.len(), "result")?,
            None => Formats::default(),
        };
        self.portals.insert(name, Portal { prepared, formats, progress: Progress::Bound(values) });
        self.writer.send(BindComplete::new());
        Ok(())
    }

    pub fn describe(&mut self, message: Describe) -> Result<()> {
        let name = message.name.unwrap_or_default();
        match message.target_type {
            b'S' => {
                let prepared = self.session.prepared_statement(&name)?;
                self.writer.send(ParameterDescription::new(prepared.parameters.iter().map(Type::oid).collect()));
                describe_rows(self.writer, &prepared, &Formats::default());
            }
            b'P' => {
                let portal = self.portals.get(&name).ok_or_else(|| no_portal(&name))?;
                describe_rows(self.writer, &portal.prepared, &portal.formats);
            }
            other => return Err(protocol_violation(format!("invalid DESCRIBE message subtype {other}"))),
        }
        Ok(())
    }

    pub async fn execute(&mut self, message: Execute, is_last: bool) -> Result<()> {
        let name = message.name.unwrap_or_default();
        // The portal is out of the map while it runs, so that dropping this future stops its query.
        let mut portal = self.portals.remove(&name).ok_or_else(|| no_portal(&name))?;
        self.sql = Some(Arc::clone(&portal.prepared.sql));
        match (&portal.prepared.statement, &mut portal.progress) {
            (None, _) => self.writer.send(EmptyQueryResponse::new()),
            (Some(statement), Progress::Bound(parameters)) => {
                let parameters = std::mem::take(parameters);
                let call = Call { statement, parameters, is_last, described: portal.prepared.fields.as_deref() };
                let cursor = self.start(call, portal.formats.clone()).await?;
                portal.progress = cursor.map_or(Progress::Done, Progress::Sending);
            }
            (_, Progress::Sending(_)) => {}
            (_, Progress::Done) => {
                let message = format!("portal \"{name}\" cannot be run");
                return Err(Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message));
            }
        }
        if let Progress::Sending(cursor) = &mut portal.progress {
            let limit = usize::try_from(message.max_rows).ok().and_then(NonZeroUsize::new);
            self.send_rows(cursor, limit, is_last).await?;
        }
        if self.session.has_transaction() {
            self.portals.insert(name, portal);
        }
        Ok(())
    }

    pub fn close(&mut self, message: Close) -> Result<()> {
        let name = message.name.unwrap_or_default();
        match message.target_type {
            b'S' => drop(self.session.prepared.remove(&name)),
            b'P' => drop(self.portals.remove(&name)),
            other => return Err(protocol_violation(format!("invalid CLOSE message subtype {other}"))),
        }
        self.writer.send(CloseComplete::new());
        Ok(())
    }
}

/// OID 0 leaves the type to be inferred.
fn parameter_type(oid: u32) -> Result<Type> {
    let known = if oid == 0 { Some(Type::Unknown) } else { Type::from_oid(oid) };
    known.ok_or_else(|| Error::unsupported(format_args!("a parameter of the type with OID {oid}")))
}

fn parameter(ty: &Type, bytes: Option<Bytes>, format: Format, zone: &Zone) -> Result<Value> {
    match (bytes, format) {
        (None, _) => Ok(Value::Null),
        (Some(bytes), Format::Text) => text::parse(ty, utf8(&bytes)?, zone),
        (Some(bytes), Format::Binary) => binary::parse(ty, &bytes),
    }
}

fn describe_rows(writer: &mut Writer, prepared: &Prepared, formats: &Formats) {
    match &prepared.fields {
        Some(fields) => writer.row_description(fields, formats),
        None => writer.send(NoData::new()),
    }
}

fn no_portal(name: &str) -> Error {
    Error::new(SqlState::INVALID_CURSOR_NAME, format!("portal \"{name}\" does not exist"))
}
