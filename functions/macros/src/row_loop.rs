//! Generates the loop that calls a one-row function for a whole vector.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Error, FnArg, GenericArgument, Ident, ItemFn, PatType, Path, PathArguments, Result, ReturnType, Type};

use crate::declaration::Signature;

/// What a Rust parameter is given.
enum Parameter {
    Argument { optional: bool },
    Prepared(Path),
    Ascii,
    Context,
    Out,
}

impl Parameter {
    /// Also removes the attributes, which mean nothing to the compiler.
    fn extract(parameter: &mut PatType) -> Result<Self> {
        Ok(match (parameter.attrs.pop(), &*parameter.ty) {
            (Some(attribute), _) if attribute.path().is_ident("prepare") => Self::Prepared(attribute.parse_args()?),
            (Some(attribute), _) if attribute.path().is_ident("ascii") => Self::Ascii,
            (Some(attribute), _) => return Err(Error::new_spanned(attribute, "expected `prepare` or `ascii`")),
            (None, Type::Reference(reference)) if reference.mutability.is_some() => Self::Out,
            (None, Type::Reference(reference)) if arguments_of(&reference.elem, "Context").is_some() => Self::Context,
            (None, ty) => Self::Argument { optional: unwrap(ty, "Option").is_some() },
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
        !signature.variadic && !self.parameters.iter().any(|it| matches!(it, Parameter::Argument { optional: true }))
    }

    pub fn can_fail(&self) -> bool {
        self.returns_result || self.parameters.iter().any(|it| matches!(it, Parameter::Prepared(_)))
    }

    /// An expression for `ScalarFunction::kernel`.
    pub fn kernel(&self, signature: &Signature) -> Result<TokenStream> {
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
                Parameter::Argument { .. } | Parameter::Prepared(_) => {
                    let position = positions.next().ok_or_else(|| Error::new(signature.span, "too few types"))?;
                    self.argument(signature, position, parameter, &mut stages)
                }
            });
        }
        if !positions.is_empty() {
            return Err(Error::new(signature.span, "too many types"));
        }
        let Stages { per_site, per_vector, per_row } = stages;
        let result = self.call(&arguments);
        let rows = self.collect(&signature.returns, &quote!({ #per_row #result }));
        Ok(quote!(|_call, _context| {
            #per_site
            crate::declare::boxed(move |_args, len| { #per_vector #rows })
        }))
    }

    /// The expression for the argument at `position` in the current row.
    fn argument(&self, signature: &Signature, position: usize, to: &Parameter, stages: &mut Stages) -> TokenStream {
        if signature.variadic && position + 1 == signature.params.len() {
            stages.per_site.extend(quote!(let exprs = _call.args.clone();));
            return quote!(crate::declare::Variadic::new(&exprs[#position..], &_args[#position..], _row));
        }
        let (marker, column) = (&signature.params[position], format_ident!("column{position}"));
        stages.per_vector.extend(quote!(let #column = #marker::column(&_args[#position], len)?;));
        let value = quote!(#marker::get(#column, _row));
        let is_null = quote!(_args[#position].is_null(_row));
        if matches!(to, Parameter::Argument { optional: true }) {
            return quote!(if #is_null { None } else { Some(#value) });
        }
        if !self.is_strict(signature) {
            stages.per_row.extend(quote!(if #is_null { return Ok(None); }));
        }
        let Parameter::Prepared(prepare) = to else { return value };
        let prepared = format_ident!("prepared{position}");
        stages
            .per_site
            .extend(quote!(let mut #prepared = crate::declare::Prepared::new(&_call.args[#position], #prepare);));
        quote!(#prepared.get(#value)?)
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

    fn collect(&self, returns: &TokenStream, row: &TokenStream) -> TokenStream {
        if self.parameters.iter().any(|it| matches!(it, Parameter::Out)) {
            quote!(#returns::write(len, |_row, out| #row))
        } else if self.returns_slice {
            quote!(#returns::slices(_args[0].strings(), |_row| #row))
        } else {
            quote!(#returns::collect(len, |_row| #row))
        }
    }
}
