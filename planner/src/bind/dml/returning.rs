//! RETURNING, which sees a row both before and after its change.

use sqlparser::ast::Ident;
use tarn_expr::{Column, Expr};
use tarn_types::{Result, SqlState};

use super::target::Target;
use super::{Edits, case, null, references};
use crate::Relation;
use crate::bind::attachment::attach;
use crate::bind::scope::{Clause, Namespace};
use crate::bind::{Binder, Rows, Table};
use crate::dml::syntax::Returning;

type Row = Vec<(String, Column)>;

impl<'a> Binder<'a> {
    /// `new` is empty if the statement adds no rows. Only MERGE lists its source's columns before the target's.
    pub(super) fn returning(
        &mut self,
        target: &Target,
        edits: Edits,
        new: Row,
        clause: &'a Returning,
        source_first: bool,
    ) -> Result<Rows> {
        let nulls = || target.old.iter().map(|(_, column)| null(&column.ty)).collect();
        let old = if edits.has_old { references(&target.old) } else { nulls() };
        let new = if new.is_empty() { nulls() } else { references(&new) };
        let latest = old.iter().zip(&new).map(|(old, new)| case([(edits.adds.clone(), new.clone())], old.clone()));
        let latest = latest.collect();

        let mut plan = edits.plan;
        let [old, new, latest] = [old, new, latest].map(|exprs: Vec<Expr>| {
            let outputs = target.old.iter().map(|(name, _)| name.clone()).zip(exprs).collect();
            let Table { plan: extended, columns } = self.compute(plan.clone(), outputs);
            plan = extended;
            columns
        });
        self.columns.owners.add(&Relation { oid: target.oid, ..target.table.clone().into() }, &latest);
        let (mut namespace, mut rest) = (target.namespace(latest), edits.others);
        if source_first {
            std::mem::swap(&mut namespace, &mut rest);
        }
        namespace.extend(rest);
        self.name_versions(&mut namespace, [("old", &clause.old, old), ("new", &clause.new, new)])?;

        let level = self.level();
        (level.namespace, level.clause) = (namespace, Clause::Input("RETURNING"));
        let mut outputs = Vec::new();
        for item in self.items(&clause.items)? {
            let expr = self.item(&item)?;
            outputs.push((self.item_name(&item), expr));
        }
        Ok(Rows { plan: attach(plan, self.take_attachments()), outputs })
    }

    /// A version's usual name gives way to any other use of it, but an alias must be unique.
    fn name_versions(&self, namespace: &mut Namespace, mut versions: [(&str, &Option<Ident>, Row); 2]) -> Result<()> {
        versions.sort_by_key(|(_, alias, _)| alias.is_none());
        for (usual, alias, row) in versions {
            let name = alias.as_ref().map_or(usual, |alias| &alias.value);
            if namespace.tables.iter().all(|table| *table.name != *name) {
                namespace.tables.extend(Namespace::new(Some(name), row).tables);
            } else if let Some(alias) = alias {
                let message = format!("table name \"{name}\" specified more than once");
                return Err(self.error(SqlState::DUPLICATE_ALIAS, message, alias));
            }
        }
        Ok(())
    }
}
