//! The session that calls a function: its settings, its transaction and its connection.

mod control;
mod locks;

use std::fmt::Write;

use tarn_expr::Context;
use tarn_macros::scalar;
use tarn_types::{Error, Result, SqlState};

/// Gives a setting's value. An unknown one is NULL if the second argument is true, and otherwise an error.
#[scalar(
    "current_setting(text) -> text",
    "current_setting(text, bool) -> text",
    stable,
    example("current_setting('server_encoding')", "UTF8")
)]
fn current_setting(
    name: &str,
    #[default(false)] missing_ok: bool,
    context: &Context,
    out: &mut String,
) -> Result<Option<()>> {
    match context.session()?.setting(name) {
        Ok(value) => *out = value,
        Err(_) if missing_ok => return Ok(None),
        Err(error) => return Err(error),
    }
    Ok(Some(()))
}

/// Changes a setting, as `SET LOCAL` does if the third argument is true, and gives its new value. NULL resets it.
#[scalar("set_config(text, text, bool) -> text", volatile, example("set_config('my.colour', 'red', true)", "red"))]
fn set_config(
    name: Option<&str>,
    value: Option<&str>,
    local: Option<bool>,
    context: &Context,
    out: &mut String,
) -> Result<()> {
    let name = name.ok_or_else(|| Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, "SET requires parameter name"))?;
    *out = context.session()?.set(name, value, local == Some(true))?;
    Ok(())
}

/// Gives the name of the encoding of text on the wire.
#[scalar("pg_client_encoding() -> name", stable, example("pg_client_encoding()", "UTF8"))]
fn pg_client_encoding(context: &Context, out: &mut String) -> Result<()> {
    context.session()?.setting("client_encoding").map(|encoding| *out = encoding)
}

/// Gives the text that the client sent, which may hold several statements.
#[scalar("current_query() -> text", volatile, example("left(current_query(), 6)", "SELECT"))]
fn current_query(context: &Context, out: &mut String) -> Result<()> {
    context.session().map(|session| out.push_str(&session.query()))
}

/// Gives the session's id.
#[scalar("pg_backend_pid() -> int4", stable, example("pg_backend_pid() > 0", "t"))]
fn pg_backend_pid(context: &Context) -> Result<i32> {
    Ok(context.session()?.connection().id)
}

/// Gives the time at which the server started, which is also when it read its configuration.
#[scalar(
    "pg_postmaster_start_time() -> timestamptz",
    "pg_conf_load_time() -> timestamptz",
    stable,
    example("pg_postmaster_start_time() < now()", "t")
)]
fn pg_postmaster_start_time(context: &Context) -> Result<i64> {
    Ok(context.session()?.connection().server_start)
}

/// Gives false: no Tarn server is a standby, and none compiles queries.
#[scalar("pg_is_in_recovery() -> bool", "pg_jit_available() -> bool", stable, example("pg_is_in_recovery()", "f"))]
fn pg_is_in_recovery() -> bool {
    false
}

/// Gives the client's IP address.
#[scalar("inet_client_addr() -> inet", stable, example("inet_client_addr() IS NULL", "f"))]
fn inet_client_addr(context: &Context, out: &mut String) -> Result<()> {
    context.session().map(|session| _ = write!(out, "{}", session.connection().client.ip()))
}

/// Gives the client's port.
#[scalar("inet_client_port() -> int4", stable, example("inet_client_port() > 0", "t"))]
fn inet_client_port(context: &Context) -> Result<i32> {
    Ok(context.session()?.connection().client.port().into())
}

/// Gives the IP address at which the client reached the server.
#[scalar("inet_server_addr() -> inet", stable, example("inet_server_addr() IS NULL", "f"))]
fn inet_server_addr(context: &Context, out: &mut String) -> Result<()> {
    context.session().map(|session| _ = write!(out, "{}", session.connection().server.ip()))
}

/// Gives the port at which the client reached the server.
#[scalar("inet_server_port() -> int4", stable, example("inet_server_port() > 0", "t"))]
fn inet_server_port(context: &Context) -> Result<i32> {
    Ok(context.session()?.connection().server.port().into())
}

/// Gives the transaction's id, which is greater than any that the server has given before.
#[scalar("txid_current() -> int8", "pg_current_xact_id() -> int8", stable, example("txid_current() > 0", "t"))]
fn txid_current(context: &Context) -> Result<Option<i64>> {
    Ok(context.session()?.transaction_id(true))
}

/// Gives the transaction's id, or NULL if none has been asked for.
#[scalar(
    "txid_current_if_assigned() -> int8",
    "pg_current_xact_id_if_assigned() -> int8",
    stable,
    example("txid_current_if_assigned() IS NULL", "t")
)]
fn txid_current_if_assigned(context: &Context) -> Result<Option<i64>> {
    Ok(context.session()?.transaction_id(false))
}
