//! Every setting: its default, the values that it takes, and what it changes.

use std::time::Duration;

use tarn_storage::{DEFAULT_WAREHOUSE, WAREHOUSE_SETTING};
use tarn_types::datetime::{DateOrder, Interval, IntervalStyle};
use tarn_types::{Type, Zone, text};

use super::Identity;
use super::setting_values::{
    Checked, Refusal, boolean, bytes, choice, duration, identifiers, milliseconds_or_kilobytes, on_off,
};

/// The settings that change what Tarn does, in the form in which it uses them.
#[derive(Clone, Default)]
pub struct Options {
    pub identity: Identity,
    pub application_name: String,
    pub time_zone: Zone,
    pub search_path: Vec<String>,
    pub statement_timeout: Option<Duration>,
    pub lock_timeout: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    pub idle_in_transaction_timeout: Option<Duration>,
    pub hide_warnings: bool,
    pub hide_notices: bool,
    pub repeatable_read: bool,
    pub read_only: bool,
    pub use_cache: bool,
    /// The names of optimizer passes and adaptive steps.
    pub disabled: Vec<String>,
    pub max_staleness: Duration,
    pub query_memory: Option<usize>,
    pub retention_check: bool,
    pub warehouse: String,
    pub profile: bool,
    pub record_catalog_queries: bool,
    /// A statement that takes this long is logged.
    pub slow_query: Option<Duration>,
}

pub struct Definition {
    pub name: &'static str,
    pub default: &'static str,
    pub rule: Rule,
    pub description: &'static str,
    /// Whether the client is told of each change.
    pub reported: bool,
}

pub enum Rule {
    /// A fact about the server.
    Fixed,
    /// On or off.
    Switch,
    /// One of `honoured`. PostgreSQL also takes those that are `refused`.
    Choice { honoured: &'static [&'static str], refused: &'static [&'static str] },
    /// An integer from the first to the second.
    Integer(i32, i32),
    /// An amount of memory.
    Memory,
    /// A length of time, and what stores it in the options. Zero is `None`.
    Time(fn(&mut Options, Option<Duration>)),
    /// Checks a value, stores it in the options if it has a place there, and returns its text for SHOW.
    Apply(fn(&mut Options, &str) -> Checked<String>),
}

impl Definition {
    /// A value as `pg_settings` shows it: a quantity is a plain number of its least unit.
    pub fn in_least_unit(&self, text: &str) -> String {
        let amount = matches!(self.rule, Time(_) | Memory).then(|| milliseconds_or_kilobytes(text)).flatten();
        amount.map_or_else(|| text.to_owned(), |amount| amount.to_string())
    }
}

use Rule::{Apply, Choice, Fixed, Integer, Memory, Switch, Time};

const fn setting(name: &'static str, default: &'static str, rule: Rule, description: &'static str) -> Definition {
    Definition { name, default, rule, description, reported: false }
}

const fn reported(name: &'static str, default: &'static str, rule: Rule, description: &'static str) -> Definition {
    Definition { name, default, rule, description, reported: true }
}

const SERVER_VERSION: &str = concat!("18.0 (Tarn ", env!("CARGO_PKG_VERSION"), ")");
const ISOLATION: &[&str] = &["read committed", "read uncommitted", "repeatable read"];
const DEFAULT_ISOLATION: Rule = Choice { honoured: ISOLATION, refused: &["serializable"] };
const BYTEA_OUTPUT: Rule = Choice { honoured: &["hex"], refused: &["escape"] };
const PASSWORD_ENCRYPTION: Rule = Choice { honoured: &["scram-sha-256"], refused: &["md5"] };
const IDLE_TIMEOUT: Rule = Time(|options, limit| options.idle_timeout = limit);
const IDLE_IN_TRANSACTION: Rule = Time(|options, limit| options.idle_in_transaction_timeout = limit);
const STATEMENT_TIMEOUT: Rule = Time(|options, limit| options.statement_timeout = limit);
const LOCK_TIMEOUT: Rule = Time(|options, limit| options.lock_timeout = limit);
const MAX_STALENESS: Rule = Time(|options, age| options.max_staleness = age.unwrap_or_default());
const ONLY_EMPTY: Rule = Apply(|_, value| if value.is_empty() { Ok(String::new()) } else { Err(only("''")) });

const fn one_of(honoured: &'static [&'static str]) -> Rule {
    Choice { honoured, refused: &[] }
}

const DURABILITY: Rule = one_of(&["on", "off", "local", "remote_write", "remote_apply"]);
const PLAN_CACHE: Rule = one_of(&["auto", "force_custom_plan", "force_generic_plan"]);

