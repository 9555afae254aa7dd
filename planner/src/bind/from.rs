//! The items of a FROM clause.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use sqlparser::ast::{self, ObjectName, TableAlias, TableFactor};
use tarn_expr::{Column, Expr};
use tarn_types::{Error, Result, SqlState};

use super::join::check_table_names;
use super::names;
use super::place::Located;
use super::scope::Namespace;
use super::stored::Stored;
use super::{Binder, Table, one_row};
use crate::logical::Plan;

/// One or more FROM items, joined.
pub(super) struct Relation {
    pub plan: Arc<Plan>,
    pub namespace: Namespace,
}

impl<'a> Binder<'a> {
    /// Binds a FROM clause, and brings its names into scope.
    pub(super) fn from(&mut self, items: &'a [ast::TableWithJoins]) -> Result<Arc<Plan>> {
        let Some((first, others)) = items.split_first() else { return Ok(one_row()) };
        let mut relation = self.joined(first)?;
        // The target of an UPDATE or DELETE is there already.
        check_table_names(&self.level().namespace, &relation.namespace)?;
        for item in others {
            relation = self.cross_join(relation, item)?;
        }
        self.level().namespace = relation.namespace;
        Ok(relation.plan)
    }

    pub(super) fn table_factor(&mut self, factor: &'a TableFactor) -> Result<Relation> {
        match factor {
            TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample,
                index_directives,
                // No table has children, so ONLY changes nothing.
                inheritance: _,
            } => {
                let hinted = !partitions.is_empty() || !index_directives.is_empty() || json_path.is_some();
                let clauses = [
                    (sample.is_some(), "this form of TABLESAMPLE"),
                    (args.is_some() && version.is_some(), "time travel on a function"),
                    (hinted, "a table hint"),
                ];
                self.refuse(&clauses, name)?;
                let mut relation = match args {
                    Some(args) => self.function_in_from(name, &args.args, *with_ordinality, alias.as_ref())?,
                    None if *with_ordinality => {
                        return Err(self.error(SqlState::SYNTAX_ERROR, "WITH ORDINALITY must follow a function", name));
                    }
                    None => self.named_table(name, version.as_ref(), alias.as_ref())?,
                };
                if let (Some(hint), Some(_)) = (with_hints.first(), args) {
                    return Err(self.source.syntax_error(hint.place()));
                }
                if !with_hints.is_empty() {
                    relation.plan = self.sample(&relation.plan, with_hints)?;
                }
                Ok(relation)
            }
            TableFactor::Derived { lateral, subquery, alias, sample } => {
                self.refuse(&[(sample.is_some(), "TABLESAMPLE")], subquery)?;
                self.level().hidden = !lateral;
                let table = self.table_of(subquery)?;
                self.level().hidden = false;
                self.aliased(table, None, alias.as_ref())
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                let relation = self.descend(|binder| binder.joined(table_with_joins))?;
                if alias.is_none() {
                    return Ok(relation);
                }
                let columns = relation.namespace.columns.into_iter().map(|named| (named.name, named.column)).collect();
                self.aliased(Table { plan: relation.plan, columns }, None, alias.as_ref())
            }
            TableFactor::Function { name, args, with_ordinality, alias, lateral: _ } => {
                self.function_in_from(name, args, *with_ordinality, alias.as_ref())
            }
            _ => Err(Error::unsupported("this kind of FROM item")),
        }
    }

    fn named_table(
        &mut self,
        name: &ObjectName,
        version: Option<&'a ast::TableVersion>,
        alias: Option<&TableAlias>,
    ) -> Result<Relation> {
        let parts = names::parts(name);
        self.check_name(parts[0])?;
        let (schema, table) = self.table_name(&parts)?;
        if schema.is_none()
            && version.is_none()
            && let Some(cte) = self.cte(table)?
        {
            return self.aliased(cte, Some(&table.value), alias);
        }
        let Stored { table, schema, name } = self.stored_rows(name, version)?;
        let renamed = alias.map_or(0, |alias| alias.columns.len());
        let field_names = table.columns.iter().take(renamed).map(|(name, _)| name.clone()).collect();
        let mut relation = self.aliased(table, Some(&name), alias)?;
        relation.namespace.tables[0].field_names = field_names;
        if alias.is_none() {
            relation.namespace.tables[0].schema = Some(schema);
        }
        Ok(relation)
    }

    /// Names a table by its alias if it has one, and otherwise by its `own` name.
    pub(super) fn aliased(&mut self, table: Table, own: Option<&str>, alias: Option<&TableAlias>) -> Result<Relation> {
        let mut table = self.without_repeats(table);
        let Some(alias) = alias else {
            return Ok(Relation { plan: table.plan, namespace: Namespace::new(own, table.columns) });
        };
        self.rename_columns("table", alias, &mut table.columns)?;
        let mut namespace = Namespace::new(Some(&alias.name.value), table.columns);
        namespace.tables[0].hidden_name = own.map(str::to_owned);
        Ok(Relation { plan: table.plan, namespace })
    }

    /// Gives each repeat of a column an id of its own, since a grouping set may hold one without the other.
    fn without_repeats(&mut self, Table { plan, mut columns }: Table) -> Table {
        let (mut seen, mut copies) = (FxHashSet::default(), Vec::new());
        for (name, column) in columns.iter_mut().filter(|(_, column)| !seen.insert(column.id)) {
            let original = Expr::column(column);
            *column = self.columns.add(name.as_str(), original.ty.clone());
            copies.push((column.clone(), original));
        }
        Table { plan: Plan::compute(plan, copies), columns }
    }

    /// Applies an alias's column list to the leading columns of a `kind` of table.
    pub(super) fn rename_columns(
        &self,
        kind: &str,
        alias: &TableAlias,
        columns: &mut [(String, Column)],
    ) -> Result<()> {
        let TableAlias { explicit: _, name, columns: renamed, at } = alias;
        self.check_name(name)?;
        if let Some(at) = at {
            return Err(self.source.syntax_error(at.place().back(1)));
        }
        if renamed.len() > columns.len() {
            let (name, available, specified) = (&name.value, columns.len(), renamed.len());
            let message =
                format!("{kind} \"{name}\" has {available} columns available but {specified} columns specified");
            return Err(self.error(SqlState::INVALID_COLUMN_REFERENCE, message, &alias.name));
        }
        for ((own, _), ast::TableAliasColumnDef { name, data_type }) in columns.iter_mut().zip(renamed) {
            self.check_name(name)?;
            if let Some(data_type) = data_type {
                return Err(self.source.syntax_error(data_type.place()));
            }
            own.clone_from(&name.value);
        }
        Ok(())
    }
}
