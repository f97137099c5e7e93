// Build the page from nodes, so that a tag or a file name is only ever text.

export const $ = (selector) => document.querySelector(selector);

/** `make("p.hint", {title}, "text", node)`. Children that are false or null are left out. */
export function make(kind, ...rest) {
  const [name, ...classes] = kind.split(".");
  const node = document.createElement(name);
  node.classList.add(...classes);
  if (rest[0]?.constructor === Object) {
    for (const [key, value] of Object.entries(rest.shift())) {
      if (key.includes("-") || key === "list") node.setAttribute(key, value);
      else node[key] = value;
    }
  }
  node.append(...rest.flat().filter(Boolean));
  return node;
}

export const chip = (text, pressed, onclick) =>
  make("button.chip", { type: "button", "aria-pressed": pressed, onclick }, make("span", text));

export const count = (number, noun, plural = `${noun}s`) =>
  `${number.toLocaleString()} ${number === 1 ? noun : plural}`;

export const sentence = (text) => text[0].toUpperCase() + text.slice(1).replace(/([^.?!])$/, "$1.");

/** Hands over the chosen files, and lets the same ones be chosen again. */
export function onFiles(input, handle) {
  input.onchange = () => {
    const files = [...input.files];
    input.value = "";
    if (files.length) handle(files);
  };
}

/** A line at the top that stays until it is tapped. */
export function warn(text) {
  Object.assign($("#alert"), { textContent: text ? sentence(text) : "", hidden: !text });
}

/** A device that does not answer has a line of its own, which goes when it does. */
export const complain = (error) => error.unreachable || warn(error.message);

const events = new EventTarget();
export const emit = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));
export const on = (names, listener) => names.split(" ").forEach((name) => events.addEventListener(name, ({ detail }) => listener(detail)));

/** A value that this phone keeps over a reload. */
export const remembered = (name) => ({
  get: () => JSON.parse(localStorage.getItem(`leafcheck ${name}`)),
  set: (value) => localStorage.setItem(`leafcheck ${name}`, JSON.stringify(value)),
});

export const setChildren = (node, ...children) => node.replaceChildren(...children.flat().filter(Boolean));
