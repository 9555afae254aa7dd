//! Starts a COPY. Its data then passes between the wire and [`crate::copy`].

use tarn_planner::copy::{CopyStatement, Direction};
use tarn_planner::ddl::{Name, quote};
use tarn_planner::{Content, Identifier};
use tarn_types::{Error, Result, SqlState};

use super::ddl::step::{no_column, own_query};
use super::query::Planner;
use super::{Outcome, Rows, dml, execute_boxed, export};
use crate::copy::{Decoder, Encoder};
use crate::session::Session;

pub async fn start(session: &mut Session, statement: &CopyStatement) -> Result<Outcome> {
    let CopyStatement { direction, options, file } = statement;
    let rows = match direction {
        Direction::In(change) => {
            let load = dml::Load::plan(session, change).await?;
            let (zone, now) = (session.options().time_zone.clone(), session.transaction().start);
            let decoder = Decoder::new(load.input(), options.clone(), zone, now)?;
            return Ok(Outcome::CopyIn(Box::new(load), Box::new(decoder)));
        }
        Direction::TableOut(name, columns) => table_rows(session, name, columns).await?,
        Direction::QueryOut(statement) => match execute_boxed(session, statement, Vec::new()).await? {
            Outcome::Rows(rows) => rows,
            _ => return Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, "COPY query must have a RETURNING clause")),
        },
    };
    if let Some(file) = file {
        return export::execute(session, rows, file, options).await;
    }
    let encoder = Encoder::new(options.clone(), rows.fields())?;
    Ok(Outcome::CopyOut(rows, Box::new(encoder)))
}

async fn table_rows(session: &mut Session, name: &Name, columns: &[Identifier]) -> Result<Rows> {
    let relation = Planner::new(session).relation(name.clone()).await?;
    let Content::Table(table) = &relation.content else {
        let error = Error::new(SqlState::WRONG_OBJECT_TYPE, format!("cannot copy from view \"{}\"", relation.name));
        return Err(error.hint("Try the COPY (SELECT ...) TO variant."));
    };
    let names: Vec<_> = table.fields.iter().map(|field| field.name.as_str()).collect();
    let mut listed = Vec::new();
    for column in columns {
        let quoted = quote(names[column.position(&names).ok_or_else(|| no_column(&table.name, column))?]);
        if listed.contains(&quoted) {
            let message = format!("column \"{}\" specified more than once", column.name);
            return Err(Error::new(SqlState::DUPLICATE_COLUMN, message));
        }
        listed.push(quoted);
    }
    let list = if listed.is_empty() { "*".to_owned() } else { listed.join(", ") };
    let query = own_query(format!("SELECT {list} FROM {}.{}", quote(&relation.schema), quote(&relation.name))).await?;
    Planner::new(session).start(query, Vec::new()).await.map_err(Error::without_position)
}
