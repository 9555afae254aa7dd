//! WITH queries.
//!
//! A CTE is either bound anew at each reference, so that filters reach into it, or computed once and shared. Only one
//! that refers to no outer column can be shared, so the shared ones can all be defined at the top of the plan.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use sqlparser::ast::{self, CteAsMaterialized, Ident};
use tarn_expr::Column;
use tarn_types::{Result, SqlState, Type};

use super::names::positions;
use super::place::Located;
use super::recursive::{Recursion, SelfReference};
use super::{Binder, Table};
use crate::logical::{Plan, SharedId};
use crate::parse::{Place, marker};

/// CTEs are identified by the place of their name.
#[derive(Default)]
pub(super) struct Ctes<'a> {
    /// Those in scope, innermost last.
    visible: Vec<(Cte<'a>, Binding)>,
    /// The plans of the shared ones. Each reads only earlier ones.
    pub definitions: Vec<(SharedId, Arc<Plan>)>,
    usage: FxHashMap<Place, Usage>,
    /// Those that an earlier pass found [not worth sharing](Self::not_worth_sharing).
    inlined: FxHashSet<Place>,
    /// Those of WITH RECURSIVE clauses that are being bound, innermost last, and their references to themselves.
    pub recursions: Vec<Recursion<'a>>,
    pub self_references: Vec<SelfReference>,
}

#[derive(Clone, Copy)]
pub(super) struct Cte<'a> {
    pub ast: &'a ast::Cte,
    /// Its SEARCH and CYCLE clauses.
    pub extensions: &'a [ast::Cte],
    /// The place of its WITH.
    pub clause: Place,
    recursive: bool,
    /// How many levels were open, and how many CTEs in scope, where it was defined.
    levels: usize,
    scope: usize,
}

#[derive(Clone)]
enum Binding {
    /// Under WITH RECURSIVE, a query may be read before its turn.
    Pending,
    Inlined,
    /// Inlined, and volatile, so that a second reference would see other rows.
    Once {
        is_read: bool,
    },
    Shared(SharedId, Vec<(String, Column)>),
}

struct Usage {
    references: usize,
    /// Whether it must be evaluated exactly once, even for one reference.
    pinned: bool,
}

