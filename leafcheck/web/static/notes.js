// Record a spray or a release on a bench or a house. Out of range, it waits as a photo does.

import { bench, knownBenches } from "./benches.js";
import { closeDialog, openDialog } from "./dialogs.js";
import { $, make, on, warn } from "./dom.js";
import { shortened, withHouses } from "./names.js";
import { post } from "./outbox.js";

const form = $("#note-dialog form");
const today = () => new Date().toLocaleDateString("sv"); // which is written as ISO 8601

export function openNote(tag = bench()) {
  const tags = withHouses(knownBenches());
  if (!tags.length) return warn("name a bench first, with + on the Scan tab");
  form.reset();
  const labels = shortened(tags, 30);
  form.elements.tag.replaceChildren(make("option", { value: "" }, "Choose"), ...tags.map((value, at) => make("option", { value, selected: value === tag }, labels[at])));
  Object.assign(form.elements.day, { value: today(), max: today() });
  openDialog($("#note-dialog"));
}

form.onsubmit = (event) => {
  event.preventDefault();
  const { text, tag, day } = Object.fromEntries(new FormData(form));
  post("note", [new File([JSON.stringify({ text, tag, at: day === today() ? null : day })], text)], tag);
  closeDialog();
};
$("#new-note").onclick = () => openNote();
on("sent-note", ({ data }) => warn(`noted on ${data.tag}: ${data.text}`));
