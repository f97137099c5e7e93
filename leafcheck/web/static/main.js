// Show the tab that the address names.

import { device, keepInTouch, refreshDevice } from "./api.js";
import * as calibrate from "./calibrate.js";
import { $, complain, on, warn } from "./dom.js";
import * as entries from "./history.js";
import { openOutbox } from "./outbox.js";
import * as scan from "./scan.js";
import * as trends from "./trends.js";
import "./waiting.js";

const TABS = { scan, history: entries, trends, calibrate };
const HOUR = 3600;
let leave;
let shownFor; // the source and level that the tab was shown for

const setUp = () => JSON.stringify([device.source, device.camera, device.action]);

/** At once, with what the device last said of itself, so that the page works out of range. */
function route() {
  const name = Object.keys(TABS).find((tab) => `#${tab}` === location.hash) ?? "scan";
  leave?.();
  for (const tab of Object.keys(TABS)) {
    $(`#${tab}`).hidden = tab !== name;
    const link = $(`nav [href="#${tab}"]`);
    if (tab === name) link.setAttribute("aria-current", "page");
    else link.removeAttribute("aria-current");
  }
  shownFor = setUp();
  leave = TABS[name].show();
}

function enter() {
  warn(null);
  route();
  refreshDevice().then(checkClock, complain);
}

/** A board without a network has no way to know the time. Uploads then go by the phone's. */
function checkClock() {
  if (Math.abs(device.ahead) <= HOUR) return;
  const says = `the device's clock says ${new Date(Date.now() + device.ahead * 1000).toLocaleString()}`;
  if (device.clock_is_right) warn(`${says}, and photos are dated by it; check this phone's clock`);
  else warn(`${says}; photos from this phone are dated by the phone's${device.source ? ", and what the device scans itself may be misdated" : ""}`);
}

history.replaceState(null, "", `/${location.hash}`); // the key is now a cookie
$("#alert").onclick = () => warn(null);
addEventListener("hashchange", enter);
on("device", () => shownFor === setUp() || route());
on("corrected sent-scan", () => refreshDevice().catch(complain));
enter();
openOutbox();
keepInTouch();
