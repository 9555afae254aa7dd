// One session on the server. Its token is kept for the life of the tab, so a reload keeps settings and a transaction.

/**
 * @typedef {object} Notice
 * @property {string} message
 * @property {string} [severity]
 * @property {string} [code]
 * @property {string | null} [detail]
 * @property {string | null} [hint]
 * @property {string | null} [context]
 * @property {number | null} [position] In characters, from 1.
 *
 * @typedef {object} Result
 * @property {{ name: string, type: string }[] | null} columns
 * @property {(string | null)[][]} rows
 * @property {boolean} cut Whether there were more rows.
 * @property {string | null} tag
 *
 * @typedef {object} Transcript
 * @property {Result[]} results
 * @property {Notice[]} notices
 * @property {Notice | null} error
 * @property {"idle" | "transaction" | "failed" | null} status Null if the session has ended.
 */

export class Failure extends Error {
  /**
   * @param {Notice} notice
   * @param {boolean} [hasEnded] Whether the cause is that the session had ended.
   */
  constructor(notice, hasEnded = false) {
    super(notice.message);
    this.notice = notice;
    this.hasEnded = hasEnded;
  }
}

/**
 * @param {unknown} error
 * @returns {Notice}
 */
export const noticeOf = (error) => (error instanceof Failure ? error.notice : { message: String(error) });

export class Session {
  /** @param {string} name Its `application_name`. */
  constructor(name) {
    this.name = name;
    /** @type {{ token: string, pid: number } | null} */
    this.key = JSON.parse(sessionStorage.getItem(name) ?? "null");
  }

  /**
   * @param {string} user
   * @param {string} [password]
   */
  async open(user, password) {
    this.key = await this.#call("login", { user, password, application_name: this.name });
    sessionStorage.setItem(this.name, JSON.stringify(this.key));
  }

  /**
   * @param {string} sql
   * @returns {Promise<Transcript>}
   */
  run(sql) {
    return this.#call("query", { sql });
  }

  async cancel() {
    await this.#call("cancel", {});
  }

  async close() {
    // A session that cannot be reached ends by itself.
    if (this.key) await this.#call("logout", {}).catch(() => {});
    this.key = null;
    sessionStorage.removeItem(this.name);
  }

  /**
   * @param {string} name
   * @param {object} body
   */
  async #call(name, body) {
    const headers = { "Content-Type": "application/json", Authorization: `Bearer ${this.key?.token ?? ""}` };
    const response = await fetch(`api/${name}`, { method: "POST", headers, body: JSON.stringify(body) }).catch(() => {
      throw new Failure({ message: "could not reach the server" });
    });
    const isJson = response.headers.get("Content-Type") === "application/json";
    const reply = isJson ? await response.json() : { error: { message: await response.text() } };
    if (!response.ok) throw new Failure(reply.error, response.status === 401);
    return reply;
  }
}
