//! A plan that has run, as a table: a row of figures for each node, and its details on the lines below.

use super::pipelines::{Pipelines, blocks};
use super::text::Describer;
use super::{Advice, ExplainOptions, Explained, milliseconds, size_text};
use crate::physical::{Actual, Node, Operator, Scan};

/// Text is wrapped to this many characters, unless that would leave it fewer than [`LEAST_ROOM`] beside the tree.
const WIDTH: usize = 100;
const LEAST_ROOM: usize = 50;
const HEADINGS: Cells<&str> = ["Operator", "Actual rows", "Estimated", "Time", "Memory", "Spilled", "Pipeline"];

type Cells<T> = [T; 7];

struct Row {
    cells: Cells<String>,
    details: Vec<String>,
}

pub(super) fn write(explained: &Explained, options: &ExplainOptions, lines: &mut Vec<String>) {
    let Explained { plan, actual, advice } = explained;
    let (describer, pipelines) = (Describer::new(plan), Pipelines::of(&plan.query.root));
    let mut rows = vec![Row { cells: HEADINGS.map(str::to_owned), details: Vec::new() }];
    let mut pending = vec![(&plan.query.root, String::new(), String::new())];
    while let Some((node, branch, trunk)) = pending.pop() {
        let (inputs, actual) = (node.inputs(), &actual[node.id]);
        let margin = format!("{trunk}{}   ", if inputs.is_empty() { ' ' } else { '│' });
        let details = details(&describer, node, actual).into_iter().flat_map(|text| wrap(&margin, &margin, &text));
        let name = branch + &describer.name(&node.operator);
        rows.push(Row { cells: cells(name, node, actual, pipelines.numbers[node.id]), details: details.collect() });
        for (from_last, input) in inputs.into_iter().rev().enumerate() {
            let (branch, below) = if from_last == 0 { ('└', ' ') } else { ('├', '│') };
            pending.push((input, format!("{trunk}{branch} "), format!("{trunk}{below} ")));
        }
    }
    lines.extend(plan.target.as_ref().map(|(verb, table)| format!("{verb} on {table}")));
    let has_spilled = actual.iter().any(|actual| actual.spilled > 0);
    lay_out(rows, [true, true, options.costs, options.timing, options.timing, has_spilled, true], lines);
    for (nodes, number) in pipelines.all.iter().zip(1..) {
        let names: Vec<_> = nodes.iter().map(|node| describer.name(&node.operator)).collect();
        lines.extend(wrap(&format!("Pipeline {number}: "), "    ", &names.join(" → ")));
    }
    for Advice { kind, evidence, remedy, statement, .. } in advice {
        lines.extend(wrap(&format!("Advice ({kind}): "), "    ", &format!("{evidence} {remedy}")));
        lines.extend(statement.iter().map(|statement| format!("    {statement};")));
    }
}

fn cells(name: String, node: &Node, actual: &Actual, pipeline: usize) -> Cells<String> {
    let size = |bytes| if bytes > 0 { size_text(bytes) } else { String::new() };
    let (rows, time) = match actual.runs {
        0 => ("never run".to_owned(), String::new()),
        _ => (actual.rows.to_string(), format!("{} ms", milliseconds(actual.time))),
    };
    let pipeline = format!("{pipeline}{}", if blocks(&node.operator) { ", blocking" } else { "" });
    [name, rows, format!("{:.0}", node.rows), time, size(actual.peak_memory), size(actual.spilled), pipeline]
}

fn details(describer: &Describer, node: &Node, actual: &Actual) -> Vec<String> {
    let (name, line) = (describer.name(&node.operator), describer.describe(&node.operator));
    let mut details = vec![line[name.len()..].trim_start().to_owned()];
    details.extend((actual.runs > 1).then(|| format!("ran {} times", actual.runs)));
    if let Operator::Scan(scan @ Scan { rows: None, .. }) = &node.operator
        && actual.runs > 0
    {
        let Actual { files, files_read, blocks, blocks_read, .. } = actual;
        let (cache, store) = (size_text(actual.cache_bytes), size_text(actual.store_bytes));
        details.push(format!(
            "read {files_read}/{files} files, {blocks_read}/{blocks} blocks; {cache} from cache, {store} from store"
        ));
        for (filter, skipped) in describer.skipping_filters(scan, actual) {
            let counts = [(skipped.files, "file"), (skipped.blocks, "block")].into_iter().filter(|it| it.0 > 0);
            let counts = counts.map(|(count, noun)| format!("{count} {noun}{}", if count == 1 { "" } else { "s" }));
            details.push(format!("skipped {} by {filter}", counts.collect::<Vec<_>>().join(" and ")));
        }
    }
    details
}

/// Names go to the left of their columns, and numbers to the right.
fn lay_out(rows: Vec<Row>, is_shown: Cells<bool>, lines: &mut Vec<String>) {
    let widths: Cells<usize> =
        std::array::from_fn(|column| rows.iter().map(|row| row.cells[column].chars().count()).max().unwrap_or(0));
    for Row { cells, details } in rows {
        let padded = (0..cells.len()).filter(|&column| is_shown[column]).map(|column| {
            let cell = &cells[column];
            let padding = " ".repeat(widths[column] - cell.chars().count());
            if column == 0 || column == cells.len() - 1 { format!("{cell}{padding}") } else { padding + cell }
        });
        lines.push(padded.collect::<Vec<_>>().join("  ").trim_end().to_owned());
        lines.extend(details);
    }
}

/// Breaks text at its spaces. The first line starts with `first`, and the others with `rest`.
fn wrap(first: &str, rest: &str, text: &str) -> Vec<String> {
    let most = WIDTH.max(rest.chars().count() + LEAST_ROOM);
    let (mut lines, mut width) = (Vec::<String>::new(), 0);
    for word in text.split(' ').skip_while(|word| word.is_empty()) {
        let (length, margin) = (word.chars().count(), if lines.is_empty() { first } else { rest });
        match lines.last_mut() {
            Some(line) if width + 1 + length <= most => {
                line.extend([" ", word]);
                width += 1 + length;
            }
            _ => {
                lines.push(format!("{margin}{word}"));
                width = margin.chars().count() + length;
            }
        }
    }
    lines
}
