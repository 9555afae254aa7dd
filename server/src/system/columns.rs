//! The columns of tables, views and indexes.

use std::sync::Arc;

use tarn_expr::Context;
use tarn_planner::Environment;
use tarn_planner::ddl::{Expression, Role, bind_row_expression, view_columns};
use tarn_storage::{KeyHandle, Kind};
use tarn_types::{ColumnDefinition, Field, Result, TimePrecision, Type};

use super::objects::{Class, Objects};
use crate::statement::LakeCatalog;

impl Objects {
    /// A relation that cannot be read has none.
    pub fn columns(self: &Arc<Self>, class: &Class, context: &Arc<Context>) -> Result<Vec<ColumnDefinition>> {
        let catalog = LakeCatalog::of(Arc::clone(self));
        let environment = Environment { catalog: &catalog, functions: tarn_functions::registry(), context };
        Ok(match class.kind {
            Kind::View if let Some(view) = self.view(class) => {
                view_columns(class.oid, &view, &environment).unwrap_or_default().into_iter().map(view_column).collect()
            }
            Kind::Index if let Some((table, key)) = self.key(class.oid)? => {
                self.index_columns(&table, key, &environment)
            }
            _ => self.table_columns(class),
        })
    }

    pub fn table_columns(&self, class: &Class) -> Vec<ColumnDefinition> {
        match class.declared {
            Some(relation) => relation.definition.columns.clone(),
            None => self.snapshot(class).map(|table| table.definition().columns.clone()).unwrap_or_default(),
        }
    }

    /// The number of each of a table's columns that is named, or 0 for an expression.
    pub fn column_numbers(&self, table: &Class, names: &[String]) -> Vec<i32> {
        let columns = self.table_columns(table);
        let number =
            |name: &String| columns.iter().position(|column| column.name == *name).map_or(0, |at| at as i32 + 1);
        names.iter().map(number).collect()
    }

    fn index_columns(&self, table: &Class, key: &KeyHandle, environment: &Environment) -> Vec<ColumnDefinition> {
        let fields: Vec<_> = self.table_columns(table).into_iter().map(|it| Field::new(it.name, it.ty)).collect();
        let column = |text: &String| match fields.iter().find(|field| field.name == *text) {
            Some(field) => ColumnDefinition::new(text, field.ty.clone()),
            None => {
                let bound = Expression::parse(text)
                    .and_then(|parsed| bind_row_expression(&parsed, Role::IndexKey, &table.name, &fields, environment));
                let function =
                    text.split_once('(').map(|(name, _)| name).filter(|name| !name.is_empty() && !name.contains(' '));
                ColumnDefinition::new(function.unwrap_or("expr"), bound.map_or(Type::Text, |expr| expr.ty))
            }
        };
        key.key.columns.iter().map(column).collect()
    }
}

fn view_column((Field { name, ty }, typmod): (Field, i32)) -> ColumnDefinition {
    match (&ty, u8::try_from(typmod)) {
        (Type::Decimal { .. }, _) if typmod < 0 => ColumnDefinition::new(name, Type::Numeric),
        (Type::Time | Type::TimeTz | Type::Timestamp | Type::TimestampTz, Ok(digits)) => {
            ColumnDefinition { precision: Some(TimePrecision::Digits(digits)), ..ColumnDefinition::new(name, ty) }
        }
        _ => ColumnDefinition::new(name, ty),
    }
}

/// A column's default as PostgreSQL shows it, where a quoted constant has its type.
pub fn default_text(column: &ColumnDefinition) -> Option<String> {
    let text = column.default.as_ref()?;
    let inner = text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
    let ty = tarn_types::built_in::format_type(column.ty.oid(), Some(-1));
    Some(match ty.filter(|_| inner.is_some_and(|inner| !inner.replace("''", "").contains('\''))) {
        Some(ty) => format!("{text}::{ty}"),
        None => text.clone(),
    })
}
