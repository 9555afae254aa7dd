//! Splitting text into elements, and joining them.

use tarn_expr::Context;
use tarn_macros::{scalar, table};
use tarn_types::array::ArrayBuilder;
use tarn_types::{Result, ValueRef, size};

use crate::declare::{List, Rows};

/// Joins the text of the elements with a delimiter. NULLs are left out, or written as the third argument.
#[scalar(
    "array_to_string(anyarray, text) -> text",
    "array_to_string(anyarray, text, text) -> text",
    stable,
    example("array_to_string('{1,NULL,3}'::int4[], ',', '*')", "1,*,3")
)]
fn array_to_string(
    list: List,
    delimiter: &str,
    #[default(None)] null: Option<&str>,
    context: &Context,
    out: &mut String,
) -> Result<()> {
    crate::text::write_bytes(out, |bytes| {
        for (index, element) in list.data().filter(|element| null.is_some() || !element.value.is_null()).enumerate() {
            if index > 0 {
                bytes.extend_from_slice(delimiter.as_bytes());
            }
            match null {
                Some(null) if element.value.is_null() => bytes.extend_from_slice(null.as_bytes()),
                _ => element.write(context, bytes),
            }
            size::check_value(bytes.len())?;
        }
        Ok(())
    })
}

fn split(text: &str, delimiter: Option<&str>, null: Option<&str>, mut push: impl FnMut(ValueRef)) {
    let mut push = |field: &str| push((Some(field) != null).then_some(field).into());
    match delimiter {
        _ if text.is_empty() => {}
        None => text.split_inclusive(|_| true).for_each(push),
        Some("") => push(text),
        Some(delimiter) => text.split(delimiter).for_each(push),
    }
}

/// Splits text at a delimiter, or into characters if that is NULL. Fields that equal the third argument become NULL.
#[scalar(
    "string_to_array(text, text) -> text[]",
    "string_to_array(text, text, text) -> text[]",
    example("string_to_array('a--b--c', '--', 'b')", "{a,NULL,c}")
)]
fn string_to_array(text: &str, delimiter: Option<&str>, #[default(None)] null: Option<&str>, out: &mut ArrayBuilder) {
    split(text, delimiter, null, |field| out.push(field));
}

/// As `string_to_array`, with a row for each field.
#[table(
    "string_to_table(text, text) -> text",
    "string_to_table(text, text, text) -> text",
    example("max(x) FROM string_to_table('a,c,b', ',') x", "c")
)]
fn string_to_table(text: &str, delimiter: Option<&str>, #[default(None)] null: Option<&str>, out: &mut Rows) {
    split(text, delimiter, null, |field| out.push(field));
}
