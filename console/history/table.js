// The list of statements.

import { select } from "../connection.js";
import { fill, h } from "../dom.js";
import { bytes, duration, moment, whole } from "../format.js";
import { highlight } from "../highlight.js";
import { icon } from "../icons.js";
import { meter, statusBadge } from "../parts.js";
import { link } from "../route.js";
import { noticeOf } from "../session.js";

/** @import { Row } from "../connection.js" */

/** The column that each sort in an address stands for. */
export const SORTS = new Map([
  ["", "query_id"],
  ["user", "user_name"],
  ["time", "total_ms"],
  ["rows", "rows"],
  ["read", "bytes"],
]);

/**
 * @param {Row[]} rows
 * @param {{ sort: string, order: string }} state
 * @param {(changes: { sort: string, order: string }) => void} change
 */
export function historyTable(rows, state, change) {
  /**
   * @param {string} title
   * @param {string} sort
   * @param {string} [kind]
   */
  function heading(title, sort, kind) {
    const direction = state.sort === sort ? (state.order === "asc" ? "ascending" : "descending") : null;
    const click = () => change({ sort, order: direction === "descending" ? "asc" : "" });
    return h("th", { class: kind, "aria-sort": direction }, h("button", { id: `sort-${sort}`, click }, title));
  }
  const headings = [
    h("th", {}, "Status"),
    h("th", { class: "statement" }, "Statement"),
    heading("User", "user"),
    heading("Started", ""),
    heading("Time", "time", "number"),
    heading("Rows", "rows", "number"),
    heading("Read", "read", "number"),
  ];
  const longest = Math.max(...rows.map((row) => Number(row.total_ms)));
  return h(
    "table",
    {},
    h("thead", {}, h("tr", {}, headings)),
    h(
      "tbody",
      {},
      rows.map((row) => line(row, longest)),
    ),
  );
}

/**
 * @param {Row} row
 * @param {number} longest
 */
function line(row, longest) {
  const text = (row.query ?? "").replace(/\s+/g, " ");
  const statement = h("a", { id: `query-${row.query_id}`, href: link(`query/${row.query_id}`) }, highlight(text));
  const advice = Number(row.advice) > 0 && h("span", { class: "badge canceled" }, icon("advice"), "advice");
  const ms = Number(row.total_ms);
  return h(
    "tr",
    {},
    h("td", {}, statusBadge(row.status ?? "")),
    h("td", { class: "statement" }, h("div", { class: "row" }, statement, advice), row.error && h("p", {}, row.error)),
    h("td", {}, row.user_name),
    h("td", { class: "faint" }, moment(Number(row.started))),
    h("td", { class: "number" }, duration(ms), meter(ms / longest)),
    row.is_running
      ? h("td", { colspan: 2 }, progressOf(row))
      : [
          h("td", { class: "number" }, row.rows && whole(Number(row.rows))),
          h("td", { class: "number" }, Number(row.bytes) > 0 && bytes(Number(row.bytes))),
        ],
  );
}

/** @param {Row} row */
function progressOf({ query_id, progress }) {
  // By its id, since the session may have gone on to another statement.
  const sql = `SELECT pg_cancel_backend(pid) FROM tarn.running_queries WHERE query_id = ${query_id}`;
  function click() {
    select(sql).catch((error) => void fill(cell, noticeOf(error).message));
  }
  const cell = h(
    "div",
    { class: "row" },
    h("progress", { "aria-label": "Progress", value: progress }),
    h("button", { id: `cancel-${query_id}`, click }, "Cancel"),
  );
  return cell;
}
