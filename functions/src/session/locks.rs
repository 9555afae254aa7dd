//! Advisory locks. Each is named by one `int8` or by two `int4`.

use tarn_expr::{Context, LockKey, LockMode};
use tarn_macros::scalar;
use tarn_types::Result;

const EXCLUSIVE: LockMode = LockMode { shared: false, transactional: false };
const SHARED: LockMode = LockMode { shared: true, transactional: false };

const fn for_transaction(mode: LockMode) -> LockMode {
    LockMode { transactional: true, ..mode }
}

fn key(first: impl Into<i64>, second: impl Into<Option<i32>>) -> LockKey {
    let first = first.into();
    second.into().map_or(LockKey::One(first), |second| LockKey::Two(first as i32, second))
}

/// Takes a lock until it is released or the session ends, waiting for any other session that holds it.
#[scalar(
    "pg_advisory_lock(int8) -> void",
    "pg_advisory_lock(int4, int4) -> void",
    volatile,
    example("pg_advisory_lock(1) IS NULL", "f")
)]
fn pg_advisory_lock(
    first: impl Into<i64>,
    #[default(None::<i32>)] second: impl Into<Option<i32>>,
    context: &Context,
) -> Result<()> {
    context.session()?.lock(key(first, second), EXCLUSIVE, true).map(drop)
}

/// As `pg_advisory_lock`, but sessions may hold this kind together.
#[scalar(
    "pg_advisory_lock_shared(int8) -> void",
    "pg_advisory_lock_shared(int4, int4) -> void",
    volatile,
    example("pg_advisory_lock_shared(1) IS NULL", "f")
)]
fn pg_advisory_lock_shared(
    first: impl Into<i64>,
    #[default(None::<i32>)] second: impl Into<Option<i32>>,
    context: &Context,
) -> Result<()> {
    context.session()?.lock(key(first, second), SHARED, true).map(drop)
}

/// As `pg_advisory_lock`, until the transaction ends.
#[scalar(
    "pg_advisory_xact_lock(int8) -> void",
    "pg_advisory_xact_lock(int4, int4) -> void",
    volatile,
    example("pg_advisory_xact_lock(1) IS NULL", "f")
)]
fn pg_advisory_xact_lock(
    first: impl Into<i64>,
    #[default(None::<i32>)] second: impl Into<Option<i32>>,
    context: &Context,
) -> Result<()> {
    context.session()?.lock(key(first, second), for_transaction(EXCLUSIVE), true).map(drop)
}

/// As `pg_advisory_lock_shared`, until the transaction ends.
#[scalar(
    "pg_advisory_xact_lock_shared(int8) -> void",
    "pg_advisory_xact_lock_shared(int4, int4) -> void",
    volatile,
    example("pg_advisory_xact_lock_shared(1) IS NULL", "f")
)]
fn pg_advisory_xact_lock_shared(
    first: impl Into<i64>,
    #[default(None::<i32>)] second: impl Into<Option<i32>>,
    context: &Context,
) -> Result<()> {
    context.session()?.lock(key(first, second), for_transaction(SHARED), true).map(drop)
}

/// As `pg_advisory_lock`, but gives false rather than wait.
#[scalar(
    "pg_try_advisory_lock(int8) -> bool",
    "pg_try_advisory_lock(int4, int4) -> bool",
    volatile,
    example("pg_try_advisory_lock(1)", "t")
)]
fn pg_try_advisory_lock(
    first: impl Into<i64>,
    #[default(None::<i32>)] second: impl Into<Option<i32>>,
    context: &Context,
) -> Result<bool> {
    context.session()?.lock(key(first, second), EXCLUSIVE, false)
}

/// As `pg_advisory_lock_shared`, but gives false rather than wait.
#[scalar(
    "pg_try_advisory_lock_shared(int8) -> bool",
    "pg_try_advisory_lock_shared(int4, int4) -> bool",
    volatile,
    example("pg_try_advisory_lock_shared(1)", "t")
)]
fn pg_try_advisory_lock_shared(
    first: impl Into<i64>,
    #[default(None::<i32>)] second: impl Into<Option<i32>>,
    context: &Context,
) -> Result<bool> {
    context.session()?.lock(key(first, second), SHARED, false)
}

/// As `pg_advisory_xact_lock`, but gives false rather than wait.
#[scalar(
    "pg_try_advisory_xact_lock(int8) -> bool",
    "pg_try_advisory_xact_lock(int4, int4) -> bool",
    volatile,
    example("pg_try_advisory_xact_lock(1)", "t")
)]
fn pg_try_advisory_xact_lock(
    first: impl Into<i64>,
    #[default(None::<i32>)] second: impl Into<Option<i32>>,
    context: &Context,
) -> Result<bool> {
    context.session()?.lock(key(first, second), for_transaction(EXCLUSIVE), false)
}

/// As `pg_advisory_xact_lock_shared`, but gives false rather than wait.
#[scalar(
    "pg_try_advisory_xact_lock_shared(int8) -> bool",
    "pg_try_advisory_xact_lock_shared(int4, int4) -> bool",
    volatile,
    example("pg_try_advisory_xact_lock_shared(1)", "t")
)]
fn pg_try_advisory_xact_lock_shared(
    first: impl Into<i64>,
    #[default(None::<i32>)] second: impl Into<Option<i32>>,
    context: &Context,
) -> Result<bool> {
    context.session()?.lock(key(first, second), for_transaction(SHARED), false)
}

/// Undoes one `pg_advisory_lock`, and tells whether there was one.
#[scalar(
    "pg_advisory_unlock(int8) -> bool",
    "pg_advisory_unlock(int4, int4) -> bool",
    volatile,
    example("pg_advisory_unlock(2)", "f")
)]
fn pg_advisory_unlock(
    first: impl Into<i64>,
    #[default(None::<i32>)] second: impl Into<Option<i32>>,
    context: &Context,
) -> Result<bool> {
    Ok(context.session()?.unlock(key(first, second), false))
}

/// Undoes one `pg_advisory_lock_shared`, and tells whether there was one.
#[scalar(
    "pg_advisory_unlock_shared(int8) -> bool",
    "pg_advisory_unlock_shared(int4, int4) -> bool",
    volatile,
    example("pg_advisory_unlock_shared(2)", "f")
)]
fn pg_advisory_unlock_shared(
    first: impl Into<i64>,
    #[default(None::<i32>)] second: impl Into<Option<i32>>,
    context: &Context,
) -> Result<bool> {
    Ok(context.session()?.unlock(key(first, second), true))
}

/// Releases all the session's locks, but for those that end with the transaction.
#[scalar("pg_advisory_unlock_all() -> void", volatile, example("pg_advisory_unlock_all() IS NULL", "f"))]
fn pg_advisory_unlock_all(context: &Context) -> Result<()> {
    context.session().map(|session| session.unlock_all())
}
