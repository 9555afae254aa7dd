//! Tells the monitor when each of the session's statements begins and ends.

use std::sync::Arc;
use std::time::Duration;

use tarn_planner::Statement;
use tarn_planner::cursor::CursorStatement;
use tarn_planner::ddl::Ddl;
use tarn_types::Error;

use super::{Session, now};
use crate::monitor::{Origin, Phase, Running, Text, Trace};

impl Session {
    /// There is no `statement` if the text could not be parsed or described.
    pub fn begin_statement(&mut self, text: Text, statement: Option<&Statement>) {
        let (identity, now) = (self.identity(), now());
        let origin = Origin {
            id: 0,
            pid: self.backend.id,
            user: identity.session_user.oid,
            role: identity.current_user().oid,
            user_name: identity.session_user.name.clone(),
            application_name: self.options().application_name.clone(),
            warehouse: self.options().warehouse.clone(),
            started_at: if text.range.start == 0 { self.request_start } else { now },
        };
        let phase = if statement.is_some_and(has_plan) { Phase::Planning } else { Phase::Running };
        let parsing = Duration::from_micros((now - origin.started_at).max(0) as u64);
        let trace = Trace::new(origin, text, phase, parsing);
        let mut running = Running::begin(&self.database, trace, self.options().slow_query);
        running.is_dispensable =
            !self.options().record_catalog_queries && matches!(statement, Some(Statement::Query(_)));
        self.running = Some(running);
    }

    pub fn trace(&self) -> Option<&Arc<Trace>> {
        self.running.as_ref().map(|running| &running.trace)
    }

    /// Notes rows that the statement has returned or changed, and gives their number back.
    pub fn count_rows(&mut self, rows: u64) -> u64 {
        self.running.iter_mut().for_each(|running| running.rows += rows);
        rows
    }

    pub fn end_statement(&mut self, error: Option<&Error>) {
        if let Some(mut running) = self.running.take() {
            running.error = error.cloned();
        }
    }
}

fn has_plan(statement: &Statement) -> bool {
    match statement {
        Statement::Query(_) | Statement::Change(_) | Statement::Cache(_) => true,
        Statement::Copy(_) | Statement::CopyInto(_) => true,
        Statement::Explain(..) | Statement::Execute(_) | Statement::Cursor(CursorStatement::Declare { .. }) => true,
        Statement::Ddl(Ddl::CreateTable(table)) => table.query.is_some(),
        _ => false,
    }
}
