// The text box: a transparent textarea, over a coloured copy of its text.

import { fill, h } from "../dom.js";
import { highlight } from "../highlight.js";

export class Input {
  #text = h("textarea", {
    "aria-label": "SQL",
    placeholder: "SELECT …",
    wrap: "off",
    spellcheck: "false",
    autocapitalize: "off",
    input: () => this.#paint(),
  });
  #colours = h("pre", { "aria-hidden": true });
  #numbers = h("pre", { class: "line-numbers", "aria-hidden": true });
  element = h(
    "div",
    { class: "input" },
    h("div", { class: "sheet" }, this.#numbers, h("div", { class: "layers" }, this.#colours, this.#text)),
  );

  constructor() {
    this.#text.value = sessionStorage.getItem("draft") ?? "";
    this.#paint();
    addEventListener("pagehide", () => {
      if (sessionStorage.getItem("logged out") === null) sessionStorage.setItem("draft", this.#text.value);
    });
  }

  focus() {
    this.#text.focus();
  }

  /** What is to be run: the selection, or else everything. */
  chosen() {
    const { value, selectionStart: start, selectionEnd: end } = this.#text;
    return start < end ? { sql: value.slice(start, end), start } : { sql: value, start: 0 };
  }

  /**
   * Types over the selection.
   * @param {string} text
   */
  insert(text) {
    this.focus();
    // Unlike setting the value, this can be undone.
    document.execCommand("insertText", false, text);
  }

  /**
   * Selects a statement, so that it alone is run next. Unless it is there already, it is added after the rest.
   * @param {string} sql
   */
  offer(sql) {
    const statement = sql.replace(/\r\n?/g, "\n").trim();
    const before = this.#text.value;
    if (!before.includes(statement)) {
      this.#text.setSelectionRange(before.trimEnd().length, before.length);
      const ending = /[;\s]*$/.exec(before)?.[0].includes(";") ? "\n\n" : ";\n\n";
      this.insert(before.trim() ? ending + statement : statement);
    }
    const start = this.#text.value.lastIndexOf(statement);
    this.#text.setSelectionRange(start, start + statement.length);
    this.focus();
  }

  /**
   * Marks where an error arose, and says where that is, unless the text has changed since it was run.
   * @param {{ sql: string, start: number }} chosen
   * @param {number} position In characters, from 1.
   */
  markFault({ sql, start }, position) {
    if (!this.#text.value.startsWith(sql, start)) return null;
    const offset = Array.from(sql)
      .slice(0, position - 1)
      .join("").length;
    const index = start + Math.max(Math.min(offset, sql.trimEnd().length - 1), 0);
    this.#paint(index);
    this.#colours.querySelector("mark")?.scrollIntoView({ block: "nearest", inline: "nearest" });
    const lines = this.#text.value.slice(0, index).split("\n");
    const click = () => {
      this.#text.setSelectionRange(index, index);
      this.focus();
    };
    const column = Array.from(lines[lines.length - 1]).length + 1;
    return h("button", { class: "link", click }, `line ${lines.length}, column ${column}`);
  }

  clearFault() {
    this.#paint();
  }

  /** @param {number} [fault] */
  #paint(fault) {
    const { value } = this.#text;
    // A last line that is empty would otherwise have no height.
    fill(this.#colours, highlight(value, fault), "\n");
    fill(
      this.#numbers,
      value
        .split("\n")
        .map((_, index) => index + 1)
        .join("\n"),
    );
  }
}