/// In the order of SHOW ALL.
#[rustfmt::skip]
pub static DEFINITIONS: &[Definition] = &[
    reported("application_name", "", Apply(application_name), "The name that the client gives itself."),
    setting("array_nulls", "on", Apply(only_on), "Whether NULL in an array's text is a null element."),
    setting("block_size", "8192", Fixed, "The size of page by which clients reckon sizes."),
    setting("bytea_output", "hex", BYTEA_OUTPUT, "The text form of bytea."),
    setting("check_function_bodies", "on", Switch, "Checks new functions, which Tarn does not take."),
    reported("client_encoding", "UTF8", Apply(client_encoding), "The encoding of text on the wire."),
    setting("client_min_messages", "notice", Apply(message_level), "The lowest level of message sent to the client."),
    reported("DateStyle", "ISO, MDY", Apply(date_style), "The text form of dates, and the order of their fields in input."),
    setting("default_table_access_method", "heap", one_of(&["heap"]), "The access method of new tables."),
    setting("default_tablespace", "", ONLY_EMPTY, "The tablespace of new tables, of which Tarn has none."),
    setting("default_transaction_deferrable", "off", Switch, "Whether new transactions are deferrable."),
    setting("default_transaction_isolation", "read committed", DEFAULT_ISOLATION, "The isolation of new transactions."),
    reported("default_transaction_read_only", "off", Switch, "Whether new transactions are read-only."),
    setting("default_with_oids", "off", Apply(only_off), "Whether the rows of new tables have OIDs."),
    setting("escape_string_warning", "on", Switch, "Warns of backslash escapes in '...', which Tarn never reads."),
    setting("extra_float_digits", "1", Apply(float_digits), "Above 0, floats are shown in their shortest exact form."),
    setting("idle_in_transaction_session_timeout", "0", IDLE_IN_TRANSACTION, "Ends a session idle in a transaction."),
    setting("idle_session_timeout", "0", IDLE_TIMEOUT, "Ends a session idle outside a transaction."),
    reported("in_hot_standby", "off", Fixed, "Whether the server is a standby."),
    reported("integer_datetimes", "on", Fixed, "Whether times are integers in binary form."),
    reported("IntervalStyle", "postgres", Apply(interval_style), "The text form of intervals."),
    reported("is_superuser", "on", Fixed, "Whether the user is a superuser."),
    setting("jit", "off", Switch, "Allows compiling queries, which Tarn never does."),
    setting("lc_messages", "C", Apply(locale), "The locale of messages."),
    setting("lc_monetary", "C", Apply(locale), "The locale of amounts of money."),
    setting("lc_numeric", "C", Apply(locale), "The locale of numbers."),
    setting("lc_time", "C", Apply(locale), "The locale of dates and times."),
    setting("lock_timeout", "0", LOCK_TIMEOUT, "The longest wait for an advisory lock."),
    setting("log_min_duration_statement", "-1", Apply(slow_query), "Logs a statement that takes at least this long."),
    setting("maintenance_work_mem", "64MB", Memory, "Has no effect: all work shares the server's memory limit."),
    setting("max_connections", "", Fixed, "The most sessions that may be open at once."),
    setting("max_function_args", "100", Fixed, "The number of arguments that clients should keep to."),
    setting("max_identifier_length", "63", Fixed, "The length of name that clients should keep to."),
    setting("max_index_keys", "32", Fixed, "The number of columns in a key that clients should keep to."),
    setting("max_parallel_workers_per_gather", "2", Integer(0, 1024), "Has no effect: a query may use every thread."),
    setting("max_prepared_transactions", "0", Fixed, "The most transactions that may await a two-phase commit."),
    setting("password_encryption", "scram-sha-256", PASSWORD_ENCRYPTION, "How passwords are stored."),
    setting("plan_cache_mode", "auto", PLAN_CACHE, "Has no effect: each execution is planned with its parameters."),
    setting("quote_all_identifiers", "off", Apply(only_off), "Whether generated SQL quotes every name."),
    setting("role", "none", Fixed, "The role that SET ROLE has chosen."),
    setting("row_security", "on", Switch, "Applies row security policies, of which Tarn has none."),
    // PostgreSQL's default starts with "$user", which would cost every table in a query a round trip to the store.
    reported("search_path", "public", Apply(search_path), "The schemas in which tables are looked for."),
    reported("server_encoding", "UTF8", Fixed, "The encoding of stored text."),
    reported("server_version", SERVER_VERSION, Fixed, "The version of PostgreSQL that Tarn follows."),
    setting("server_version_num", "180000", Fixed, "That version as an integer."),
    reported("session_authorization", "", Fixed, "The session's user."),
    reported("standard_conforming_strings", "on", Apply(only_on), "Whether a backslash in '...' is itself."),
    setting("statement_timeout", "0", STATEMENT_TIMEOUT, "Cancels a statement that runs for longer."),
    setting("synchronize_seqscans", "on", Switch, "Allows a scan to start in the middle, which Tarn's never do."),
    setting("synchronous_commit", "on", DURABILITY, "Allows a commit to return before it is durable. None does."),
    setting("tarn.cache", "on", Apply(cache), "Whether scans read and fill the cache."),
    setting("tarn.disable", "", Apply(disable), "The optimizer passes and adaptive steps to switch off."),
    setting("tarn.max_staleness", "0", MAX_STALENESS, "How old the version of a table that is read may be."),
    setting("tarn.profile", "on", Apply(profile), "Whether each operator's rows, time and memory are recorded."),
    setting("tarn.query_memory", "0", Apply(query_memory), "The memory beyond which a query spills. 0 is its fair share."),
    setting("tarn.record_catalog_queries", "on", Apply(record_catalog_queries), "Whether the history keeps queries of no table."),
    setting("tarn.retention_check", "on", Apply(retention_check), "Whether VACUUM refuses a short retention."),
    setting(WAREHOUSE_SETTING, DEFAULT_WAREHOUSE, Apply(warehouse), "The warehouse in which queries run."),
    setting("temp_tablespaces", "", ONLY_EMPTY, "The tablespaces of temporary tables, of which Tarn has none."),
    reported("TimeZone", "UTC", Apply(time_zone), "The zone in which timestamps are read and shown."),
    setting("timezone_abbreviations", "Default", one_of(&["Default"]), "The set of abbreviations of time zones."),
    setting("transaction_deferrable", "off", Switch, "Whether the transaction is deferrable."),
    setting("transaction_isolation", "read committed", Apply(isolation), "The isolation of the transaction."),
    setting("transaction_read_only", "off", Apply(read_only), "Whether the transaction is read-only."),
    setting("transaction_timeout", "0", Apply(no_timeout), "Ends a session whose transaction lasts longer."),
    setting("transform_null_equals", "off", Apply(only_off), "Whether \"= NULL\" means \"IS NULL\"."),
    setting("work_mem", "4MB", Memory, "Has no effect: all queries share the server's memory limit."),
    setting("xmloption", "content", one_of(&["content", "document"]), "How XML, which Tarn lacks, is read."),
];

