//! WITH queries.
//!
//! A CTE is either bound anew at each reference, so that filters reach into it, or computed once and shared. Only one
//! that refers to no outer column can be shared, so the shared ones can all be defined at the top of the plan.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use sqlparser::ast::{self, CteAsMaterialized, Ident};
use tarn_expr::Column;
use tarn_types::{Result, SqlState};

use super::names::positions;
use super::place::Located;
use super::{Binder, Table};
use crate::logical::{Plan, SharedId};
use crate::parse::Place;

/// CTEs are identified by the place of their name.
pub(super) struct Ctes<'a> {
    /// Those in scope, innermost last.
    visible: Vec<Cte<'a>>,
    /// The plans of the shared ones, by [`SharedId`]. Each reads only earlier ones.
    pub definitions: Vec<Arc<Plan>>,
    usage: FxHashMap<Place, Usage>,
    /// Those that an earlier pass found [not worth sharing](Self::not_worth_sharing).
    inlined: FxHashSet<Place>,
}

struct Cte<'a> {
    ast: &'a ast::Cte,
    /// How many levels were open where it was defined.
    levels: usize,
    shared: Option<Shared>,
}

struct Shared {
    id: SharedId,
    columns: Vec<(String, Column)>,
}

struct Usage {
    references: usize,
    /// Whether it must be evaluated exactly once, even for one reference.
    pinned: bool,
}

impl Ctes<'_> {
    pub fn new(inlined: FxHashSet<Place>) -> Self {
        Self { visible: Vec::new(), definitions: Vec::new(), usage: FxHashMap::default(), inlined }
    }

    pub fn not_worth_sharing(&self) -> FxHashSet<Place> {
        let rare = self.usage.iter().filter(|(_, usage)| usage.references <= usize::from(!usage.pinned));
        rare.map(|(&place, _)| place).collect()
    }

    /// Puts the shared definitions around the plan that reads them.
    pub fn define(&self, body: Arc<Plan>) -> Arc<Plan> {
        let definitions = self.definitions.iter().cloned().enumerate().rev();
        definitions
            .fold(body, |body, (id, definition)| Arc::new(Plan::With { id: SharedId(id as u32), definition, body }))
    }
}

impl<'a> Binder<'a> {
    /// Runs `bind` with a WITH clause in scope.
    pub(super) fn with_ctes<T>(
        &mut self,
        with: Option<&'a ast::With>,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer = self.ctes.visible.len();
        if let Some(ast::With { with_token, recursive, cte_tables }) = with {
            self.refuse(&[(*recursive, "WITH RECURSIVE")], &Place::of(with_token.0.span))?;
            for ast in cte_tables {
                let name = &ast.alias.name;
                if self.ctes.visible[outer..].iter().any(|other| other.ast.alias.name.value == name.value) {
                    let message = format!("WITH query name \"{}\" specified more than once", name.value);
                    return Err(self.error(SqlState::DUPLICATE_ALIAS, message, name));
                }
                let shared = if self.ctes.inlined.contains(&name.place()) { None } else { self.share(ast)? };
                self.ctes.visible.push(Cte { ast, levels: self.levels.len(), shared });
            }
        }
        let result = bind(self);
        self.ctes.visible.truncate(outer);
        result
    }

    /// Binds a definition, which checks it even if nothing reads it, and keeps the plan if it can be shared.
    fn share(&mut self, ast: &'a ast::Cte) -> Result<Option<Shared>> {
        let before = (self.reference_count(), self.volatile_calls, self.ctes.definitions.len());
        let Table { plan, columns } = self.cte_definition(ast)?;
        let (correlated, volatile) = (self.reference_count() > before.0, self.volatile_calls > before.1);
        self.refuse(
            &[(correlated && volatile, "a volatile WITH query that refers to an outer query")],
            &ast.alias.name,
        )?;
        if correlated || (ast.materialized == Some(CteAsMaterialized::NotMaterialized) && !volatile) {
            self.ctes.definitions.truncate(before.2);
            return Ok(None);
        }
        let pinned = volatile || ast.materialized == Some(CteAsMaterialized::Materialized);
        self.ctes.usage.entry(ast.alias.name.place()).or_insert(Usage { references: 0, pinned });
        self.ctes.definitions.push(plan);
        Ok(Some(Shared { id: SharedId(self.ctes.definitions.len() as u32 - 1), columns }))
    }

    fn cte_definition(&mut self, ast: &'a ast::Cte) -> Result<Table> {
        let ast::Cte { alias, query, from, materialized: _, closing_paren_token: _ } = ast;
        self.refuse(&[(from.is_some(), "FROM after a WITH query")], &alias.name)?;
        self.count_join()?;
        let mut table = self.table_of(query)?;
        self.rename_columns("WITH query", alias, &mut table.columns)?;
        Ok(table)
    }

    /// Reads the CTE of this name, if there is one.
    pub(super) fn cte(&mut self, name: &Ident) -> Result<Option<Table>> {
        let names = self.ctes.visible.iter().map(|cte| cte.ast.alias.name.value.as_str());
        let Some(index) = positions(name, names).pop() else { return self.returned_rows(name) };
        let Cte { ast, levels, ref shared } = self.ctes.visible[index];
        let Some(Shared { id, columns: defined }) = shared else {
            // Names in the definition mean what they meant where it was written.
            let (inner_ctes, inner_levels) = (self.ctes.visible.split_off(index), self.levels.split_off(levels));
            let table = self.cte_definition(ast);
            self.ctes.visible.extend(inner_ctes);
            self.levels.extend(inner_levels);
            return table.map(Some);
        };
        self.ctes.usage.entry(ast.alias.name.place()).and_modify(|usage| usage.references += 1);
        let fresh = |(name, column): &(String, Column)| (name.clone(), self.columns.add(name, column.ty.clone()));
        let columns: Vec<_> = defined.iter().map(fresh).collect();
        let reads = columns.iter().zip(defined).map(|((_, column), (_, source))| (column.clone(), source.id));
        Ok(Some(Table { plan: Arc::new(Plan::Shared { id: *id, columns: reads.collect() }), columns }))
    }
}
