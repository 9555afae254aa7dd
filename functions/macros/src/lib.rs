//! The attributes that turn Rust functions into SQL functions. They expand to paths within `tarn-functions`.
//!
//! Each takes one or more signatures, such as `"left(text, int4) -> text"`, `"+(date, int4) -> date"`,
//! `"concat(variadic any) -> text"` or `"cast(int4) -> int8"`, and then any of:
//!
//! - `immutable` (the default), `stable` or `volatile`;
//! - for a cast, `implicit` or `assignment`, without which it must be written out;
//! - `specialize = path`, which may replace a call while it is bound;
//! - `shortcut = path`, which may give a faster kernel for a call as the optimizer left it;
//! - `example("left('tarn', -1)", "tar")`, which is tested, and shown in the reference with the doc comment.

mod declaration;
mod row_loop;

use proc_macro::TokenStream;
use quote::quote;
use syn::{ItemFn, parse_macro_input};

use declaration::{Declaration, Signature};
use row_loop::{Rest, RowFunction};

/// Declares a function by what it does with one row.
///
/// Its parameters are the SQL arguments, in order. A NULL skips the call unless its parameter is an `Option` or is
/// variadic. It may return an `Option`, a `Result`, or a `Result` of an `Option`. A returned `&str` must be `'static`
/// or part of the first argument, whose bytes it then shares. Among the parameters there may also be:
///
/// - `#[prepare(path)] x: &T`, for a text argument that `path: fn(&str) -> Result<T>` compiles when it changes;
/// - `#[default(value)] x: T`, for an argument that the shorter signatures leave out;
/// - `#[ascii] ascii: bool`, which is true when the first argument is known to be ASCII in the whole vector;
/// - `context: &Context`;
/// - `out: &mut String`, an empty buffer that takes a text result in place of the returned value. A `bytea` takes a
///   `Vec<u8>`, and a `jsonb` a `JsonbBuilder`, and an array an `ArrayBuilder`.
///
/// An array argument is an `Array`, or a `List` if its element type is needed. Any other polymorphic one is a `Datum`,
/// or if it may be NULL a `Nullable` or a `ValueRef`, which may also be returned. An array that is written `VARIADIC`
/// makes the result NULL if it is NULL itself, unless the function is marked `takes_nulls`.
#[proc_macro_attribute]
pub fn scalar(declaration: TokenStream, item: TokenStream) -> TokenStream {
    let declaration = parse_macro_input!(declaration as Declaration);
    let mut item = parse_macro_input!(item as ItemFn);
    let overloads = RowFunction::extract(&mut item).and_then(|function| {
        declaration.register(&item, |signature| {
            let entry = |rest| {
                let kernel = function.kernel(signature, rest)?;
                syn::Result::Ok(declaration.function(
                    signature,
                    &kernel,
                    function.is_strict(signature),
                    function.can_fail(),
                ))
            };
            let spread = signature.variadic.then(|| entry(Rest::Spread { takes_null: declaration.has("takes_nulls") }));
            Ok(declaration.scalar(signature, &entry(Rest::Listed)?, spread.transpose()?))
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
        let (strict, can_fail) = (!declaration.has("takes_nulls"), declaration.has("can_fail"));
        Ok(declaration.scalar(signature, &declaration.function(signature, &quote!(#name), strict, can_fail), None))
    });
    expand(&item, overloads)
}

/// Declares an aggregate by the maker of its accumulator: `fn(call: &AggregateCall) -> Box<dyn Accumulator>`. One
/// that also takes a `&Context` returns a `Result`.
///
/// It is marked `ordered` if the order of its rows matters, `within_group` if it is an ordered-set aggregate, or
/// `selecting` if it is neither and still keeps all its values.
#[proc_macro_attribute]
pub fn aggregate(declaration: TokenStream, item: TokenStream) -> TokenStream {
    declare(declaration, item, Declaration::aggregate)
}

/// Declares a window function: `fn(rows: &WindowRows, args: &[Flat]) -> Result<Flat>`.
///
/// One that reads the values of other rows is marked `earlier`, `later` or `framed`, as `tarn_expr::Reads` describes.
#[proc_macro_attribute]
pub fn window(declaration: TokenStream, item: TokenStream) -> TokenStream {
    declare(declaration, item, Declaration::window)
}

/// Declares a set-returning function: `fn(call: &TableCall, context: &Context) -> Result<Box<dyn Generator>>`.
///
/// If a call's rows are no larger than its arguments, it may be written like a [`macro@scalar`] instead, which pushes
/// all of them to an `out: &mut Rows`.
///
/// Its one column has the declared type, unless `specialize` names a `fn(args: &[Expr]) -> Vec<Field>`.
#[proc_macro_attribute]
pub fn table(declaration: TokenStream, item: TokenStream) -> TokenStream {
    let declaration = parse_macro_input!(declaration as Declaration);
    let mut item = parse_macro_input!(item as ItemFn);
    let overloads = RowFunction::extract(&mut item).and_then(|function| {
        let name = &item.sig.ident;
        declaration.register(&item, |signature| {
            let generator = if function.has_out() { function.generator(signature)? } else { quote!(#name) };
            Ok(declaration.table(signature, &generator))
        })
    });
    expand(&item, overloads)
}

/// Registers a function whose entry needs only its name.
fn declare(
    declaration: TokenStream,
    item: TokenStream,
    body: fn(&Declaration, &Signature, &syn::Signature) -> proc_macro2::TokenStream,
) -> TokenStream {
    let declaration = parse_macro_input!(declaration as Declaration);
    let item = parse_macro_input!(item as ItemFn);
    expand(&item, declaration.register(&item, |signature| Ok(body(&declaration, signature, &item.sig))))
}

fn expand(item: &ItemFn, overloads: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    let overloads = overloads.unwrap_or_else(syn::Error::into_compile_error);
    quote!(#item #overloads).into()
}
