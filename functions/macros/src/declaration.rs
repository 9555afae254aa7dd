//! The arguments of an attribute, and the registry entry that they become.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::parse::{Parse, ParseStream};
use syn::{Error, Ident, ItemFn, LitStr, Meta, Path, Result, Token, parenthesized};

const FLAGS: [&str; 13] = [
    "immutable",
    "stable",
    "volatile",
    "implicit",
    "assignment",
    "can_fail",
    "takes_nulls",
    "ordered",
    "within_group",
    "selecting",
    "earlier",
    "later",
    "framed",
];

pub struct Signature {
    name: String,
    /// The marker type of each parameter.
    pub params: Vec<Marker>,
    /// Whether the last parameter repeats.
    pub variadic: bool,
    pub returns: Marker,
    pub span: Span,
}

impl Signature {
    fn parse(literal: &LitStr) -> Result<Self> {
        let (text, span) = (literal.value(), literal.span());
        let parts = text.split_once('(').and_then(|(name, rest)| Some((name, rest.split_once(") -> ")?)));
        let (name, (params, returns)) = parts.ok_or_else(|| Error::new(span, "expected `name(type, …) -> type`"))?;
        Ok(Self {
            name: name.to_owned(),
            params: params
                .split_terminator(", ")
                .map(|ty| Marker::new(ty.trim_start_matches("variadic "), span))
                .collect(),
            variadic: params.contains("variadic "),
            returns: Marker::new(returns, span),
            span,
        })
    }

    fn syntax(&self) -> TokenStream {
        match self.name.as_str() {
            "cast" => quote!(Cast),
            name if name.starts_with(|first: char| first.is_alphabetic() || first == '_') => quote!(Function),
            _ => quote!(Operator),
        }
    }
}

/// The type in `declare::sql` that stands for a SQL type.
pub struct Marker(Ident);

impl Marker {
    fn new(name: &str, span: Span) -> Self {
        let name = name.replace("[]", "Array").replace('_', "");
        let capitalized: String =
            name.chars().take(1).flat_map(char::to_uppercase).chain(name.chars().skip(1)).collect();
        Self(format_ident!("{capitalized}", span = span))
    }

    pub fn is_array(&self) -> bool {
        self.0.to_string().to_lowercase().ends_with("array") && self.0 != "Anynonarray"
    }

    /// Whether an argument is read as a `Datum`, together with its actual type.
    pub fn is_generic(&self) -> bool {
        self.is_array() || self.0 == "Record" || self.0.to_string().starts_with("Any")
    }
}

impl ToTokens for Marker {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let ident = &self.0;
        tokens.extend(quote!(crate::declare::sql::#ident));
    }
}

#[derive(Default)]
pub struct Declaration {
    signatures: Vec<Signature>,
    flags: Vec<Ident>,
    specialize: Option<Path>,
    shortcut: Option<Path>,
    examples: Vec<TokenStream>,
}

impl Parse for Declaration {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut declaration = Self::default();
        while !input.is_empty() {
            declaration.parse_argument(input)?;
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(declaration)
    }
}

impl Declaration {
    fn parse_argument(&mut self, input: ParseStream) -> Result<()> {
        if input.peek(LitStr) {
            self.signatures.push(Signature::parse(&input.parse()?)?);
            return Ok(());
        }
        let word: Ident = input.parse()?;
        if word == "example" {
            let pair;
            parenthesized!(pair in input);
            self.examples.push(pair.parse()?);
        } else if word == "specialize" {
            input.parse::<Token![=]>()?;
            self.specialize = Some(input.parse()?);
        } else if word == "shortcut" {
            input.parse::<Token![=]>()?;
            self.shortcut = Some(input.parse()?);
        } else if FLAGS.iter().any(|flag| word == flag) {
            self.flags.push(word);
        } else {
            return Err(Error::new(word.span(), "unknown option"));
        }
        Ok(())
    }

