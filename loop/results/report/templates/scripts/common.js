// What every part of the page uses: its data, making elements, and numbers in words.

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);

/** Strings among the children become text, never markup, so that users' names stay text. */
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const THREE_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0, useGrouping: "min2" });

/** Three significant digits, or the whole number. */
const number = (value) => (Math.abs(value) >= 100 ? WHOLE : THREE_DIGITS).format(value);

/** Every digit that was meant, without the noise of binary fractions. */
const exactly = (value) => String(Number(value.toPrecision(12)));

const percent = (share) => `${Math.round(100 * share)}%`;

/** A regret, which is a difference of logarithms, as the share of the best score that is lost. */
const shortfall = (regret) => -Math.expm1(-regret);

const withUnit = (text, unit) => (unit === "%" || !unit ? text + unit : `${text} ${unit}`);

/** A feature's value, such as `20 Mbit/s`. */
const amount = (feature, code) =>
  feature.choices ? feature.choices[code] : withUnit(exactly(code * feature.factor), feature.unit);

const listed = (words) => new Intl.ListFormat("en-GB").format(words);

/** Calls `redraw` when the element's width has changed, as it does when a phone is turned. */
function onResize(element, redraw) {
  let width = element.clientWidth;
  new ResizeObserver(() => {
    if (element.clientWidth === width || element.clientWidth === 0) return;
    width = element.clientWidth;
    requestAnimationFrame(redraw);
  }).observe(element);
}
