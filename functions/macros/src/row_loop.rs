//! Generates the loop that calls a one-row function for a whole vector.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Error, Expr, FnArg, GenericArgument, Ident, ItemFn, PatType, Path, PathArguments, Result, ReturnType, Type};

use crate::declaration::{Marker, Signature};

/// What a Rust parameter is given.
enum Parameter {
    Argument { nulls: Nulls, default: Option<Box<Expr>> },
    Prepared(Path),
    Ascii,
    Context,
    Out,
}

/// How an argument is given a NULL.
#[derive(Clone, Copy, PartialEq)]
enum Nulls {
    Never,
    AsNone,
    AsValue,
}

impl Nulls {
    fn of(ty: &Type) -> Self {
        match (unwrap(ty, "Option"), arguments_of(ty, "ValueRef").or(arguments_of(ty, "Nullable"))) {
            (Some(_), _) => Self::AsNone,
            (_, Some(_)) => Self::AsValue,
            _ => Self::Never,
        }
    }
}

/// How the arguments of a variadic parameter arrive.
#[derive(Clone, Copy)]
pub enum Rest {
    Listed,
    /// As the elements of one array.
    Spread {
        takes_null: bool,
    },
}

impl Parameter {
    /// Also removes the attributes, which mean nothing to the compiler.
    fn extract(parameter: &mut PatType) -> Result<Self> {
        Ok(match (parameter.attrs.pop(), &*parameter.ty) {
            (Some(attribute), _) if attribute.path().is_ident("prepare") => Self::Prepared(attribute.parse_args()?),
            (Some(attribute), _) if attribute.path().is_ident("ascii") => Self::Ascii,
            (Some(attribute), ty) if attribute.path().is_ident("default") => {
                Self::Argument { nulls: Nulls::of(ty), default: Some(attribute.parse_args()?) }
            }
            (Some(attribute), _) => {
                return Err(Error::new_spanned(attribute, "expected `prepare`, `default` or `ascii`"));
            }
            (None, Type::Reference(reference)) if reference.mutability.is_some() => Self::Out,
            (None, Type::Reference(reference)) if arguments_of(&reference.elem, "Context").is_some() => Self::Context,
            (None, ty) => Self::Argument { nulls: Nulls::of(ty), default: None },
        })
    }
}

fn arguments_of<'a>(ty: &'a Type, name: &str) -> Option<&'a PathArguments> {
    let Type::Path(path) = ty else { return None };
    path.path.segments.last().filter(|segment| segment.ident == name).map(|segment| &segment.arguments)
}

/// The `T` of `wrapper<T>`.
fn unwrap<'a>(ty: &'a Type, wrapper: &str) -> Option<&'a Type> {
    let PathArguments::AngleBracketed(list) = arguments_of(ty, wrapper)? else { return None };
    if let GenericArgument::Type(inner) = list.args.first()? { Some(inner) } else { None }
}

fn is_borrowed_str(ty: &Type) -> bool {
    let Type::Reference(reference) = ty else { return false };
    arguments_of(&reference.elem, "str").is_some() && reference.lifetime.as_ref().is_none_or(|it| it.ident != "static")
}

/// The generated code, by where it runs.
#[derive(Default)]
struct Stages {
    per_site: TokenStream,
    per_vector: TokenStream,
    per_row: TokenStream,
}

