//! Casts among the string types, and between them and every other type through its text form.

use tarn_expr::{Coercion, Context, Expr, Kernel, ScalarFunction, Volatility};
use tarn_macros::{kernel, scalar};
use tarn_types::array::{Array, ArrayBuilder};
use tarn_types::{Error, FlatBuilder, Result, SqlState, StringsBuilder, Type, Value, size, text};

use super::cast_function;
use crate::catalog::names;
use crate::declare::{MakeKernel, boxed, sql};
use crate::text::offset_of;

/// Reads the text form of a value.
pub fn parse(ty: &Type, text: &str, context: &Context) -> Result<Value> {
    let read = |ty: &Type| text::parse_at(ty, text, &context.time_zone, context.transaction_start);
    match ty {
        Type::Reg(kind) => names::parse(*kind, text, context),
        Type::Array(element) if let Type::Reg(kind) = **element => {
            let (names, mut values) = (read(&Type::Array(Type::Text.into()))?, ArrayBuilder::new());
            let names = Array::new(names.as_bytes().unwrap_or_default());
            for name in names.elements() {
                values.push(&name.as_str().map_or(Ok(Value::Null), |name| names::parse(kind, name, context))?);
            }
            values.shape(names.dimensions())?;
            Ok(Value::Bytes(values.finish().into()))
        }
        _ => read(ty),
    }
}

/// A cast that is immutable, and the same for the types whose text form depends on the session.
const fn by_volatility(can_fail: bool, kernel: MakeKernel) -> [ScalarFunction; 2] {
    [
        cast_function(can_fail, kernel),
        ScalarFunction { volatility: Volatility::Stable, ..cast_function(can_fail, kernel) },
    ]
}

fn depends_on_session(ty: &Type) -> bool {
    matches!(
        ty,
        Type::Date
            | Type::Time
            | Type::TimeTz
            | Type::Timestamp
            | Type::TimestampTz
            | Type::Interval
            | Type::Reg(_)
            | Type::Array(_)
            | Type::Record(_)
    )
}

pub fn from_text(to: &Type) -> &'static ScalarFunction {
    static FROM_TEXT: [ScalarFunction; 2] = by_volatility(true, |call, context| {
        let (ty, context) = (call.ty.clone(), context.clone());
        boxed(move |args, len| {
            let (texts, mut values) = (args[0].strings().texts()?, FlatBuilder::with_capacity(ty.narrowest(), len));
            for row in 0..len {
                values.push(&parse(&ty, texts.get(row), &context)?);
            }
            Ok(values.finish())
        })
    });
    &FROM_TEXT[usize::from(depends_on_session(to))]
}

pub fn to_text(from: &Type) -> &'static ScalarFunction {
    static TO_TEXT: [ScalarFunction; 2] = by_volatility(false, |call, context| {
        let (ty, zone, mut buffer) = (call.args[0].ty.clone(), context.time_zone.clone(), Vec::new());
        boxed(move |args, len| {
            let mut texts = StringsBuilder::with_capacity(len);
            for row in 0..len {
                buffer.clear();
                text::write(&ty, &args[0], row, &zone, &mut buffer);
                size::check_value(buffer.len())?;
                texts.push(&buffer);
                size::check_batch(texts.bytes())?;
            }
            Ok(texts.finish().into())
        })
    });
    &TO_TEXT[usize::from(depends_on_session(from))]
}

#[scalar(
    "cast(bool) -> text",
    "cast(bool) -> varchar",
    "cast(bool) -> bpchar",
    assignment,
    example("true::text", "true")
)]
fn bool_to_text(value: bool) -> &'static str {
    if value { "true" } else { "false" }
}

#[kernel("cast(bpchar) -> text", "cast(bpchar) -> varchar", implicit, example("'ab'::char(5) || '.'", "ab."))]
fn drop_padding(_: &Expr, _: &Context) -> Result<Box<dyn Kernel>> {
    boxed(|args, _| {
        let texts = args[0].strings().texts()?;
        sql::Text::slices(args[0].strings(), |row| Ok(Some(texts.get(row).trim_end_matches(' '))))
    })
}

/// The cast to a string type with a length. Only one that is written out may cut off more than spaces.
pub fn fit_length(coercion: Coercion) -> &'static ScalarFunction {
    static TRUNCATE: ScalarFunction = cast_function(false, |call, _| length_kernel(call, true));
    static CHECK: ScalarFunction = cast_function(true, |call, _| length_kernel(call, false));
    if coercion == Coercion::Explicit { &TRUNCATE } else { &CHECK }
}

fn length_kernel(call: &Expr, may_truncate: bool) -> Result<Box<dyn Kernel>> {
    let ty = call.ty.clone();
    let (Type::Varchar(Some(length)) | Type::Char(Some(length))) = ty else {
        return Err(Error::internal(format!("{ty} has no length")));
    };
    boxed(move |args, len| {
        let texts = args[0].strings().texts()?;
        sql::Text::write(len, |row, out| {
            let text = texts.get(row);
            let (kept, excess) = text.split_at(offset_of(text, length as usize, texts.is_ascii()));
            if !may_truncate && excess.bytes().any(|byte| byte != b' ') {
                let message = format!("value too long for type {ty}({length})");
                return Err(Error::new(SqlState::STRING_DATA_RIGHT_TRUNCATION, message));
            }
            out.push_str(kept);
            if matches!(ty, Type::Char(_)) {
                out.extend(std::iter::repeat_n(' ', length as usize - kept.chars().count()));
            }
            Ok(Some(()))
        })
    })
}
