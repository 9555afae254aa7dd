//! Turns a client's requests into statements, and their outcomes into replies.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use pgwire::messages::PgWireFrontendMessage as Message;
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse, ReadyForQuery, TransactionStatus};
use pgwire::messages::startup::ParameterStatus;
use tarn_planner::Statement;
use tarn_types::{Error, Result, SqlState, Type, Value};

use super::cursor::{Cursor, Formats};
use super::extended::Portal;
use super::protocol_violation;
use super::writer::Writer;
use crate::session::{Session, Status};
use crate::statement::{self, Outcome};

pub struct Handler<'a> {
    pub writer: &'a mut Writer,
    pub session: Session,
    /// By name. They last until their transaction ends.
    pub portals: HashMap<String, Portal>,
    /// The text that the position of an error in the current request refers to.
    pub sql: Option<Arc<str>>,
}

impl<'a> Handler<'a> {
    pub fn new(writer: &'a mut Writer, session: Session) -> Self {
        Self { writer, session, portals: HashMap::new(), sql: None }
    }

    pub async fn handle(&mut self, tag: u8, message: Result<Message>) -> Result<()> {
        self.sql = None;
        if tag == b'F' {
            return Err(Error::unsupported("the function call message"));
        }
        self.session.start_request();
        let limit = self.session.options().statement_timeout;
        match message? {
            Message::Query(query) => self.simple_query(query.query.into()).await,
            Message::Parse(parse) => within(limit, self.parse(parse)).await,
            Message::Bind(bind) => self.bind(bind),
            Message::Describe(describe) => self.describe(describe),
            Message::Execute(execute) => within(limit, self.execute(execute)).await,
            Message::Close(close) => self.close(close),
            _ => Err(protocol_violation(format!("unexpected message type {tag}"))),
        }
    }

    async fn simple_query(&mut self, sql: Arc<str>) -> Result<()> {
        self.sql = Some(Arc::clone(&sql));
        self.session.prepared.remove("");
        self.portals.remove("");
        let statements = statement::parse(sql).await?;
        match statements.len() {
            0 => self.writer.send(EmptyQueryResponse::new()),
            1 => {}
            _ => self.session.expect_several_statements(),
        }
        for statement in &statements {
            within(self.session.options().statement_timeout, self.simple_statement(statement)).await?;
        }
        Ok(())
    }

    async fn simple_statement(&mut self, statement: &Statement) -> Result<()> {
        if let Some(mut cursor) = self.start(statement, Vec::new(), Formats::default()).await? {
            self.writer.row_description(cursor.fields(), &Formats::default());
            cursor.send(None, self.writer, &self.session).await?;
        }
        Ok(())
    }

    /// Starts a statement that has rows, or runs one that has none and reports its completion.
    pub async fn start(
        &mut self,
        statement: &Statement,
        parameters: Vec<(Type, Value)>,
        formats: Formats,
    ) -> Result<Option<Cursor>> {
        let outcome = statement::execute(&mut self.session, statement, parameters).await;
        for warning in self.session.take_warnings() {
            self.writer.warning(&warning);
        }
        if !self.session.has_transaction() {
            self.portals.clear();
        }
        Ok(match outcome? {
            Outcome::Rows(rows) => Some(Cursor::new(rows, formats)),
            Outcome::Done(tag) => {
                self.writer.send(CommandComplete::new(tag.to_owned()));
                None
            }
        })
    }

    /// Reports an error, and aborts the transaction with all its portals.
    pub fn fail(&mut self, error: &Error) {
        if error.state == SqlState::INTERNAL_ERROR {
            tracing::error!("{error}");
        }
        self.session.database.metrics.errors.add(1);
        self.session.abort();
        self.portals.clear();
        self.writer.error("ERROR", error, self.sql.take().as_deref());
    }

    /// Ends a transaction that no BEGIN opened, and tells the client how the session stands.
    pub fn ready_for_query(&mut self) {
        self.session.end_requests();
        for (name, value) in self.session.settings.take_reports() {
            self.writer.send(ParameterStatus::new(name.to_owned(), value));
        }
        let status = match self.session.status() {
            Status::Idle => {
                self.portals.clear();
                TransactionStatus::Idle
            }
            Status::InBlock => TransactionStatus::Transaction,
            Status::Failed => TransactionStatus::Error,
        };
        self.writer.send(ReadyForQuery::new(status));
    }
}

async fn within(limit: Option<Duration>, work: impl Future<Output = Result<()>>) -> Result<()> {
    let Some(limit) = limit else { return work.await };
    let outcome = tokio::time::timeout(limit, work).await;
    outcome.map_err(|_| Error::new(SqlState::QUERY_CANCELED, "canceling statement due to statement timeout"))?
}
