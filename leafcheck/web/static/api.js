// Calls to the device, what it last said about itself, and whether it answers.

import { $, emit, remembered } from "./dom.js";

const known = remembered("device");
export const device = { tags: [], devices: [], profiles: [], ...known.get() };
export const link = { up: true, answered: 0 };

const ANSWER_MS = 20_000;
const PING_MS = 4000;
const HEARTBEAT_MS = 2500;
const JUDGING_MS = 30_000; // for a device that answers all else, times the attempt's number
const UNREACHABLE = "the device does not answer; check the Wi-Fi";

function setLink(up) {
  if (up) link.answered = performance.now();
  if (link.up === up) return;
  link.up = $("#offline").hidden = up;
  emit(up ? "back" : "gone");
}

/** A call that fails after a later one was answered says nothing of the device. */
function unreachable(started) {
  if (link.answered < started) setLink(false);
  return Object.assign(new Error(UNREACHABLE), { unreachable: true });
}

function answerOf(status, header, text) {
  setLink(true);
  const data = header("Content-Type")?.includes("json") ? JSON.parse(text) : text;
  if (status >= 400) throw Object.assign(new Error(data.error ?? text), data.error && data, { status });
  return { data, next: header("Link")?.match(/<(.*)>/)[1], known: Boolean(header("X-Leafcheck-Known")) };
}

export async function call(path, { method = "GET", json, patience = ANSWER_MS } = {}) {
  const [giveUp, started] = [new AbortController(), performance.now()];
  const timer = setTimeout(() => giveUp.abort(), patience);
  let response, text;
  try {
    response = await fetch(path, { method, body: json && JSON.stringify(json), headers: { "X-Leafcheck": "page" }, signal: giveUp.signal });
    text = await response.text();
  } catch {
    throw unreachable(started);
  } finally {
    clearTimeout(timer);
  }
  return answerOf(response.status, (name) => response.headers.get(name), text);
}

/** It may take any time while its bytes move. Once they stop, the device must show signs of life. */
export async function upload(path, body, attempt) {
  const [request, started] = [new XMLHttpRequest(), performance.now()];
  let moved = started;
  request.upload.onprogress = () => (moved = performance.now());
  const watchdog = setInterval(() => performance.now() - moved > (link.up ? JUDGING_MS * attempt : PING_MS) && request.abort(), 500);
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.open("POST", path);
    request.setRequestHeader("X-Leafcheck", "page");
    request.send(body);
  });
  clearInterval(watchdog);
  if (!request.status) throw unreachable(started);
  return answerOf(request.status, (name) => request.getResponseHeader(name), request.responseText);
}

export const natural = new Intl.Collator(undefined, { numeric: true }).compare;
export const clock = () => Date.now() / 1000;

export async function refreshDevice() {
  const { clock: theirs, ...rest } = (await call(`/api/device?clock=${clock()}`, { patience: PING_MS })).data;
  rest.tags.sort(natural);
  const changed = Object.entries(rest).some(([name, value]) => JSON.stringify(value) !== JSON.stringify(device[name]));
  Object.assign(device, rest, { ahead: theirs - clock() });
  known.set(rest);
  if (changed) emit("device");
}

/** Asks the device now and then, for as long as the page is open. */
export async function keepInTouch() {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, HEARTBEAT_MS));
    if (!document.hidden || !link.up) await refreshDevice().catch(() => {});
  }
}
