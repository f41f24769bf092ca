// SPDX-License-Identifier: MIT
// Names come from other people, so they reach the document only as text nodes and properties.
"use strict";

const PERIOD_MS = 1000, TIMEOUT_MS = 8000;
const HISTORY = 60, CARDS_MAX = 48, WORKLOADS_MAX = 12, NAMES_MAX = 6, FEW_CPUS = 32;
const SYMBOLS = {bytes: "B", seconds: "s", joules: "J", watts: "W", hertz: "Hz", celsius: "°C"};

const find = selector => document.querySelector(selector);
const histories = new Map(), cards = new Map();
let latest = null, selected = null, lastAnswer = null;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const row = cells => element("tr", {}, ...cells.map(cell => element("td", {}, cell)));
const query = () => find("#search").value.trim().toLowerCase();
const matches = (...texts) => texts.some(text => text?.toLowerCase().includes(query()));
const targetOf = series => series.labels.cgroup ?? series.labels.process;
const amountOf = (counter, series) => counter.type === "counter" ? series.rate : isHistogram(counter) ? series.p99 : series.value;
const prefixOf = counter => `pmud_${counter.section.replace(/[^a-z0-9]+/g, "_")}_`;
const titleOf = counter => counter.name.slice(prefixOf(counter).length).replace(/_total$/, "");
const isSought = counter => matches(counter.name, counter.event, counter.section);

function someOf(names) {
  const more = names.length - NAMES_MAX;
  return names.slice(0, NAMES_MAX).join(", ") + (more > 0 ? ` and ${more} more` : "");
}

function format(amount, counter) {
  if (amount === null) return "–";
  const unit = SYMBOLS[counter.unit] ?? counter.unit ?? "";
  let power = 0;
  for (; Math.abs(amount) >= 999.5 && power < 6; power++) amount /= 1000;
  for (; unit === "s" && amount && Math.abs(amount) < 1 && power > -3; power--) amount *= 1000;
  const suffix = "nµm kMGTPE"[power + 3].trim() + unit;
  return Number(amount.toPrecision(3)) + (suffix && " ") + suffix + (counter.type === "counter" || isPeak(counter) ? "/s" : "");
}

// Rates and sizes add up, but ratios and percentiles do not. A cgroup includes those below it,
// though its percentile may be lower than theirs.
function combine(counter, list) {
  const cgroups = new Set(isHistogram(counter) ? [] : list.map(series => series.labels.cgroup));
  const amounts = list.filter(series => !hasAncestor(series.labels.cgroup, cgroups))
    .map(series => amountOf(counter, series)).filter(amount => amount !== null);
  const sum = amounts.reduce((a, b) => a + b, 0);
  if (amounts.length === 0) return null;
  if (isPeak(counter) || isHistogram(counter)) return amounts.reduce((a, b) => Math.max(a, b));
  return adds(counter) ? sum : sum / amounts.length;
}

function hasAncestor(cgroup, cgroups) {
  if (cgroup === undefined || cgroup === "/") return false;
  const parent = cgroup.slice(0, cgroup.lastIndexOf("/")) || "/";
  return cgroups.has(parent) || hasAncestor(parent, cgroups);
}

const isPeak = counter => counter.name.endsWith("_peak_per_second");

const isHistogram = counter => counter.type === "histogram";

const adds = counter => counter.type === "counter" || (counter.unit === "bytes" && !isHistogram(counter));

const captionOf = counter => `${isHistogram(counter) ? "p99 of " : ""}${titleOf(counter)} in ${counter.section}`;

function groupBy(counter, keyOf) {
  const groups = new Map();
  for (const series of counter.series) {
    const key = keyOf(series);
    if (key !== undefined) (groups.get(key) ?? groups.set(key, []).get(key)).push(series);
  }
  return [...groups].map(([key, list]) => [key, combine(counter, list)]);
}

function remember(counters) {
  const names = new Set(counters.map(counter => counter.name));
  for (const name of histories.keys())
    if (!names.has(name)) [histories, cards].forEach(map => map.delete(name));
  for (const counter of counters)
    histories.set(counter.name, [...histories.get(counter.name) ?? [], combine(counter, counter.series)].slice(-HISTORY));
}

