//! Information about the session and the server.

use tarn_expr::Context;
use tarn_macros::scalar;

/// Describes the server, beginning with the version of PostgreSQL that it stands in for.
#[scalar("version() -> text", stable, example("left(version(), 15)", "PostgreSQL 18.0"))]
fn version() -> &'static str {
    concat!("PostgreSQL 18.0 (Tarn ", env!("CARGO_PKG_VERSION"), ")")
}

/// Gives the name of the role whose privileges count.
#[scalar("current_user() -> name", stable, example("current_user = session_user", "t"))]
fn current_user(context: &Context, out: &mut String) {
    out.push_str(&context.user);
}

/// Gives the name of the session's user, which SET ROLE does not change.
#[scalar("session_user() -> name", stable, example("session_user = current_user", "t"))]
fn session_user(context: &Context, out: &mut String) {
    out.push_str(&context.session_user);
}

/// Gives the name of the database that the client asked for.
#[scalar("current_database() -> name", stable, example("current_database() IS NULL", "f"))]
fn current_database(context: &Context, out: &mut String) {
    out.push_str(&context.database);
}
