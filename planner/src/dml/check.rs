//! The text of check constraints, which all of a table's writers share.
//!
//! Other engines write Spark SQL. Tarn evaluates such a check if it means the same in PostgreSQL's dialect.

use tarn_expr::{Expr, ExprKind, Syntax};
use tarn_types::{Error, Field, Result, Type};

use crate::Environment;
use crate::ddl::{Expression, Role, bind_row_expression};

/// Ends a check that Tarn wrote, and so is in PostgreSQL's dialect. To other engines it is a comment.
pub(crate) const OWN_MARK: &str = " /* tarn */";

/// The text to store for a check in PostgreSQL's dialect.
pub fn own_check(sql: &str) -> String {
    format!("{sql}{OWN_MARK}")
}

/// Binds a stored check, with each column's position as its id. The result is false for a row that breaks it: NULL
/// passes one of Tarn's own checks, as in PostgreSQL, and breaks any other, as in Delta.
pub fn bind_check(sql: &str, table: &str, fields: &[Field], environment: &Environment) -> Result<Expr> {
    let bind = |sql: &str| bind_row_expression(&Expression::parse(sql)?, Role::Check, table, fields, environment);
    if let Some(own) = sql.strip_suffix(OWN_MARK) {
        return bind(own);
    }
    let holds = bind(&respell(sql, &fields.iter().map(|field| field.name.as_str()).collect::<Vec<_>>())?)?;
    check_same_meaning(&holds)?;
    Ok(Expr::new(ExprKind::Coalesce, [holds, Expr::boolean(false)], Type::Bool))
}

/// Spells quoted names and equality as PostgreSQL does. To Spark, even a quoted name is one of `columns` in any case.
pub(crate) fn respell(sql: &str, columns: &[&str]) -> Result<String> {
    let (mut text, mut rest) = (String::new(), sql);
    while let Some(start) = rest.find(['\'', '"', '`']) {
        text += &rest[..start].replace("==", "=");
        let quote = &rest[start..=start];
        let end = start + quoted_length(&rest[start..], quote).ok_or_else(|| Error::unsupported("an open quote"))?;
        let quoted = &rest[start..end];
        if quote == "`" {
            let name = quoted[1..quoted.len() - 1].replace("``", "`");
            let column = columns.iter().find(|column| column.to_lowercase() == name.to_lowercase());
            text += &format!("\"{}\"", column.map_or(&*name, |column| column).replace('"', "\"\""));
        } else if quoted.contains('\\') || quoted[1..quoted.len() - 1].contains(quote) {
            return Err(Error::unsupported("an escape in one of Spark's strings"));
        } else {
            text += quoted;
        }
        rest = &rest[end..];
    }
    Ok(text + &rest.replace("==", "="))
}

/// The length of the quoted text that `text` begins with, in which a doubled quote stands for one.
fn quoted_length(text: &str, quote: &str) -> Option<usize> {
    let mut length = 0;
    while text[length..].starts_with(quote) {
        length += text[length + 1..].find(quote)? + 2;
    }
    Some(length)
}

/// Refuses a call that is not known to give what Spark's gives. Spark's `1 / 2` is 0.5, and its casts truncate.
fn check_same_meaning(expr: &Expr) -> Result<()> {
    let is_integer = |ty: &Type| matches!(ty, Type::Int2 | Type::Int4 | Type::Int8);
    let is_text = |ty: &Type| matches!(ty, Type::Text | Type::Varchar(None));
    for call in expr.walk() {
        let ExprKind::Call(function) = call.kind else { continue };
        let is_same = match (function.name, &call.args[..]) {
            (_, [from, ..]) if function.syntax == Syntax::Cast => {
                is_integer(&from.ty) || if is_text(&call.ty) { is_text(&from.ty) } else { !is_integer(&call.ty) }
            }
            ("/", _) => !is_integer(&call.ty),
            ("||", args) => args.iter().all(|arg| is_text(&arg.ty)),
            ("btrim" | "ltrim" | "rtrim", args) => args.len() == 1,
            (name, _) => SAME_FUNCTIONS.split(' ').any(|same| same == name),
        };
        if !is_same {
            return Err(Error::unsupported(format!("Spark's \"{}\"", function.name)));
        }
    }
    Ok(())
}

const SAME_FUNCTIONS: &str = "+ - * % ~~ !~~ ~~* !~~* abs ceil ceiling floor mod sign length char_length \
    character_length octet_length lower upper replace greatest least now current_date";
