//! The attributes that turn Rust functions into SQL functions. They expand to paths within `tarn-functions`.
//!
//! Each takes one or more signatures, such as `"left(text, int4) -> text"`, `"+(date, int4) -> date"`,
//! `"concat(variadic any) -> text"` or `"cast(int4) -> int8"`, and then any of:
//!
//! - `immutable` (the default), `stable` or `volatile`;
//! - for a cast, `implicit` or `assignment`, without which it must be written out;
//! - `specialize = path`, which may replace a call while it is bound;
//! - `example("left('tarn', -1)", "tar")`, which is tested, and shown in the reference with the doc comment.

mod declaration;
mod row_loop;

use proc_macro::TokenStream;
use quote::quote;
use syn::{Ident, ItemFn, parse_macro_input};

use declaration::{Declaration, Signature};
use row_loop::RowFunction;

/// Declares a function by what it does with one row.
///
/// Its parameters are the SQL arguments, in order. A NULL skips the call unless its parameter is an `Option` or is
/// variadic. It may return an `Option`, a `Result`, or a `Result` of an `Option`. A returned `&str` must be `'static`
/// or part of the first argument, whose bytes it then shares. Among the parameters there may also be:
///
/// - `#[prepare(path)] x: &T`, for a text argument that `path: fn(&str) -> Result<T>` compiles when it changes;
/// - `#[ascii] ascii: bool`, which is true when the first argument is known to be ASCII in the whole vector;
/// - `context: &Context`;
/// - `out: &mut String`, an empty buffer that takes a text result in place of the returned value. A `bytea` takes a
///   `Vec<u8>`, and a `jsonb` a `JsonbBuilder`.
#[proc_macro_attribute]
pub fn scalar(declaration: TokenStream, item: TokenStream) -> TokenStream {
    let declaration = parse_macro_input!(declaration as Declaration);
    let mut item = parse_macro_input!(item as ItemFn);
    let overloads = RowFunction::extract(&mut item).and_then(|function| {
        declaration.register(&item, |signature| {
            let kernel = function.kernel(signature)?;
            Ok(declaration.scalar(signature, &kernel, function.is_strict(signature), function.can_fail()))
        })
    });
    expand(&item, overloads)
}

/// Declares a function by its whole-vector kernel: `fn(call: &Expr, context: &Context) -> Result<Box<dyn Kernel>>`.
///
/// It is strict unless marked `takes_nulls`, and must be marked `can_fail` if it can.
#[proc_macro_attribute]
pub fn kernel(declaration: TokenStream, item: TokenStream) -> TokenStream {
    let declaration = parse_macro_input!(declaration as Declaration);
    let item = parse_macro_input!(item as ItemFn);
    let name = &item.sig.ident;
    let overloads = declaration.register(&item, |signature| {
        Ok(declaration.scalar(signature, &quote!(#name), !declaration.has("takes_nulls"), declaration.has("can_fail")))
    });
    expand(&item, overloads)
}

/// Declares an aggregate by the maker of its accumulator: `fn(call: &AggregateCall) -> Box<dyn Accumulator>`.
///
/// It is marked `ordered` if the order of its rows matters, or `within_group` if it is an ordered-set aggregate.
#[proc_macro_attribute]
pub fn aggregate(declaration: TokenStream, item: TokenStream) -> TokenStream {
    declare(declaration, item, Declaration::aggregate)
}

/// Declares a window function: `fn(rows: &WindowRows, args: &[Flat]) -> Result<Flat>`.
#[proc_macro_attribute]
pub fn window(declaration: TokenStream, item: TokenStream) -> TokenStream {
    declare(declaration, item, Declaration::window)
}

/// Declares a set-returning function: `fn(call: &TableCall, context: &Context) -> Result<Box<dyn Generator>>`.
///
/// Its one column has the declared type, unless `specialize` names a `fn(args: &[Expr]) -> Vec<Field>`.
#[proc_macro_attribute]
pub fn table(declaration: TokenStream, item: TokenStream) -> TokenStream {
    declare(declaration, item, Declaration::table)
}

/// Registers a function whose entry needs only its name.
fn declare(
    declaration: TokenStream,
    item: TokenStream,
    body: fn(&Declaration, &Signature, &Ident) -> proc_macro2::TokenStream,
) -> TokenStream {
    let declaration = parse_macro_input!(declaration as Declaration);
    let item = parse_macro_input!(item as ItemFn);
    expand(&item, declaration.register(&item, |signature| Ok(body(&declaration, signature, &item.sig.ident))))
}

fn expand(item: &ItemFn, overloads: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    let overloads = overloads.unwrap_or_else(syn::Error::into_compile_error);
    quote!(#item #overloads).into()
}
