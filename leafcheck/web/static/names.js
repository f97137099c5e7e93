// Benches and houses in lists, where no two may look alike.

import { device, natural } from "./api.js";
import { make } from "./dom.js";

const OPTION_LENGTH = 30; // characters that a phone's widest list shows

function sharedStart(first, second) {
  let length = 0;
  while (length < first.length && first[length] === second[length]) length += 1;
  return length;
}

/** Each name in at most `most` characters, which keep the place where it differs from the others. */
export function shortened(names, most) {
  const short = names.map((name) => {
    if (name.length <= most) return name;
    const shared = Math.max(0, ...names.filter((other) => other !== name).map((other) => sharedStart(name, other)));
    const from = Math.min(shared - 6, name.length - most + 9);
    const kept = shared < most - 6 ? name : `${name.slice(0, 8)}…${name.slice(from)}`;
    return kept.length > most ? `${kept.slice(0, most - 1)}…` : kept;
  });
  return short.map((name, at) => (short.indexOf(name) === short.lastIndexOf(name) ? name : names[at]));
}

export const housesOf = (tag) => [...tag.matchAll(/(?!^)\//g)].map(({ index }) => tag.slice(0, index));
export const withHouses = (tags) => [...new Set([...tags.flatMap(housesOf), ...tags])].sort(natural);

/** Fills a form's bench and device lists. A leading "=" tells "none" from "all". */
export function fillFilter(form, wanted = {}) {
  for (const [name, known] of Object.entries({ tag: withHouses(device.tags), device: device.devices })) {
    const select = form.elements[name];
    const chosen = wanted[name] ?? select.value;
    const values = [...new Set(chosen ? [...known, chosen.slice(1)] : known)];
    const labels = shortened(values, OPTION_LENGTH);
    select.replaceChildren(
      make("option", { value: "" }, "All"),
      ...values.map((value, at) => make("option", { value: `=${value}`, title: value, selected: chosen === `=${value}` }, labels[at] || `(no ${name})`)),
    );
  }
  form.elements.device.parentElement.hidden = device.devices.length < 2 && !form.elements.device.value;
}

/** The form's choices. A bench whose name its list may cut is spelled out below it. */
export function filterQuery(form) {
  const tag = form.elements.tag.value.slice(1);
  Object.assign(form.querySelector(".full-name"), { textContent: tag, hidden: tag.length < 16 });
  const given = [...new FormData(form)].filter(([, value]) => value);
  return new URLSearchParams(given.map(([name, value]) => [name, value.replace(/^=/, "")]));
}
