//! Statements as the server sees them.

use std::fmt;
use std::sync::Arc;

use sqlparser::ast;
use tarn_types::{Error, Type};

use crate::ExplainOptions;
use crate::access::Access;
use crate::copy::CopyStatement;
use crate::cursor::CursorStatement;
use crate::ddl::{Ddl, Expression, Name, Upkeep};
use crate::dml::ChangeText;
use crate::load::CopyInto;
use crate::parse::Source;
use crate::warehouse::WarehouseStatement;

/// A parsed statement. Cloning shares the syntax tree.
#[derive(Clone, Debug)]
pub enum Statement {
    Query(QueryText),
    Explain(Box<Statement>, ExplainOptions),
    /// INSERT, UPDATE, DELETE or MERGE, perhaps in a query's WITH clause.
    Change(ChangeText),
    /// CACHE SELECT.
    Cache(QueryText),
    /// One change for each table.
    Truncate(Vec<ChangeText>),
    Ddl(Ddl),
    Upkeep(Upkeep),
    Access(Access),
    Warehouse(WarehouseStatement),
    /// SET. The name is lowercase, and no value means the default.
    Set {
        name: String,
        value: Option<String>,
        local: bool,
    },
    /// SET TRANSACTION, or if `session`, SET SESSION CHARACTERISTICS AS TRANSACTION.
    SetTransaction {
        modes: TransactionModes,
        session: bool,
    },
    /// As SET to the default, with a command tag of its own.
    Reset(String),
    ResetAll,
    /// The name is lowercase.
    Show(String),
    ShowAll,
    Begin {
        modes: TransactionModes,
        /// Whether it was spelled START TRANSACTION, which has a command tag of its own.
        start: bool,
    },
    /// With `chain`, a new transaction with the same modes starts at once.
    Commit {
        chain: bool,
    },
    Rollback {
        chain: bool,
    },
    Savepoint(String),
    Release(String),
    RollbackTo(String),
    Copy(Box<CopyStatement>),
    CopyInto(Box<CopyInto>),
    Cursor(CursorStatement),
    /// The types of the parameters after these are inferred.
    Prepare {
        name: String,
        types: Vec<Type>,
        statement: Box<Statement>,
    },
    Execute(Execute),
    /// LOCK TABLE, in a mode that lets others read and write.
    Lock(Vec<Name>),
    /// A statement that resets what Tarn never has, such as UNLISTEN, by its command tag.
    Vacuous(&'static str),
    /// One prepared statement, or all of them.
    Deallocate(Option<String>),
    DiscardAll,
    DiscardTemp,
    /// A statement that Tarn cannot run. The error waits until the statements before it have run.
    Unsupported(Error),
}

#[derive(Clone, Debug)]
pub struct Execute {
    pub name: String,
    pub arguments: Vec<Expression>,
}

/// The modes that a statement names. The others stay as they are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TransactionModes {
    pub isolation: Option<Isolation>,
    pub read_only: Option<bool>,
    pub deferrable: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    ReadUncommitted,
    ReadCommitted,
    RepeatableRead,
    Serializable,
}

/// A query that has been parsed and not yet bound.
#[derive(Clone)]
pub struct QueryText {
    pub(crate) ast: Arc<ast::Query>,
    pub(crate) source: Arc<Source>,
    pub(crate) is_trivial: bool,
}

impl QueryText {
    /// Whether it names no relation, function or type, so that planning and running it can neither wait nor take long.
    pub fn is_trivial(&self) -> bool {
        self.is_trivial
    }

    /// Parses text that must be one query. The calling thread needs a stack of [`crate::STACK_SIZE`].
    pub fn parse(sql: &str) -> Result<Self, Error> {
        crate::parse::stored_query(sql)
    }
}

/// Leaves the tree out, since printing it recurses as deeply as the query nests.
impl fmt::Debug for QueryText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("QueryText").finish_non_exhaustive()
    }
}