fn only(values: &str) -> Refusal {
    Refusal::Unsupported(format!("Available values: {values}."))
}

/// As in PostgreSQL, a long name is cut short.
fn application_name(options: &mut Options, value: &str) -> Checked<String> {
    options.application_name = value[..value.floor_char_boundary(63)].to_owned();
    Ok(options.application_name.clone())
}

/// Whoever has the catalog at hand checks that it exists.
fn warehouse(options: &mut Options, value: &str) -> Checked<String> {
    options.warehouse = value.to_owned();
    Ok(value.to_owned())
}

/// SQL_ASCII asks for no conversion, so it too gets UTF-8.
fn client_encoding(_: &mut Options, value: &str) -> Checked<String> {
    match value.to_ascii_lowercase().replace(|c: char| !c.is_alphanumeric(), "").as_str() {
        "utf8" | "unicode" => Ok("UTF8".to_owned()),
        "sqlascii" => Ok("SQL_ASCII".to_owned()),
        _ => Err(only("UTF8, SQL_ASCII")),
    }
}

fn message_level(options: &mut Options, value: &str) -> Checked<String> {
    let levels =
        ["debug5", "debug4", "debug3", "debug2", "debug1", "debug", "log", "info", "notice", "warning", "error"];
    let level = choice(value, &levels, &[])?;
    options.hide_warnings = level == "error";
    options.hide_notices = options.hide_warnings || level == "warning";
    Ok(level.to_owned())
}

/// A value that names no order leaves it as it is.
fn date_style(options: &mut Options, value: &str) -> Checked<String> {
    let mut orders = Vec::new();
    for word in identifiers(value)? {
        let known = ["ISO", "MDY", "US", "NonEuro", "NonEuropean", "DMY", "Euro", "European", "YMD"];
        orders.push(match choice(&word, &known, &["SQL", "Postgres", "German"])? {
            "ISO" => continue,
            "DMY" | "Euro" | "European" => DateOrder::DayFirst,
            "YMD" => DateOrder::YearFirst,
            _ => DateOrder::MonthFirst,
        });
    }
    let order = &mut options.time_zone.style.order;
    if orders.iter().any(|other| *other != orders[0]) {
        return Err(Refusal::Invalid("Name only one order of the fields.".to_owned()));
    }
    *order = orders.pop().unwrap_or(*order);
    let name = match order {
        DateOrder::MonthFirst => "MDY",
        DateOrder::DayFirst => "DMY",
        DateOrder::YearFirst => "YMD",
    };
    Ok(format!("ISO, {name}"))
}

