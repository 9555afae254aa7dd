// What came of one run: its notices, its error, and each statement's result.

import { fill, h } from "../dom.js";
import { counted, duration } from "../format.js";
import { emptyState, message, segments } from "../parts.js";
import { grid } from "./grid.js";

/** @import { Child } from "../dom.js" */
/** @import { Result, Transcript } from "../session.js" */

/**
 * @param {Transcript} transcript
 * @param {{ ms: number, place: Child, links: Child }} extras The time taken, where the error is, and where to go next.
 */
export function resultsOf({ results, notices, error }, { ms, place, links }) {
  const [summary, content] = [h("span", { class: "summary" }), h("div", { class: "result" })];
  /** @param {Result} result */
  const show = (result) => {
    fill(summary, summarize(result));
    fill(content, result.columns ? grid(result.columns, result.rows) : !error && emptyState(result.tag ?? "", "Done."));
  };
  const withRows = results.findLastIndex(({ columns }) => columns);
  const first = withRows < 0 ? results.length - 1 : withRows;
  if (first >= 0) show(results[first]);
  const tabs = segments(
    "Statement",
    results.map(({ tag }, index) => [String(index), `${index + 1}. ${tag ?? "SELECT"}`]),
    String(first),
    (index) => show(results[Number(index)]),
  );
  return [
    h(
      "div",
      { class: "row status" },
      results.length > 1 && tabs,
      summary,
      h("span", { class: "faint" }, duration(ms)),
      links,
    ),
    h(
      "div",
      { class: "messages" },
      notices.map((notice) => message(notice)),
      error && message(error, place),
    ),
    content,
  ];
}

/** @param {Result} result */
function summarize({ columns, rows, cut }) {
  if (!columns) return null;
  const count = counted(rows.length, "row");
  return cut ? h("span", { class: "badge canceled" }, `Cut off: only the first ${count}`) : count;
}
