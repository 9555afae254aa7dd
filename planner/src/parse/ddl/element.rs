//! Columns, constraints and LIKE.

use sqlparser::tokenizer::Token;
use tarn_types::{Error, Result};

use super::at_list_end;
use crate::Identifier;
use crate::ddl::{ColumnSpec, Constraint, Element, Like, Name, Rule, syntax_error};
use crate::parse::cursor::{Cursor, word};

pub(super) fn elements(cursor: &mut Cursor, table: &Name) -> Result<Vec<Element>> {
    let mut elements = Vec::new();
    if *cursor.peek() == Token::RParen {
        return Ok(elements);
    }
    cursor.separated(|cursor| {
        if cursor.eat("like") {
            elements.push(Element::Like(like(cursor)?));
        } else if let Some(constraint) = table_constraint(cursor)? {
            elements.push(Element::Constraint(constraint));
        } else {
            let (column, constraints) = column(cursor, table)?;
            elements.push(Element::Column(column));
            elements.extend(constraints.into_iter().map(Element::Constraint));
        }
        Ok(())
    })?;
    Ok(elements)
}

pub(super) fn like(cursor: &mut Cursor) -> Result<Like> {
    // Tarn's tables have none of these to copy.
    const ABSENT: [&str; 5] = ["compression", "generated", "identity", "statistics", "storage"];
    let source = cursor.relation()?;
    let mut like = Like { source, defaults: false, constraints: false, comments: false, indexes: false };
    loop {
        let including = cursor.eat("including");
        if !including && !cursor.eat("excluding") {
            return Ok(like);
        }
        let all = cursor.eat("all");
        let Like { defaults, constraints, comments, indexes, .. } = &mut like;
        let options =
            [("defaults", defaults), ("constraints", constraints), ("comments", comments), ("indexes", indexes)];
        let named = cursor.peek_word();
        let chosen: Vec<_> = options.into_iter().filter(|(name, _)| all || named == Some(name)).collect();
        if chosen.is_empty() && !named.is_some_and(|name| ABSENT.contains(&name)) {
            return Err(cursor.error());
        }
        chosen.into_iter().for_each(|(_, option)| *option = including);
        cursor.advance(usize::from(!all));
    }
}

/// Reads a column, and the constraints that are written on it.
pub(super) fn column(cursor: &mut Cursor, table: &Name) -> Result<(ColumnSpec, Vec<Constraint>)> {
    let own = Identifier { name: cursor.object()?.name, quoted: true };
    let (ty, precision) = cursor.column_type()?;
    let mut column =
        ColumnSpec { name: own.name.clone(), ty, precision, not_null: false, default: None, comment: None };
    let (mut constraints, mut nullable) = (Vec::new(), false);
    while !at_list_end(cursor) {
        let position = cursor.position();
        let conflict = |problem: &str| {
            syntax_error(format!("{problem} for column \"{}\" of table \"{}\"", own.name, table.name.name), position)
        };
        let name = constraint_name(cursor)?;
        cursor.refuse(&[
            ("generated", "a generated or identity column"),
            ("storage", "STORAGE"),
            ("compression", "COMPRESSION"),
            ("first", "FIRST"),
            ("after", "AFTER"),
        ])?;
        if cursor.eat("not null") {
            column.not_null = true;
        } else if cursor.eat("null") {
            nullable = true;
        } else if cursor.eat("default") {
            if column.default.replace(cursor.standalone_expression()?).is_some() {
                return Err(conflict("multiple default values specified"));
            }
        } else if cursor.eat("comment") {
            column.comment = Some(cursor.string()?);
        } else if !collation(cursor)? {
            let rule = rule(cursor, Some(&own))?.ok_or_else(|| cursor.error())?;
            constraints.push(Constraint { name, rule });
        }
        if nullable && column.not_null {
            return Err(conflict("conflicting NULL/NOT NULL declarations"));
        }
    }
    Ok((column, constraints))
}

