// The map: the advised scheme over two conditions, with the others as in the reader's network.

const FONT_PX = 12;
const LETTER_PX = 6.8; // a generous mean width, by which text is laid out without being measured
const LINE_PX = 20;

const REST_MS = 80; // after a change, before the fine map is worked out

let lastChange = 0; // counts them
let drawnMap = null; // { axes, cells, frame }: the cells are by column and then row, from the lower left
let cursor = null; // [column, row] of the cell that the reader points at, if any

/** For each column of the map, a function that works out its cells. `axes` are the two features, with their grids. */
function columnsOf({ codes, across, up }, axes) {
  const rowCodes = cellCodes(axes.up, codes[up]);
  return cellCodes(axes.across, codes[across]).map((x) => () =>
    rowCodes.map((y) => {
      const own = replaced(replaced(codes, across, x), up, y);
      const nearest = own.map((code, column) => clamp(code, features[column].low, features[column].high));
      const { best, chances } = isLeftOut(nearest) ? { best: null } : predict(own);
      return { codes: own, best, chances };
    }),
  );
}

const opacityOf = ({ best, chances }) => data.explorer.shades.find(([least]) => chances[best] >= least)[1];

/** Lays items out in lines. Returns each with its place, and the height that they take. */
function flowed(items, widthOf, room) {
  let [x, y] = [0, 0];
  const placed = items.map((item) => {
    if (x > 0 && x + widthOf(item) > room) [x, y] = [0, y + LINE_PX];
    const place = { item, x, y };
    x += widthOf(item);
    return place;
  });
  return { placed, height: items.length ? y + LINE_PX : 0 };
}

function legend(width) {
  const { placed, height } = flowed(schemes, ({ title }) => 36 + LETTER_PX * title.length, width);
  const entries = placed.flatMap(({ item, x, y }) => [
    svg("rect", { x, y: y + 2, width: 12, height: 12, rx: 3, fill: item.color }),
    svg("text", { x: x + 17, y: y + 12 }, item.title),
  ]);
  return { node: svg("g", { class: "legend" }, ...entries), height };
}

/** The other conditions, so that a saved map says which slice it is. */
function footer({ codes, across, up }, width, top) {
  const others = indices(features.length).filter((column) => column !== across && column !== up);
  const texts = others.map((column, index) => {
    const [start, end] = [index ? "" : "With ", index < others.length - 1 ? "," : "."];
    return `${start}${features[column].word} ${amount(features[column], codes[column])}${end} `;
  });
  const { placed, height } = flowed(texts, (text) => 0.9 * LETTER_PX * text.length, width);
  const lines = placed.filter(({ x }) => x === 0).map(({ y }) => {
    const line = placed.filter((place) => place.y === y).map(({ item }) => item);
    return svg("text", { x: 0, y: top + y + FONT_PX, opacity: 0.75 }, ...line);
  });
  return { node: svg("g", {}, ...lines), height };
}

/** One path for each scheme and shade, and a line wherever the scheme changes. */
function areas(cells, frame) {
  const outlines = new Map();
  let borders = "";
  cells.forEach((own, column) =>
    own.forEach((cell, row) => {
      const [left, right, bottom, top] = [frame.xs[column], frame.xs[column + 1], frame.ys[row], frame.ys[row + 1]];
      if (column && cells[column - 1][row].best !== cell.best) borders += `M${left},${bottom}V${top}`;
      if (row && own[row - 1].best !== cell.best) borders += `M${left},${bottom}H${right}`;
      if (cell.best === null) return;
      const key = `${schemes[cell.best].color} ${opacityOf(cell)}`;
      outlines.set(key, `${outlines.get(key) ?? ""}M${left},${bottom}H${right}V${top}H${left}Z`);
    }),
  );
  const paths = [...outlines].map(([key, d]) => {
    const [fill, opacity] = key.split(" ");
    return svg("path", { d, fill, "fill-opacity": opacity });
  });
  const lines = svg("path", { d: borders, fill: "none", stroke: "currentColor", "stroke-opacity": 0.55 });
  return svg("g", { "shape-rendering": "crispEdges" }, ...paths, lines);
}

/** The cells of each connected area of one scheme. */
function connectedAreas(cells) {
  const isFound = cells.map((own) => own.map(() => false));
  const found = [];
  cells.forEach((own, firstColumn) =>
    own.forEach(({ best }, firstRow) => {
      if (isFound[firstColumn][firstRow]) return;
      isFound[firstColumn][firstRow] = true;
      const places = [[firstColumn, firstRow]];
      for (const [column, row] of places) {
        for (const [x, y] of [[column - 1, row], [column + 1, row], [column, row - 1], [column, row + 1]]) {
          if (cells[x]?.[y]?.best !== best || isFound[x][y]) continue;
          isFound[x][y] = true;
          places.push([x, y]);
        }
      }
      found.push({ best, places });
    }),
  );
  return found;
}