fn interval_style(options: &mut Options, value: &str) -> Checked<String> {
    let name = choice(value, &["postgres", "postgres_verbose", "sql_standard", "iso_8601"], &[])?;
    options.time_zone.style.intervals = match name {
        "postgres_verbose" => IntervalStyle::Verbose,
        "sql_standard" => IntervalStyle::Standard,
        "iso_8601" => IntervalStyle::Iso8601,
        _ => IntervalStyle::Postgres,
    };
    Ok(name.to_owned())
}

fn float_digits(_: &mut Options, value: &str) -> Checked<String> {
    match value.trim().parse::<i32>() {
        Ok(digits @ 1..=3) => Ok(digits.to_string()),
        Ok(-15..=0) => Err(only("1, 2, 3")),
        _ => Err(Refusal::Invalid("Give an integer from 1 to 3.".to_owned())),
    }
}

fn locale(_: &mut Options, value: &str) -> Checked<String> {
    choice(value, &["C", "POSIX", "C.UTF-8", "C.utf8"], &[value]).map(str::to_owned)
}

fn only_on(_: &mut Options, value: &str) -> Checked<String> {
    if boolean(value)? { Ok(on_off(true)) } else { Err(only("on")) }
}

fn only_off(_: &mut Options, value: &str) -> Checked<String> {
    if boolean(value)? { Err(only("off")) } else { Ok(on_off(false)) }
}

fn no_timeout(_: &mut Options, value: &str) -> Checked<String> {
    let (limit, text) = duration(value)?;
    if limit.is_zero() { Ok(text) } else { Err(only("0")) }
}

fn search_path(options: &mut Options, value: &str) -> Checked<String> {
    options.search_path = identifiers(value)?;
    Ok(value.to_owned())
}

fn time_zone(options: &mut Options, value: &str) -> Checked<String> {
    let hint = "Give a zone such as \"UTC\" or \"Europe/Oslo\", or an offset in hours.";
    let hours = interval_hours(value).map(|hours| hours.to_string());
    let zone = Zone::parse(hours.as_deref().unwrap_or(value));
    let style = options.time_zone.style;
    options.time_zone = zone.map_err(|_| Refusal::Invalid(hint.to_owned()))?;
    options.time_zone.style = style;
    Ok(options.time_zone.name().to_owned())
}

/// The offset that `SET TIME ZONE INTERVAL '+05:30'` gives.
fn interval_hours(value: &str) -> Option<f64> {
    let literal = value.strip_prefix("INTERVAL '")?.strip_suffix('\'')?;
    let interval = Interval::unpack(text::parse(&Type::Interval, literal, &Zone::default()).ok()?.as_integer()?);
    (interval.months == 0 && interval.days == 0).then_some(interval.micros as f64 / 3.6e9)
}

fn isolation(options: &mut Options, value: &str) -> Checked<String> {
    let level = choice(value, ISOLATION, &["serializable"])?;
    options.repeatable_read = level == "repeatable read";
    Ok(level.to_owned())
}

fn read_only(options: &mut Options, value: &str) -> Checked<String> {
    options.read_only = boolean(value)?;
    Ok(on_off(options.read_only))
}

fn cache(options: &mut Options, value: &str) -> Checked<String> {
    options.use_cache = boolean(value)?;
    Ok(on_off(options.use_cache))
}

fn query_memory(options: &mut Options, value: &str) -> Checked<String> {
    let (bytes, text) = bytes(value)?;
    options.query_memory = Some(bytes).filter(|&bytes| bytes > 0);
    Ok(text)
}

fn record_catalog_queries(options: &mut Options, value: &str) -> Checked<String> {
    options.record_catalog_queries = boolean(value)?;
    Ok(on_off(options.record_catalog_queries))
}

fn profile(options: &mut Options, value: &str) -> Checked<String> {
    options.profile = boolean(value)?;
    Ok(on_off(options.profile))
}

fn slow_query(options: &mut Options, value: &str) -> Checked<String> {
    let threshold = (value.trim() != "-1").then(|| duration(value)).transpose()?;
    options.slow_query = threshold.as_ref().map(|(time, _)| *time);
    Ok(threshold.map_or_else(|| "-1".to_owned(), |(_, text)| text))
}

fn retention_check(options: &mut Options, value: &str) -> Checked<String> {
    options.retention_check = boolean(value)?;
    Ok(on_off(options.retention_check))
}

fn disable(options: &mut Options, value: &str) -> Checked<String> {
    let known: Vec<&str> =
        tarn_planner::pass_names().into_iter().chain(tarn_exec::ADAPTIVE_STEPS.iter().copied()).collect();
    let mut disabled = Vec::new();
    for name in identifiers(value)? {
        match name.as_str() {
            "all" => disabled.extend(&known),
            _ => disabled.push(choice(&name, &known, &[])?),
        }
    }
    options.disabled = disabled.into_iter().map(str::to_owned).collect();
    Ok(options.disabled.join(", "))
}
