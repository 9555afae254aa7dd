//! The one error type, shaped like PostgreSQL's error response.

use std::fmt;

/// The result of anything that can fail a statement.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A five-character SQLSTATE code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SqlState(&'static str);

macro_rules! sql_states {
    ($($code:literal $name:ident)*) => {
        impl SqlState {
            $(pub const $name: Self = Self($code);)*
        }
    };
}

sql_states! {
    "00000" SUCCESSFUL_COMPLETION
    "01000" WARNING
    "01006" PRIVILEGE_NOT_REVOKED
    "01007" PRIVILEGE_NOT_GRANTED
    "08006" CONNECTION_FAILURE
    "08007" TRANSACTION_RESOLUTION_UNKNOWN
    "08P01" PROTOCOL_VIOLATION
    "0A000" FEATURE_NOT_SUPPORTED
    "0LP01" INVALID_GRANT_OPERATION
    "21000" CARDINALITY_VIOLATION
    "22000" DATA_EXCEPTION
    "22001" STRING_DATA_RIGHT_TRUNCATION
    "22003" NUMERIC_VALUE_OUT_OF_RANGE
    "22004" NULL_VALUE_NOT_ALLOWED
    "22007" INVALID_DATETIME_FORMAT
    "22008" DATETIME_FIELD_OVERFLOW
    "22009" INVALID_TIME_ZONE_DISPLACEMENT_VALUE
    "2200C" INVALID_USE_OF_ESCAPE_CHARACTER
    "22011" SUBSTRING_ERROR
    "22012" DIVISION_BY_ZERO
    "22013" INVALID_PRECEDING_OR_FOLLOWING_SIZE
    "22014" INVALID_ARGUMENT_FOR_NTILE
    "22015" INTERVAL_FIELD_OVERFLOW
    "22016" INVALID_ARGUMENT_FOR_NTH_VALUE
    "2201B" INVALID_REGULAR_EXPRESSION
    "2201E" INVALID_ARGUMENT_FOR_LOG
    "2201F" INVALID_ARGUMENT_FOR_POWER_FUNCTION
    "2201G" INVALID_ARGUMENT_FOR_WIDTH_BUCKET_FUNCTION
    "2201W" INVALID_ROW_COUNT_IN_LIMIT_CLAUSE
    "2201X" INVALID_ROW_COUNT_IN_RESULT_OFFSET_CLAUSE
    "22021" CHARACTER_NOT_IN_REPERTOIRE
    "22023" INVALID_PARAMETER_VALUE
    "22025" INVALID_ESCAPE_SEQUENCE
    "22030" DUPLICATE_JSON_OBJECT_KEY_VALUE
    "22033" INVALID_SQL_JSON_SUBSCRIPT
    "22034" MORE_THAN_ONE_SQL_JSON_ITEM
    "22035" NO_SQL_JSON_ITEM
    "22036" NON_NUMERIC_SQL_JSON_ITEM
    "22038" SINGLETON_SQL_JSON_ITEM_REQUIRED
    "22039" SQL_JSON_ARRAY_NOT_FOUND
    "2203A" SQL_JSON_MEMBER_NOT_FOUND
    "2203B" SQL_JSON_NUMBER_NOT_FOUND
    "2203C" SQL_JSON_OBJECT_NOT_FOUND
    "2203F" SQL_JSON_SCALAR_REQUIRED
    "2202E" ARRAY_SUBSCRIPT_ERROR
    "2202G" INVALID_TABLESAMPLE_REPEAT
    "2202H" INVALID_TABLESAMPLE_ARGUMENT
    "22P02" INVALID_TEXT_REPRESENTATION
    "22P03" INVALID_BINARY_REPRESENTATION
    "22P04" BAD_COPY_FILE_FORMAT
    "22P05" UNTRANSLATABLE_CHARACTER
    "23502" NOT_NULL_VIOLATION
    "23514" CHECK_VIOLATION
    "25001" ACTIVE_SQL_TRANSACTION
    "25006" READ_ONLY_SQL_TRANSACTION
    "25P01" NO_ACTIVE_SQL_TRANSACTION
    "25P02" IN_FAILED_SQL_TRANSACTION
    "25P03" IDLE_IN_TRANSACTION_SESSION_TIMEOUT
    "26000" INVALID_SQL_STATEMENT_NAME
    "28000" INVALID_AUTHORIZATION_SPECIFICATION
    "28P01" INVALID_PASSWORD
    "2BP01" DEPENDENT_OBJECTS_STILL_EXIST
    "34000" INVALID_CURSOR_NAME
    "3B001" INVALID_SAVEPOINT_SPECIFICATION
    "3F000" INVALID_SCHEMA_NAME
    "40001" SERIALIZATION_FAILURE
    "40P01" DEADLOCK_DETECTED
    "42501" INSUFFICIENT_PRIVILEGE
    "42601" SYNTAX_ERROR
    "42602" INVALID_NAME
    "42701" DUPLICATE_COLUMN
    "42702" AMBIGUOUS_COLUMN
    "42703" UNDEFINED_COLUMN
    "42704" UNDEFINED_OBJECT
    "42710" DUPLICATE_OBJECT
    "42712" DUPLICATE_ALIAS
    "42725" AMBIGUOUS_FUNCTION
    "42803" GROUPING_ERROR
    "42804" DATATYPE_MISMATCH
    "42809" WRONG_OBJECT_TYPE
    "42830" INVALID_FOREIGN_KEY
    "42846" CANNOT_COERCE
    "42883" UNDEFINED_FUNCTION
    "42939" RESERVED_NAME
    "42P01" UNDEFINED_TABLE
    "42P02" UNDEFINED_PARAMETER
    "42P03" DUPLICATE_CURSOR
    "42P05" DUPLICATE_PREPARED_STATEMENT
    "42P06" DUPLICATE_SCHEMA
    "42P07" DUPLICATE_TABLE
    "42P08" AMBIGUOUS_PARAMETER
    "42P09" AMBIGUOUS_ALIAS
    "42P10" INVALID_COLUMN_REFERENCE
    "42P11" INVALID_CURSOR_DEFINITION
    "42P16" INVALID_TABLE_DEFINITION
    "42P17" INVALID_OBJECT_DEFINITION
    "42P18" INDETERMINATE_DATATYPE
    "42P19" INVALID_RECURSION
    "42P20" WINDOWING_ERROR
    "53100" DISK_FULL
    "53200" OUT_OF_MEMORY
    "53300" TOO_MANY_CONNECTIONS
    "54000" PROGRAM_LIMIT_EXCEEDED
    "54001" STATEMENT_TOO_COMPLEX
    "54011" TOO_MANY_COLUMNS
    "54023" TOO_MANY_ARGUMENTS
    "55000" OBJECT_NOT_IN_PREREQUISITE_STATE
    "55006" OBJECT_IN_USE
    "55P02" CANT_CHANGE_RUNTIME_PARAM
    "55P03" LOCK_NOT_AVAILABLE
    "57014" QUERY_CANCELED
    "57P01" ADMIN_SHUTDOWN
    "57P03" CANNOT_CONNECT_NOW
    "57P05" IDLE_SESSION_TIMEOUT
    "58030" IO_ERROR
    "58P01" UNDEFINED_FILE
    "58P02" DUPLICATE_FILE
    "F0000" CONFIG_FILE_ERROR
    "XX000" INTERNAL_ERROR
    "XX001" DATA_CORRUPTED
}

