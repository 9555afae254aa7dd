// The address after "#" names the view and its state, so that every view can be linked to.

export function currentRoute() {
  const [, path, search] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { path: path.split("/"), parameters: new URLSearchParams(search) };
}

/**
 * @param {string} path
 * @param {Record<string, string>} [parameters] Those that are empty are left out.
 */
export function link(path, parameters = {}) {
  const search = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== "")).toString();
  return search ? `#/${path}?${search}` : `#/${path}`;
}

/**
 * Notes a view's state in the address, without a step for the Back button.
 * @param {Record<string, string>} changes
 */
export function remember(changes) {
  const { path, parameters } = currentRoute();
  history.replaceState(null, "", link(path.join("/"), { ...Object.fromEntries(parameters), ...changes }));
}
