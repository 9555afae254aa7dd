//! Starts a COPY. Its data then passes between the wire, or a file, and [`crate::copy`].

use futures::{SinkExt, StreamExt};
use tarn_planner::copy::{CopyStatement, Direction};
use tarn_planner::ddl::{Name, quote};
use tarn_planner::{Content, Identifier};
use tarn_types::{Error, Result, SqlState};

use super::ddl::step::{no_column, own_query};
use super::query::Planner;
use super::{Outcome, Rows, blocking, dml, execute_boxed, export};
use crate::copy::{Decoder, Encoder};
use crate::session::Session;

pub async fn start(session: &mut Session, statement: &CopyStatement) -> Result<Outcome> {
    let CopyStatement { direction, options, file } = statement;
    let rows = match direction {
        Direction::In(change) => {
            let load = dml::Load::plan(session, change).await?;
            let (zone, now) = (session.options().time_zone.clone(), session.transaction().start);
            let decoder = Decoder::new(load.input(), options.clone(), zone, now)?;
            return match file {
                Some(file) => from_file(session, load, decoder, file.location.clone()).await,
                None => Ok(Outcome::CopyIn(Box::new(load), Box::new(decoder))),
            };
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

/// Reads a file by the same strict rules as the client's data.
async fn from_file(session: &mut Session, load: dml::Load, mut decoder: Decoder, location: String) -> Result<Outcome> {
    const PIECE_BYTES: usize = 512 << 10;
    const WAITING_BATCHES: usize = 8;
    let mut work = session.work().lock().clone();
    let mut bytes = blocking(move || work.open_file(&location)).await?;
    let (mut feed, fed) = futures::channel::mpsc::channel(WAITING_BATCHES);
    let mut notices = Vec::new();
    // The engine must not take an error here for the end of the rows, so the feed outlives this future.
    let decode = async {
        loop {
            let step = blocking(move || {
                let mut piece = Vec::new();
                let is_last = bytes.read(PIECE_BYTES, &mut piece)?;
                Ok((decoder.decode(&piece, is_last), is_last, decoder, bytes))
            });
            let (decoded, mut is_over);
            (decoded, is_over, decoder, bytes) = step.await?;
            notices.extend(decoded.notices);
            for batch in decoded.batches {
                is_over |= batch.is_err();
                is_over |= feed.send(batch).await.is_err();
            }
            if is_over {
                feed.close_channel();
                return Ok::<_, Error>(());
            }
        }
    };
    let (rows, ()) = tokio::try_join!(load.run(session, fed.boxed()), decode)?;
    notices.into_iter().for_each(|notice| session.notice(notice));
    Ok(Outcome::Counted("COPY", rows))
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
