//! Joining strings.

use tarn_expr::{Coercion, Context, Expr, Kernel};
use tarn_macros::{kernel, scalar};
use tarn_types::{Result, Type, size};

use crate::declare::{Variadic, boxed, sql};
use crate::resolve::cast;

/// Joins two strings. One side may be of another type, which is cast to text.
#[kernel(
    "||(text, text) -> text", "||(text, anynonarray) -> text", "||(anynonarray, text) -> text",
    specialize = with_text_operands, example("'No. ' || 7", "No. 7")
)]
fn join(_: &Expr, _: &Context) -> Result<Box<dyn Kernel>> {
    boxed(|args, len| {
        let (left, right) = (args[0].strings().texts()?, args[1].strings().texts()?);
        sql::Text::write(len, |row, out| {
            out.extend([left.get(row), right.get(row)]);
            Ok(Some(()))
        })
    })
}

fn with_text_operands(call: &Expr, context: &Context) -> Result<Option<Expr>> {
    let operands = call.args.iter().map(|arg| cast(arg.clone(), &Type::Text, Coercion::Explicit, context));
    Ok(Some(call.with_args(operands.collect::<Result<Vec<_>>>()?)))
}

/// Joins two byte strings.
#[scalar("||(bytea, bytea) -> bytea", example("'a'::bytea || 'b'", "\\x6162"))]
fn join_bytes(left: &[u8], right: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(left);
    out.extend_from_slice(right);
}

/// Joins the text of all the arguments that are not NULL.
#[scalar("concat(variadic any) -> text", stable, example("concat('a', NULL, 1.50, true)", "a1.50t"))]
fn concat(values: Variadic, context: &Context, out: &mut String) -> Result<()> {
    concat_ws("", values, context, out)
}

/// Joins the text of the other arguments that are not NULL, with the first between them.
#[scalar("concat_ws(text, variadic any) -> text", stable, example("concat_ws('-', 2026, NULL, 'Q1')", "2026-Q1"))]
fn concat_ws(separator: &str, values: Variadic, context: &Context, out: &mut String) -> Result<()> {
    super::write_bytes(out, |bytes| {
        for (index, value) in values.flatten().enumerate() {
            if index > 0 {
                bytes.extend_from_slice(separator.as_bytes());
            }
            value.write(context, bytes);
            size::check_value(bytes.len())?;
        }
        Ok(())
    })
}