/** How many pixels lie between a cell's centre and the nearest border of its area: across, and up or down. */
function roomAround(cells, frame, [column, row]) {
  const isAlike = (x, y) => cells[x]?.[y]?.best === cells[column][row].best;
  let [first, last, lowest, top] = [column, column, row, row];
  while (isAlike(first - 1, row)) first--;
  while (isAlike(last + 1, row)) last++;
  while (isAlike(column, lowest - 1)) lowest--;
  while (isAlike(column, top + 1)) top++;
  const [x, y] = [(frame.xs[column] + frame.xs[column + 1]) / 2, (frame.ys[row] + frame.ys[row + 1]) / 2];
  const across = Math.min(x - frame.xs[first], frame.xs[last + 1] - x);
  return { x, y, across, up: Math.min(frame.ys[lowest] - y, y - frame.ys[top + 1]) };
}

/** Each area's name, where it has the most room, so that nobody needs the colours. */
function areaNames(cells, frame) {
  const names = [];
  for (const { best, places } of connectedAreas(cells)) {
    const title = best === null ? "left out" : schemes[best].title;
    const reach = (LETTER_PX * title.length) / 2;
    const isOffMarker = ({ x, y }) => Math.abs(x - frame.marker[0]) > reach + 10 || Math.abs(y - frame.marker[1]) > 16;
    const fits = (room) => room.across >= 0.9 * reach && room.up >= FONT_PX / 2 && isOffMarker(room);
    const rooms = places.map((place) => roomAround(cells, frame, place)).filter(fits);
    if (!rooms.length) continue;
    const { x, y } = rooms.reduce((one, other) => (other.across * other.up > one.across * one.up ? other : one));
    names.push(svg("text", { x, y: y + 4 }, title));
  }
  const halo = { stroke: "white", "stroke-width": 3, "stroke-linejoin": "round", "paint-order": "stroke" };
  return svg("g", { class: "names", "text-anchor": "middle", "font-weight": 600, ...halo }, ...names);
}

function axisMarks({ across, up }, frame) {
  const marks = [];
  let usedUpTo = -Infinity;
  for (const [position, text] of across.ticks) {
    const reach = (LETTER_PX * text.length) / 2;
    const x = frame.x(position);
    const centre = Math.min(x, frame.width - reach);
    if (centre - reach < usedUpTo + 4) continue;
    usedUpTo = centre + reach;
    marks.push(svg("path", { d: `M${x},${frame.bottom}v4`, stroke: "currentColor" }));
    marks.push(svg("text", { x: centre, y: frame.bottom + 17, "text-anchor": "middle" }, text));
  }
  let usedDownTo = Infinity;
  for (const [position, text] of up.ticks) {
    const y = frame.y(position);
    if (y > usedDownTo - FONT_PX - 2) continue;
    usedDownTo = y;
    const room = Math.floor((frame.left - 8) / LETTER_PX);
    const cut = text.length > room ? `…${text.slice(1 - room)}` : text;
    marks.push(svg("path", { d: `M${frame.left},${y}h-4`, stroke: "currentColor" }));
    marks.push(svg("text", { x: frame.left - 7, y: y + 4, "text-anchor": "end" }, cut));
  }
  const middle = (frame.left + frame.right) / 2;
  marks.push(svg("text", { x: middle, y: frame.bottom + 36, "text-anchor": "middle", "font-weight": 600 }, across.title));
  marks.push(svg("text", { x: 0, y: frame.top - 10, "font-weight": 600 }, up.title));
  return svg("g", {}, ...marks);
}

/** Where the plot lies in the picture, and how positions on [0, 1], cells and pixels turn into each other. */
function frameOf({ codes, across, up }, axes, width, top) {
  const longestTick = Math.max(...features[up].ticks.map(([, text]) => text.length));
  const left = Math.round(Math.min(LETTER_PX * longestTick + 10, 0.35 * width));
  const [right, bottom] = [width - 8, top + Math.round(clamp(0.58 * width, 250, 380))];
  const x = (position) => Math.round(left + position * (right - left));
  const y = (position) => Math.round(bottom - position * (bottom - top));
  const [xs, ys] = [axes.across.edges.map(x), axes.up.edges.map(y)];
  return {
    ...{ width, left, right, top, bottom, x, y, xs, ys },
    marker: [x(toUnit(features[across], codes[across])), y(toUnit(features[up], codes[up]))],
    cellAt: (px, py) => [
      cellAt(axes.across, (px - left) / (right - left)),
      cellAt(axes.up, (bottom - py) / (bottom - top)),
    ],
  };
}

/** Draws a quick map at once, and a fine one unless the reader changes something meanwhile. */
async function updateMap() {
  const thisChange = ++lastChange;
  const axes = { across: features[state.across], up: features[state.up] };
  const quickAxes = { across: { ...axes.across, ...axes.across.quick }, up: { ...axes.up, ...axes.up.quick } };
  drawMap(quickAxes, columnsOf(state, quickAxes).map((workOut) => workOut()));
  pointAt(null);
  byId("map").dataset.grid = "quick";

  const cells = [];
  for (const workOut of columnsOf(state, axes)) {
    await new Promise((resume) => setTimeout(resume, cells.length ? 0 : REST_MS));
    if (thisChange !== lastChange) return;
    cells.push(workOut());
  }
  const pointed = cursor && drawnMap.cells[cursor[0]][cursor[1]].codes;
  drawMap(axes, cells);
  pointAt(pointed && placeOf(pointed));
  byId("map").dataset.grid = "fine";
}