impl SqlState {
    pub fn code(self) -> &'static str {
        self.0
    }
}

/// Why a statement failed. Boxed, so that a `Result` of a small value stays small in hot loops.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Report>);

/// The fields of an [`Error`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub state: SqlState,
    /// Short and lowercase, with no final period.
    pub message: String,
    /// Facts, as full sentences.
    pub detail: Option<String>,
    /// Advice, as full sentences.
    pub hint: Option<String>,
    /// A byte offset into the statement's text.
    pub position: Option<usize>,
    /// What was being done, such as which line was being copied.
    pub context: Option<String>,
    /// The objects that it is about, by which a program can tell one violation from another.
    pub objects: Vec<(Subject, String)>,
    /// The function in PostgreSQL that raises this error, where drivers tell errors apart by that.
    pub routine: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Schema,
    Table,
    Column,
    Constraint,
}

impl Error {
    #[cold]
    pub fn new(state: SqlState, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Report {
            state,
            message,
            detail: None,
            hint: None,
            position: None,
            context: None,
            objects: Vec::new(),
            routine: None,
        }))
    }

    /// Something that PostgreSQL or Delta allows and Tarn cannot do.
    #[cold]
    pub fn unsupported(feature: impl fmt::Display) -> Self {
        Self::new(SqlState::FEATURE_NOT_SUPPORTED, format!("{feature} is not supported"))
    }

    #[cold]
    pub fn division_by_zero() -> Self {
        Self::new(SqlState::DIVISION_BY_ZERO, "division by zero")
    }

    /// A fault in Tarn itself.
    #[cold]
    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(SqlState::INTERNAL_ERROR, message)
    }

    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        self.0.detail = Some(detail.into());
        self
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Says what was being done, unless something more precise already did.
    pub fn context(mut self, context: impl Into<String>) -> Self {
        self.0.context.get_or_insert(context.into());
        self
    }

    pub fn about(mut self, subject: Subject, name: &str) -> Self {
        self.0.objects.push((subject, name.to_owned()));
        self
    }

    pub fn routine(mut self, routine: &'static str) -> Self {
        self.0.routine = Some(routine);
        self
    }

    /// Points the error at a byte offset in the statement, unless something more precise already did.
    pub fn at(mut self, position: usize) -> Self {
        self.0.position.get_or_insert(position);
        self
    }

    /// For an error in text other than the statement's, such as a view's.
    pub fn without_position(mut self) -> Self {
        self.0.position = None;
        self
    }
}

impl std::ops::Deref for Error {
    type Target = Report;

    fn deref(&self) -> &Report {
        &self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        for (label, text) in [("DETAIL", &self.0.detail), ("HINT", &self.0.hint)] {
            if let Some(text) = text {
                write!(f, "\n{label}: {text}")?;
            }
        }
        Ok(())
    }
}

impl std::error::Error for Error {}
