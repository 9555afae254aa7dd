//! One scan of a system relation: which rows it wants, and the builder that takes them.

use std::sync::Arc;

use tarn_expr::Context;
use tarn_planner::{Computed, Demand};
use tarn_storage::Oid;
use tarn_types::{Batch, FlatBuilder, Physical, Result, Type, Value, ValueRef, reg};

use super::objects::{Class, Objects};
use super::relations::Declared;
use super::rows::{Logs, PROVIDERS, Provider};

/// What listing the lake costs, where a row from memory costs 1.
const LISTING: usize = 10_000;
/// Reading one log is taken to be so dear that a listing is worth saving a few.
const LOG: usize = LISTING / 5;
/// PostgreSQL's `xmin` for a row that every transaction sees.
const FROZEN: u32 = 2;

/// The rows of a relation in one statement.
pub struct Rows {
    relation: &'static Declared,
    provider: Option<&'static Provider>,
    objects: Arc<Objects>,
}

impl Rows {
    pub fn new(relation: &'static Declared, objects: &Arc<Objects>) -> Self {
        let provider = PROVIDERS.iter().find(|provider| match provider.relation.split_once('.') {
            Some(qualified) => qualified == (relation.schema.name, relation.name),
            None => provider.relation == relation.name,
        });
        Self { relation, provider, objects: Arc::clone(objects) }
    }

    fn scan<'a>(&'a self, provider: &'static Provider, demand: &'a Demand<'a>) -> Scan<'a> {
        let (objects, context, relation) = (&self.objects, demand.context, self.relation);
        Scan { objects, context, relation, provider, demand, columns: Vec::new(), len: 0 }
    }
}

impl Computed for Rows {
    fn listed_columns(&self) -> usize {
        self.relation.definition.columns.len()
    }

    fn is_empty(&self) -> bool {
        self.provider.is_none()
    }

    fn effort(&self, demand: &Demand) -> usize {
        let Some(provider) = self.provider else { return 0 };
        let Some(key) = provider.key else { return 1 };
        let scan = self.scan(provider, demand);
        match (scan.values(key).map(|oids| oids.len()), scan.reads_logs()) {
            (Some(count), true) => count * LOG,
            (Some(count), false) => count,
            (None, true) => usize::MAX,
            (None, false) => LISTING,
        }
    }

    fn rows(&self, demand: &Demand) -> Result<Batch> {
        let mut columns: Vec<_> = demand.columns().map(|position| Output::new(self.relation, position)).collect();
        let mut len = 0;
        if let Some(provider) = self.provider {
            let mut scan = Scan { columns, ..self.scan(provider, demand) };
            (provider.rows)(&mut scan)?;
            (columns, len) = (scan.columns, scan.len);
        }
        Ok(Batch::new(columns.into_iter().map(|column| column.values.finish().into()).collect(), len))
    }
}

pub struct Scan<'a> {
    pub objects: &'a Arc<Objects>,
    pub context: &'a Arc<Context>,
    relation: &'static Declared,
    provider: &'static Provider,
    demand: &'a Demand<'a>,
    /// Those that the query reads.
    columns: Vec<Output>,
    len: usize,
}

struct Output {
    name: &'static str,
    ty: &'static Type,
    /// For a row that does not set it.
    default: Value,
    values: FlatBuilder,
}

impl Output {
    fn new(relation: &'static Declared, position: usize) -> Self {
        let field = &relation.fields[position];
        let default = match (relation.definition.columns.get(position), field.ty.physical()) {
            (None, _) => Value::I64(if field.ty == Type::Oid { relation.oid } else { FROZEN }.into()),
            (Some(column), _) if column.nullable => Value::Null,
            (_, Physical::Bool) => Value::Bool(false),
            (_, Physical::I32) => Value::I32(0),
            (_, Physical::F64) => Value::F64(0.0),
            (_, Physical::I64 | Physical::I128) => Value::I64(0),
            _ if matches!(field.ty, Type::Reg(_)) => reg::build(0, ""),
            _ if field.ty.element().is_some() => tarn_types::text::vector([]),
            _ => Value::text(""),
        };
        Self { name: &field.name, ty: &field.ty, default, values: FlatBuilder::new(field.ty.physical()) }
    }
}

impl<'a> Scan<'a> {
    pub fn reads(&self, column: &str) -> bool {
        self.demand.columns().any(|position| self.relation.fields[position].name == column)
    }

    fn reads_logs(&self) -> bool {
        match self.provider.logs {
            Logs::Always => true,
            Logs::For(columns) => columns.iter().any(|column| self.reads(column)),
        }
    }

