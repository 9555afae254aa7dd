//! Reads the declarations of the system relations.
//!
//! ```text
//! view pg_views 12028
//!   schemaname name = n.nspname
//!   viewname name, definition text
//!   FROM pg_class c
//!     JOIN pg_namespace n ON n.oid = c.relnamespace
//! ```
//!
//! The first line has the kind, the name and PostgreSQL's OID. A type has its name in `pg_type`, and in a table a `?`
//! if it may be NULL. In a view with `FROM`, a column without an expression is NULL. A line that is indented further
//! continues the one before. A view that is `like` another has its columns, and selects them.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use tarn_storage::Oid;
use tarn_types::built_in::BuiltIn;
use tarn_types::{ColumnDefinition, Field, TableDefinition, Type, ViewColumn, ViewDefinition};

#[derive(Clone, Copy, PartialEq)]
pub struct SystemSchema {
    pub oid: Oid,
    pub name: &'static str,
}

pub const PG_CATALOG: SystemSchema = SystemSchema { oid: 11, name: "pg_catalog" };
pub const STANDARD_SCHEMA: SystemSchema = SystemSchema { oid: 13328, name: "information_schema" };
/// The catalogs list neither it nor its views, so that no tool takes them for a user's, and a user may have a schema of
/// the same name. A user's relation hides the view whose name it has.
pub const TARN_SCHEMA: SystemSchema = SystemSchema { oid: 15000, name: "tarn" };

const FILES: [(SystemSchema, &str); 7] = [
    (TARN_SCHEMA, include_str!("tarn.txt")),
    (PG_CATALOG, include_str!("tables.txt")),
    (PG_CATALOG, include_str!("views.txt")),
    (PG_CATALOG, include_str!("statistics.txt")),
    (STANDARD_SCHEMA, include_str!("information_schema.txt")),
    (STANDARD_SCHEMA, include_str!("information_schema_access.txt")),
    (STANDARD_SCHEMA, include_str!("information_schema_other.txt")),
];

pub struct Declared {
    pub oid: Oid,
    pub schema: SystemSchema,
    pub name: &'static str,
    /// Whether clients are told that it is a view.
    pub is_view: bool,
    pub definition: Arc<TableDefinition>,
    /// The columns, and after them a table's system columns.
    pub fields: Vec<Field>,
    pub view: Option<Arc<ViewDefinition>>,
}

impl Declared {
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<Declared>> = LazyLock::new(|| {
            let mut all = Vec::new();
            for (schema, text) in FILES {
                text.split("\n\n").for_each(|block| all.push(Declared::read(schema, block, &all)));
            }
            all
        });
        &ALL
    }

    pub fn named(schema: &str, name: &str) -> Option<&'static Self> {
        static BY_NAME: LazyLock<HashMap<(&str, &str), &Declared>> =
            LazyLock::new(|| Declared::all().iter().map(|it| ((it.schema.name, it.name), it)).collect());
        // Nearly every name is a user's, and need not wait for the declarations to be read.
        let can_exist = [STANDARD_SCHEMA.name, TARN_SCHEMA.name].contains(&schema)
            || (schema == PG_CATALOG.name && name.starts_with("pg_"));
        let all: &HashMap<(&str, &str), &'static Self> = can_exist.then(|| &*BY_NAME)?;
        all.get(&(schema, name)).copied()
    }

    pub fn with_oid(oid: Oid) -> Option<&'static Self> {
        /// As in PostgreSQL.
        const FIRST_USER_OID: Oid = 16384;
        (oid < FIRST_USER_OID).then(|| Self::all().iter().find(|relation| relation.oid == oid))?
    }

    /// The OID of a table in `pg_catalog`.
    pub fn oid_of(name: &str) -> Oid {
        Self::named(PG_CATALOG.name, name).expect("the catalog table is declared").oid
    }

    pub fn position(&self, column: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.name == column)
    }

    fn read(schema: SystemSchema, block: &'static str, earlier: &[Self]) -> Self {
        let (head, body) = block.split_once('\n').expect("a declaration has columns");
        let head: Vec<&str> = head.split(' ').collect();
        let (is_view, body) = (head[0] == "view", format!("\n{body}").replace("\n    ", " "));
        let (listed, from) = body.split_once("\n  FROM ").map_or((&*body, None), |(listed, from)| (listed, Some(from)));
        let (mut columns, mut outputs) = (Vec::new(), Vec::new());
        for line in listed.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (declared, value) = line.split_once(" = ").unwrap_or((line, "NULL"));
            for column in declared.split(", ").map(|text| column(text, is_view)) {
                outputs.push(format!("({value})::{} AS {}", column.ty, tarn_planner::ddl::quote(&column.name)));
                columns.push(column);
            }
        }
        if let Some(model) = head.get(4).and_then(|name| earlier.iter().find(|other| other.name == *name)) {
            (columns, outputs) = (model.definition.columns.clone(), vec!["*".to_owned()]);
        }
        let view = from.map(|from| ViewDefinition {
            sql: format!("SELECT {}\n   FROM {}", outputs.join(",\n    "), from.trim_end()),
            columns: columns.iter().map(|column| ViewColumn { name: column.name.clone(), comment: None }).collect(),
            bindings: Vec::new(),
        });
        let system =
            [Field::new("tableoid", Type::Oid), Field::new("xmin", Type::Xid)].into_iter().filter(|_| !is_view);
        Self {
            oid: head[2].parse().expect("a declaration has an OID"),
            schema,
            name: head[1],
            is_view,
            fields: columns.iter().map(|column| Field::new(&column.name, column.ty.clone())).chain(system).collect(),
            definition: Arc::new(TableDefinition { columns, ..TableDefinition::default() }),
            view: view.map(Arc::new),
        }
    }
}

fn column(text: &str, is_in_view: bool) -> ColumnDefinition {
    let (name, ty) = text.split_once(' ').expect("a column has a type");
    let oid = BuiltIn::named(ty.trim_start_matches('_').trim_end_matches('?')).expect("the type is built in").oid;
    let scalar = Type::from_oid(oid).unwrap_or(Type::Opaque(oid));
    let column = ColumnDefinition::new(name, if ty.starts_with('_') { Type::Array(scalar.into()) } else { scalar });
    ColumnDefinition { nullable: is_in_view || ty.ends_with('?'), ..column }
}
