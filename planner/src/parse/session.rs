//! Statements about settings, transactions and prepared statements.

use sqlparser::tokenizer::Token;
use tarn_types::{Error, Result, SqlState};

use super::cursor::Cursor;
use super::is_reserved;
use crate::{Isolation, Statement, TransactionModes};

/// Reads a session statement, or nothing if the statement is of another kind.
pub(super) fn statement(cursor: &mut Cursor) -> Result<Option<Statement>> {
    let statement = if cursor.eat("set") {
        set(cursor)?
    } else if cursor.eat("reset all") {
        Statement::ResetAll
    } else if cursor.eat("reset") {
        Statement::Reset(setting_name(cursor)?)
    } else if cursor.eat("show all") {
        Statement::ShowAll
    } else if cursor.eat("show") {
        Statement::Show(setting_name(cursor)?)
    } else if cursor.eat("begin") {
        skip_noise_word(cursor);
        Statement::Begin { modes: transaction_modes(cursor)?, start: false }
    } else if cursor.eat("start transaction") {
        Statement::Begin { modes: transaction_modes(cursor)?, start: true }
    } else if cursor.eat("commit") || cursor.eat("end") {
        end_transaction(cursor, true)?
    } else if cursor.eat("rollback") || cursor.eat("abort") {
        end_transaction(cursor, false)?
    } else if cursor.eat("savepoint") {
        Statement::Savepoint(cursor.name()?)
    } else if cursor.eat("release") {
        Statement::Release(savepoint_name(cursor)?)
    } else if cursor.eat("deallocate") {
        cursor.eat("prepare");
        Statement::Deallocate(if cursor.eat("all") { None } else { Some(cursor.name()?) })
    } else if cursor.eat("discard") {
        discard(cursor)?
    } else if cursor.eat("unlisten") {
        if !cursor.eat_token(&Token::Mul) {
            cursor.object()?;
        }
        Statement::Vacuous("UNLISTEN")
    } else if cursor.eat("lock") {
        lock(cursor)?
    } else {
        return Ok(None);
    };
    Ok(Some(statement))
}

fn unsupported(feature: impl std::fmt::Display) -> Statement {
    Statement::Unsupported(Error::unsupported(feature))
}

fn discard(cursor: &mut Cursor) -> Result<Statement> {
    let kinds = [
        ("all", Statement::DiscardAll),
        ("temp", Statement::DiscardTemp),
        ("temporary", Statement::DiscardTemp),
        ("plans", Statement::Vacuous("DISCARD PLANS")),
        ("sequences", Statement::Vacuous("DISCARD SEQUENCES")),
    ];
    let found = kinds.into_iter().find(|(word, _)| cursor.eat(word));
    found.map(|(_, statement)| statement).ok_or_else(|| cursor.error())
}

/// The modes that Tarn takes conflict only with those that it refuses, so none ever waits.
fn lock(cursor: &mut Cursor) -> Result<Statement> {
    const SHARING: [&str; 3] = ["access share", "row share", "row exclusive"];
    const EXCLUDING: [&str; 5] =
        ["share update exclusive", "share row exclusive", "share", "exclusive", "access exclusive"];
    cursor.eat("table");
    let tables = cursor.separated(|cursor| {
        cursor.eat("only");
        cursor.relation().inspect(|_| _ = cursor.eat_token(&Token::Mul))
    })?;
    let mut mode = "access exclusive";
    if cursor.eat("in") {
        mode = SHARING.into_iter().chain(EXCLUDING).find(|mode| cursor.eat(mode)).ok_or_else(|| cursor.error())?;
        cursor.require("mode")?;
    }
    cursor.eat("nowait");
    if SHARING.contains(&mode) {
        return Ok(Statement::Lock(tables));
    }
    let error = Error::unsupported(format_args!("LOCK TABLE in {} mode", mode.to_uppercase()));
    Ok(Statement::Unsupported(error.detail("Nothing can keep other programs from writing to a Delta table.")))
}

fn setting_name(cursor: &mut Cursor) -> Result<String> {
    const PHRASES: [(&str, &str); 3] = [
        ("time zone", "timezone"),
        ("transaction isolation level", "transaction_isolation"),
        ("session authorization", "session_authorization"),
    ];
    if let Some((_, name)) = PHRASES.iter().find(|(phrase, _)| cursor.eat(phrase)) {
        return Ok((*name).to_owned());
    }
    let mut parts = vec![cursor.name()?];
    while cursor.eat_token(&Token::Period) {
        parts.push(cursor.name()?);
    }
    Ok(parts.join(".").to_ascii_lowercase())
}

