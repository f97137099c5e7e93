// One entry on a sheet, where its verdict and its bench can be corrected.

import { call } from "./api.js";
import { closeDialog, openDialog } from "./dialogs.js";
import { $, emit, make, sentence } from "./dom.js";
import { WORDS, card, diseasedLeaves, pictureOf, whereAndWhen } from "./verdicts.js";

const dialog = $("#entry");
let saving = Promise.resolve(); // a correction waits for the one before, whose version it needs
let shown;

export function openEntry(entry) {
  draw(entry);
  openDialog(dialog);
  dialog.focus();
}

/** `typed` is a bench that is not saved yet. */
function draw(entry, failure, typed = entry.tag ?? "") {
  shown = entry;
  /** Resolves to whether it was saved. With the version, the device knows what this phone saw. */
  const correct = (changes) => (saving = saving.then(async () => {
    const draft = () => dialog.querySelector("input").value;
    const version = shown.id === entry.id ? shown.version : entry.version;
    try {
      const { data } = await call(`/api/scans/${entry.id}`, { method: "PATCH", json: { ...changes, version } });
      emit("corrected", data);
      if (shown.id === entry.id) draw(data, null, "tag" in changes || draft() === (shown.tag ?? "") ? undefined : draft());
      return true;
    } catch (error) {
      if (shown.id === entry.id) draw(shown, `not saved: ${error.message}`, draft());
      return false;
    }
  }));
  async function done() {
    const unsaved = tag.value.trim() !== (entry.tag ?? "");
    if (!unsaved || (await correct({ tag: tag.value }))) closeDialog();
  }
  dialog.onclick = ({ target }) => void (target === dialog && done());
  const leaves = entry.leaves.length;
  const diseased = diseasedLeaves(entry);
  const step = (by, text, label) =>
    make("button", {
      "aria-label": label,
      disabled: diseased + by < 1 || diseased + by > leaves,
      onclick: () => correct({ verdict: "diseased", diseased_leaves: diseased + by }),
    }, text);
  const tag = make("input", { value: typed, maxLength: 255, list: "known-tags", autocapitalize: "none" });
  const move = (event) => {
    event.preventDefault();
    correct({ tag: tag.value });
  };
  const score = entry.score !== null && ` · score ${entry.score.toFixed(2)}`;
  const when = whereAndWhen({ ...entry, tag: null }, { dateStyle: "medium", timeStyle: "short" });
  dialog.replaceChildren(
    make(
      "div.sheet",
      card(entry, pictureOf(entry), make("small", when, score, make("br"), entry.source)),
      make("b", "By your eye, it is"),
      make("div.pair", ["healthy", "diseased", "no_leaf"].map((verdict) =>
        make("button", { "aria-pressed": verdict === entry.verdict, onclick: () => correct({ verdict }) }, WORDS[verdict]))),
      entry.verdict === "diseased" && leaves > 1 &&
        make("div.stepper", step(-1, "−", "One fewer"), `${diseased} of ${leaves} diseased`, step(1, "+", "One more")),
      entry.disputed && make("small", "Tap the right verdict to settle it, or Move if it is the bench that is in doubt."),
      make("form.inline", { onsubmit: move }, make("label", "Bench", tag), make("button", "Move")),
      entry.correction?.tag !== undefined && make("small", `Moved from ${entry.logged_tag ?? "no bench"}.`),
      failure && make("p.alert", sentence(failure)),
      make(
        "div.pair",
        (entry.correction || entry.disputed) && make("button", { onclick: () => correct({ verdict: null, tag: null }) }, "Undo correction"),
        make("button.primary", { onclick: done }, "Done"),
      ),
    ),
  );
}
