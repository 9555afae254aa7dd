// The rows of one statement.

import { h } from "../dom.js";

/** @import { Result } from "../session.js" */

const NUMBER_TYPES = new Set(["smallint", "integer", "bigint", "numeric", "real", "double precision", "oid"]);
/** Rows are added this many at a time, as they are scrolled to. */
const PAGE_ROWS = 200;

/**
 * @param {NonNullable<Result["columns"]>} columns
 * @param {Result["rows"]} rows
 */
export function grid(columns, rows) {
  const classes = columns.map(({ type }) => (NUMBER_TYPES.has(type) ? "number" : null));
  const headings = columns.map(({ name, type }, index) =>
    h("th", { class: classes[index], scope: "col" }, name, h("small", {}, type)),
  );
  const body = h("tbody");
  const addPage = () => {
    for (const row of rows.slice(body.rows.length, body.rows.length + PAGE_ROWS)) {
      const cells = row.map((value, index) =>
        h("td", { class: classes[index] }, value ?? h("span", { class: "null" }, "NULL")),
      );
      body.append(h("tr", {}, h("th", { scope: "row" }, String(body.rows.length + 1)), cells, h("td")));
    }
  };
  const scroll = () => {
    if (frame.scrollTop + 2 * frame.clientHeight > frame.scrollHeight) addPage();
  };
  const head = h("thead", {}, h("tr", {}, h("td"), headings, h("td")));
  const frame = h("div", { class: "grid", tabindex: 0, scroll }, h("table", { "aria-label": "Result" }, head, body));
  addPage();
  return frame;
}