    fn values(&self, column: &str) -> Option<&'a std::collections::HashSet<Value>> {
        self.demand.values(self.relation.position(column)?)
    }

    /// The only OIDs in a column that matter, if the query tells.
    pub fn oids(&self, column: &str) -> Option<Vec<Oid>> {
        let mut oids: Vec<_> = self.values(column)?.iter().filter_map(|oid| Some(oid.as_integer()? as Oid)).collect();
        oids.sort_unstable();
        Some(oids)
    }

    /// The one value of a column that matters, if the query tells.
    fn only_text(&self, column: &str) -> Option<&'a str> {
        ValueRef::from(self.values(column).filter(|values| values.len() == 1)?.iter().next()?).as_str()
    }

    /// Whether a row with this OID in a column may matter.
    pub fn wants(&self, column: &str, oid: Oid) -> bool {
        self.wants_integer(column, oid.into())
    }

    /// The same, for an `int8`.
    pub fn wants_integer(&self, column: &str, integer: i64) -> bool {
        self.values(column).is_none_or(|values| values.contains(&Value::I64(integer)))
    }

    /// The same, for text.
    pub fn wants_text(&self, column: &str, text: &str) -> bool {
        self.values(column).is_none_or(|values| values.contains(&Value::text(text)))
    }

    /// The relations whose rows may matter. If their logs will be needed, those have been read.
    pub fn relations(&self) -> Result<Vec<Arc<Class>>> {
        let key = self.provider.key.unwrap_or_default();
        let mut classes = match self.oids(key) {
            Some(oids) => self.objects.classes_among(&oids)?,
            None if let Some(name) = self.only_text("relname") => self.objects.classes_called(name)?,
            None => self.objects.classes()?.to_vec(),
        };
        if self.reads_logs() {
            classes = self.sifted(key, classes);
            self.objects.read_logs(&classes)?;
        }
        Ok(classes)
    }

    /// Applies the filters on what is known of a relation without its log.
    fn sifted(&self, key: &str, classes: Vec<Arc<Class>>) -> Vec<Arc<Class>> {
        let names = [key, "relname", "relnamespace", "connamespace", "relkind"];
        let positions: Vec<_> = names.iter().filter_map(|name| self.relation.position(name)).collect();
        let mut columns: Vec<_> = positions.iter().map(|&position| Output::new(self.relation, position)).collect();
        for class in &classes {
            let mut row = Row { relation: self.relation, columns: &mut columns, number: None };
            row.offer(key, class.oid).offer("relname", class.name.as_str()).offer("relkind", class.kind_code());
            row.offer("relnamespace", class.schema_oid).offer("connamespace", class.schema_oid);
        }
        let candidates = Batch::new(columns.into_iter().map(|it| it.values.finish().into()).collect(), classes.len());
        self.demand.sift(&positions, &candidates).into_iter().map(|row| Arc::clone(&classes[row as usize])).collect()
    }

    /// Adds a row. A column that is not set is NULL if it may be, and otherwise zero, false or empty.
    pub fn row(&mut self) -> Row<'_> {
        self.len += 1;
        Row { relation: self.relation, columns: &mut self.columns, number: Some(self.len) }
    }
}

pub struct Row<'a> {
    relation: &'static Declared,
    columns: &'a mut [Output],
    /// How many values each column must have once the row is dropped, if it need not set them all.
    number: Option<usize>,
}

impl Row<'_> {
    /// Sets a column, at most once.
    pub fn set(&mut self, column: &str, value: impl Cell) -> &mut Self {
        debug_assert!(self.relation.position(column).is_some(), "{} has no column {column}", self.relation.name);
        self.offer(column, value)
    }

    /// As [`Self::set`], with a value that is computed only if the query reads it.
    pub fn set_with<T: Cell>(&mut self, column: &str, value: impl FnOnce() -> T) -> &mut Self {
        if self.columns.iter().any(|output| output.name == column) { self.set(column, value()) } else { self }
    }

    fn offer(&mut self, column: &str, value: impl Cell) -> &mut Self {
        if let Some(output) = self.columns.iter_mut().find(|output| output.name == column) {
            value.push(output.ty, &mut output.values);
        }
        self
    }
}

impl Drop for Row<'_> {
    fn drop(&mut self) {
        for output in self.columns.iter_mut().filter(|output| Some(output.values.len()) < self.number) {
            output.values.push(&output.default);
        }
    }
}

/// What a column of a suitable type can be set to.
pub trait Cell {
    fn push(self, ty: &Type, values: &mut FlatBuilder);
}

macro_rules! cells {
    ($($rust:ty => |$value:ident, $ty:pat_param| $convert:expr;)*) => {$(
        impl Cell for $rust {
            fn push(self, $ty: &Type, values: &mut FlatBuilder) {
                let $value = self;
                values.push_ref($convert);
            }
        }
    )*};
}

cells! {
    bool => |value, _| ValueRef::Bool(value);
    f64 => |value, ty| ValueRef::F64(if *ty == Type::Float4 { (value as f32).into() } else { value });
    &str => |value, _| value.into();
    String => |value, _| value.as_str().into();
    char => |value, _| (&*value.encode_utf8(&mut [0; 4])).into();
    Value => |value, _| (&value).into();
    i32 => |value, ty| integer(value.into(), ty);
    i64 => |value, ty| integer(value, ty);
    u32 => |value, ty| integer(value.into(), ty);
    u64 => |value, ty| integer(value as i64, ty);
    usize => |value, ty| integer(value as i64, ty);
}

fn integer(value: i64, ty: &Type) -> ValueRef<'static> {
    if ty.physical() == Physical::I32 { ValueRef::I32(value as i32) } else { ValueRef::I64(value) }
}

impl<T: Cell> Cell for Option<T> {
    fn push(self, ty: &Type, values: &mut FlatBuilder) {
        match self {
            Some(value) => value.push(ty, values),
            None => values.push(&Value::Null),
        }
    }
}
