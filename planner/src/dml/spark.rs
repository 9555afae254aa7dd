//! Checks that other engines wrote, which are Spark SQL. Tarn keeps those that mean the same in its own dialect.

use tarn_expr::{Expr, ExprKind, Syntax};
use tarn_types::{Error, Result, Type};

/// Ends a check that Tarn wrote, and so is in PostgreSQL's dialect. To other engines it is a comment.
pub const OWN_MARK: &str = " /* tarn */";

pub fn is_own(sql: &str) -> bool {
    sql.ends_with(OWN_MARK)
}

/// Spells quoted names and equality as PostgreSQL does. To Spark, even a quoted name is one of `columns` in any case.
pub fn respell(sql: &str, columns: &[&str]) -> Result<String> {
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
pub fn check_same_meaning(expr: &Expr) -> Result<()> {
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
