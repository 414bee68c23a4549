"use strict";
// Users' text reaches the page only as text nodes.
const PAGE = 15;
const NOISE = 1e-9;
const locales = JSON.parse(document.getElementById("explorer-data").textContent);
const root = document.getElementById("explorer");
const control = (name) => root.querySelector(`[name=${name}]`);
const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
const signed = (value) => (value > NOISE ? "+" : "") + value.toFixed(3).replace("-0.000", "0.000");
const count = (number) => Math.round(number).toLocaleString("en");
const either = (texts) => [...new Set(texts)].join(" or ");
let locale, orders, shown;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function offer(name, texts, chosen) {
  control(name).replaceChildren(...texts.map((text, index) => new Option(text, index)));
  control(name).value = chosen;
}

function ranking(system, query) {
  const worth = new Map(locale.worth);
  const products = system.rankings[query].filter((index) => index >= 0).map((index) => {
    const [title, label] = locale.products[query][index];
    const look = !label ? "unjudged" : worth.get(label) === 1 ? "top" : worth.get(label) ? "some" : "none";
    return element("li", {},
      element("span", {className: `label ${look}`}, label || "unjudged"),
      element("span", {lang: locale.language, dir: "auto"}, title));
  });
  const scores = either(system.values.map((way) => way[query]?.toFixed(3) ?? "not ranked"));
  return element("div", {},
    element("h4", {}, `${system.name} · ${scores}`),
    products.length ? element("ol", {}, ...products) : "No results.");
}

function entry({query, changes}, systems) {
  // Red or green only if unjudged results play no part.
  const look = new Set(changes).size !== 1 ? "" : changes[0] > NOISE ? "good" : changes[0] < -NOISE ? "bad" : "";
  const summary = element("summary", {},
    element("span", {className: `change ${look}`}, either(changes.map(signed)) || "–"),
    element("span", {lang: locale.language, dir: "auto"}, locale.queries[query]));
  if (locale.traffic) summary.append(element("small", {}, `traffic: ${count(locale.traffic[query])}`));
  const rankings = element("div", {className: "pair"}, ...systems.map((one) => ranking(one, query)));
  return element("details", {className: "query"}, summary, rankings);
}

function tally(rows, way) {
  const changes = rows.map((row) => row.changes[way]);
  const [up, down] = [1, -1].map((sign) => changes.filter((one) => sign * one > NOISE).length);
  return `${count(up)} up and ${count(down)} down${way ? " when unjudged results are skipped" : ""}`;
}

function show() {
  const systems = ["ours", "theirs"].map((name) => locale.systems[control(name).value]);
  const [ours, theirs] = systems.map((system) => system.values);
  const words = folded(control("find").value).split(/\s+/);
  const key = orders[control("order").value][1];
  const rows = locale.queries
    .map((text, query) => {
      const both = ours[0][query] !== null && theirs[0][query] !== null;
      return {query, text, changes: both ? ours.map((way, at) => way[query] - theirs[at][query]) : []};
    })
    .filter((row) => words.every((word) => folded(row.text).includes(word)))
    .sort((one, other) => other.changes.length - one.changes.length || key(one) - key(other));
  root.querySelector(".found").replaceChildren(...rows.slice(0, shown).map((row) => entry(row, systems)));
  root.querySelector("[role=status]").textContent = rows.length
    ? `Showing ${count(Math.min(shown, rows.length))} of ${count(rows.length)}: ${ours.map((_, way) => tally(rows, way)).join("; ")}.`
    : "No query here has these words.";
  root.querySelector("button").hidden = rows.length <= shown;
}

function openLocale() {
  locale = locales[control("locale").value];
  const names = locale.systems.map((system) => system.name);
  offer("ours", names, locale.pair[0]);
  offer("theirs", names, locale.pair[1]);
  orders = locale.systems[0].values.flatMap((_, way) => [
    [`Largest loss first${way ? ", skipping unjudged" : ""}`, (row) => row.changes[way]],
    [`Largest gain first${way ? ", skipping unjudged" : ""}`, (row) => -row.changes[way]],
  ]);
  if (locale.traffic) orders.push(["Most traffic first", (row) => -locale.traffic[row.query]]);
  offer("order", orders.map(([name]) => name), 0);
}

root.addEventListener("input", (event) => {
  if (event.target.name === "locale") openLocale();
  shown = PAGE;
  show();
});
root.querySelector("button").addEventListener("click", () => {
  shown += 4 * PAGE;
  show();
});
offer("locale", locales.map((one) => one.place), 0);
control("locale").dispatchEvent(new Event("input", {bubbles: true}));
root.hidden = false;
document.getElementById("side_by_side").remove();
