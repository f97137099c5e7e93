// The Trends tab: the same summary as `leafcheck report` gives, kept up to date.

import { call, device } from "./api.js";
import { check } from "./checks.js";
import { $, complain, make, on, remembered } from "./dom.js";
import { fillFilter, filterQuery } from "./names.js";
import { openNote } from "./notes.js";

const EVERY_MS = 4000;
const form = $("#trends-filter");
const report = $("#report");
const choices = remembered("trends");
let asked = 0; // an answer to an earlier question is dropped, and so is its failure
let pending = 0;
let shown = {};

/** Null while it is the device's own. */
export const actionLevel = () => choices.get()?.action || null;

export function show() {
  const kept = choices.get() ?? {};
  for (const name of ["period", "from", "to"]) form.elements[name].value = kept[name] ?? "";
  form.elements.action.value = actionLevel() ?? device.action ?? "";
  fillFilter(form, kept);
  reload();
  const timer = setInterval(() => document.hidden || pending || reload(), EVERY_MS);
  return () => clearInterval(timer);
}

/** Periods are whole days, by the phone's calendar. */
function chosenQuery() {
  const query = filterQuery(form);
  const [period, from, to] = ["period", "from", "to"].map((name) => query.get(name));
  ["period", "from", "to"].forEach((name) => query.delete(name));
  const midnight = (day, later) => {
    const moment = day ? new Date(`${day}T12:00`) : new Date();
    moment.setHours(24 * later, 0, 0, 0);
    return moment.toISOString();
  };
  $("#dates").hidden = period !== "dates";
  if (period && period !== "dates") query.set("since", midnight(null, 1 - period));
  if (period === "dates" && from) query.set("since", midnight(from, 0));
  if (period === "dates" && to) query.set("until", midnight(to, 1));
  return query;
}

async function reload() {
  if (!form.checkValidity()) return;
  const [query, question] = [String(chosenQuery()), ++asked];
  $("#get-csv").href = `/api/scans.csv?${query}`;
  $("#get-report").href = `/api/report.html?${query}`;
  report.classList.toggle("stale", query !== shown.query);
  pending += 1;
  try {
    const { data } = await call(`/api/trends?${query}`);
    if (question === asked) draw(query, data);
  } catch (error) {
    if (question === asked) complain(error);
  }
  pending -= 1;
}

/** What the reader has opened or chosen stays so. */
function draw(query, html) {
  report.classList.remove("stale");
  const before = shown;
  shown = { query, html };
  if (html === before.html) return;
  const all = (selector) => [...report.querySelectorAll(selector)];
  const open = new Map(all("details").map(({ dataset, open }) => [dataset.name, open]));
  const checked = all("input:checked").map(({ id }) => id);
  report.innerHTML = html; // the device has escaped users' text
  if (query === before.query) {
    for (const details of all("details")) details.open = open.get(details.dataset.name) ?? details.open;
    for (const input of all("input")) input.checked ||= checked.includes(input.id);
  }
  for (const item of all("[data-entry]")) {
    const { entry, leaf } = item.dataset;
    const openIt = () => call(`/api/scans/${entry}`).then(({ data }) => check({ entry: data, leaf: Number(leaf), kind: "flagged" }), complain);
    item.replaceChildren(make("button.wide", { onclick: openIt }, item.textContent));
  }
  for (const item of all(":scope > .treatments [data-note]")) {
    const remove = () => confirm("Remove this note?") && call(`/api/notes/${item.dataset.note}`, { method: "DELETE" }).then(reload, complain);
    item.append(make("button.quiet", { onclick: remove }, "Remove"));
  }
}

form.onchange = () => {
  if (!form.reportValidity()) return;
  const chosen = Object.fromEntries(new FormData(form));
  choices.set({ ...chosen, action: chosen.action === String(device.action) ? null : chosen.action });
  reload();
};
form.onsubmit = () => false;
$("#trends-note").onclick = () => openNote(form.elements.tag.value.slice(1) || undefined);
on("device", () => $("#trends").hidden || fillFilter(form));
on("back corrected sent-scan sent-note", () => $("#trends").hidden || reload());
