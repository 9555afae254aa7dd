// The editor's page: runs the text, follows its progress, and shows what came of it.

import { adviceCounts } from "../advice.js";
import { editorSession, reopen, select } from "../connection.js";
import { fill, h } from "../dom.js";
import { counted, duration, percent, short } from "../format.js";
import { icon } from "../icons.js";
import { emptyState, message, pause } from "../parts.js";
import { link } from "../route.js";
import { Failure, noticeOf } from "../session.js";
import { Browser } from "./browser.js";
import { Input } from "./input.js";
import { resultsOf } from "./results.js";

/** @import { Transcript } from "../session.js" */

const POLL_MS = 250;
const SHORTCUT = navigator.userAgent.includes("Mac") ? "⌘ Enter" : "Ctrl Enter";
const SESSION_ENDED = {
  message: "the session had ended, so nothing was run",
  detail: "Its settings and temporary tables are gone, and an open transaction was rolled back.",
  hint: "Run the text again to use a new session.",
};

export class Editor {
  #input = new Input();
  #browser = new Browser({
    insert: (text) => this.#input.insert(text),
    run: (sql) => {
      this.#input.offer(sql);
      this.#run();
    },
  });
  #runButton = h(
    "button",
    { class: "primary", "aria-label": "Run", click: () => this.#run() },
    icon("run"),
    "Run",
    h("kbd", {}, SHORTCUT),
  );
  #cancelButton = h(
    "button",
    { "aria-label": "Cancel", hidden: true, click: () => this.#cancel() },
    icon("stop"),
    "Cancel",
    h("kbd", {}, "Esc"),
  );
  #activity = h("span", { class: "faint" });
  #transaction = h("span", { class: "end" });
  #progress = h("progress", { "aria-label": "Progress", hidden: true });
  #output = h(
    "div",
    { class: "output" },
    emptyState("Results appear here", "Run sends the selection, or all of the text if nothing is selected."),
  );
  element = h(
    "div",
    { class: "view editor" },
    this.#browser.element,
    h(
      "section",
      { class: "workspace" },
      h("div", { class: "row toolbar" }, this.#runButton, this.#cancelButton, this.#activity, this.#transaction),
      this.#input.element,
      h("div", { class: "divider" }, this.#progress),
      this.#output,
    ),
  );
  #hasOpened = false;

  constructor() {
    addEventListener("keydown", (event) => {
      if (this.element.hidden || document.querySelector("dialog")) return;
      if (event.key === "Escape") this.#cancel();
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
        event.preventDefault();
        this.#run();
      }
    });
  }

  /** @param {string | null} sql A statement to offer. */
  open(sql) {
    if (sql) this.#input.offer(sql);
    this.#input.focus();
    if (this.#hasOpened) return;
    this.#hasOpened = true;
    this.#browser.refresh();
    // After a reload the session may be in a transaction. If it has ended, the next run says so.
    editorSession.run("").then(
      ({ status }) => this.#showTransaction(status),
      () => {},
    );
  }

  async #run() {
    const chosen = this.#input.chosen();
    if (this.#runButton.disabled || !chosen.sql.trim()) return;
    const [start, running] = [performance.now(), new AbortController()];
    this.#input.clearFault();
    this.#setBusy(true);
    this.#follow(start, running.signal);
    try {
      const transcript = await editorSession.run(chosen.sql);
      this.#show(transcript, chosen, performance.now() - start);
    } catch (error) {
      const hasEnded = error instanceof Failure && error.hasEnded;
      fill(this.#output, h("div", { class: "messages" }, message(hasEnded ? SESSION_ENDED : noticeOf(error))));
      if (hasEnded) await this.#startAfresh();
    } finally {
      running.abort();
      this.#setBusy(false);
    }
  }

  /**
   * @param {Transcript} transcript
   * @param {{ sql: string, start: number }} chosen
   * @param {number} ms
   */
  #show(transcript, chosen, ms) {
    const { results, error, status } = transcript;
    const place = error?.position ? this.#input.markFault(chosen, error.position) : null;
    const links = h("span", { class: "row end" });
    fill(this.#output, resultsOf(transcript, { ms, place, links }));
    profileLinks(results.length + (error ? 1 : 0)).then(
      (it) => fill(links, it),
      () => {},
    );
    this.#showTransaction(status);
    const onlyRead = results.every(({ columns, tag }) => columns && /^(SELECT|SHOW|EXPLAIN)/.test(tag ?? "SELECT"));
    if (!onlyRead) this.#browser.refresh();
    if (status === null) this.#startAfresh();
  }

  #startAfresh() {
    this.#showTransaction(null);
    return reopen(editorSession);
  }

  #cancel() {
    // If this fails, so does the run, which says why.
    if (this.#runButton.disabled) editorSession.cancel().catch(() => {});
  }

  /**
   * @param {number} start
   * @param {AbortSignal} signal
   */
  async #follow(start, signal) {
    for (await pause(POLL_MS); !signal.aborted; await pause(POLL_MS)) {
      const sql = `SELECT state, progress, rows_read FROM tarn.running_queries WHERE pid = ${editorSession.key?.pid}`;
      const [query] = await select(sql).catch(() => []);
      if (signal.aborted || !query) continue;
      const { state, progress, rows_read } = query;
      if (progress) this.#progress.value = Number(progress);
      else this.#progress.removeAttribute("value");
      const facts = [
        state,
        duration(Math.round((performance.now() - start) / 100) * 100),
        progress && percent(Number(progress)),
        Number(rows_read) > 0 && `${short(Number(rows_read))} rows read`,
      ];
      fill(this.#activity, facts.filter(Boolean).join(" · "));
    }
  }

  /** @param {boolean} isBusy */
  #setBusy(isBusy) {
    this.#runButton.disabled = isBusy;
    this.#cancelButton.hidden = this.#progress.hidden = !isBusy;
    this.#output.ariaBusy = String(isBusy);
    this.#progress.removeAttribute("value");
    fill(this.#activity);
  }

  /** @param {Transcript["status"]} status */
  #showTransaction(status) {
    fill(
      this.#transaction,
      status === "transaction" && h("span", { class: "badge running" }, "In a transaction"),
      status === "failed" && h("span", { class: "badge failed" }, "Transaction failed: roll it back"),
    );
  }
}

/**
 * Links to the profile of the last that had a plan, among the editor's latest statements.
 * @param {number} statements
 */
async function profileLinks(statements) {
  const latest = await select(`
    SELECT query_id FROM tarn.query_history
    WHERE pid = ${editorSession.key?.pid} ORDER BY query_id DESC LIMIT ${Math.min(statements, 100)}`);
  const counts = await adviceCounts(latest);
  const query = latest.find(({ query_id }) => counts.has(query_id));
  if (!query) return [];
  const [href, advice] = [link(`query/${query.query_id}`), counts.get(query.query_id)];
  return [
    advice > 0 && h("a", { class: "badge canceled", href }, icon("advice"), counted(advice, "suggestion")),
    h("a", { class: "button", href }, icon("graph"), "Profile"),
  ];
}
