//! The extended query protocol: prepared statements and portals.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, Close, CloseComplete, Describe, Execute, Parse, ParseComplete,
};
use pgwire::messages::response::EmptyQueryResponse;
use tarn_planner::cursor::CursorOptions;
use tarn_types::{Error, Result, SqlState, Type, Value, Zone, binary, text};

use super::handler::Handler;
use super::protocol_violation;
use crate::monitor::Text;
use crate::session::{Portal, Progress};
use crate::statement::{self, Call, Cursor, Format, Formats, Prepared};

impl Handler<'_> {
    pub async fn parse(&mut self, message: Parse) -> Result<()> {
        let (name, sql): (_, Arc<str>) = (message.name.unwrap_or_default(), message.query.into());
        if name.is_empty() {
            self.session.backend.prepared.lock().remove("");
        }
        self.work_on(&sql);
        let declared = message.type_oids.into_iter().map(parameter_type).collect::<Result<_>>()?;
        let prepared = Prepared::parse(&mut self.session, sql, declared).await?;
        self.session.share_view(prepared.statement.is_some());
        self.session.add_prepared(name, prepared)?;
        self.writer.send(ParseComplete::new());
        Ok(())
    }

    pub fn bind(&mut self, message: Bind) -> Result<()> {
        let statement_name = message.statement_name.unwrap_or_default();
        let prepared = self.session.prepared_statement(&statement_name)?.as_of_now(&self.session);
        self.sql = Some(Arc::clone(&prepared.sql));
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
        let formats = self::formats(&message.parameter_format_codes, wanted, "parameter")?;
        let zone = &self.session.options().time_zone;
        let values = prepared.parameters.iter().zip(message.parameters).enumerate().map(|(index, (ty, bytes))| {
            let value = parameter(ty, bytes, formats.get(index), zone);
            Ok((ty.clone(), value.map_err(|error| error.context(format!("portal parameter ${}", index + 1)))?))
        });
        let values = values.collect::<Result<_>>()?;
        let formats = match &prepared.heading {
            Some(heading) => self::formats(&message.result_column_format_codes, heading.fields.len(), "result")?,
            None => Formats::default(),
        };
        let (name, created) = (message.portal_name.unwrap_or_default(), self.session.request_start);
        let (options, progress) = (CursorOptions::default(), Mutex::new(Some(Progress::Bound(values))));
        self.session.open_portal(Portal { name, prepared, formats, options, created, progress })?;
        self.writer.send(BindComplete::new());
        Ok(())
    }

    pub fn describe(&mut self, message: Describe) -> Result<()> {
        let name = message.name.unwrap_or_default();
        match message.target_type {
            b'S' => {
                let prepared = self.session.prepared_statement(&name)?.as_of_now(&self.session);
                self.check_describable(&prepared)?;
                self.writer.send(ParameterDescription::new(prepared.parameters.iter().map(Type::oid).collect()));
                self.describe_rows(&prepared, &Formats::default())
            }
            b'P' => {
                let portal = self.portal(&name)?;
                self.check_describable(&portal.prepared)?;
                self.describe_rows(&portal.prepared, &portal.formats)
            }
            other => Err(protocol_violation(format!("invalid DESCRIBE message subtype {other}"))),
        }
    }

    /// Some clients describe every statement, so a failed transaction refuses only those with rows.
    fn check_describable(&self, prepared: &Prepared) -> Result<()> {
        let statement = prepared.statement.as_ref().filter(|_| prepared.heading.is_some());
        statement.map_or(Ok(()), |statement| statement::check_allowed(&self.session, statement))
    }

    fn describe_rows(&mut self, prepared: &Prepared, formats: &Formats) -> Result<()> {
        match &prepared.heading {
            Some(heading) => self.writer.row_description(heading, formats)?,
            None => self.writer.send(NoData::new()),
        }
        Ok(())
    }

    pub async fn execute(&mut self, message: Execute, is_last: bool) -> Result<()> {
        let portal = self.portal(&message.name.unwrap_or_default())?;
        let Prepared { sql, statement, heading, .. } = &*portal.prepared;
        self.work_on(sql);
        let Some(statement) = statement else {
            self.writer.send(EmptyQueryResponse::new());
            return Ok(());
        };
        statement::check_allowed(&self.session, statement)?;
        let limit = if message.max_rows > 0 { message.max_rows.into() } else { i64::MAX };
        let mut cursor = match portal.take()? {
            Progress::Open(mut cursor) => {
                self.session.running = cursor.running.take();
                cursor
            }
            Progress::Bound(parameters) => {
                self.session.begin_statement(Text::whole(sql), Some(statement));
                let call = Call { statement, parameters, is_last, described: heading.as_ref() };
                match self.start(call, false).await? {
                    None => return Ok(()),
                    Some(rows) if limit == i64::MAX => Cursor::new(rows),
                    Some(rows) => statement::open_in_pieces(&mut self.session, rows).await?,
                }
            }
        };
        self.send_rows(&mut cursor, &portal.formats, limit, is_last).await?;
        cursor.running = self.session.running.take();
        portal.suspend(cursor);
        Ok(())
    }

    pub fn close(&mut self, message: Close) -> Result<()> {
        let name = message.name.unwrap_or_default();
        match message.target_type {
            b'S' => drop(self.session.backend.prepared.lock().remove(&name)),
            b'P' => _ = self.session.backend.portals.close(&name),
            other => return Err(protocol_violation(format!("invalid CLOSE message subtype {other}"))),
        }
        self.writer.send(CloseComplete::new());
        Ok(())
    }

    fn portal(&self, name: &str) -> Result<Arc<Portal>> {
        let missing = || Error::new(SqlState::INVALID_CURSOR_NAME, format!("portal \"{name}\" does not exist"));
        self.session.backend.portals.get(name).ok_or_else(missing)
    }
}

fn formats(codes: &[i16], values: usize, kind: &str) -> Result<Formats> {
    if codes.len() > 1 && codes.len() != values {
        let given = codes.len();
        return Err(protocol_violation(format!("bind message has {given} {kind} formats but {values} values")));
    }
    let format = |code: &i16| match code {
        0 => Ok(Format::Text),
        1 => Ok(Format::Binary),
        _ => Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("unsupported format code: {code}"))),
    };
    codes.iter().map(format).collect::<Result<_>>().map(Formats)
}

/// OID 0 leaves the type to be inferred.
fn parameter_type(oid: u32) -> Result<Type> {
    let known = if oid == 0 { Some(Type::Unknown) } else { Type::from_oid(oid) };
    known.ok_or_else(|| Error::unsupported(format_args!("a parameter of the type with OID {oid}")))
}

fn parameter(ty: &Type, bytes: Option<Bytes>, format: Format, zone: &Zone) -> Result<Value> {
    match (bytes, format) {
        (None, _) => Ok(Value::Null),
        (Some(bytes), Format::Text) => text::parse(ty, text::from_utf8(&bytes)?, zone),
        (Some(bytes), Format::Binary) => binary::parse(ty, &bytes),
    }
}
