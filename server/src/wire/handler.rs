//! Turns a client's requests into statements, and their outcomes into replies.

use std::sync::Arc;
use std::time::Duration;

use pgwire::messages::PgWireFrontendMessage as Message;
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse, ReadyForQuery, TransactionStatus};
use pgwire::messages::startup::ParameterStatus;
use tarn_planner::Statement;
use tarn_types::{Error, Result, SqlState};
use tokio::sync::mpsc;

use super::copy::Pieces;
use super::protocol_violation;
use super::writer::Writer;
use crate::monitor::Text;
use crate::session::{Session, Shield, Status};
use crate::statement::{self, Call, Cursor, Formats, Outcome, Rows};

pub struct Handler<'a> {
    pub writer: &'a mut Writer,
    pub session: Session,
    pub copy_requests: mpsc::UnboundedSender<Pieces>,
    /// The text that the position of an error in the current request refers to.
    pub sql: Option<Arc<str>>,
}

impl<'a> Handler<'a> {
    pub fn new(writer: &'a mut Writer, session: Session, copy_requests: mpsc::UnboundedSender<Pieces>) -> Self {
        Self { writer, session, copy_requests, sql: None }
    }

    /// Notes the text that the current request is about.
    pub fn work_on(&mut self, sql: &Arc<str>) {
        self.session.report_query(sql);
        self.sql = Some(Arc::clone(sql));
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
        self.work_on(&sql);
        self.session.backend.prepared.lock().remove("");
        self.session.backend.portals.close("");
        let statements = statement::parse(Arc::clone(&sql)).await?;
        match statements.len() {
            0 => self.writer.send(EmptyQueryResponse::new()),
            1 => {}
            _ => self.session.expect_several_statements(),
        }
        for (index, (statement, range)) in statements.iter().enumerate() {
            self.session.begin_statement(Text { request: Arc::clone(&sql), range: range.clone() }, Some(statement));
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
        let Some(rows) = self.start(call, is_last).await? else { return Ok(()) };
        let formats = Formats::all_binary(rows.binary);
        self.writer.row_description(&rows.heading, &formats)?;
        let limit = self.session.backend.client.row_limit;
        self.send_rows(&mut Cursor::new(rows), &formats, limit, is_last).await?;
        // One that was stopped at the limit has had no completion to end it.
        self.session.end_statement(None);
        Ok(())
    }

    /// Starts a statement that has rows, or runs one that has none and reports its completion. A COPY FROM reads on
    /// past a Sync, so it must be told separately whether it ends its transaction.
    pub async fn start(&mut self, call: Call<'_>, is_last_copy: bool) -> Result<Option<Rows>> {
        let is_last = call.is_last;
        let outcome = statement::run(&mut self.session, call).await;
        let sent = self.send_notices();
        let (tag, is_last) = match outcome.and_then(|outcome| sent.map(|()| outcome))? {
            Outcome::Rows(rows) => return Ok(Some(rows)),
            Outcome::Done(tag) => (tag.to_owned(), false),
            Outcome::Counted(tag, rows) => (format!("{tag} {}", self.session.count_rows(rows)), false),
            Outcome::CopyIn(load, decoder) => {
                let rows = Box::pin(self.copy_in(load, decoder)).await?;
                (format!("COPY {}", self.session.count_rows(rows)), is_last_copy)
            }
            Outcome::CopyOut(rows, encoder) => {
                (format!("COPY {}", Box::pin(self.copy_out(rows, encoder)).await?), is_last)
            }
        };
        self.complete(tag, is_last).await.map(|()| None)
    }

    /// If the statement ends its transaction, an error of the commit takes the place of its completion.
    pub async fn complete(&mut self, tag: String, is_last: bool) -> Result<()> {
        self.send_notices()?;
        if is_last && self.session.status() == Status::Idle {
            self.session.commit_work().await?;
        }
        self.session.end_statement(None);
        self.writer.send(CommandComplete::new(tag));
        Ok(())
    }

    /// Sends what the session has to say, once it has done what functions have asked of it.
    pub fn send_notices(&mut self) -> Result<()> {
        let applied = self.session.apply_effects();
        for (severity, notice) in self.session.take_notices() {
            self.writer.notice(severity, &notice);
        }
        applied
    }

    /// Reports an error, and aborts the transaction.
    pub fn fail(&mut self, error: &Error) {
        if error.state == SqlState::INTERNAL_ERROR {
            tracing::error!("{error}");
        }
        self.session.database.metrics.errors.add(1);
        if let Some(sql) = self.sql.as_ref().filter(|_| self.session.running.is_none()) {
            self.session.begin_statement(Text::whole(sql), None);
        }
        self.session.end_statement(Some(error));
        self.session.abort();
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
            Status::Idle => TransactionStatus::Idle,
            Status::InBlock => TransactionStatus::Transaction,
            Status::Failed => TransactionStatus::Error,
        };
        self.session.report_idle();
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