function newCard(name) {
  const svg = tag => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const chart = svg("svg");
  chart.setAttribute("viewBox", "0 0 100 100");
  chart.setAttribute("preserveAspectRatio", "none");
  chart.append(svg("polygon"), svg("polyline"));
  const card = element("button", {className: "card", type: "button", title: name},
    element("span"), element("span"), element("b"), chart);
  card.addEventListener("click", () => { selected = name; render(); });
  cards.set(name, card);
  return card;
}

function drawCard(counter, chosen) {
  const card = cards.get(counter.name) ?? newCard(counter.name);
  const [title, about, value, chart] = card.children, history = histories.get(counter.name);
  const coverage = counter.series.reduce((least, series) => Math.min(least, series.coverage ?? 1), 1);
  const known = history.filter(amount => amount !== null), top = Math.max(...known, 0) || 1;
  const points = known.map((amount, i) => `${100 * i / Math.max(known.length - 1, 1)},${100 - 95 * Math.max(amount, 0) / top}`);

  title.textContent = titleOf(counter);
  about.textContent = `${counter.section} · ${counter.series.length} series` +
    (adds(counter) || counter.series.length === 1 ? "" : isPeak(counter) || isHistogram(counter) ? ", highest" : ", mean") +
    (coverage < 0.995 ? ` · ${Math.round(100 * coverage)}% coverage` : "");
  about.className = coverage < 0.995 ? "warn" : "faint";
  value.textContent = (isHistogram(counter) ? "p99 " : "") + format(history.at(-1), counter);
  chart.children[0].setAttribute("points", known.length > 1 ? `0,100 ${points.join(" ")} 100,100` : "");
  chart.children[1].setAttribute("points", points.join(" "));
  card.setAttribute("aria-pressed", counter === chosen);
  return card;
}

function drawCards(counters, chosen) {
  const box = find(".cards"), wanted = counters.slice(0, CARDS_MAX).map(counter => drawCard(counter, chosen));
  // Moving a card would take the focus from it.
  if (wanted.length !== box.children.length || wanted.some((card, i) => card !== box.children[i]))
    box.replaceChildren(...wanted);
  find("#rates small").textContent =
    counters.length > CARDS_MAX ? `the first ${CARDS_MAX} of ${counters.length}; search for the others`
      : counters.length ? "choose one to break it down" : query() ? "nothing matches" : "nothing is counted";
}

function drawHeat(counter) {
  find("#heat").hidden = !counter;
  if (!counter) return;
  const cpus = groupBy(counter, series => series.labels.cpu).sort((a, b) => a[0] - b[0]);
  const top = cpus.reduce((most, [, amount]) => Math.max(most, amount), 0), many = cpus.length > FEW_CPUS;

  find("#heat small").textContent = `${captionOf(counter)}; full colour is ${format(top, counter)}`;
  find(".cells").classList.toggle("many", many);
  find(".cells").replaceChildren(...cpus.map(([cpu, amount]) => {
    const share = top ? Math.max(amount, 0) / top : 0, text = `CPU ${cpu}: ${format(amount, counter)}`;
    const cell = element("div", {className: share > 0.6 ? "cell hot" : "cell", title: text}, many ? cpu : text);
    cell.style.background = `color-mix(in srgb, var(--accent) ${Math.round(6 + 94 * share)}%, var(--panel))`;
    return cell;
  }));
}

function drawWorkloads(counter) {
  find("#workloads").hidden = !counter;
  if (!counter) return;
  const all = groupBy(counter, targetOf).filter(([name]) => isSought(counter) || matches(name));
  const top = all.sort((a, b) => b[1] - a[1]).slice(0, WORKLOADS_MAX);

  find("#workloads small").textContent = `${captionOf(counter)}; ${top.length} of ${all.length}`;
  find("#workloads tbody").replaceChildren(...top.map(([name, amount]) => {
    const bar = element("div", {className: "bar"});
    bar.style.width = `${top[0][1] > 0 ? 100 * amount / top[0][1] : 0}%`;
    return row([name, bar, format(amount, counter)]);
  }));
}

