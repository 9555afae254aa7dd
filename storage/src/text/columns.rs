//! The columns of a table of text files: those of its files, matched by name, and those that a statement declares.

use tarn_types::{Declared, Error, Field, FileOptions, Result, SqlState, Type};

use super::format::{Detected, Found, in_file};

/// PostgreSQL's limit.
pub(crate) const MAX_COLUMNS: usize = 1600;

pub(super) struct Column {
    pub name: String,
    /// `None` while only NULLs have been seen.
    pub ty: Option<Type>,
    pub is_declared: bool,
    /// For each file, its place among the file's columns.
    pub sources: Vec<Option<usize>>,
}

/// Finds a name, or else one that differs only in case or in the spaces around it.
pub(crate) fn position_of<'a>(mut names: impl Iterator<Item = &'a str> + Clone, name: &str) -> Option<usize> {
    let fold = |name: &str| name.trim().to_lowercase();
    names.clone().position(|own| own == name).or_else(|| names.position(|own| fold(own) == fold(name)))
}

/// `files` are locations, each with what was found there.
pub(super) fn unite(files: &[(String, Detected)], options: &FileOptions) -> Result<Vec<Column>> {
    let new = |field: &Field, is_declared: bool| Column {
        name: field.name.clone(),
        ty: is_declared.then(|| field.ty.clone()),
        is_declared,
        sources: vec![None; files.len()],
    };
    let is_fixed = options.declared == Declared::Columns;
    let mut columns: Vec<Column> = options.columns.iter().filter(|_| is_fixed).map(|field| new(field, true)).collect();
    for (index, (location, file)) in files.iter().enumerate() {
        let declared = declared_places(file, options).map_err(|error| in_file(error, location))?;
        let name = |at: usize| declared[at].map_or(&file.columns[at].name, |place| &options.columns[place].name);
        let names: Vec<&str> = (0..declared.len()).map(|at| name(at).as_str()).collect();
        let known = if is_fixed { declared.clone() } else { places(&names, columns.iter().map(|it| it.name.as_str())) };
        if !is_fixed && !columns.is_empty() && !names.is_empty() && known.iter().all(Option::is_none) {
            let error =
                Error::new(SqlState::DATATYPE_MISMATCH, "the file has no column in common with those before it")
                    .detail(format!("Its columns are {}.", listed(names.iter().copied())))
                    .hint("Choose the files with a glob such as *.csv, or give the option header or columns.");
            return Err(in_file(error, location));
        }
        for (source, Found { ty, .. }) in file.columns.iter().enumerate() {
            let place = match (known[source], declared[source]) {
                (Some(place), _) => place,
                (None, _) if is_fixed => continue,
                (None, declared) => {
                    let detected = Field::new(names[source], Type::Text);
                    columns.push(declared.map_or_else(|| new(&detected, false), |at| new(&options.columns[at], true)));
                    columns.len() - 1
                }
            };
            let column = &mut columns[place];
            column.sources[index] = Some(source);
            if let Some(ty) = ty.as_ref().filter(|_| !column.is_declared) {
                column.ty = Some(column.ty.as_ref().map_or_else(|| ty.clone(), |known| widen(known, ty)));
            }
        }
        if columns.len() > MAX_COLUMNS {
            return Err(in_file(too_many_columns(), location));
        }
    }
    Ok(columns)
}

pub(crate) fn too_many_columns() -> Error {
    Error::new(SqlState::TOO_MANY_COLUMNS, format!("tables can have at most {MAX_COLUMNS} columns"))
}

/// Where each of `names` is among `known`. None is there twice, and an exact match comes first.
fn places<'a>(names: &[&str], known: impl Iterator<Item = &'a str> + Clone) -> Vec<Option<usize>> {
    let mut places: Vec<_> = names.iter().map(|name| known.clone().position(|own| own == *name)).collect();
    for (at, name) in names.iter().enumerate() {
        if places[at].is_none() {
            places[at] = position_of(known.clone(), name).filter(|place| !places.contains(&Some(*place)));
        }
    }
    places
}

/// For each of a file's columns, its place among the declared ones.
fn declared_places(file: &Detected, options: &FileOptions) -> Result<Vec<Option<usize>>> {
    let names: Vec<&str> = file.columns.iter().map(|column| column.name.as_str()).collect();
    let declared = options.columns.iter().map(|field| field.name.as_str());
    let by_name = places(&names, declared.clone());
    let matched = by_name.iter().flatten().count();
    let goes_by_name = match options.declared {
        Declared::Types => true,
        Declared::Target => file.has_names,
        Declared::Columns => file.has_names && (matched == names.len() || matched == declared.len()),
    };
    if goes_by_name || file.layout.has_keys() || names.is_empty() {
        return Ok(by_name);
    }
    let is_in_order = by_name.iter().enumerate().all(|(at, place)| place.is_none_or(|place| place == at));
    if names.len() == declared.len() && (is_in_order || !file.has_names) {
        return Ok((0..names.len()).map(Some).collect());
    }
    let found = match file.has_names {
        true => format!("The file has {}", listed(names.iter().copied())),
        false => format!("The file has no header and {} columns", names.len()),
    };
    Err(Error::new(SqlState::BAD_COPY_FILE_FORMAT, "the file's columns are not those of the table")
        .detail(format!("{found}, and the table has {}.", listed(declared)))
        .hint("Columns are matched by name, or by position if they are equally many."))
}

pub(super) fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    const MOST: usize = 20;
    let mut names: Vec<String> = names.take(MOST + 1).map(|name| format!("\"{name}\"")).collect();
    names.iter_mut().skip(MOST).for_each(|rest| *rest = "...".to_owned());
    names.join(", ")
}

/// The narrowest type that holds the values of both.
pub(crate) fn widen(a: &Type, b: &Type) -> Type {
    let digits = |ty: &Type| match *ty {
        Type::Int8 => Some((19, 0)),
        Type::Decimal { precision, scale } => Some((precision - scale, scale)),
        _ => None,
    };
    let is_number = |ty: &Type| digits(ty).is_some() || matches!(ty, Type::Numeric | Type::Float8);
    match (a, b) {
        _ if a == b => a.clone(),
        _ if let (Some(a), Some(b)) = (digits(a), digits(b)) => match (a.0.max(b.0), a.1.max(b.1)) {
            (whole, scale) if whole + scale <= Type::MAX_PRECISION => Type::Decimal { precision: whole + scale, scale },
            _ => Type::Numeric,
        },
        // A float would round the long numbers of the other.
        _ if is_number(a) && is_number(b) => Type::Numeric,
        (Type::Date, Type::Timestamp) | (Type::Timestamp, Type::Date) => Type::Timestamp,
        (Type::Array(a), Type::Array(b)) if is_number(a) && is_number(b) => Type::Array(widen(a, b).into()),
        (Type::Jsonb | Type::Array(_), _) | (_, Type::Jsonb | Type::Array(_)) => Type::Jsonb,
        _ => Type::Text,
    }
}
