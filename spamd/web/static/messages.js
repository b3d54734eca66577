// The list of recent messages, and the view of one. The address's fragment names the one that is open.

import { ask, byId, choices, facts, fill, make, poll, prose } from "./dom.js";
import { capital, count, counted, duration, fullTime, moment, points, size } from "./format.js";

const LIMITS = [12, 50, 200, 1000];
const TYPING_PAUSE = 250; // ms
const RULES = {
  gtube: "it holds the GTUBE test string",
  blocked: "its sender or client is on a block list",
  allowed: "its sender or client is on an allow list",
};
const FIELD_HINTS = {
  body: "the text's opening",
  ending: "the text's end",
  aside: "hidden or listed words",
  style: "capitals, punctuation",
  markup: "HTML tags",
  route: "servers on its way",
  who: "its addresses",
  shape: "structure, signals",
  policy: "added by a rule",
};
const FATES = {
  delivered: "Delivered to the next hop",
  rejected: "Rejected as spam",
  deferred: "Deferred, so its client will try again",
  refused: "Refused by the next hop",
  answered: "Scored for a spamc client",
};

const [list, search, dialog] = ["messages", "search", "detail"].map(byId);
let circumstances = null;
let pages = 0;
let shownFor = null; // the query that the list answers

const sender = (message) => message.sender || (message.door === "smtp" ? "<>" : "–");
const badge = (message) => make(`span.badge.${message.verdict}`, message.verdict);

function row(message) {
  const others = message.recipient_count > 1 ? ` +${message.recipient_count - 1}` : "";
  const undelivered = ["rejected", "deferred", "refused"].includes(message.action);
  const link = make(
    "a.message",
    make("time.faint", moment(message.time)),
    badge(message),
    make("span.score", message.verdict === "unscanned" ? "–" : points(message.score)),
    make("span.from", sender(message)),
    make("span.to", (message.recipients[0] ?? "–") + others),
    make("span.subject", undelivered && make("span.badge.warning", message.action), message.subject),
  );
  link.href = `#${encodeURIComponent(message.id)}`;
  return link;
}

function emptyNote({ enabled, days }, query) {
  if (!enabled) return "The history is off. Set `enabled = true` under `[history]` to list messages here.";
  const reach = `The history holds at most ${counted(days, "day")}; the log has the rest.`;
  if (query.q || query.kind) return `No message matches. ${reach}`;
  const { listen, domain } = circumstances;
  return `No recent mail. To send some: \`swaks --server ${listen} --to postmaster@${domain}\``;
}

async function get() {
  const query = { q: search.value.trim(), kind: kind(), limit: LIMITS[pages] };
  return { query, found: circumstances?.readable && (await ask("messages", query)) };
}

function show({ query, found }) {
  if (!found) return circumstances && fail(new Error("The history is kept in Redis, which does not answer."));
  // Rows must not move from under someone who is about to choose one.
  const isHeld = matchMedia("(hover: hover)").matches && list.matches(":hover, :has(:focus-visible)");
  if (isHeld && shownFor === JSON.stringify(query)) return;
  shownFor = JSON.stringify(query);
  fill(list, ...found.messages.map(row));
  byId("columns").hidden = list.hidden;
  byId("more").hidden = !found.more || pages === LIMITS.length - 1;
  const cut = found.more && byId("more").hidden ? `These are the latest ${count(query.limit)}. Search for more.` : "";
  fill(byId("messages-note"), ...prose(list.hidden ? emptyNote(found, query) : cut));
}

function fail(error) {
  shownFor = null;
  fill(list);
  byId("columns").hidden = byId("more").hidden = true;
  fill(byId("messages-note"), error.message);
}

/** What the overview knows: where the relay listens, and whether Redis can be read. */
export function setCircumstances(known) {
  const changed = known.readable !== circumstances?.readable;
  circumstances = known;
  if (changed) refresh();
}

function why({ verdict, score, required, rule }) {
  if (verdict === "unscanned") return "It could not be scored, and passed as it was.";
  if (RULES[rule]) return `${capital(verdict)}, because ${RULES[rule]}.`;
  if (rule === "not ready") return `It scored ${points(score)}. The model was not ready, so it marked no spam.`;
  return `It scored ${points(score)}, and spam starts at ${points(required)}.`;
}

/** A list of [label nodes, score], each with a bar to one scale. */
function reasons(id, title, remark, entries) {
  const most = Math.max(...entries.map(([, score]) => Math.abs(score)), 0.01);
  const reason = ([label, score]) => {
    const bar = make(`span.${score > 0 ? "spam" : "ham"}`);
    bar.style.width = `${(50 * Math.abs(score)) / most}%`;
    const figure = make("span.score", (score > 0 ? "+" : "") + points(score, 2));
    return make("li.reason", make("span", ...label), make("span.track", bar), figure);
  };
  const section = make("section", make("h3", title), make("p.faint", remark), make("ul", ...entries.map(reason)));
  return Object.assign(section, { id });
}

function clueRemark({ verdict, clues, has_words: hasWords }) {
  if (hasWords) {
    const hasShapes = clues.some(({ field, text }) => field === "style" && text.startsWith('"'));
    return `The features that weighed most.${hasShapes ? " In a style, a and A are letters, and 9 is digits." : ""}`;
  }
  const kept = clues.length ? "Signals only." : "No signal weighed on it.";
  return `${kept} ${verdict === "spam" ? "Its words are no longer kept." : "Words are kept for spam alone."}`;
}

function detail(message) {
  const unlisted = message.recipient_count - message.recipients.length;
  const shares = message.shares.map(([field, score]) => [[field, " ", make("small", FIELD_HINTS[field])], score]);
  const clues = message.clues.map(({ field, text, score }) => [[make("bdi", text), " ", make("small", field)], score]);
  const rows = facts(
    ["From", sender(message)],
    ["To", message.recipients.join(", ") + (unlisted ? ` and ${count(unlisted)} more` : "")],
    ["Client", message.client],
    ["Came", `${fullTime(message.time)}, ${size(message.size)}, answered in ${duration(message.seconds)}`],
    ["Outcome", FATES[message.action], message.reply && make("div.faint", message.reply)],
    ["Id", make("code", message.id)],
  );
  return [
    badge(message),
    make("h2", message.subject === null ? `Message from ${sender(message)}` : message.subject || "(no subject)"),
    make("p", why(message)),
    make("dl.facts", ...rows),
    shares.length &&
      make(
        "div.reasons",
        reasons("shares", "Share of each field", "They add up to the score.", shares),
        reasons("clues", "Strongest clues", clueRemark(message), clues),
      ),
  ];
}

async function openNamed() {
  const id = location.hash.slice(1);
  if (!/^[\w-]+$/.test(id)) return dialog.close();
  fill(byId("detail-body"), make("p.note", "Looking it up…"));
  if (!dialog.open) dialog.showModal();
  const content = await ask(`messages/${id}`).then(detail, (error) => [make("p.note", error.message)]);
  if (id === location.hash.slice(1)) fill(byId("detail-body"), ...content);
}

function startOver() {
  pages = 0;
  refresh();
}

const kind = choices(byId("kinds"), startOver);
const refresh = poll(get, show, fail, () => search.value || kind() || pages);
let typing;
search.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(startOver, TYPING_PAUSE);
});
byId("more").addEventListener("click", () => {
  pages = Math.min(pages + 1, LIMITS.length - 1);
  refresh();
});
byId("close").addEventListener("click", () => dialog.close());
dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());
dialog.addEventListener("close", () => dialog.open || history.replaceState(null, "", location.href.split("#")[0]));
addEventListener("hashchange", openNamed);
openNamed();
