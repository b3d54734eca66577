// Asking spamd, and building the page. Whatever comes from spamd becomes a text node, never markup.

const POLL_INTERVAL = 2000; // ms
const PATIENCE = 20000; // ms; above the server's own for Redis

export const byId = (id) => document.getElementById(id);

/** make("span.badge.spam", "text", node, …). Children that are null, false or "" are left out. */
export function make(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children.filter(Boolean));
  return node;
}

/** Replaces the children only if they differ, so that a selection or a click in progress survives an update. */
export function fill(node, ...children) {
  const fresh = make("div", ...children);
  const same = (child, at) => child.isEqualNode(node.childNodes[at] ?? null);
  if (fresh.childNodes.length !== node.childNodes.length || ![...fresh.childNodes].every(same)) {
    node.replaceChildren(...fresh.childNodes);
  }
  node.hidden = !node.hasChildNodes();
}

/** Our own messages mark commands with backticks. */
export const prose = (text) => text.split("`").map((piece, at) => (at % 2 ? make("code", piece) : piece));

/** The children of a `dl.facts`, from [name, …content]; a row with no content is left out. */
export const facts = (...rows) =>
  rows.filter((row) => row[1]).flatMap(([name, ...content]) => [make("dt", name), make("dd", ...content)]);

/** A group of buttons of which one is pressed. Returns a function that gives its value. */
export function choices(group, changed) {
  group.addEventListener("click", ({ target }) => {
    if (target === group) return;
    for (const button of group.children) button.setAttribute("aria-pressed", button === target);
    changed();
  });
  return () => group.querySelector('[aria-pressed="true"]').value;
}

/** Throws an Error whose message is for the reader. */
export async function ask(path, query = {}) {
  // Relative to the page, for a reverse proxy; and without any password in its address, which `fetch` refuses.
  const url = new URL(`api/${path}?${new URLSearchParams(query)}`, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE) }).catch(() => {
    throw new Error("spamd does not answer");
  });
  if (response.ok) return response.json();
  const isOurs = response.headers.get("Content-Type")?.startsWith("text/plain");
  throw new Error(isOurs ? (await response.text()).trim() : `spamd does not answer (HTTP ${response.status})`);
}

/**
 * Calls `get`, then `show` or `fail`: now, and again while the tab is in view. Returns a function that does so at once.
 * An answer that was overtaken is dropped. While `isCostly`, the slower the answers, the longer the pauses.
 */
export function poll(get, show, fail, isCostly = () => false) {
  let turn = 0;
  let timer;
  async function refresh() {
    clearTimeout(timer);
    const [mine, started] = [++turn, performance.now()];
    const finish = await get().then((answer) => () => show(answer), (error) => () => fail(error));
    if (mine !== turn) return;
    const pause = POLL_INTERVAL + (isCostly() ? Math.min((performance.now() - started) * 20, PATIENCE) : 0);
    timer = setTimeout(() => document.hidden || refresh(), pause);
    finish();
  }
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  refresh();
  return refresh;
}
