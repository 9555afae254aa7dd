// One statement's page. While the statement runs, its figures are kept fresh.

import { select } from "../connection.js";
import { fill, h } from "../dom.js";
import { bytes, duration, moment, percent, whole } from "../format.js";
import { highlight } from "../highlight.js";
import { icon } from "../icons.js";
import { emptyState, message, pause, statusBadge } from "../parts.js";
import { link } from "../route.js";
import { noticeOf } from "../session.js";
import { Explorer } from "./explorer.js";

/** @import { Row } from "../connection.js" */

const POLL_MS = 1000;

/**
 * @param {string | undefined} id
 * @param {AbortSignal} signal
 */
export async function profileView(id, signal) {
  const first = id && /^\d{1,18}$/.test(id) ? await find(id) : undefined;
  if (!id || !first) return emptyState("No such statement", "It has left the history, or is another role's.");

  const [heading, problem, body] = [h("div", { class: "row" }), h("div"), h("div", { class: "body" })];
  const explorer = new Explorer();
  /** @param {Row} query */
  function paint(query) {
    fill(
      heading,
      h("h1", {}, "Profile"),
      statusBadge(query.status ?? ""),
      byline(query),
      h("dl", { class: "end" }, figures(query)),
    );
    fill(problem, query.error && message({ message: query.error, code: query.sqlstate ?? undefined }));
    const profiles = JSON.parse(query.profile ?? "[]");
    if (profiles.length === 0) return void fill(body, emptyState("No profile", "This statement has run no plan."));
    if (!body.contains(explorer.element)) fill(body, explorer.element);
    explorer.show(profiles);
  }
  /** @param {Row | undefined} query */
  async function follow(query) {
    while (query && !signal.aborted) {
      paint(query);
      if (!query.state) return;
      await pause(POLL_MS);
      query = await find(String(id));
    }
  }
  follow(first).catch((error) => fill(problem, message(noticeOf(error))));
  return h("section", { class: "profile" }, h("header", {}, heading, statement(first.query ?? ""), problem), body);
}

/**
 * A statement moves from the first view to the second, so in this order it cannot be missed.
 * @param {string} id
 * @returns {Promise<Row | undefined>}
 */
async function find(id) {
  const columns = "*, extract(epoch FROM started_at) AS started";
  const [running] = await select(`SELECT ${columns}, state AS status FROM tarn.running_queries WHERE query_id = ${id}`);
  return running ?? (await select(`SELECT ${columns} FROM tarn.query_history WHERE query_id = ${id}`))[0];
}

/** @param {Row} query */
const byline = ({ query_id, user_name, warehouse, started }) =>
  h(
    "span",
    { class: "faint" },
    [user_name, warehouse && `warehouse ${warehouse}`, moment(Number(started)), `#${query_id}`]
      .filter(Boolean)
      .join(" · "),
  );

/** @param {string} sql */
const statement = (sql) =>
  h(
    "div",
    { class: "row statement" },
    h(
      "details",
      {},
      h("summary", { "aria-label": "Statement" }, icon("chevron"), h("code", {}, highlight(sql.trim()))),
    ),
    h("a", { class: "button", href: link("editor", { sql }) }, icon("edit"), "Edit"),
  );

/** @param {Row} query */
function figures(query) {
  /** @type {[label: string, column: string, format: (value: number) => string, showsZero?: boolean][]} */
  const all = [
    ["Elapsed", "elapsed_ms", duration],
    ["Progress", "progress", percent],
    ["Rows read", "rows_read", whole],
    ["Total", "total_ms", duration],
    ["Queued", "queue_ms", duration],
    ["Planning", "plan_ms", duration],
    ["Running", "run_ms", duration],
    ["Rows", "rows", whole, true],
    ["From cache", "cache_bytes", bytes],
    ["From store", "store_bytes", bytes],
    ["Memory", "memory_bytes", bytes],
    ["Spilled", "spilled_bytes", bytes],
  ];
  return all
    .filter(([, column, , showsZero]) => query[column] && (showsZero || Number(query[column]) > 0))
    .map(([label, column, format]) => h("div", {}, h("dt", {}, label), h("dd", {}, format(Number(query[column])))));
}
