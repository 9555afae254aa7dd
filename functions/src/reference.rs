//! The reference page, made from the declarations.

use std::collections::BTreeMap;

use tarn_types::Type;

use crate::declare::{Body, Declaration, Formal, Overload, Shape};

/// The top-level modules, in the order of the page, with their headings. Casts are not listed.
const FAMILIES: &[(&str, &str)] = &[
    ("math", "Mathematics"),
    ("text", "Strings"),
    ("bytea", "Binary strings"),
    ("regex", "Regular expressions"),
    ("format", "Formatting"),
    ("datetime", "Dates and times"),
    ("uuid", "UUIDs"),
    ("json", "JSON"),
    ("array", "Arrays"),
    ("record", "Records"),
    ("conditional", "Conditional"),
    ("attempt", "Casts that may fail"),
    ("aggregate", "Aggregates"),
    ("window", "Window functions"),
    ("series", "Series"),
    ("system", "Server and user"),
    ("session", "Sessions"),
    ("catalog", "System catalogs"),
];

const INTRODUCTION: &str = "# Functions and operators

This page is generated from the declarations in `functions/`, and each example is tested.
To refresh it, run `REWRITE=1 cargo test --test end_to_end functions::`.
";

/// Every example: what follows `SELECT`, and the text of the result.
pub fn examples() -> impl Iterator<Item = (&'static str, &'static str)> {
    inventory::iter::<Declaration>.into_iter().flat_map(|declaration| declaration.examples).copied()
}

/// The contents of `docs/functions.md`.
pub fn reference() -> String {
    let mut page = INTRODUCTION.to_owned();
    for &(module, heading) in FAMILIES {
        page += &format!("\n## {heading}\n\n| Signatures | Description | Example |\n| --- | --- | --- |\n");
        let family =
            inventory::iter::<Declaration>.into_iter().filter(|it| it.module.split("::").nth(1) == Some(module));
        let rows: BTreeMap<_, _> =
            family.map(|it| ((it.overloads[0].name(), signature(&it.overloads[0])), row(it))).collect();
        page.extend(rows.into_values());
    }
    page
}

fn row(declaration: &Declaration) -> String {
    let signatures: Vec<String> = declaration.overloads.iter().map(|it| format!("`{}`", signature(it))).collect();
    let examples: Vec<String> =
        declaration.examples.iter().map(|(sql, result)| format!("`{sql}` → `{result}`")).collect();
    let cells = [signatures.join("<br>"), declaration.doc.trim().to_owned(), examples.join("<br>")];
    format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
}

fn signature(overload: &Overload) -> String {
    let (name, returns) = (overload.name(), type_name(&overload.returns));
    let mut params: Vec<String> = overload.params.iter().map(type_name).collect();
    if matches!(&overload.body, Body::Scalar { function, .. } if function.syntax == tarn_expr::Syntax::Operator) {
        params.insert(params.len() - 1, name.to_owned());
        return format!("{} → {returns}", params.join(" "));
    }
    format!("{name}({}{}) → {returns}", params.join(", "), if overload.variadic { ", …" } else { "" })
}

fn type_name(formal: &Formal) -> String {
    match formal {
        Formal::Exact(Type::TimestampTz) => "timestamptz".to_owned(),
        Formal::Exact(Type::TimeTz) => "timetz".to_owned(),
        Formal::Exact(ty) => ty.to_string().replace(" without time zone", ""),
        Formal::ArrayOf(element) => format!("{element}[]"),
        Formal::Same(Shape::Record) | Formal::Compatible(Shape::Record) => "record".to_owned(),
        Formal::Any => "any".to_owned(),
        Formal::Same(Shape::Element) => "anyelement".to_owned(),
        Formal::Same(Shape::NonArray) => "anynonarray".to_owned(),
        Formal::Same(Shape::Array) => "anyarray".to_owned(),
        Formal::Compatible(Shape::Element) => "anycompatible".to_owned(),
        Formal::Compatible(Shape::NonArray) => "anycompatiblenonarray".to_owned(),
        Formal::Compatible(Shape::Array) => "anycompatiblearray".to_owned(),
    }
}
