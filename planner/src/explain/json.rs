//! A plan as JSON, under the names that PostgreSQL uses, so that its plan viewers can read it.

use std::time::Duration;

use tarn_expr::{Expr, SortKey};
use tarn_types::jsonb::write_string;

use super::pipelines::{Pipelines, blocks};
use super::text::Describer;
use super::{Advice, ExplainOptions, Explained, milliseconds};
use crate::physical::{Actual, Join, JoinKind, Node, Operator, Scan, Side, Skipped};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    Indented,
    /// With no white space, and no text longer than [`LONGEST_TEXT`].
    Compact,
}

const LONGEST_TEXT: usize = 2000;

enum Json {
    Text(String),
    /// A number or a Boolean.
    Bare(String),
    List(Vec<Json>),
    Object(Members),
}

type Members = Vec<(&'static str, Json)>;

fn text(text: impl Into<String>) -> Json {
    Json::Text(text.into())
}

fn number(number: impl ToString) -> Json {
    Json::Bare(number.to_string())
}

impl Json {
    fn write(&self, layout: Layout, depth: usize, out: &mut Vec<u8>) {
        let (brackets, items): (_, Vec<_>) = match self {
            Self::Text(text) if layout == Layout::Compact && text.len() > LONGEST_TEXT => {
                return write_string(&format!("{}…", &text[..text.floor_char_boundary(LONGEST_TEXT)]), out);
            }
            Self::Text(text) => return write_string(text, out),
            Self::Bare(value) => return out.extend(value.bytes()),
            Self::List(items) => (b"[]", items.iter().map(|item| (None, item)).collect()),
            Self::Object(members) => (b"{}", members.iter().map(|(name, value)| (Some(name), value)).collect()),
        };
        let is_indented = layout == Layout::Indented && !items.is_empty();
        let new_line = |depth, out: &mut Vec<u8>| {
            if is_indented {
                out.extend(format!("\n{}", "  ".repeat(depth)).bytes());
            }
        };
        out.push(brackets[0]);
        for (index, (name, value)) in items.into_iter().enumerate() {
            out.extend((index > 0).then_some(b','));
            new_line(depth + 1, out);
            if let Some(name) = name {
                write_string(name, out);
                out.extend(if is_indented { ": " } else { ":" }.bytes());
            }
            value.write(layout, depth + 1, out);
        }
        new_line(depth, out);
        out.push(brackets[1]);
    }
}

pub(super) fn document(
    plans: &[Explained],
    times: &[(&'static str, String)],
    options: &ExplainOptions,
    layout: Layout,
) -> String {
    let entry = |Explained { plan, actual, advice }: &Explained| {
        let pipelines = Pipelines::of(&plan.query.root);
        let writer = Writer { describer: Describer::new(plan), actual, pipelines: &pipelines.numbers, options };
        let (mut root, _) = writer.node(&plan.query.root);
        if let Some((verb, table)) = &plan.target {
            let head = [("Node Type", text("ModifyTable")), ("Operation", text(verb)), ("Relation Name", text(table))];
            root = head.into_iter().chain([("Plans", Json::List(vec![Json::Object(root)]))]).collect();
        }
        let mut members = vec![("Plan", Json::Object(root))];
        if options.analyze {
            members.push(("Pipelines", Json::List(pipelines.all.iter().zip(1..).map(pipeline).collect())));
            members.push(("Advice", Json::List(advice.iter().map(piece_of_advice).collect())));
        }
        members.extend(times.iter().map(|(name, time)| (*name, number(time))));
        Json::Object(members)
    };
    let mut out = Vec::new();
    Json::List(plans.iter().map(entry).collect()).write(layout, 0, &mut out);
    String::from_utf8_lossy(&out).into_owned()
}

fn pipeline((nodes, place): (&Vec<&Node>, usize)) -> Json {
    let ids = nodes.iter().map(|node| number(node.id));
    Json::Object(vec![("Pipeline", number(place)), ("Nodes", Json::List(ids.collect()))])
}

fn piece_of_advice(Advice { kind, node, table, evidence, remedy, statement }: &Advice) -> Json {
    let members = [
        ("Kind", Some(text(kind))),
        ("Node Id", node.map(number)),
        ("Table", table.as_ref().map(text)),
        ("Evidence", Some(text(evidence))),
        ("Remedy", Some(text(remedy))),
        ("Statement", statement.as_ref().map(text)),
    ];
    Json::Object(members.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
}

struct Writer<'a> {
    describer: Describer<'a>,
    actual: &'a [Actual],
    /// By node.
    pipelines: &'a [usize],
    options: &'a ExplainOptions,
}

impl Writer<'_> {
    /// Also gives the time of the node and all below it, which is what PostgreSQL reports.
    fn node(&self, node: &Node) -> (Members, Duration) {
        let (inputs, times): (Vec<Members>, Vec<Duration>) =
            node.inputs().into_iter().map(|input| self.node(input)).unzip();
        let actual = self.actual.get(node.id);
        let time = times.into_iter().chain(actual.map(|actual| actual.time)).sum();

        let mut members = vec![("Node Type", text(node_type(&node.operator)))];
        members.extend(self.details(&node.operator));
        members.extend([("Node Id", number(node.id)), ("Operator", text(self.describer.name(&node.operator)))]);
        members.push(("Description", text(self.describer.describe(&node.operator))));
        if self.options.verbose {
            let names = node.columns().into_iter().map(|column| text(self.describer.printer.name(column.id)));
            members.push(("Output", Json::List(names.collect())));
        }
        members.extend(self.options.costs.then(|| ("Plan Rows", number(node.rows.round()))));
        members.extend(actual.into_iter().flat_map(|actual| self.figures(node, actual, time)));
        if !inputs.is_empty() {
            let input = |(index, mut input): (usize, Members)| {
                let relationship = match node.operator {
                    Operator::Append { .. } => "Member",
                    Operator::With { .. } => ["InitPlan", "Outer"][index],
                    _ => ["Outer", "Inner"][index],
                };
                input.insert(1, ("Parent Relationship", text(relationship)));
                Json::Object(input)
            };
            members.push(("Plans", Json::List(inputs.into_iter().enumerate().map(input).collect())));
        }
        (members, time)
    }

    /// As in PostgreSQL, rows and times are those of an average run.
    fn figures(&self, node: &Node, actual: &Actual, time: Duration) -> Members {
        let runs = actual.runs.max(1) as f64;
        let mut figures =
            vec![("Actual Rows", number(actual.rows as f64 / runs)), ("Actual Loops", number(actual.runs))];
        if self.options.timing {
            figures.push(("Actual Total Time", number(milliseconds(time.div_f64(runs)))));
            figures.push(("Self Time", number(milliseconds(actual.time))));
            figures.push(("Peak Memory Usage", number(actual.peak_memory.div_ceil(1024))));
        }
        figures.extend([
            ("Spilled Bytes", number(actual.spilled)),
            ("Pipeline", number(self.pipelines[node.id])),
            ("Blocking", Json::Bare(blocks(&node.operator).to_string())),
        ]);
        if let Operator::Scan(scan) = &node.operator {
            figures.extend(self.reading(scan, actual));
        }
        figures
    }

    fn reading(&self, scan: &Scan, actual: &Actual) -> Members {
        let skipping = |(filter, Skipped { files, blocks }): (String, _)| {
            Json::Object(vec![("Filter", text(filter)), ("Files", number(files)), ("Blocks", number(blocks))])
        };
        vec![
            ("Files", number(actual.files)),
            ("Files Read", number(actual.files_read)),
            ("Blocks", number(actual.blocks)),
            ("Blocks Read", number(actual.blocks_read)),
            ("Rows Read", number(actual.rows_read)),
            ("Cache Bytes", number(actual.cache_bytes)),
            ("Store Bytes", number(actual.store_bytes)),
            ("Skipped", Json::List(self.describer.skipping_filters(scan, actual).into_iter().map(skipping).collect())),
        ]
    }

    fn details(&self, operator: &Operator) -> Members {
        let printer = &self.describer.printer;
        let all = |name, terms: Vec<String>| (!terms.is_empty()).then(|| (name, text(terms.join(" AND "))));
        let conjuncts = |name, terms: &[Expr]| all(name, terms.iter().map(|term| printer.operand(term)).collect());
        let order = |keys: &[SortKey]| Json::List(keys.iter().map(|key| text(printer.sort_key(key))).collect());
        match operator {
            Operator::Scan(scan) => {
                let table = self.describer.plan.table(scan).into_iter();
                let names = table.flat_map(|it| [("Relation Name", text(&it.name)), ("Schema", text(&it.schema))]);
                names.chain(conjuncts("Filter", &scan.filters)).collect()
            }
            Operator::Filter { conjuncts: terms, .. } => Vec::from_iter(conjuncts("Filter", terms)),
            Operator::Join(join) => {
                let keys = all("Hash Cond", join.keys.iter().map(|key| self.describer.key(key)).collect());
                let kind = [("Join Type", text(join_type(&join.kind)))];
                kind.into_iter().chain(keys).chain(conjuncts("Join Filter", &join.residual)).collect()
            }
            Operator::Aggregate { keys, .. } | Operator::GroupingSets { keys, .. } if !keys.is_empty() => {
                let keys = keys.iter().map(|(_, key)| text(printer.expr(key)));
                vec![("Strategy", text("Hashed")), ("Group Key", Json::List(keys.collect()))]
            }
            Operator::Aggregate { .. } => vec![("Strategy", text("Plain"))],
            Operator::Sort { keys, .. } => vec![("Sort Key", order(keys))],
            Operator::Shared { id, .. } | Operator::With { id, .. } => vec![("CTE Name", text(format!("s{}", id.0)))],
            _ => Vec::new(),
        }
    }
}

fn node_type(operator: &Operator) -> &'static str {
    match operator {
        Operator::Scan(_) => "Seq Scan",
        Operator::Values { .. } => "Values Scan",
        Operator::Filter { .. } | Operator::Compute { .. } | Operator::With { .. } => "Result",
        Operator::Join(join) => match &**join {
            Join { keys, .. } if !keys.is_empty() => "Hash Join",
            Join { band, .. } if band.bounds().next().is_some() => "Range Join",
            _ => "Nested Loop",
        },
        Operator::Aggregate { .. } | Operator::GroupingSets { .. } => "Aggregate",
        Operator::Window { .. } => "WindowAgg",
        Operator::Unnest { .. } => "ProjectSet",
        Operator::Recursive { .. } => "Recursive Union",
        Operator::Sort { .. } => "Sort",
        Operator::Limit { .. } => "Limit",
        Operator::Append { .. } => "Append",
        Operator::Shared { .. } => "CTE Scan",
    }
}

fn join_type(kind: &JoinKind) -> &'static str {
    match kind {
        JoinKind::Inner => "Inner",
        JoinKind::Outer(Side::Probe) | JoinKind::Single => "Left",
        JoinKind::Outer(Side::Build) => "Right",
        JoinKind::Full => "Full",
        JoinKind::Semi(Side::Probe) => "Semi",
        JoinKind::Semi(Side::Build) => "Right Semi",
        JoinKind::Anti(Side::Probe) => "Anti",
        JoinKind::Anti(Side::Build) => "Right Anti",
        JoinKind::Mark { .. } => "Mark",
    }
}
