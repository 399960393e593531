// What the reader has chosen. It lives in the address, so that a reload, Back and a pasted link all show the same.

/** A cell's number stands in the address as `cell-N`, with no value. */
function readAddress() {
  const pairs = [...new URLSearchParams(location.hash.slice(1))];
  return new Map(pairs.map(([key, value]) => (key.startsWith("cell-") ? ["cell", key.slice(5)] : [key, value])));
}

let view = readAddress();
/** @type {((changed: Set<string>) => void)[]} */
const watchers = [];

/** @param {string} key */
export function chosen(key) {
  return view.get(key) ?? "";
}

/** @param {Map<string, string>} next */
function show(next) {
  const changed = new Set([...view.keys(), ...next.keys()].filter((key) => view.get(key) !== next.get(key)));
  view = next;
  if (changed.size > 0) for (const watcher of watchers) watcher(changed);
}

/** It adds nothing to the browser's history. An empty value takes a choice back. @param {Record<string, string>} changes */
export function choose(changes) {
  const next = new Map([...new Map([...view, ...Object.entries(changes)])].filter(([, value]) => value));
  const part = (/** @type {[string, string]} */ [key, value]) =>
    key === "cell" ? `cell-${value}` : `${new URLSearchParams([[key, value]])}`;
  history.replaceState(null, "", `#${[...next].map(part).join("&")}`);
  show(next);
}

/** @param {(changed: Set<string>) => void} watcher */
export function watch(watcher) {
  watchers.push(watcher);
}

addEventListener("hashchange", () => show(readAddress()));
