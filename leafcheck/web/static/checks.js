// One leaf after another, for a scout to confirm with one tap each.

import { call } from "./api.js";
import { closeDialog, openDialog } from "./dialogs.js";
import { $, emit, make, sentence, setChildren } from "./dom.js";
import { WORDS, pictureOf } from "./verdicts.js";

const ASKED = { flagged: "The scanner flagged this leaf.", borderline: "The scanner was not sure of this leaf.", cleared: "The scanner cleared this leaf." };
const dialog = $("#check-dialog");

export const isChecking = () => dialog.open;

/** An offer has an `entry`, a `leaf` and its `kind`. `next` is given the last if it was skipped, and resolves to another, or none. */
export function check(offer, next = () => null) {
  ask(offer, next);
  openDialog(dialog);
}

function ask(offer, next, failure) {
  const { entry, leaf, kind } = offer;
  async function answer(verdict) {
    dialog.querySelectorAll(".answers button").forEach((button) => (button.disabled = true));
    try {
      const json = { verdict, leaf, asked: true, version: entry.version };
      if (verdict) emit("corrected", (await call(`/api/scans/${entry.id}`, { method: "PATCH", json })).data);
    } catch (error) {
      return ask(offer, next, `not saved: ${error.message}`);
    }
    const following = await next(verdict ? null : offer);
    if (following) ask(following, next);
    else if (dialog.open) closeDialog();
  }
  const which = entry.leaves.length > 1 && ` It is leaf ${leaf} of ${entry.leaves.length} in the photo.`;
  setChildren(dialog, make(
    "div.sheet",
    make("h2", "Check by eye"),
    make("img.closeup", { src: `${pictureOf(entry)}&leaf=${leaf}`, alt: "The leaf to check" }),
    make("p", ASKED[kind], which, make("br"), make("small", entry.source)),
    make("div.pair.answers", ["healthy", "diseased", "no_leaf"].map((verdict) => make("button", { onclick: () => answer(verdict) }, WORDS[verdict]))),
    failure && make("p.alert", sentence(failure)),
    make("div.pair", make("button", { onclick: () => answer(null) }, "Cannot tell"), make("button.primary", { onclick: closeDialog }, "Done")),
  ));
}
