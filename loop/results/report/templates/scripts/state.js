// What the reader has chosen. It lives in the address, so Back, Forward and a copied link all restore it.
// Controls and charts are both drawn from this one object, which keeps them in step.

const features = data.explorer?.features ?? [];
const listeners = [];

const OPENING = {
  codes: features.map((feature) => feature.opening),
  across: data.explorer?.across,
  up: data.explorer?.up,
  round: data.opening_round,
};
let state = OPENING;

/** Why no network could have this value, or else the empty string. */
function whyImpossible(feature, code) {
  if (!Number.isFinite(code)) return "needs a number";
  if (feature.choices) return code in feature.choices ? "" : "is no choice of this study";
  const { minimum, exclusiveMinimum, maximum, exclusiveMaximum } = feature.limits;
  const whole = feature.limits.is_whole ? Math.floor(code) : code;
  if (whole < minimum) return `must be at least ${amount(feature, minimum)}`;
  if (whole <= exclusiveMinimum) return `must be above ${amount(feature, exclusiveMinimum)}`;
  if (whole > maximum) return `must be at most ${amount(feature, maximum)}`;
  if (whole >= exclusiveMaximum) return `must be below ${amount(feature, exclusiveMaximum)}`;
  return "";
}

function addressOf({ codes, across, up, round }) {
  const fields = new URLSearchParams(features.map((feature, column) => [`at.${feature.name}`, exactly(codes[column])]));
  if (features.length > 1) fields.set("map", `${features[across].name}.${features[up].name}`);
  if (round !== null) fields.set("round", round);
  return `#${fields}`;
}

/** Whatever the address lacks, or has wrong, is as the page opens. */
function stateOf(address) {
  const fields = new URLSearchParams(address.slice(1));
  const codes = features.map((feature, column) => {
    const code = parseFloat(fields.get(`at.${feature.name}`));
    return whyImpossible(feature, code) ? OPENING.codes[column] : code;
  });
  const [across, up] = (fields.get("map") ?? "").split(".").map((name) => features.findIndex((f) => f.name === name));
  const round = Number(fields.get("round") ?? NaN);
  return {
    ...OPENING,
    codes,
    ...(across >= 0 && up >= 0 && across !== up && { across, up }),
    ...(data.rounds.includes(round) && { round }),
  };
}

/** `listener(state, source)` is called at every change of one of `keys`. `source` is the control that made it. */
function onChange(keys, listener) {
  listeners.push({ keys, listener });
  listener(state, null);
}

function change(changes, source = null) {
  const before = state;
  state = { ...state, ...changes };
  for (const { keys, listener } of listeners) {
    if (!source || keys.some((key) => String(before[key]) !== String(state[key]))) listener(state, source);
  }
}

/** Makes the present state a step of the browser's history. */
function commit() {
  const address = addressOf(state);
  if (address !== history.state) writeHistory(() => history.pushState(address, "", address));
}

function restore() {
  // A link to a section names no state. It keeps the present one, which is noted for when the reader comes back.
  const isSection = location.hash && !location.hash.includes("=");
  const address = history.state ?? (isSection ? addressOf(state) : location.hash);
  change(stateOf(address));
  writeHistory(() => history.replaceState(addressOf(state), ""));
}

function writeHistory(write) {
  try {
    write();
  } catch (error) {
    if (error.name !== "SecurityError") throw error; // a preview of an attachment has no history to write
  }
}

restore();
addEventListener("popstate", restore);
addEventListener("pageshow", (event) => event.persisted && restore());
