// Advice, and the page that lists all of it.

import { select } from "./connection.js";
import { h } from "./dom.js";
import { highlight } from "./highlight.js";
import { icon } from "./icons.js";
import { emptyState } from "./parts.js";
import { link } from "./route.js";

/** @import { Row } from "./connection.js" */
/** @import { Child } from "./dom.js" */
/** @typedef {{ Kind: string, "Node Id"?: number, Table?: string, Evidence: string, Remedy: string, Statement?: string }} Advice */

/** @type {Record<string, string>} */
const TITLES = {
  exploding_join: "A join multiplies its rows",
  full_scan: "A selective filter reads the whole table",
  small_files: "Many small files",
  no_statistics: "A filtered column has no statistics",
  spill: "Work spilled to disk",
  vacuum: "Old files take up space",
};

/**
 * @param {Advice} advice
 * @param {Child} [action]
 */
export function adviceCard({ Kind, Table, Evidence, Remedy, Statement }, action) {
  return h(
    "article",
    { class: "advice" },
    h("h3", {}, icon("advice"), TITLES[Kind] ?? Kind),
    h("p", {}, Table && h("span", { class: "chip" }, Table), Evidence),
    h("p", {}, Remedy),
    Statement && h("pre", {}, highlight(Statement)),
    h(
      "div",
      { class: "row" },
      Statement &&
        h("a", { class: "button", href: link("editor", { sql: Statement }) }, icon("edit"), "Open in editor"),
      action,
    ),
  );
}

/**
 * How many pieces of advice each of these statements has, if it has a profile.
 * Asking by id spares the server from reading the profiles of the whole history.
 * @param {Row[]} statements
 */
export async function adviceCounts(statements) {
  if (statements.length === 0) return new Map();
  const rows = await select(`
    SELECT query_id, jsonb_array_length(jsonb_path_query_array(profile, '$[*].Advice[*]')) AS count
    FROM tarn.query_history WHERE query_id IN (${statements.map(({ query_id }) => query_id)}) AND profile IS NOT NULL`);
  return new Map(rows.map(({ query_id, count }) => [query_id, Number(count)]));
}

export async function adviceView() {
  const rows = await select(`
    SELECT query_id, json_build_object(
      'Kind', kind, 'Table', table_name, 'Evidence', evidence, 'Remedy', remedy, 'Statement', statement) AS advice
    FROM tarn.advice ORDER BY query_id DESC NULLS FIRST LIMIT 200`);
  const cards = rows.map(({ query_id, advice }) => {
    const profile = query_id && h("a", { href: link(`query/${query_id}`) }, "See the profile");
    return adviceCard(JSON.parse(advice ?? ""), profile);
  });
  return h(
    "section",
    { class: "page" },
    h("header", { class: "row" }, h("h1", {}, "Advice")),
    cards.length > 0
      ? h("div", { class: "cards" }, cards)
      : emptyState("Nothing to improve", "Advice appears here when a query or a table could be made faster."),
  );
}
