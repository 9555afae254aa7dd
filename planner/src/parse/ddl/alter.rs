//! ALTER.

use sqlparser::tokenizer::Token;
use tarn_types::{Error, Result};

use super::{element, if_exists, kind, object_name};
use crate::ddl::{Action, Change, Ddl, Kind, Name};
use crate::parse::cursor::Cursor;

/// How the forms of ALTER that Tarn lacks begin.
const OTHER_ACTIONS: &str = "alter constraint,attach partition,cluster by,cluster on,detach partition,disable,\
    drop feature,enable,force row level security,inherit,no force,no inherit,not of,of,replica identity,reset,\
    set access method,set location,set logged,set tablespace,set unlogged,set without,validate constraint";
const OTHER_COLUMN_ACTIONS: &str = "add generated,after,drop expression,drop identity,first,reset,restart,\
    set compression,set expression,set generated,set statistics,set storage";
const OWNER_IN_LIST: &str = "OWNER TO beside other actions";

pub(super) fn statement(cursor: &mut Cursor) -> Result<Ddl> {
    let kind = kind(cursor, "ALTER")?;
    let missing_ok = kind != Kind::Schema && cursor.eat("if exists");
    // No table has children, so ONLY changes nothing.
    cursor.eat("only");
    let name = object_name(cursor, kind)?;
    let has_columns = matches!(kind, Kind::Table | Kind::View);
    let change = if cursor.eat("rename to") {
        Change::Rename(cursor.object()?.name)
    } else if cursor.eat("owner to") {
        let owner = cursor.role()?;
        if *cursor.peek() == Token::Comma {
            return Err(Error::unsupported(OWNER_IN_LIST));
        }
        Change::Owner(owner)
    } else if has_columns && cursor.eat("set schema") {
        Change::SetSchema(cursor.object()?)
    } else if kind == Kind::Table && cursor.eat("rename constraint") {
        Change::Table(vec![Action::RenameConstraint { name: cursor.object()?.name, new_name: new_name(cursor)? }])
    } else if has_columns && cursor.eat_any(&["rename column", "rename"]) {
        Change::RenameColumn { column: cursor.object()?, name: new_name(cursor)? }
    } else if kind == Kind::Table {
        Change::Table(cursor.separated(|cursor| actions(cursor, &name))?.concat())
    } else {
        let verb = format!("ALTER {}", kind.noun().to_uppercase());
        return Err(other(cursor, &verb, &format!("{OTHER_ACTIONS},alter,set")));
    };
    Ok(Ddl::Alter { kind, name, missing_ok, change })
}

fn new_name(cursor: &mut Cursor) -> Result<String> {
    cursor.require("to")?;
    Ok(cursor.object()?.name)
}

/// The refusal of whichever of `phrases` comes next, or else a syntax error.
fn other(cursor: &mut Cursor, verb: &str, phrases: &str) -> Error {
    let position = cursor.position();
    match phrases.split(',').find(|phrase| cursor.eat(phrase)) {
        Some(phrase) => Error::unsupported(format!("{verb} {}", phrase.to_uppercase())).at(position),
        None => cursor.error(),
    }
}

/// Reads one action, or the several of ADD COLUMNS (…) and DROP COLUMNS (…).
fn actions(cursor: &mut Cursor, table: &Name) -> Result<Vec<Action>> {
    let is_list = cursor.rest().get(2).is_some_and(|token| token.token == Token::LParen);
    if is_list && cursor.eat_any(&["add columns", "add column"]) {
        cursor.bracketed_list(|cursor| add_column(cursor, table))
    } else if is_list && cursor.eat_any(&["drop columns", "drop column"]) {
        cursor.bracketed_list(drop_column)
    } else {
        Ok(vec![action(cursor, table)?])
    }
}

fn action(cursor: &mut Cursor, table: &Name) -> Result<Action> {
    cursor.refuse(&[("owner to", OWNER_IN_LIST)])?;
    let refusal = other(cursor, "ALTER TABLE", OTHER_ACTIONS);
    if refusal.state == tarn_types::SqlState::FEATURE_NOT_SUPPORTED {
        Err(refusal)
    } else if cursor.eat("add column") {
        add_column(cursor, table)
    } else if cursor.eat("add") {
        element::table_constraint(cursor)?
            .map_or_else(|| add_column(cursor, table), |new| Ok(Action::AddConstraint(new)))
    } else if cursor.eat("drop constraint") {
        let (missing_ok, name) = (cursor.eat("if exists"), cursor.object()?.name);
        cursor.cascade();
        Ok(Action::DropConstraint { name, missing_ok })
    } else if cursor.eat_any(&["drop column", "drop"]) {
        drop_column(cursor)
    } else if cursor.eat_any(&["alter column", "alter"]) {
        alter_column(cursor)
    } else if cursor.eat("set tblproperties") {
        cursor.properties().map(Action::SetProperties)
    } else if cursor.eat("unset tblproperties") {
        let missing_ok = cursor.eat("if exists");
        Ok(Action::UnsetProperties { keys: cursor.bracketed_list(Cursor::property_key)?, missing_ok })
    } else if cursor.eat("set") && *cursor.peek() == Token::LParen {
        Err(Error::unsupported("a storage parameter").at(cursor.position()))
    } else {
        Err(cursor.error())
    }
}

fn add_column(cursor: &mut Cursor, table: &Name) -> Result<Action> {
    let if_exists = if_exists(cursor, false);
    let (column, constraints) = element::column(cursor, table)?;
    Ok(Action::AddColumn { column, constraints, if_exists })
}

fn drop_column(cursor: &mut Cursor) -> Result<Action> {
    let (missing_ok, column) = (cursor.eat("if exists"), cursor.object()?);
    Ok(Action::DropColumn { column, missing_ok, cascade: cursor.cascade() })
}

fn alter_column(cursor: &mut Cursor) -> Result<Action> {
    let column = cursor.object()?;
    Ok(if cursor.eat_any(&["type", "set data type"]) {
        let (ty, precision) = cursor.column_type()?;
        element::collation(cursor)?;
        let using = cursor.eat("using").then(|| cursor.standalone_expression()).transpose()?;
        Action::SetType { column, ty, precision, using }
    } else if cursor.eat("set default") {
        Action::SetDefault { column, default: Some(cursor.standalone_expression()?) }
    } else if cursor.eat("drop default") {
        Action::SetDefault { column, default: None }
    } else if cursor.eat("set not null") {
        Action::SetNullable { column, nullable: false }
    } else if cursor.eat("drop not null") {
        Action::SetNullable { column, nullable: true }
    } else if cursor.eat("comment") {
        Action::SetComment { column, comment: cursor.string()? }
    } else {
        return Err(other(cursor, "ALTER COLUMN", OTHER_COLUMN_ACTIONS));
    })
}