fn set(cursor: &mut Cursor) -> Result<Statement> {
    let session = cursor.eat("session characteristics as transaction");
    let local = !session && cursor.eat("local");
    if !session && !local {
        cursor.eat("session");
    }
    if !session && cursor.eat_any(&["constraints all deferred", "constraints all immediate"]) {
        return Ok(Statement::Vacuous("SET CONSTRAINTS"));
    }
    for (phrase, feature) in [("constraints", "CONSTRAINTS"), ("transaction snapshot", "TRANSACTION SNAPSHOT")] {
        if cursor.eat(phrase) {
            return Ok(unsupported(format!("SET {feature}")));
        }
    }
    if session || cursor.eat("transaction") {
        let modes = transaction_modes(cursor)?;
        let empty = modes == TransactionModes::default();
        return if empty { Err(cursor.error()) } else { Ok(Statement::SetTransaction { modes, session }) };
    }
    let (name, value) = if cursor.eat("time zone interval") {
        let offset = format!("INTERVAL '{}'", cursor.value()?);
        cursor.eat("hour to minute");
        ("timezone".to_owned(), Some(offset))
    } else if cursor.eat("time zone local") {
        ("timezone".to_owned(), None)
    } else {
        let name = assigned_setting(cursor)?;
        let value = setting_value(cursor, &name)?;
        (name, value)
    };
    Ok(Statement::Set { name, value, local })
}

/// Reads up to the value.
fn assigned_setting(cursor: &mut Cursor) -> Result<String> {
    const PHRASES: [(&str, &str); 5] = [
        ("time zone", "timezone"),
        ("schema", "search_path"),
        ("names", "client_encoding"),
        ("authorization", "session_authorization"),
        ("session authorization", "session_authorization"),
    ];
    if let Some((_, name)) = PHRASES.iter().find(|(phrase, _)| cursor.eat(phrase)) {
        return Ok((*name).to_owned());
    }
    let name = setting_name(cursor)?;
    if cursor.eat("to") || cursor.eat_token(&Token::Eq) || name == "role" { Ok(name) } else { Err(cursor.error()) }
}

/// The value as SHOW would give it.
fn setting_value(cursor: &mut Cursor, name: &str) -> Result<Option<String>> {
    if cursor.eat("default") {
        return Ok(None);
    }
    let mut items = vec![cursor.value()?];
    while cursor.eat_token(&Token::Comma) {
        items.push(cursor.value()?);
    }
    if name == "search_path" {
        items = items.into_iter().map(quote_if_needed).collect();
    } else if items.len() > 1 && name != "datestyle" {
        return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("SET {name} takes only one argument")));
    }
    Ok(Some(items.join(", ")))
}

pub(crate) fn quote_if_needed(name: String) -> String {
    let plain = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        && !is_reserved(&name);
    if plain { name } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

fn skip_noise_word(cursor: &mut Cursor) {
    if !cursor.eat("work") {
        cursor.eat("transaction");
    }
}

fn end_transaction(cursor: &mut Cursor, commit: bool) -> Result<Statement> {
    if cursor.eat("prepared") {
        return Ok(unsupported(if commit { "COMMIT PREPARED" } else { "ROLLBACK PREPARED" }));
    }
    skip_noise_word(cursor);
    if !commit && cursor.eat("to") {
        return savepoint_name(cursor).map(Statement::RollbackTo);
    }
    let chain = !cursor.eat("and no chain") && cursor.eat("and chain");
    Ok(if commit { Statement::Commit { chain } } else { Statement::Rollback { chain } })
}

/// The word SAVEPOINT is optional, and is also a valid name.
fn savepoint_name(cursor: &mut Cursor) -> Result<String> {
    if cursor.rest().len() > 1 {
        cursor.eat("savepoint");
    }
    cursor.name()
}

fn transaction_modes(cursor: &mut Cursor) -> Result<TransactionModes> {
    let mut modes = TransactionModes::default();
    let mut after_comma = false;
    loop {
        if cursor.eat("isolation level") {
            modes.isolation = Some(isolation(cursor)?);
        } else if cursor.eat("read only") {
            modes.read_only = Some(true);
        } else if cursor.eat("read write") {
            modes.read_only = Some(false);
        } else if cursor.eat("deferrable") {
            modes.deferrable = Some(true);
        } else if cursor.eat("not deferrable") {
            modes.deferrable = Some(false);
        } else {
            return if after_comma { Err(cursor.error()) } else { Ok(modes) };
        }
        after_comma = cursor.eat_token(&Token::Comma);
    }
}

fn isolation(cursor: &mut Cursor) -> Result<Isolation> {
    const LEVELS: [(&str, Isolation); 4] = [
        ("read uncommitted", Isolation::ReadUncommitted),
        ("read committed", Isolation::ReadCommitted),
        ("repeatable read", Isolation::RepeatableRead),
        ("serializable", Isolation::Serializable),
    ];
    let level = LEVELS.into_iter().find(|(phrase, _)| cursor.eat(phrase));
    level.map(|(_, level)| level).ok_or_else(|| cursor.error())
}
