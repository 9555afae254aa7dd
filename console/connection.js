// The page's two sessions: the person's own, and one for the panels, which works while the first is busy or has failed.

import { askForLogin } from "./login.js";
import { Failure, Session } from "./session.js";

/** @typedef {Record<string, string | null>} Row */

export const editorSession = new Session("tarn console");
const panelSession = new Session("tarn console panels");

/** @type {Promise<void> | null} */
let recovery = null;

/** Who has logged in, or will be tried first. */
export const userName = () => sessionStorage.getItem("user") ?? "tarn";

/** Opens the sessions that are not open, and asks for a password if the server wants one. The password is not kept. */
export async function connect() {
  const isLoggedOut = sessionStorage.getItem("logged out") !== null;
  const ask = () => askForLogin(userName(), logIn);
  await (isLoggedOut ? ask() : logIn(userName()).catch(ask));
}

/**
 * @param {string} user
 * @param {string} [password]
 */
async function logIn(user, password) {
  const isSomeoneElse = user !== userName();
  if (isSomeoneElse) await Promise.all([editorSession.close(), panelSession.close()]);
  sessionStorage.setItem("user", user);
  if (!editorSession.key) await editorSession.open(user, password);
  if (!panelSession.key) {
    await panelSession.open(user, password);
    await panelSession.run("SET tarn.record_catalog_queries = off");
  }
  sessionStorage.removeItem("logged out");
  if (isSomeoneElse && recovery) location.reload();
}

export async function logOut() {
  await Promise.all([editorSession.close(), panelSession.close()]);
  const user = userName();
  sessionStorage.clear();
  sessionStorage.setItem("user", user);
  sessionStorage.setItem("logged out", "");
  location.reload();
}

/**
 * Replaces a session that has ended.
 * @param {Session} session
 */
export function reopen(session) {
  recovery ??= session
    .close()
    .then(connect)
    .finally(() => (recovery = null));
  return recovery;
}

/**
 * The rows of one of the panels' queries.
 * @param {string} sql
 * @returns {Promise<Row[]>}
 */
export async function select(sql) {
  const { results, error } = await panelSession.run(sql).catch(async (failure) => {
    if (!(failure instanceof Failure && failure.hasEnded)) throw failure;
    await reopen(panelSession);
    return panelSession.run(sql);
  });
  if (error) throw new Failure(error);
  const [{ columns, rows }] = results;
  return rows.map((row) => Object.fromEntries((columns ?? []).map(({ name }, index) => [name, row[index]])));
}

/**
 * Text as a constant in SQL.
 * @param {string} text
 */
export const literal = (text) => `'${text.replaceAll("'", "''")}'`;
