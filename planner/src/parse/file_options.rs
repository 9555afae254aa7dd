//! The options of plain files, some of which declare columns in SQL.

use sqlparser::tokenizer::Token;
use tarn_types::{Declared, Error, Field, FileOptions, Result, SqlState, Type};

use super::cursor::Cursor;
use super::tokens;

/// Names that Spark and DuckDB have for types. The first keeps its words together.
const FOREIGN_TYPES: [(&str, Type); 4] =
    [("double precision", Type::Float8), ("double", Type::Float8), ("string", Type::Text), ("long", Type::Int8)];

/// Takes the columns out of a statement's options: all of them from `columns`, or the types of some from `types`.
///
/// The calling thread needs a stack of [`super::STACK_SIZE`].
pub fn file_options(written: Vec<(String, String)>) -> Result<FileOptions> {
    let mut options = FileOptions::default();
    for (name, value) in written {
        let declared = match FileOptions::plain_name(&name).as_str() {
            "columns" | "schema" => Declared::Columns,
            "types" | "dtypes" | "columntypes" | "schemahints" => Declared::Types,
            _ => {
                options.settings.push((name, value));
                continue;
            }
        };
        if !options.columns.is_empty() && options.declared != declared {
            return Err(Error::new(SqlState::SYNTAX_ERROR, "options \"columns\" and \"types\" cannot both be given"));
        }
        options.declared = declared;
        let hint = format!("Option \"{name}\" takes names and types, such as 'id bigint, \"Unit price\" numeric'.");
        for field in column_list(&value).map_err(|error| error.without_position().hint(hint))? {
            if options.columns.iter().any(|known| known.name == field.name) {
                let message = format!("column \"{}\" specified more than once", field.name);
                return Err(Error::new(SqlState::DUPLICATE_COLUMN, message));
            }
            options.columns.push(field);
        }
    }
    Ok(options)
}

fn column_list(text: &str) -> Result<Vec<Field>> {
    let (source, tokens) = tokens::tokenize(text)?;
    let source = source.into();
    let mut cursor = Cursor::new(&tokens, &source);
    let fields = cursor.separated(|cursor| {
        let name = cursor.name()?;
        match FOREIGN_TYPES.into_iter().find(|(phrase, _)| cursor.eat(phrase)) {
            Some((_, ty)) => Ok(Field::new(name, ty)),
            None if let (ty, None) = cursor.column_type()? => Ok(Field::new(name, ty)),
            None => Err(Error::unsupported("a time precision on a column of text files")),
        }
    })?;
    cursor.finish().map(|()| fields)
}

impl Cursor<'_> {
    /// Reads `(name [=] value, …)`. A name may be a string, and one with no value is true.
    pub(super) fn option_list(&mut self) -> Result<Vec<(String, String)>> {
        self.bracketed_list(|cursor| {
            let name = cursor.value()?;
            let is_assigned = cursor.eat_token(&Token::Eq) || cursor.eat_token(&Token::RArrow);
            let is_bare = !is_assigned && matches!(cursor.peek(), Token::Comma | Token::RParen);
            Ok((name, if is_bare { "true".to_owned() } else { cursor.value()? }))
        })
    }
}
