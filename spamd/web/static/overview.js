// The top of the page: health, totals, the model and the IMAP accounts.

import { showCharts } from "./charts.js";
import { ask, byId, choices, facts, fill, make, poll, prose } from "./dom.js";
import { ago, capital, count, counted, duration, percent, second, size } from "./format.js";
import { setCircumstances } from "./messages.js";

const PARTS = {
  relay: "Relay",
  "next hop": "Next hop",
  redis: "Redis",
  model: "Model",
  imap: "IMAP",
  certificate: "Certificate",
  configuration: "Configuration",
};
const SOURCES = { move: "moved by", kept: "kept by", admin: "taught by the admin", sample: "sampled by the relay" };
const ACCOUNT_LEVELS = { watching: "ok", polling: "ok", syncing: "ham", waiting: "unscanned", stopped: "warning" };

const sentence = (text) => prose(`${capital(text)}.`);

function showHealth({ level, text, fix }, findings) {
  byId("health").className = `card health ${level}`;
  document.title = { ok: "spamd", warning: "Warning · spamd", failure: "Failure · spamd" }[level];
  const pieces = text.split(/(?<= )(\(.*\))/); // what the system said, in brackets, is for a second look
  fill(byId("headline"), ...pieces.flatMap((piece, at) => (at % 2 ? make("span", piece) : prose(piece))));
  fill(byId("fix"), ...(fix ? sentence(fix) : []));
  const others = findings.filter((found) => found.level !== "ok" && !text.includes(found.text));
  const trouble = (one) =>
    make(`li.dot.${one.level}`, ...sentence(one.text), one.fix && make("span.faint", " ", ...sentence(one.fix)));
  fill(byId("troubles"), ...others.map(trouble));
  const parts = Object.entries(PARTS).map(([part, name]) => {
    const worst = findings.find((found) => found.part === part);
    return worst && Object.assign(make(`li.dot.${worst.level}`, name), { title: capital(worst.text) });
  });
  fill(byId("parts"), ...parts);
}

function showTotals(totals) {
  const tile = (id, name, figure, remark) =>
    Object.assign(make("div", make(name, capital(id)), make("dd.figure", figure), make("dd.faint", remark)), {
      id: `total-${id.replaceAll(" ", "-")}`,
    });
  const oddities = ["unscanned", "rejected", "deferred", "refused"].filter((name) => totals[name]);
  const verdict = (name) => tile(name, `dt.dot.${name}`, count(totals[name]), percent(totals[name], totals.messages));
  const fates = oddities.map((name) => `${count(totals[name])} ${name}`).join(", ");
  const corrected = `${count(totals.missed_spam)} missed, ${count(totals.rescued_ham)} rescued`;
  fill(
    byId("totals"),
    tile("messages", "dt", count(totals.messages), fates || (totals.messages ? "all passed on" : "none yet")),
    ...["ham", "unsure", "spam"].map(verdict),
    tile("corrected", "dt", count(totals.missed_spam + totals.rescued_ham), corrected),
    tile("median time", "dt", duration(totals.p50), totals.messages && `99% within ${duration(totals.p99)}`),
  );
}

function showModel(model, now) {
  const [level, state] = !model ? ["failure", "not loaded"] : model.ready ? ["ok", "ready"] : ["warning", "not ready"];
  byId("readiness").className = `badge ${level}`;
  fill(byId("readiness"), state);
  if (!model) return fill(byId("model"), ...facts(["Lessons", "unknown until Redis answers"]));
  const lessons = (number) => (number < model.needed ? `${number} of the ${model.needed} needed` : count(number));
  const last = model.last_lesson;
  const lesson = last && [
    make(`span.dot.${last.label}`, `${last.label}, ${ago(last.time, now)}`),
    make("div.faint", `${SOURCES[last.source] ?? last.source} ${last.account}`),
  ];
  const rows = facts(
    ["Ham lessons", lessons(model.lessons.ham)],
    ["Spam lessons", lessons(model.lessons.spam)],
    ["Size in Redis", size(model.size)],
    ["Last lesson", ...(lesson ?? ["none yet"])],
  );
  fill(byId("model"), ...rows);
}

function showAccounts({ accounts, account_count: total }, now) {
  const row = (account) => {
    const progress = account.state === "syncing" ? ` ${count(account.synced)} of ${count(account.to_sync)}` : "";
    const last = account.last_lesson && `last lesson ${account.last_label}, ${ago(account.last_lesson, now)}`;
    return make(
      "div.account",
      make("span", make("bdi", account.name), " ", make("span.faint", account.server)),
      make("span", make(`span.badge.${ACCOUNT_LEVELS[account.state] ?? "failure"}`, account.state + progress)),
      last ? make("span", last) : make("span.faint", "no lesson yet"),
      make("span.faint", counted(account.lessons, "lesson")),
      account.detail && make("p.faint", ...sentence(account.detail)),
    );
  };
  fill(byId("accounts"), ...accounts.map(row));
  const none = "None yet. Add an `[[imap]]` block to the configuration, and spamd learns from what users move to Junk.";
  const rest = `And ${count(total - accounts.length)} more, which \`spamd status\` lists.`;
  fill(byId("accounts-note"), ...prose(!total ? none : total > accounts.length ? rest : ""));
}

function markStale(why) {
  document.body.classList.toggle("stale", Boolean(why));
  fill(byId("stale"), why && `Not current: ${why}`);
}

function show({ now, node, version, listen, domain, headline, findings, thresholds, model, stored }) {
  fill(byId("node"), node);
  fill(byId("version"), `spamd ${version}`);
  fill(byId("updated"), make("span.dot.ok", `Live, ${second(now)}`));
  showHealth(headline, findings);
  showModel(model, now);
  markStale(!stored && "Redis keeps these figures");
  setCircumstances({ listen, domain, readable: Boolean(stored) });
  if (stored) {
    showTotals(stored.chart.totals);
    showCharts(stored.chart, thresholds);
    showAccounts(stored, now);
  } else if (!byId("accounts").hasChildNodes()) {
    fill(byId("accounts-note"), "Unknown until Redis answers.");
  }
}

function fail(error) {
  const fix = "see whether it runs, with `systemctl status spamd-relay`. This page keeps trying";
  showHealth({ level: "failure", text: `${error.message}, so mail may not be flowing.`, fix }, []);
  fill(byId("updated"), make("span.dot.failure", "Offline"));
  markStale("spamd does not answer");
}

const span = choices(byId("spans"), () => refresh());
const refresh = poll(() => ask("overview", { span: span() }), show, fail);