    pub fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|word| word == flag)
    }

    /// The variant named after whichever of `variants` is among the flags, or else after the first.
    fn choice<const N: usize>(&self, variants: [&str; N]) -> Ident {
        let is_named = |variant: &str, flag: &Ident| variant.eq_ignore_ascii_case(&flag.to_string().replace('_', ""));
        let chosen = variants.iter().find(|variant| self.flags.iter().any(|flag| is_named(variant, flag)));
        format_ident!("{}", chosen.unwrap_or(&variants[0]))
    }

    fn specialize(&self) -> TokenStream {
        self.specialize.as_ref().map_or(quote!(None), |path| quote!(Some(#path)))
    }

    pub fn function(&self, signature: &Signature, kernel: &TokenStream, strict: bool, can_fail: bool) -> TokenStream {
        let (name, syntax) = (&signature.name, signature.syntax());
        let volatility = self.choice(["Immutable", "Stable", "Volatile"]);
        let kernel = self.shortcut.as_ref().map_or(kernel.clone(), |shortcut| {
            quote!(|call, context| {
                let general: crate::declare::MakeKernel = #kernel;
                #shortcut(call).map_or_else(|| general(call, context), Ok)
            })
        });
        quote!(tarn_expr::ScalarFunction {
            name: #name,
            syntax: tarn_expr::Syntax::#syntax,
            volatility: tarn_expr::Volatility::#volatility,
            strict: #strict,
            can_fail: #can_fail,
            kernel: #kernel,
        })
    }

    pub fn scalar(&self, signature: &Signature, function: &TokenStream, spread: Option<TokenStream>) -> TokenStream {
        if signature.name == "cast" {
            let coercion = self.choice(["Explicit", "Assignment", "Implicit"]);
            return quote!(Cast { function: #function, coercion: tarn_expr::Coercion::#coercion });
        }
        let (specialize, spread) = (self.specialize(), spread.map_or(quote!(None), |it| quote!(Some(&#it))));
        quote!(Scalar { function: #function, specialize: #specialize, spread: #spread })
    }

    pub fn aggregate(&self, signature: &Signature, maker: &syn::Signature) -> TokenStream {
        let (takes_context, maker) = (maker.inputs.len() > 1, &maker.ident);
        let accumulator = if takes_context { quote!(#maker) } else { quote!(|call, _| Ok(#maker(call))) };
        let (name, specialize) = (&signature.name, self.specialize());
        let order = self.choice(["Unordered", "Ordered", "WithinGroup", "Selecting"]);
        quote!(Aggregate {
            function: tarn_expr::AggregateFunction {
                name: #name,
                input_order: tarn_expr::InputOrder::#order,
                accumulator: #accumulator,
            },
            specialize: #specialize,
        })
    }

    pub fn window(&self, signature: &Signature, item: &syn::Signature) -> TokenStream {
        let (name, evaluate) = (&signature.name, &item.ident);
        let marks = [("earlier", quote!(Earlier)), ("later", quote!(Later)), ("framed", quote!(Frame))];
        let reads = marks.into_iter().find(|(mark, _)| self.has(mark)).map_or(quote!(Places), |(_, reads)| reads);
        quote!(Window { function: tarn_expr::WindowFunction { name: #name, reads: tarn_expr::Reads::#reads, evaluate: #evaluate } })
    }

    pub fn table(&self, signature: &Signature, generator: &TokenStream) -> TokenStream {
        let (name, fields) = (&signature.name, self.specialize());
        quote!(Table { function: tarn_expr::TableFunction { name: #name, generator: #generator }, fields: #fields })
    }

    /// Submits the declaration to the registry, with the variant of `Body` that `body` gives for each signature.
    pub fn register(&self, item: &ItemFn, body: impl Fn(&Signature) -> Result<TokenStream>) -> Result<TokenStream> {
        let overloads = self.signatures.iter().map(|signature| {
            let Signature { params, variadic, returns, .. } = signature;
            let body = body(signature)?;
            Ok(quote!(crate::declare::Overload {
                params: &[#(#params::FORMAL),*],
                variadic: #variadic,
                returns: #returns::FORMAL,
                body: crate::declare::Body::#body,
            }))
        });
        let overloads = overloads.collect::<Result<Vec<_>>>()?;
        let doc = item.attrs.iter().filter_map(|attribute| match &attribute.meta {
            Meta::NameValue(line) if line.path.is_ident("doc") => Some(line.value.to_token_stream()),
            _ => None,
        });
        let examples = &self.examples;
        Ok(quote!(inventory::submit!(crate::declare::Declaration {
            overloads: &[#(#overloads),*],
            module: module_path!(),
            doc: concat!(#(#doc),*),
            examples: &[#((#examples)),*],
        });))
    }
}
