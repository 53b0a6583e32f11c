const data = JSON.parse(document.getElementById("data").textContent);
const table = document.getElementById("patients");
const patients = [...table.tBodies];
const find = document.getElementById("find");
const group = document.getElementById("group");
const counts = [...document.querySelectorAll("[data-mark]")];
const RISK = " risk", STILL_IN = " still in", DAY = 864e5;

// Children that are strings become text, so nothing from the data is ever read as markup.
function make(tag, attributes, ...children) {
  const drawn = ["svg", "polyline", "circle", "line", "text"].includes(tag);
  const element = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`;
const scale = (low, high, from, to) => (value) => from + ((value - low) / (high - low || 1)) * (to - from);
// The hospital's clock is read as UTC, so that the reader's own time zone moves nothing.
const dated = (time, parts) => new Date(time).toLocaleString("en-GB", { timeZone: "UTC", ...parts });

function when(days, withTime) {
  if (days === 0) return "now";
  if (!data.now) return `${days > 0 ? "+" : "−"}${+Math.abs(days).toFixed(1)} d`;
  const clock = withTime ? { hour: "2-digit", minute: "2-digit" } : {};
  return dated(Date.parse(`${data.now}Z`) + days * DAY, { day: "numeric", month: "short", ...clock });
}

const stroke = (points) =>
  make("polyline", { points: points.join(" "), fill: "none", stroke: "currentColor", "stroke-width": 1.7 });

function sparkline([, days, risks]) {
  // Small risks share a scale, so that noise in them looks flat.
  const x = scale(days[0], days.at(-1), 1, 84), y = scale(0, Math.max(0.2, ...risks), 20, 3);
  const points = days.map((day, at) => [x(day), y(risks[at])]);
  const [cx, cy] = points.at(-1);
  return make("svg", { width: 88, height: 23, "aria-hidden": true }, stroke(points), make("circle", { cx, cy, r: 2.5, fill: "currentColor" }));
}

// Each line as [name, days from now, values].
function linesOf(patient) {
  return JSON.parse(data.courses[patient.dataset.row]).map(({ name, days, value }) => [name, days, value]);
}

function chart([name, days, values]) {
  const title = { [RISK]: "Risk", [STILL_IN]: "Chance of still being in" }[name];
  const written = title ? percent : String;
  const low = title ? 0 : Math.min(...values), high = Math.max(...values, title ? 0.05 : -Infinity);
  const first = Math.min(days[0], 0), last = Math.max(days.at(-1), 0);
  const x = scale(first, last, 48, 274), y = scale(low, high, 92, 10);
  const label = (text, x, y, anchor) => make("text", { x, y, "text-anchor": anchor }, text);
  const summary = `${title ?? name}: from ${written(values[0])} to ${written(values.at(-1))}`;
  const drawing = make(
    "svg",
    { viewBox: "0 0 280 114", role: "img", "aria-label": summary },
    ...[...new Set([low, high])].flatMap((level) => [
      make("line", { x1: 48, x2: 274, y1: y(level), y2: y(level), stroke: "#c4ccd2" }),
      label(written(level), 42, y(level) + 4, "end"),
    ]),
    label(when(first, true), 48, 110, "start"),
    label(first < last ? when(last) : "", 274, 110, "end"),
    stroke(days.map((day, at) => [x(day), y(values[at])])),
    ...days.map((day, at) => {
      const dot = make("circle", { cx: x(day), cy: y(values[at]), r: 2.6, fill: "currentColor" });
      dot.appendChild(document.createElementNS(dot.namespaceURI, "title")).append(`${when(day, true)}: ${written(values[at])}`);
      return dot;
    }),
  );
  return make("figure", {}, make("figcaption", {}, title ?? name), drawing);
}

function toggleCourse(patient) {
  const open = patient.querySelector(".course");
  patient.querySelector("button").setAttribute("aria-expanded", !open);
  if (open) return open.remove();
  const charts = make("div", { class: "charts" }, ...linesOf(patient).map(chart));
  const notes = [...patient.querySelectorAll(".more")].map((note) => make("p", {}, note.textContent));
  patient.append(make("tr", { class: "course" }, make("td", { colspan: patient.rows[0].cells.length }, charts, ...notes)));
}

function drawBeds(chosen) {
  const holder = document.getElementById("beds-chart");
  if (!holder) return;
  const own = data.beds.filter((day) => day.group === chosen);
  const days = own.length ? own : data.beds.filter((day) => !day.group);
  const height = scale(0, Math.max(...days.map((day) => day.high)), 0, 100);
  const bar = (kind, from, to) => make("i", { class: kind, style: `bottom: ${height(from)}%; height: ${height(to - from)}%` });
  const column = ({ date, expected, low, high, of_current }) =>
    make(
      "li",
      { class: new Date(date).getUTCDay() % 6 ? "" : "weekend", title: `${Math.round(of_current)} of them are in now` },
      make("span", { class: "column" }, bar("new", 0, expected), bar("current", 0, of_current), bar("range", low, high)),
      make("b", {}, String(Math.round(expected))),
      make("small", {}, `${low}–${high}`),
      make("span", {}, dated(date, { weekday: "short" })),
      make("small", {}, dated(date, { day: "numeric", month: "short" })),
    );
  document.getElementById("beds-of").textContent = own.length ? `: ${chosen}` : "";
  holder.replaceChildren(make("ol", {}, ...days.map(column)));
}

function filter() {
  const pressed = counts.find((button) => button.ariaPressed === "true");
  const text = find.value.trim().toLowerCase(), chosen = group?.value ?? "";
  const has = (patient, mark) => !mark || patient.dataset.marks.includes(mark);
  const inGroup = new Set(patients.filter((patient) => !chosen || patient.dataset.group === chosen));
  for (const patient of patients) {
    patient.hidden = !(inGroup.has(patient) && has(patient, pressed.dataset.mark) && searched.get(patient).includes(text));
  }
  for (const button of counts) {
    button.firstChild.textContent = [...inGroup].filter((patient) => has(patient, button.dataset.mark)).length;
  }
  const shown = patients.filter((patient) => !patient.hidden).length;
  const filters = [chosen, pressed.dataset.mark && pressed.childNodes[1].textContent.trim(), text && `“${text}”`].filter(Boolean);
  document.getElementById("shown").textContent = filters.length ? `${shown} of ${patients.length} patients: ${filters.join(", ")}` : "";
  drawBeds(chosen);
}

function sortBy(button) {
  const heading = button.parentElement, key = button.dataset.sort;
  const order = { ascending: "descending", descending: "ascending" }[heading.ariaSort] ?? button.dataset.order;
  table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  heading.ariaSort = order;
  const compare = key === "id" ? new Intl.Collator(undefined, { numeric: true }).compare : (a, b) => a - b;
  const sign = order === "ascending" ? 1 : -1;
  // Blanks go last either way.
  const byKey = ({ dataset: { [key]: a } }, { dataset: { [key]: b } }) => (a === "") - (b === "") || sign * compare(a, b);
  table.append(...[...patients].sort(byKey));
}

const searched = new Map();
for (const patient of patients) {
  const visible = [...patient.querySelectorAll("th > *, .reasons div")].map((part) => part.textContent);
  searched.set(patient, visible.join(" ").toLowerCase());
  const risks = linesOf(patient).find(([name]) => name === RISK);
  if (risks?.[1].length > 1) patient.querySelector(".spark").append(sparkline(risks));
  patient.rows[0].onclick = () => toggleCourse(patient);
}
for (const button of counts) {
  button.onclick = () => {
    const chosen = button.ariaPressed === "true" ? counts[0] : button;
    for (const other of counts) other.ariaPressed = other === chosen;
    filter();
  };
}
for (const button of table.tHead.querySelectorAll("button")) button.onclick = () => sortBy(button);
find.oninput = filter;
group?.addEventListener("change", filter);
document.getElementById("print").onclick = () => print();
// In a notebook's frame, a plain link would load the notebook's own address.
document.querySelector('a[href="#beds"]')?.addEventListener("click", (event) => {
  event.preventDefault();
  document.getElementById("beds").focus();
  document.getElementById("beds").scrollIntoView();
});
// A morning's job can fail, and leave yesterday's page in place.
const stale = document.getElementById("stale");
if (stale && data.now) stale.hidden = Date.now() - Date.parse(data.now) < DAY;
filter();
