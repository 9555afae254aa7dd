//! Answers the catalog functions.

use tarn_expr::{Definition, SystemCatalog};
use tarn_planner::Identifier;
use tarn_planner::ddl::view_text;
use tarn_storage::{Kind, Oid};
use tarn_types::{Binding, Error, Reg, Result, SqlState};

use super::objects::{Class, Objects};
use super::relations::{Declared, PG_CATALOG, STANDARD_SCHEMA, TARN_SCHEMA};
use super::rows::COLLATIONS;
use crate::statement::lake_name;

pub fn quoted(name: &str) -> String {
    let mut text = String::new();
    tarn_functions::quote_ident(name, &mut text);
    text
}

/// Splits text at its dots. Unlike in a statement, any word is a name.
fn name_parts(text: &str) -> Result<Vec<Identifier>> {
    let invalid = || Error::new(SqlState::INVALID_NAME, "invalid name syntax");
    let (mut parts, mut rest) = (Vec::new(), text.trim());
    loop {
        let quoted = rest.starts_with('"');
        let mut is_inside = false;
        let is_end = |c: char| {
            is_inside ^= quoted && c == '"';
            !is_inside && (c == '.' || c.is_whitespace())
        };
        let (word, after) = rest.split_at(rest.find(is_end).unwrap_or(rest.len()));
        let name = match word.strip_prefix('"') {
            Some(inner) => inner.strip_suffix('"').ok_or_else(invalid)?.replace("\"\"", "\""),
            None => word.to_ascii_lowercase(),
        };
        parts.push(Some(Identifier { name, quoted }).filter(|_| !word.is_empty()).ok_or_else(invalid)?);
        if after.is_empty() {
            return Ok(parts);
        }
        rest = after.trim_start().strip_prefix('.').ok_or_else(invalid)?.trim_start();
    }
}

impl Objects {
    /// The schemas in which a relation without one is looked for, whether or not they exist.
    fn path(&self) -> Result<&[String]> {
        let lake = self.lake()?;
        Ok(self.path.get_or_init(|| [vec![PG_CATALOG.name.to_owned()], lake.search_path()].concat()))
    }

    /// The relation that a name means in exactly this case.
    pub fn resolve(&self, schema: Option<&str>, name: &str) -> Result<Option<Oid>> {
        match schema {
            Some(schema) => self.named(schema, name),
            None => self.path()?.iter().find_map(|schema| self.named(schema, name).transpose()).transpose(),
        }
    }

    fn find_class(&self, parts: &[Identifier]) -> Result<Oid> {
        let dotted = || parts.iter().map(|part| part.name.as_str()).collect::<Vec<_>>().join(".");
        let (schema, name) = match parts {
            [name] => (None, name),
            [schema, name] | [_, schema, name] => (Some(schema), name),
            _ => {
                let message = format!("improper relation name (too many dotted names): {}", dotted());
                return Err(Error::new(SqlState::SYNTAX_ERROR, message));
            }
        };
        if let Some(oid) = self.resolve(schema.map(|schema| schema.name.as_str()), &name.name)? {
            return Ok(oid);
        }
        if let Some(entry) = self.lake()?.clone().lookup(schema.map(lake_name), lake_name(name))? {
            return Ok(entry.oid);
        }
        Err(Error::new(SqlState::UNDEFINED_TABLE, format!("relation \"{}\" does not exist", dotted())))
    }

    fn find_schema(&self, name: &Identifier) -> Result<Oid> {
        if let Some(schema) = [PG_CATALOG, STANDARD_SCHEMA].iter().find(|schema| schema.name == name.name) {
            return Ok(schema.oid);
        }
        let lake = self.lake()?;
        let missing = || Error::new(SqlState::INVALID_SCHEMA_NAME, format!("schema \"{}\" does not exist", name.name));
        Ok(lake.oid_of_schema(&lake.clone().schema(lake_name(name))?.ok_or_else(missing)?))
    }

    /// As `regclass` shows it.
    pub(super) fn class_name(&self, oid: Oid) -> Result<Option<String>> {
        let Some(class) = self.class(oid)? else { return Ok(None) };
        let schema = if self.is_visible(oid)? == Some(true) { String::new() } else { quoted(&class.schema) + "." };
        Ok(Some(schema + &quoted(&class.name)))
    }

    /// The comment on a relation, or on its `column` if that is not 0.
    pub(super) fn class_comment(&self, class: &Class, column: usize) -> Result<Option<String>> {
        Ok(match (self.snapshot(class), column.checked_sub(1)) {
            (Some(table), None) => table.definition().comment.clone(),
            (Some(table), Some(at)) => table.definition().columns.get(at).and_then(|column| column.comment.clone()),
            (None, None) => self.lake()?.comment_of(class.oid).map(str::to_owned),
            (None, Some(at)) => self.view(class).and_then(|view| view.columns.into_iter().nth(at)?.comment),
        })
    }

    pub(super) fn view_sql(&self, class: &Class) -> Result<Option<String>> {
        let spell = |source: &Binding| Ok(self.class_name(source.oid)?.unwrap_or_else(|| quoted(&source.name)));
        let text = match (class.declared, self.view(class)) {
            (Some(Declared { view: Some(view), .. }), _) => view.sql.clone(),
            (Some(relation), _) if relation.is_view => format!("SELECT * FROM {}.{}", class.schema, class.name),
            (_, Some(view)) => view_text(&class.name, &view, spell)?,
            _ => return Ok(None),
        };
        Ok(Some(format!(" {text};")))
    }
}