impl Stages {
    fn skip_null(&mut self, position: usize) {
        self.per_row.extend(quote!(if _args[#position].is_null(_row) { return Ok(None); }));
    }

    /// The expression for the arguments from `position` on, in the current row.
    fn variadic(&mut self, position: usize, rest: Rest) -> TokenStream {
        let Rest::Spread { takes_null } = rest else {
            return quote!(crate::declare::Variadic::new(&_exprs[#position..], &_args[#position..], _row));
        };
        if !takes_null {
            self.skip_null(position);
        }
        quote!(crate::declare::Variadic::spread(crate::declare::Datum::at(&_exprs[#position], &_args[#position], _row)))
    }

    /// The expression for the argument at `position` in the current row.
    fn argument(&mut self, marker: &Marker, position: usize, to: &Parameter, is_strict: bool) -> TokenStream {
        let value = if marker.is_generic() {
            quote!(crate::declare::Datum::at(&_exprs[#position], &_args[#position], _row).into())
        } else {
            let column = format_ident!("column{position}");
            self.per_vector.extend(quote!(let #column = #marker::column(&_args[#position], _len)?;));
            quote!(#marker::get(#column, _row))
        };
        match to {
            Parameter::Argument { nulls: Nulls::AsValue, .. } => return value,
            Parameter::Argument { nulls: Nulls::AsNone, .. } => {
                return quote!(if _args[#position].is_null(_row) { None } else { Some(#value) });
            }
            _ if is_strict => {}
            _ => self.skip_null(position),
        }
        let Parameter::Prepared(prepare) = to else { return value };
        let prepared = format_ident!("prepared{position}");
        self.per_site.extend(quote!(let mut #prepared = crate::declare::Prepared::new(&_exprs[#position], #prepare);));
        quote!(#prepared.get(#value)?)
    }
}

pub struct RowFunction {
    name: Ident,
    parameters: Vec<Parameter>,
    returns_result: bool,
    returns_option: bool,
    returns_slice: bool,
}

impl RowFunction {
    pub fn extract(item: &mut ItemFn) -> Result<Self> {
        let parameters = item.sig.inputs.iter_mut().map(|input| match input {
            FnArg::Typed(parameter) => Parameter::extract(parameter),
            FnArg::Receiver(receiver) => Err(Error::new_spanned(receiver, "expected a free function")),
        });
        let parameters = parameters.collect::<Result<_>>()?;
        let returned = if let ReturnType::Type(_, ty) = &item.sig.output { Some(&**ty) } else { None };
        let in_result = returned.and_then(|ty| unwrap(ty, "Result"));
        let in_option = in_result.or(returned).and_then(|ty| unwrap(ty, "Option"));
        Ok(Self {
            name: item.sig.ident.clone(),
            parameters,
            returns_result: in_result.is_some(),
            returns_option: in_option.is_some(),
            returns_slice: in_option.or(in_result).or(returned).is_some_and(is_borrowed_str),
        })
    }

    pub fn is_strict(&self, signature: &Signature) -> bool {
        let arguments = self.parameters.iter().filter_map(|parameter| match parameter {
            Parameter::Argument { nulls, .. } => Some(*nulls),
            Parameter::Prepared(_) => Some(Nulls::Never),
            _ => None,
        });
        !signature.variadic && arguments.take(signature.params.len()).all(|nulls| nulls == Nulls::Never)
    }

    pub fn has_out(&self) -> bool {
        self.parameters.iter().any(|it| matches!(it, Parameter::Out))
    }

    pub fn can_fail(&self) -> bool {
        self.returns_result || self.parameters.iter().any(|it| matches!(it, Parameter::Prepared(_)))
    }

    /// An expression for `ScalarFunction::kernel`.
    pub fn kernel(&self, signature: &Signature, rest: Rest) -> Result<TokenStream> {
        let Stages { per_site, per_vector, per_row } = self.stages(signature, rest, self.is_strict(signature))?;
        let rows = self.collect(&signature.returns, &quote!({ #per_row }));
        Ok(quote!(|_call, _context| {
            let (_exprs, _physical) = (_call.args.clone(), _call.ty.narrowest());
            #per_site
            crate::declare::boxed(move |_args, _len| { #per_vector #rows })
        }))
    }

    /// An expression for `TableFunction::generator`.
    pub fn generator(&self, signature: &Signature) -> Result<TokenStream> {
        let Stages { per_site, per_vector, per_row } = self.stages(signature, Rest::Listed, false)?;
        Ok(quote!(|_call, _context| {
            let _exprs = _call.args.clone();
            #per_site
            crate::declare::buffered(move |_args, out| {
                let (_row, _len) = (0, 1);
                #per_vector
                #per_row
            })
        }))
    }

    /// `is_strict` tells that the caller keeps NULLs away.
    fn stages(&self, signature: &Signature, rest: Rest, is_strict: bool) -> Result<Stages> {
        let mut stages = Stages::default();
        let mut positions = 0..signature.params.len();
        let mut arguments = Vec::new();
        for parameter in &self.parameters {
            arguments.push(match parameter {
                Parameter::Ascii => quote!(column0.is_ascii()),
                Parameter::Out => quote!(out),
                Parameter::Context => {
                    stages.per_site.extend(quote!(let context = _context.clone();));
                    quote!(&context)
                }
                Parameter::Argument { default: Some(default), .. } if positions.is_empty() => quote!(#default),
                Parameter::Argument { .. } | Parameter::Prepared(_) => match positions.next() {
                    Some(position) if signature.variadic && positions.is_empty() => stages.variadic(position, rest),
                    Some(position) => stages.argument(&signature.params[position], position, parameter, is_strict),
                    None => return Err(Error::new(signature.span, "too few types")),
                },
            });
        }
        if !positions.is_empty() {
            return Err(Error::new(signature.span, "too many types"));
        }
        stages.per_row.extend(self.call(&arguments));
        Ok(stages)
    }

    /// The call, as a `Result` of an `Option`.
    fn call(&self, arguments: &[TokenStream]) -> TokenStream {
        let name = &self.name;
        let call = quote!(#name(#(#arguments),*));
        match (self.returns_result, self.returns_option) {
            (true, true) => call,
            (true, false) => quote!(#call.map(Some)),
            (false, true) => quote!(Ok(#call)),
            (false, false) => quote!(Ok(Some(#call))),
        }
    }

    fn collect(&self, returns: &Marker, row: &TokenStream) -> TokenStream {
        if self.has_out() && returns.is_array() {
            quote!(crate::declare::sql::write_arrays(_len, |_row, out| #row))
        } else if self.has_out() {
            quote!(#returns::write(_len, |_row, out| #row))
        } else if returns.is_generic() {
            quote!(crate::declare::sql::collect_values(_physical, _len, |_row| #row))
        } else if self.returns_slice {
            quote!(#returns::slices(_args[0].strings(), |_row| #row))
        } else {
            quote!(#returns::collect(_len, |_row| #row))
        }
    }
}
