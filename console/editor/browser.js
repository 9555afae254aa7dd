// The list of schemas, tables and columns. Only what is unfolded is asked for, since a size takes reading a table's log.

import { literal, select } from "../connection.js";
import { fill, h } from "../dom.js";
import { bytes, counted, percent } from "../format.js";
import { icon } from "../icons.js";
import { iconButton, message } from "../parts.js";
import { noticeOf } from "../session.js";

/** @import { Row } from "../connection.js" */

const RELATIONS = `
  SELECT c.oid, nspname, relname, relkind,
    CASE nspname WHEN 'public' THEN '' ELSE quote_ident(nspname) || '.' END || quote_ident(relname) AS in_sql
  FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
  WHERE relkind IN ('r', 'v', 'p', 'f') AND nspname NOT LIKE 'pg\\_%' AND nspname <> 'information_schema'
    AND has_table_privilege(c.oid, 'SELECT')
  ORDER BY nspname = 'tarn', nspname <> 'public', nspname, relname`;

export class Browser {
  /** @type {Row[]} */
  #relations = [];
  /** @type {Map<string, Promise<Map<string | null, Row>>>} */
  #sizesBySchema = new Map();
  #unfolded = new Set(["schema public"]);
  #filter = h("input", {
    type: "search",
    placeholder: "Find a table",
    "aria-label": "Find a table",
    input: () => this.#paint(),
  });
  #list = h("div", { class: "relations" });
  element = h(
    "aside",
    { class: "browser", "aria-label": "Tables" },
    h(
      "div",
      { class: "row" },
      this.#filter,
      iconButton("refresh", "Refresh the tables", () => this.refresh()),
    ),
    this.#list,
  );

  /** @param {{ insert: (text: string) => void, run: (sql: string) => void }} editor */
  constructor(editor) {
    this.editor = editor;
  }

  async refresh() {
    try {
      this.#relations = await select(RELATIONS);
      this.#sizesBySchema.clear();
      this.#paint();
    } catch (error) {
      fill(this.#list, message(noticeOf(error)));
    }
  }

  #paint() {
    const wanted = this.#filter.value.trim().toLowerCase();
    const found = this.#relations.filter((it) => `${it.nspname}.${it.relname}`.toLowerCase().includes(wanted));
    const schemas = Array.from(
      Map.groupBy(found, (it) => it.nspname ?? ""),
      ([schema, relations]) => {
        const summary = [h("span", { class: "name" }, schema), h("small", {}, String(relations.length))];
        const folder = this.#folder(`schema ${schema}`, summary, async () => relations.map((it) => this.#relation(it)));
        folder.className = "schema";
        folder.open ||= wanted !== "";
        return folder;
      },
    );
    fill(this.#list, schemas.length > 0 ? schemas : h("p", { class: "faint" }, "No tables found."));
  }

  /** @param {Row} relation */
  #relation({ oid, nspname, relname, relkind, in_sql }) {
    const size = h("small");
    const figures = this.#sizes(nspname ?? "").then((sizes) => sizes.get(relname));
    figures.then((it) => fill(size, it?.error ? "unreadable" : it?.bytes && bytes(Number(it.bytes))));
    const summary = [
      icon(relkind === "v" ? "view" : "table"),
      h("span", { class: "name", title: relname }, relname),
      size,
    ];
    const preview = () => this.editor.run(`SELECT * FROM ${in_sql} LIMIT 100`);
    return this.#folder(`table ${oid}`, summary, async () => {
      const columns = await select(`
        SELECT attname, quote_ident(attname) AS in_sql, format_type(atttypid, atttypmod) AS type
        FROM pg_catalog.pg_attribute WHERE attrelid = ${Number(oid)} AND attnum > 0 ORDER BY attnum`);
      const facts = h("p", { class: "facts" });
      figures.then((it) => fill(facts, it && describe(it), h("button", { class: "link", click: preview }, "Preview")));
      return [facts, ...columns.map((it) => this.#column(it))];
    });
  }

  /** @param {Row} column */
  #column({ attname, in_sql, type }) {
    const click = () => this.editor.insert(in_sql ?? "");
    return h(
      "button",
      { class: "column", title: `Insert ${in_sql}`, click },
      h("span", { class: "name" }, attname),
      h("small", {}, type),
    );
  }

  /**
   * A list that is filled when it is unfolded, and stays so after a refresh.
   * @param {string} key
   * @param {Node[]} summary
   * @param {() => Promise<Node[]>} load
   */
  #folder(key, summary, load) {
    const content = h("div");
    const toggle = async () => {
      if (!folder.open) return void this.#unfolded.delete(key);
      this.#unfolded.add(key);
      fill(content, await load().catch((error) => message(noticeOf(error))));
    };
    const folder = h(
      "details",
      { open: this.#unfolded.has(key), toggle },
      h("summary", {}, icon("chevron"), summary),
      content,
    );
    return folder;
  }

  /** @param {string} schema */
  #sizes(schema) {
    const sizes =
      this.#sizesBySchema.get(schema) ??
      select(`SELECT * FROM tarn.tables WHERE schema_name = ${literal(schema)}`)
        // The names are of use without their sizes.
        .catch(() => [])
        .then((rows) => new Map(rows.map((row) => [row.table_name, row])));
    this.#sizesBySchema.set(schema, sizes);
    return sizes;
  }
}

/** @param {Row} table */
function describe({ error, rows, files, cached_share }) {
  const facts = [
    rows && counted(Number(rows), "row"),
    files && counted(Number(files), "file"),
    cached_share && `${percent(Number(cached_share))} cached`,
  ];
  return h("span", {}, error ?? facts.filter(Boolean).join(" · "));
}