impl Ctes<'_> {
    pub fn new(inlined: FxHashSet<Place>) -> Self {
        Self { inlined, ..Self::default() }
    }

    pub fn not_worth_sharing(&self) -> FxHashSet<Place> {
        let rare = self.usage.iter().filter(|(_, usage)| usage.references <= usize::from(!usage.pinned));
        rare.map(|(&place, _)| place).collect()
    }

    /// Puts around a plan the shared definitions that it reads.
    pub fn define(&self, mut body: Arc<Plan>) -> Arc<Plan> {
        let reads = |plan: &Plan| -> Vec<SharedId> {
            plan.walk().filter_map(|node| if let Plan::Shared { id, .. } = node { Some(*id) } else { None }).collect()
        };
        let mut read = FxHashSet::from_iter(reads(&body));
        for (id, definition) in self.definitions.iter().cloned().rev() {
            if read.contains(&id) {
                read.extend(reads(&definition));
                body = Arc::new(Plan::With { id, definition, body });
            }
        }
        body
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
        let result = with.map_or(Ok(()), |with| self.define_ctes(with)).and_then(|()| bind(self));
        self.ctes.visible.truncate(outer);
        result
    }

    fn define_ctes(&mut self, ast::With { with_token, recursive, cte_tables }: &'a ast::With) -> Result<()> {
        let (outer, clause, recursive) = (self.ctes.visible.len(), Place::of(with_token.0.span), *recursive);
        let queries: Vec<_> = cte_tables.chunk_by(|_, next| marker::of(&next.alias.name).is_some()).collect();
        for (index, query) in queries.iter().enumerate() {
            let (ast, extensions) = (&query[0], &query[1..]);
            let name = &ast.alias.name;
            if self.ctes.visible[outer..].iter().any(|(other, _)| other.ast.alias.name.value == name.value) {
                let message = format!("WITH query name \"{}\" specified more than once", name.value);
                return Err(self.error(SqlState::DUPLICATE_ALIAS, message, name));
            }
            let scope = outer + if recursive { queries.len() } else { index };
            let cte = Cte { ast, extensions, clause, recursive, levels: self.levels.len(), scope };
            let binding = if self.ctes.inlined.contains(&name.place()) { Binding::Inlined } else { Binding::Pending };
            self.ctes.visible.push((cte, binding));
        }
        (outer..self.ctes.visible.len()).try_for_each(|index| self.binding(index).map(drop))
    }

    fn binding(&mut self, index: usize) -> Result<Binding> {
        if let (cte, Binding::Pending) = self.ctes.visible[index] {
            self.ctes.visible[index].1 = self.share(cte)?;
        }
        Ok(self.ctes.visible[index].1.clone())
    }

    /// Binds a definition, which checks it even if nothing reads it, and keeps the plan if it can be shared.
    fn share(&mut self, cte: Cte<'a>) -> Result<Binding> {
        let outer_reads = |binder: &Self| binder.reference_count() + binder.ctes.self_references.len();
        let (before, ast) = ((outer_reads(self), self.volatile_calls), cte.ast);
        let Table { plan, columns } = self.cte_definition(cte)?;
        let (correlated, volatile) = (outer_reads(self) > before.0, self.volatile_calls > before.1);
        if correlated && volatile {
            return Ok(Binding::Once { is_read: false });
        }
        if correlated || (ast.materialized == Some(CteAsMaterialized::NotMaterialized) && !volatile) {
            return Ok(Binding::Inlined);
        }
        let pinned = volatile || ast.materialized == Some(CteAsMaterialized::Materialized);
        self.ctes.usage.entry(ast.alias.name.place()).or_insert(Usage { references: 0, pinned });
        let id = self.shared_id();
        self.ctes.definitions.push((id, plan));
        Ok(Binding::Shared(id, columns))
    }

    /// Takes its number from a column, since those are unique even across the binders of a query's views.
    pub(super) fn shared_id(&mut self) -> SharedId {
        SharedId(self.columns.add("shared", Type::Bool).id.0)
    }

    /// Binds a definition. Its names mean what they meant where it was written.
    fn cte_definition(&mut self, cte: Cte<'a>) -> Result<Table> {
        self.count_join()?;
        let inner_ctes = self.ctes.visible.split_off(cte.scope);
        let inner_levels = self.levels.split_off(cte.levels.min(self.levels.len()));
        let table =
            self.descend(|it| if cte.recursive { it.recursive_definition(cte) } else { it.plain_definition(cte) });
        self.ctes.visible.extend(inner_ctes);
        self.levels.extend(inner_levels);
        table
    }

    pub(super) fn plain_definition(&mut self, cte: Cte<'a>) -> Result<Table> {
        let ast::Cte { alias, query, from, materialized: _, closing_paren_token: _ } = cte.ast;
        self.refuse(&[(from.is_some(), "FROM after a WITH query")], &alias.name)?;
        let mut table = self.table_of(query)?;
        if !cte.extensions.is_empty() {
            return Err(self.error(SqlState::SYNTAX_ERROR, "WITH query is not recursive", &alias.name));
        }
        self.rename_columns("WITH query", alias, &mut table.columns)?;
        Ok(table)
    }

    /// Reads the CTE of this name, if there is one.
    pub(super) fn cte(&mut self, name: &Ident) -> Result<Option<Table>> {
        let names = self.ctes.visible.iter().map(|(cte, _)| cte.ast.alias.name.value.as_str());
        let Some(index) = positions(name, names).pop() else { return self.returned_rows(name) };
        let (cte, _) = self.ctes.visible[index];
        if let Some(open) = self.ctes.recursions.iter().rposition(|open| std::ptr::eq(open.cte.ast, cte.ast)) {
            return self.working_table(open, name).map(Some);
        }
        let binding = self.binding(index)?;
        if let Binding::Once { is_read } = binding {
            self.refuse(&[(is_read, "reading twice a volatile WITH query that refers to an outer query")], name)?;
            self.ctes.visible[index].1 = Binding::Once { is_read: true };
        }
        let Binding::Shared(id, defined) = binding else { return self.cte_definition(cte).map(Some) };
        self.ctes.usage.entry(cte.ast.alias.name.place()).and_modify(|usage| usage.references += 1);
        Ok(Some(self.read_shared(id, &defined)))
    }

    pub(super) fn read_shared(&mut self, id: SharedId, defined: &[(String, Column)]) -> Table {
        let columns = self.fresh_columns(defined);
        let reads = columns.iter().zip(defined).map(|((_, column), (_, source))| (column.clone(), source.id));
        Table { plan: Arc::new(Plan::Shared { id, columns: reads.collect() }), columns }
    }
}