/// Every string already compares by its bytes, so the collations that say so change nothing.
pub(super) fn collation(cursor: &mut Cursor) -> Result<bool> {
    if !cursor.eat("collate") {
        return Ok(false);
    }
    let position = cursor.position();
    match cursor.relation()?.name.name.as_str() {
        "C" | "POSIX" | "default" | "ucs_basic" => Ok(true),
        other => Err(Error::unsupported(format!("collation \"{other}\"")).at(position)),
    }
}

fn constraint_name(cursor: &mut Cursor) -> Result<Option<String>> {
    cursor.eat("constraint").then(|| Ok(cursor.object()?.name)).transpose()
}

/// Reads a constraint that stands on its own, if one comes next.
pub(super) fn table_constraint(cursor: &mut Cursor) -> Result<Option<Constraint>> {
    let name = constraint_name(cursor)?;
    let second = cursor.rest().get(1).map_or(&Token::EOF, |token| &token.token);
    if *second == Token::LParen || word(second) == Some("using") {
        cursor.refuse(&[("exclude", "an exclusion constraint")])?;
    }
    let rule = if cursor.eat("not null") { Some(Rule::NotNull(cursor.object()?)) } else { rule(cursor, None)? };
    match rule {
        None if name.is_some() => Err(cursor.error()),
        rule => Ok(rule.map(|rule| Constraint { name, rule })),
    }
}

/// A key that is written on a `column` has no list of its own.
fn rule(cursor: &mut Cursor, column: Option<&Identifier>) -> Result<Option<Rule>> {
    let columns = |cursor: &mut Cursor| {
        cursor.refuse(&[("using index", "a constraint made from an index")])?;
        column.map_or_else(|| cursor.columns(), |column| Ok(vec![column.clone()]))
    };
    let rule = if cursor.eat("check") {
        let condition = cursor.bracketed(Cursor::standalone_expression)?;
        cursor.refuse(&[("not valid", "CHECK with NOT VALID"), ("not enforced", "CHECK with NOT ENFORCED")])?;
        while cursor.eat_any(&["no inherit", "enforced"]) {}
        return Ok(Some(Rule::Check(condition)));
    } else if cursor.eat("primary key") {
        Rule::PrimaryKey(columns(cursor)?)
    } else if cursor.eat_any(&["unique nulls distinct", "unique nulls not distinct", "unique"]) {
        Rule::Unique(columns(cursor)?)
    } else if column.is_some() && cursor.peek_word() == Some("references")
        || column.is_none() && cursor.eat("foreign key")
    {
        let columns = columns(cursor)?;
        cursor.require("references")?;
        Rule::ForeignKey { columns, table: cursor.relation()?, referenced: cursor.optional_columns()? }
    } else {
        return Ok(None);
    };
    key_options(cursor).map(|()| Some(rule))
}

/// Passes over the clauses that say how and when a key is enforced, since it never is.
fn key_options(cursor: &mut Cursor) -> Result<()> {
    const FLAGS: [&str; 10] = [
        "match full",
        "match simple",
        "deferrable",
        "not deferrable",
        "initially deferred",
        "initially immediate",
        "not valid",
        "not enforced",
        "rely",
        "norely",
    ];
    loop {
        cursor.refuse(&[("enforced", "an enforced key"), ("using index tablespace", "TABLESPACE")])?;
        if cursor.eat("include") {
            cursor.columns()?;
        } else if cursor.eat("with") {
            cursor.properties()?;
        } else if cursor.eat_any(&["on delete", "on update"]) {
            if cursor.eat_any(&["set null", "set default"]) {
                cursor.optional_columns()?;
            } else if !cursor.eat_any(&["no action", "restrict", "cascade"]) {
                return Err(cursor.error());
            }
        } else if !cursor.eat_any(&FLAGS) {
            return Ok(());
        }
    }
}
