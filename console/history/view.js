// The history's page: the statements that are running, and those that have ended.

import { adviceCounts } from "../advice.js";
import { literal, select } from "../connection.js";
import { fill, h } from "../dom.js";
import { emptyState, iconButton, message, pause, segments } from "../parts.js";
import { remember } from "../route.js";
import { noticeOf } from "../session.js";
import { SORTS, historyTable } from "./table.js";

const PAGE_ROWS = 100;
const POLL_MS = 1000;
const TYPING_MS = 200;
const NOT_OURS = "application_name <> current_setting('application_name')";
const COMMON_COLUMNS = "query_id, pid, user_name, left(query, 400) AS query, extract(epoch FROM started_at) AS started";

/**
 * @param {URLSearchParams} parameters
 * @param {AbortSignal} signal
 */
export async function historyView(parameters, signal) {
  const state = { text: "", status: "", sort: "", order: "", ...Object.fromEntries(parameters) };
  const list = h("div", { class: "list" });
  let limit = PAGE_ROWS;
  let latestLoad = 0;

  /** @param {Partial<typeof state>} changes */
  function change(changes) {
    remember(Object.assign(state, changes));
    load(changes.text === undefined ? 0 : TYPING_MS);
  }

  /** It reloads by itself only while something runs, so that a page left open lets the server stop. */
  async function load(delay = 0) {
    const thisLoad = ++latestLoad;
    const isWanted = () => thisLoad === latestLoad && !signal.aborted;
    await pause(delay);
    if (!isWanted()) return;
    try {
      const running = state.status === "" ? await select(runningQuery(state)) : [];
      const ended = await select(endedQuery(state, limit + 1));
      const counts = await adviceCounts(ended);
      for (const row of ended) row.advice = String(counts.get(row.query_id) ?? 0);
      if (!isWanted()) return;
      paint([...running, ...ended.slice(0, limit)], ended.length > limit);
      if (running.length > 0) load(POLL_MS);
    } catch (error) {
      if (isWanted()) fill(list, message(noticeOf(error)));
    }
  }

  /**
   * @param {import("../connection.js").Row[]} rows
   * @param {boolean} hasMore
   */
  function paint(rows, hasMore) {
    const focused = list.contains(document.activeElement) ? document.activeElement?.id : null;
    const more = () => {
      limit += PAGE_ROWS;
      load();
    };
    fill(
      list,
      rows.length > 0 ? historyTable(rows, state, change) : emptyState("No statements", "None has run that matches."),
      hasMore && h("button", { id: "more", click: more }, "Show more"),
    );
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }

  const search = h("input", {
    type: "search",
    value: state.text,
    placeholder: "Filter by text, user or error",
    "aria-label": "Filter",
  });
  search.addEventListener("input", () => change({ text: search.value }));
  const statuses = segments(
    "Status",
    [
      ["", "All"],
      ["finished", "Finished"],
      ["failed", "Failed"],
      ["canceled", "Canceled"],
    ],
    state.status,
    (status) => change({ status }),
  );
  await load();
  const refresh = iconButton("refresh", "Refresh the history", () => load());
  return h(
    "section",
    { class: "page history" },
    h("header", { class: "row" }, h("h1", {}, "History"), search, statuses, refresh),
    list,
  );
}

/**
 * @param {string} text
 * @param {string} columns
 */
const matching = (text, columns) =>
  text ? `strpos(lower(concat_ws(' ', ${columns})), lower(${literal(text)})) > 0` : "true";

/** @param {{ text: string }} state */
const runningQuery = ({ text }) => `
  SELECT ${COMMON_COLUMNS}, state AS status, elapsed_ms AS total_ms, progress, true AS is_running
  FROM tarn.running_queries
  WHERE ${NOT_OURS} AND ${matching(text, "query, user_name")}
  ORDER BY query_id DESC`;

/**
 * @param {{ text: string, status: string, sort: string, order: string }} state
 * @param {number} limit
 */
const endedQuery = ({ text, status, sort, order }, limit) => `
  SELECT ${COMMON_COLUMNS}, status, total_ms, rows, cache_bytes + store_bytes AS bytes, error
  FROM tarn.query_history
  WHERE ${NOT_OURS} AND ${status ? `status = ${literal(status)}` : "true"} AND ${matching(text, "query, user_name, error")}
  ORDER BY ${SORTS.get(sort) ?? "query_id"} ${order === "asc" ? "ASC" : "DESC"} NULLS LAST, query_id DESC
  LIMIT ${limit}`;