/** The column and the row of the cell that holds a network. */
const placeOf = (codes) =>
  ["across", "up"].map((side) => cellAt(drawnMap.axes[side], toUnit(drawnMap.axes[side], codes[state[side]])));

function drawMap(axes, cells) {
  const width = byId("map").clientWidth;
  const key = legend(width);
  const frame = frameOf(state, axes, width, key.height + 30);
  const others = footer(state, width, frame.bottom + 44);
  const height = frame.bottom + 44 + others.height;
  const [cx, cy] = frame.marker;
  const picture = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, width, height, "font-size": FONT_PX, fill: "currentColor" },
    key.node,
    areas(cells, frame),
    areaNames(cells, frame),
    axisMarks(axes, frame),
    others.node,
    svg("circle", { cx, cy, r: 6, fill: "white", stroke: "black", "stroke-width": 2.5 }),
    svg("rect", { id: "cursor", fill: "none", stroke: "currentColor", "stroke-width": 2 }),
  );
  picture.setAttribute("font-family", data.charts.config.font);
  byId("map").replaceChildren(picture);
  byId("across").value = state.across;
  byId("up").value = state.up;
  drawnMap = { axes, cells, frame };
}

/** Shows a cell's values and every scheme's chance there. With null, that is the cell of the reader's network. */
function pointAt(place) {
  const { cells, frame } = drawnMap;
  cursor = place;
  const [column, row] = place ?? placeOf(state.codes);
  const { codes, best, chances } = cells[column][row];
  const [width, height] = [frame.xs[column + 1] - frame.xs[column], frame.ys[row] - frame.ys[row + 1]];
  filled(byId("cursor"), { x: frame.xs[column], y: frame.ys[row + 1], width, height, opacity: place ? 1 : 0 }, []);

  const values = [state.across, state.up].map((own) => `${features[own].word} ${amount(features[own], codes[own])}`);
  const byChance = best === null ? [] : indices(schemes.length).sort((one, other) => chances[other] - chances[one]);
  const line = (scheme) =>
    html(
      "li",
      { "data-scheme": schemes[scheme].name, class: scheme === best ? "chosen" : "" },
      html("span", {}, swatch(scheme), schemes[scheme].title, scheme === best ? html("small", {}, " advised") : ""),
      html("span", {}, percent(chances[scheme])),
    );
  byId("cell-values").replaceChildren(...values.map((text) => html("div", {}, text)));
  byId("cell-chances").replaceChildren(...(best === null ? ["The study left this out."] : byChance.map(line)));
}

function pointWith(event) {
  const { frame } = drawnMap;
  const shown = byId("map").firstChild.getBoundingClientRect();
  const scale = frame.width / shown.width;
  const [x, y] = [scale * (event.clientX - shown.left), scale * (event.clientY - shown.top)];
  const isInside = frame.left <= x && x <= frame.right && frame.top <= y && y <= frame.bottom;
  if (isInside) pointAt(frame.cellAt(x, y));
  return isInside;
}

function moveNetworkToCursor() {
  if (!cursor) return;
  const { codes } = drawnMap.cells[cursor[0]][cursor[1]];
  change({ codes }, byId("map"));
  commit();
}

function pointWithKey(event) {
  const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] }[event.key];
  if (event.key === "Enter") moveNetworkToCursor();
  if (!step || event.altKey || event.metaKey) return;
  event.preventDefault();
  const counts = [drawnMap.cells.length, drawnMap.cells[0].length];
  pointAt((cursor ?? placeOf(state.codes)).map((index, axis) => clamp(index + step[axis], 0, counts[axis] - 1)));
}

if (byId("map")) {
  for (const [own, other] of [["across", "up"], ["up", "across"]]) {
    byId(own).addEventListener("change", ({ target }) => {
      const column = Number(target.value);
      change({ [own]: column, ...(column === state[other] && { [other]: state[own] }) }, target);
      commit();
    });
  }
  const map = byId("map");
  map.addEventListener("pointermove", (event) => event.pointerType === "mouse" && pointWith(event));
  map.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && pointAt(null));
  map.addEventListener("click", (event) => pointWith(event) && moveNetworkToCursor());
  map.addEventListener("keydown", pointWithKey);
  onChange(["codes", "across", "up"], updateMap);
  onResize(map, updateMap);
  addSaveButtons(map, () => {
    const picture = map.firstChild.cloneNode(true);
    picture.querySelector("#cursor").remove();
    picture.prepend(svg("rect", { width: "100%", height: "100%", fill: "white" }));
    return new XMLSerializer().serializeToString(picture);
  });
}