impl SystemCatalog for Objects {
    fn find(&self, kind: Reg, name: &str) -> Result<Oid> {
        if kind == Reg::Type {
            return Ok(self.parse_type(name)?.0);
        }
        let parts = name_parts(name)?;
        let last = &parts[parts.len() - 1];
        let (noun, found) = match kind {
            Reg::Class => return self.find_class(&parts),
            Reg::Namespace | Reg::Role if parts.len() > 1 => {
                return Err(Error::new(SqlState::INVALID_NAME, "invalid name syntax"));
            }
            Reg::Namespace => return self.find_schema(last),
            Reg::Role => ("role", self.roles()?.find(&last.name)),
            Reg::Collation => ("collation", COLLATIONS.iter().find(|(_, own)| *own == last.name).map(|(oid, _)| *oid)),
            _ => return Err(Error::unsupported("text search")),
        };
        found.ok_or_else(|| Error::new(SqlState::UNDEFINED_OBJECT, format!("{noun} \"{}\" does not exist", last.name)))
    }

    fn name(&self, kind: Reg, oid: Oid) -> Result<Option<String>> {
        Ok(match kind {
            Reg::Class => self.class_name(oid)?,
            Reg::Type if self.class(oid)?.is_some_and(|class| class.row_type().is_some()) => self.class_name(oid)?,
            Reg::Namespace => self.schemas(Some(&[oid]))?.iter().find(|(own, _)| *own == oid).map(|it| quoted(&it.1)),
            Reg::Role => self.roles().map(|roles| roles.get(oid).map(|_| quoted(&roles.name(oid))))?,
            Reg::Collation => COLLATIONS.iter().find(|(own, _)| *own == oid).map(|(_, name)| quoted(name)),
            _ => None,
        })
    }

    fn parse_type(&self, name: &str) -> Result<(Oid, i32)> {
        tarn_planner::type_identity(name).or_else(|error| {
            let relation = name_parts(name).and_then(|parts| self.find_class(&parts)).and_then(|oid| self.class(oid));
            relation.ok().flatten().and_then(|class| class.row_type()).map(|oid| (oid, -1)).ok_or(error)
        })
    }

    fn kind(&self, relation: Oid) -> Result<Option<char>> {
        Ok(self.class(relation)?.map(|class| class.kind_code()))
    }

    fn is_visible(&self, relation: Oid) -> Result<Option<bool>> {
        let Some(class) = self.class(relation)? else { return Ok(None) };
        let path = self.path()?;
        let Some(place) = path.iter().position(|schema| *schema == class.schema) else { return Ok(Some(false)) };
        if class.declared.is_some_and(|it| it.schema == TARN_SCHEMA) {
            return Ok(Some(false));
        }
        let hiding = path[..place].iter().find_map(|schema| self.named(schema, &class.name).transpose());
        Ok(Some(hiding.transpose()?.is_none()))
    }

    fn search_path(&self, implicit: bool) -> Result<Vec<String>> {
        let (lake, mut schemas) = (self.lake()?, Vec::new());
        let listed = lake.listed_path();
        let implied =
            ["pg_temp", PG_CATALOG.name].into_iter().filter(|name| implicit && !listed.iter().any(|it| it == name));
        for name in implied.chain(listed.iter().map(String::as_str)) {
            let exists = match name {
                "pg_temp" => lake.temporary_schema().is_some(),
                _ => [PG_CATALOG.name, STANDARD_SCHEMA.name].contains(&name) || lake.has_schema(name)?,
            };
            if exists && lake.may_use(name) && !schemas.iter().any(|earlier| earlier == name) {
                schemas.push(name.to_owned());
            }
        }
        Ok(schemas)
    }

    fn temporary_schema(&self) -> Result<Oid> {
        Ok(self.lake()?.temporary_schema().unwrap_or(0))
    }

    fn comment(&self, class: Option<&str>, oid: Oid, column: i32) -> Result<Option<String>> {
        let routines = match class {
            None | Some("pg_class") if let Some(relation) = self.class(oid)? => {
                return self.class_comment(&relation, column as usize);
            }
            None | Some("pg_namespace" | "pg_authid" | "pg_database") => {
                return Ok(self.lake()?.comment_of(oid).map(str::to_owned));
            }
            Some("pg_proc") => tarn_functions::routines(),
            Some("pg_operator") => tarn_functions::operators(),
            _ => &[],
        };
        let described = routines.iter().find(|routine| routine.oid == oid && !routine.description.is_empty());
        Ok(described.map(|routine| routine.description.to_owned()))
    }

    fn definition(&self, kind: Definition, oid: Oid) -> Result<Option<String>> {
        let view = || Ok::<_, Error>(self.class(oid)?.filter(|class| class.kind == Kind::View));
        match kind {
            Definition::Constraint { pretty } => self.constraint_sql(oid, pretty),
            Definition::Index { column, pretty } => self.index_sql(oid, column, pretty),
            Definition::View => view()?.map_or(Ok(None), |view| self.view_sql(&view)),
            Definition::Rule => {
                let parts = self.class_name(oid)?.zip(self.definition(Definition::View, oid)?);
                Ok(parts.map(|(view, query)| {
                    format!("CREATE RULE \"_RETURN\" AS\n    ON SELECT TO {view} DO INSTEAD {query}")
                }))
            }
        }
    }

    fn size(&self, relation: Oid) -> Result<Option<i64>> {
        Ok(self.class(relation)?.and_then(|class| match self.snapshot(&class) {
            Some(table) => Some(table.bytes() as i64),
            None => (class.kind != Kind::Table || class.declared.is_some()).then_some(0),
        }))
    }

    fn total_size(&self) -> Result<i64> {
        self.read_logs(self.classes()?)?;
        Ok(self.classes()?.iter().filter_map(|class| self.snapshot(class)).map(|table| table.bytes() as i64).sum())
    }
}
