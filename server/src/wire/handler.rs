//! Turns a client's requests into statements, and their outcomes into replies.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use pgwire::messages::PgWireFrontendMessage as Message;
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse, ReadyForQuery, TransactionStatus};
use pgwire::messages::startup::ParameterStatus;
use tarn_planner::Statement;
use tarn_types::{Error, Result, SqlState};

use super::cursor::{Cursor, Formats};
use super::extended::Portal;
use super::protocol_violation;
use super::writer::Writer;
use crate::session::{Session, Shield, Status};
use crate::statement::{self, Call, Outcome};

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

    /// A message `is_last` if a Sync is known to follow it.
    pub async fn handle(&mut self, tag: u8, message: Result<Message>, is_last: bool) -> Result<()> {
        self.sql = None;
        if tag == b'F' {
            return Err(Error::unsupported("the function call message"));
        }
        self.session.start_request();
        let limit = self.time_limit();
        match message? {
            Message::Query(query) => self.simple_query(query.query.into()).await,
            Message::Parse(parse) => within(limit, self.parse(parse)).await,
            Message::Bind(bind) => self.bind(bind),
            Message::Describe(describe) => self.describe(describe),
            Message::Execute(execute) => within(limit, self.execute(execute, is_last)).await,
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
        for (index, statement) in statements.iter().enumerate() {
            self.session.shield.lower();
            within(self.time_limit(), self.simple_statement(statement, index + 1 == statements.len())).await?;
        }
        Ok(())
    }

    fn time_limit(&self) -> Option<(Duration, Shield)> {
        self.session.options().statement_timeout.map(|limit| (limit, self.session.shield.clone()))
    }

    async fn simple_statement(&mut self, statement: &Statement, is_last: bool) -> Result<()> {
        let call = Call { statement, parameters: Vec::new(), is_last, described: None };
        if let Some(mut cursor) = self.start(call, Formats::default()).await? {
            self.writer.row_description(cursor.fields(), &Formats::default());
            self.send_rows(&mut cursor, None, is_last).await?;
        }
        Ok(())
    }

    /// If the statement ends its transaction, an error of the commit takes the place of its completion.
    pub async fn send_rows(&mut self, cursor: &mut Cursor, limit: Option<NonZeroUsize>, is_last: bool) -> Result<()> {
        let Some(tag) = cursor.send(limit, self.writer, &self.session).await? else { return Ok(()) };
        if is_last && self.session.status() == Status::Idle {
            self.session.commit_work().await?;
        }
        self.writer.send(CommandComplete::new(tag));
        Ok(())
    }

    /// Starts a statement that has rows, or runs one that has none and reports its completion.
    pub async fn start(&mut self, call: Call<'_>, formats: Formats) -> Result<Option<Cursor>> {
        let outcome = statement::run(&mut self.session, call).await;
        for (severity, notice) in self.session.take_notices() {
            self.writer.notice(severity, &notice);
        }
        if !self.session.has_transaction() {
            self.portals.clear();
        }
        Ok(match outcome? {
            Outcome::Rows(rows) => Some(Cursor::new(rows, formats)),
            Outcome::Counted(tag, rows) => {
                self.writer.send(CommandComplete::new(format!("{tag} {rows}")));
                None
            }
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
    pub async fn ready_for_query(&mut self) {
        if let Err(error) = self.session.end_requests().await {
            self.fail(&error);
        }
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

async fn within(limit: Option<(Duration, Shield)>, work: impl Future<Output = Result<()>>) -> Result<()> {
    let Some((limit, shield)) = limit else { return work.await };
    let expired = async {
        tokio::time::sleep(limit).await;
        shield.lowered().await;
    };
    tokio::select! {
        biased;
        outcome = work => outcome,
        () = expired => Err(Error::new(SqlState::QUERY_CANCELED, "canceling statement due to statement timeout")),
    }
}
