//! Expressions as SQL.

use rustc_hash::FxHashMap;
use tarn_expr::{AggregateCall, ColumnId, Expr, ExprKind, SortKey, Syntax, WindowCall, WindowKind};
use tarn_types::{Type, Value, Zone, text};

use crate::logical::Columns;

pub(super) struct Printer {
    names: FxHashMap<ColumnId, String>,
}

impl Printer {
    /// Takes each column of a plan, with the one that it merely passes on. Columns that would share a name are told
    /// apart as `name`, `name_2` and so on, unless one passes on the other.
    pub fn new(columns: &Columns, defined: impl Iterator<Item = (ColumnId, Option<ColumnId>)>) -> Self {
        let mut defined: Vec<_> = defined.collect();
        let sources: FxHashMap<_, _> = defined.iter().filter_map(|&(id, source)| Some((id, source?))).collect();
        defined.sort_unstable();
        // A column's source is mostly older, so its origin is known by now.
        let (mut origins, mut places) = (FxHashMap::default(), FxHashMap::default());
        let mut namesakes: FxHashMap<&str, usize> = FxHashMap::default();
        let names = defined.into_iter().map(|(id, _)| {
            let (name, mut origin) = (columns.name(id), id);
            while let Some(source) = sources.get(&origin).filter(|source| columns.name(**source) == name) {
                origin = *origins.get(source).unwrap_or(source);
            }
            origins.insert(id, origin);
            let place = *places.entry(origin).or_insert_with(|| {
                let count = namesakes.entry(name).or_default();
                std::mem::replace(count, *count + 1)
            });
            (id, if place == 0 { name.to_owned() } else { format!("{name}_{}", place + 1) })
        });
        Self { names: names.collect() }
    }

    pub fn name(&self, id: ColumnId) -> &str {
        self.names.get(&id).map_or("?", String::as_str)
    }

    pub fn expr(&self, expr: &Expr) -> String {
        let operands =
            |separator: &str| expr.args.iter().map(|arg| self.operand(arg)).collect::<Vec<_>>().join(separator);
        match &expr.kind {
            ExprKind::Column(id) => self.name(*id).to_owned(),
            ExprKind::Literal(value) => literal(value, &expr.ty),
            ExprKind::Parameter(index) => format!("${}", index + 1),
            ExprKind::Call(function) => match function.syntax {
                Syntax::Function => format!("{}({})", function.name, self.arguments(&expr.args)),
                Syntax::Cast => format!("{}::{}", self.operand(&expr.args[0]), expr.ty),
                Syntax::Operator if expr.args.len() == 1 => format!("{}{}", function.name, operands("")),
                Syntax::Operator => operands(&format!(" {} ", spelling(function.name))),
            },
            ExprKind::Compare(op) => operands(&format!(" {} ", op.symbol())),
            ExprKind::And => operands(" AND "),
            ExprKind::Or => operands(" OR "),
            ExprKind::Not => format!("NOT {}", operands("")),
            ExprKind::IsNull => format!("{} IS NULL", operands("")),
            ExprKind::InList(values) => {
                let values: Vec<_> = values.iter().map(|value| literal(value, &expr.args[0].ty)).collect();
                format!("{} IN ({})", operands(""), values.join(", "))
            }
            ExprKind::Case => {
                let branches = expr.args.chunks(2).map(|branch| match branch {
                    [condition, result] => format!("WHEN {} THEN {} ", self.expr(condition), self.expr(result)),
                    _ => format!("ELSE {} ", self.expr(&branch[0])),
                });
                format!("CASE {}END", branches.collect::<String>())
            }
            ExprKind::Coalesce => format!("COALESCE({})", self.arguments(&expr.args)),
        }
    }

    /// The expression, in parentheses if it has an operator of its own.
    pub fn operand(&self, expr: &Expr) -> String {
        let is_closed = match expr.kind {
            ExprKind::Call(function) => function.syntax != Syntax::Operator,
            ExprKind::Case | ExprKind::Coalesce => true,
            _ => expr.args.is_empty(),
        };
        if is_closed { self.expr(expr) } else { format!("({})", self.expr(expr)) }
    }

    pub fn aggregate(&self, call: &AggregateCall) -> String {
        let distinct = if call.distinct { "DISTINCT " } else { "" };
        let arguments = if call.args.is_empty() { "*".to_owned() } else { self.arguments(&call.args) };
        let filter = call.filter.as_ref().map(|filter| format!(" FILTER (WHERE {})", self.expr(filter)));
        let order: Vec<String> = call.order.iter().map(|key| self.sort_key(key)).collect();
        let order = if order.is_empty() { String::new() } else { format!(" ORDER BY {}", order.join(", ")) };
        format!("{}({distinct}{arguments}{order}){}", call.function.name, filter.unwrap_or_default())
    }

    /// The call without its frame.
    pub fn window(&self, call: &WindowCall) -> String {
        match &call.kind {
            WindowKind::Function { function, args, .. } => format!("{}({})", function.name, self.arguments(args)),
            WindowKind::Aggregate(call) => self.aggregate(call),
        }
    }

    pub fn sort_key(&self, key: &SortKey) -> String {
        let suffix = match (key.descending, key.nulls_first) {
            (false, false) => "",
            (false, true) => " NULLS FIRST",
            (true, true) => " DESC",
            (true, false) => " DESC NULLS LAST",
        };
        self.expr(&key.expr) + suffix
    }

    pub fn arguments(&self, args: &[Expr]) -> String {
        args.iter().map(|arg| self.expr(arg)).collect::<Vec<_>>().join(", ")
    }
}

fn spelling(operator: &str) -> &str {
    match operator {
        "~~" => "LIKE",
        "!~~" => "NOT LIKE",
        "~~*" => "ILIKE",
        "!~~*" => "NOT ILIKE",
        _ => operator,
    }
}

fn literal(value: &Value, ty: &Type) -> String {
    let text = match value {
        Value::Null => return "NULL".to_owned(),
        Value::Bool(value) => return value.to_string(),
        _ => text::to_string(ty, value, &Zone::default()),
    };
    let is_number = matches!(
        ty,
        Type::Int2 | Type::Int4 | Type::Int8 | Type::Float4 | Type::Float8 | Type::Decimal { .. } | Type::Numeric
    );
    if is_number && text.ends_with(|last: char| last.is_ascii_digit()) {
        text
    } else {
        format!("'{}'", text.replace('\'', "''"))
    }
}
