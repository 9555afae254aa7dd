//! The columns that come from the paths of plain files: one for each level of folders named `key=value`, and the
//! file's own name.

use tarn_types::{Error, Field, Result, SqlState, Type};

use super::{ListedFile, Listing};
use crate::delta::partition_value;
use crate::text::{Settings, parse_flag, position_of};

pub(crate) struct PathOptions {
    has_partitions: bool,
    /// The name of the column for the file's name, if there is to be one.
    file_name: Option<String>,
}

pub(crate) struct PathColumn {
    pub field: Field,
    /// Its value for each file, as a log would have it.
    pub texts: Vec<String>,
}

impl PathOptions {
    pub fn take(settings: &mut Settings) -> Result<Self> {
        let file_name = settings.text(&["filename"])?.and_then(|text| match parse_flag(&text) {
            Some(is_wanted) => is_wanted.then(|| "filename".to_owned()),
            None => Some(text),
        });
        Ok(Self { has_partitions: settings.flag(&["hive_partitioning"])?.unwrap_or(true), file_name })
    }

    /// A column that is `stored` in the files hides the folders of its name.
    pub fn columns(&self, listing: &Listing, stored: &[&str], declared: &[Field]) -> Result<Vec<PathColumn>> {
        let mut keys: Vec<&str> = Vec::new();
        for (key, _) in listing.files.iter().flat_map(|file| &file.partition_values).filter(|_| self.has_partitions) {
            if !keys.contains(&key.as_str()) && position_of(stored.iter().copied(), key).is_none() {
                keys.push(key);
            }
        }
        let mut columns = Vec::new();
        for key in &keys {
            let text = |file: &ListedFile| {
                file.partition_values.iter().rfind(|(own, _)| own == key).map(|(_, text)| text.clone())
            };
            let texts: Vec<String> = listing.files.iter().map(|file| text(file).unwrap_or_default()).collect();
            let field = match position_of(declared.iter().map(|field| field.name.as_str()), key) {
                Some(position) => declared[position].clone(),
                None => Field::new(*key, narrowest_type(&texts)),
            };
            columns.push(PathColumn { field, texts });
        }
        if let Some(name) = &self.file_name {
            if position_of(stored.iter().chain(&keys).copied(), name).is_some() {
                return Err(Error::new(SqlState::DUPLICATE_COLUMN, format!("the files have a column \"{name}\""))
                    .hint("Give the column for the file's name another: filename => 'source'."));
            }
            let texts = listing.files.iter().map(ListedFile::location).collect();
            columns.push(PathColumn { field: Field::new(name, Type::Text), texts });
        }
        Ok(columns)
    }
}

fn narrowest_type(texts: &[String]) -> Type {
    // Months, days and hours are padded to two digits. Longer zeros belong to a code.
    let is_code = |text: &String| text.len() > 2 && text.starts_with('0');
    let fits = |ty: &Type| {
        let field = Field::new("", ty.clone());
        texts.iter().all(|text| !is_code(text) && partition_value(&field, Some(text)).is_ok())
    };
    [Type::Int8, Type::Date].into_iter().find(fits).unwrap_or(Type::Text)
}
