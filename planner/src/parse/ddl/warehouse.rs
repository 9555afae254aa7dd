//! CREATE, ALTER and DROP WAREHOUSE.

use sqlparser::tokenizer::Token;
use tarn_types::Result;

use crate::ddl::syntax_error;
use crate::parse::cursor::Cursor;
use crate::warehouse::{Verb, WarehouseStatement};

type Options = Vec<(String, Option<String>)>;

/// Reads one of these statements, or nothing if the statement is of another kind.
pub(super) fn statement(cursor: &mut Cursor) -> Result<Option<WarehouseStatement>> {
    let verbs = [("create warehouse", Verb::Create), ("alter warehouse", Verb::Alter), ("drop warehouse", Verb::Drop)];
    let Some((_, verb)) = verbs.into_iter().find(|(phrase, _)| cursor.eat(phrase)) else { return Ok(None) };
    let is_conditional = cursor.eat(if verb == Verb::Create { "if not exists" } else { "if exists" });
    let name = if cursor.eat("default") { "default".to_owned() } else { cursor.object()?.name };
    let options = match verb {
        Verb::Create if cursor.eat("with") => options(cursor, true)?,
        Verb::Create | Verb::Drop => Vec::new(),
        Verb::Alter if cursor.eat_any(&["set", "with"]) => options(cursor, true)?,
        Verb::Alter => {
            cursor.refuse(&[("rename", "renaming a warehouse")])?;
            cursor.require("reset")?;
            options(cursor, false)?
        }
    };
    Ok(Some(WarehouseStatement { verb, name, is_conditional, options }))
}

fn options(cursor: &mut Cursor, have_values: bool) -> Result<Options> {
    let mut seen = Vec::new();
    cursor.bracketed_list(|cursor| {
        let (position, name) = (cursor.position(), cursor.name()?);
        if seen.contains(&name) {
            return Err(syntax_error("conflicting or redundant options", position));
        }
        seen.push(name.clone());
        if have_values && !cursor.eat_token(&Token::Eq) {
            return Err(cursor.error());
        }
        Ok((name, have_values.then(|| cursor.value()).transpose()?))
    })
}