// Text that stays the same is left alone, so that a remedy can be selected and copied.
function fillTable(selector, rows) {
  const body = find(`${selector} tbody`), text = JSON.stringify(rows);
  if (body.shownText !== text) body.replaceChildren(...rows.map(row));
  body.shownText = text;
}

function drawPercentiles(counter) {
  find("#percentiles").hidden = !counter;
  if (!counter) return;
  const nameOf = ({labels}) => Object.entries(labels).filter(([name]) => name !== "depth")
    .map(([name, value]) => `${name}=${value}`).join(" ") || "all";
  const all = counter.series.filter(series => isSought(counter) || matches(targetOf(series)));
  const top = all.sort((a, b) => (b.p99 ?? -1) - (a.p99 ?? -1)).slice(0, WORKLOADS_MAX);

  find("#percentiles small").textContent = `${titleOf(counter)} in ${counter.section}; ${top.length} of ${all.length}`;
  fillTable("#percentiles", top.map(series => [nameOf(series), format(series.rate, {type: "counter"}),
    ...[series.p50, series.p90, series.p99].map(amount => format(amount, counter))]));
}

function drawFailures(sections) {
  const causes = new Map();
  for (const {section, events} of sections)
    for (const {event, cause, remedy, state} of events)
      if (state === "failed" && matches(section, event, cause)) {
        const key = `${section} ${cause}`;
        (causes.get(key) ?? causes.set(key, [section, [], cause, remedy]).get(key))[1].push(event);
      }
  find("#failures").hidden = causes.size === 0;
  fillTable("#failures", [...causes.values()].slice(0, CARDS_MAX)
    .map(([section, events, cause, remedy]) => [section, someOf(events), cause, remedy]));
}

function render() {
  if (!latest) return;
  const counters = latest.counters.filter(counter => isSought(counter) || counter.series.some(series => matches(targetOf(series))));
  const chosen = counters.find(counter => counter.name === selected);
  const pick = has => chosen && has(chosen.series[0]) ? chosen : counters.find(counter => has(counter.series[0]));

  drawFailures(latest.sections);
  drawCards(counters, chosen);
  drawPercentiles(pick(series => "p99" in series));
  drawHeat(pick(series => "cpu" in series.labels));
  drawWorkloads(pick(series => targetOf(series) !== undefined));
  fillTable("#resources", latest.resources.map(({name, state, capacity, users, waiters}) =>
    [name, capacity === null ? state : `${state}; room for ${capacity}`, someOf(users), someOf(waiters)]));
}

function showState(className, text) {
  Object.assign(find("#state"), {className, textContent: `● ${text}`});
  document.body.classList.toggle("unreachable", className === "bad");
}

async function get(path) {
  // A page that was opened with credentials in its address may not pass them to fetch().
  const response = await fetch(new URL(path, location.origin + location.pathname), {signal: AbortSignal.timeout(TIMEOUT_MS)});
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.json();
}

async function refresh() {
  const began = performance.now();
  try {
    if (!document.hidden) {
      latest = Object.assign(...await Promise.all(["api/counters", "api/collectors", "api/resources?counters=no"].map(get)));
      lastAnswer = new Date();
      remember(latest.counters);
      render();
      const paused = latest.sections.some(({events}) => events.some(({state}) => state === "paused"));
      const n = latest.counters.reduce((sum, counter) => sum + counter.series.length, 0);
      showState(paused ? "warn" : "", `${paused ? "Hardware counters paused" : "Live"}, ${n.toLocaleString("en")} series`);
    }
  } catch (error) {
    showState("bad", `pmud is unreachable (${error.message})` + (lastAnswer ? `; as of ${lastAnswer.toLocaleTimeString()}` : ""));
  }
  // A large machine is asked less often.
  setTimeout(refresh, Math.max(PERIOD_MS, Math.min(4 * (performance.now() - began), TIMEOUT_MS)));
}

const theme = document.documentElement.classList;
theme.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
find("#theme").addEventListener("click", () => theme.toggle("dark"));
find("#search").addEventListener("input", render);
refresh();
