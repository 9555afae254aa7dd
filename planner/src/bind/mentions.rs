//! The relations that a query names, found without binding it.

use std::convert::Infallible;
use std::ops::ControlFlow;

use sqlparser::ast::{self, TableFactor, Visit, Visitor};

use super::names::{identifier, parts};
use crate::QueryText;
use crate::ddl::Name;

#[derive(Default)]
struct Mentions {
    relations: Vec<Name>,
    with_queries: Vec<String>,
}

impl Visitor for Mentions {
    type Break = Infallible;

    fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<Infallible> {
        let defined = query.with.iter().flat_map(|with| &with.cte_tables);
        self.with_queries.extend(defined.map(|cte| cte.alias.name.value.clone()));
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<Infallible> {
        if let TableFactor::Table { name, args: None, .. } = factor
            && let Some((name, qualifiers)) = parts(name).split_last()
            && !(qualifiers.is_empty() && self.with_queries.contains(&name.value))
        {
            self.relations.push(Name { schema: qualifiers.last().copied().map(identifier), name: identifier(name) });
        }
        ControlFlow::Continue(())
    }
}

impl QueryText {
    /// A guess at what binding will look up: a table is missed if a WITH query in another scope has its name.
    pub fn mentions(&self) -> Vec<Name> {
        let mut mentions = Mentions::default();
        let ControlFlow::Continue(()) = self.ast.visit(&mut mentions);
        mentions.relations
    }
}
