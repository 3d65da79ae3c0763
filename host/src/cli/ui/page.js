// Outside text only ever becomes a text node; the page's policy forbids parsing a string as HTML.

const token = new URLSearchParams(location.search).get("token");
const byId = (id) => document.getElementById(id);
const drawn = new Map();
let chosen = null;
let replayOutcome = "";
let refreshes = 0;
let lastDrawn = 0;

async function api(path, method = "GET") {
  const response = await fetch(`/api/${path}`, { method, headers: { authorization: `Bearer ${token}` } });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child !== null && child !== undefined));
  return element;
}

/** Redraws only what has changed, so that selections and focus survive a refresh. */
function draw(id, data, build) {
  const key = JSON.stringify(data);
  if (drawn.get(id) === key) return;
  drawn.set(id, key);
  const focused = document.activeElement.id;
  byId(id).replaceChildren(...[build(data)].flat().filter(Boolean));
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

const quiet = (text) => make("p", { className: "quiet" }, text);
const state = (name) => make("span", { className: `state ${name}` }, name);
const number = (value) => value.toLocaleString();
const visible = (text) => text.replace(/\p{Bidi_Control}/gu, (mark) => `\\u{${mark.codePointAt(0).toString(16)}}`);

function time(at) {
  if (!at) return "–";
  const date = new Date(at);
  const dateStyle = date.toDateString() === new Date().toDateString() ? undefined : "short";
  return date.toLocaleString(undefined, { dateStyle, timeStyle: "medium" });
}

function table(headings, items, cells, empty, rowProperties = () => ({})) {
  if (items.length === 0) return quiet(empty);
  const cell = (tag, value) => make(tag, {}, typeof value === "string" ? visible(value) : value);
  const row = (tag, values, properties) => make("tr", properties, ...values.map((value) => cell(tag, value)));
  return make(
    "table",
    {},
    row("th", headings, {}),
    ...items.map((item) => row("td", cells(item), rowProperties(item))),
  );
}

function summary({ state, reason, content }) {
  return (["ignored", "denied", "failed"].includes(state) ? reason : content) ?? "";
}

function choose(id) {
  chosen = id;
  replayOutcome = "";
  report(refreshEvents);
}

async function replay(id) {
  replayOutcome = await api(`events/${id}/replay`, "POST").then(
    (answer) => answer.outcome,
    (error) => error.message,
  );
  report(refreshEvents);
}

function drawDetail(event) {
  const block = (title, text) => [make("h3", {}, ...title), make("pre", {}, visible(text))];
  const meter = make("meter", { max: event.fuel_limit ?? 1, value: event.fuel ?? 0 });
  return [
    make("h2", {}, `Event ${event.id} on ${event.route}`, state(event.state)),
    event.fuel_limit && make("div", {}, meter, ` ${number(event.fuel)} of ${number(event.fuel_limit)} fuel`),
    ...(event.reason ? block(["Reason"], event.reason) : []),
    ...(event.tag ? block(["What Claude is given"], event.tag) : []),
    ...event.replies.flatMap((reply) => block(["Reply: ", state(reply.state), ` ${reply.reason ?? ""}`], reply.text)),
    event.kept && make("p", {}, make("button", { id: "replay", onclick: () => replay(event.id) }, "Replay")),
    replayOutcome && quiet(replayOutcome),
  ];
}

async function refreshEvents() {
  const turn = ++refreshes;
  const { events, traffic, approvals } = await api(`events?state=${byId("state").value}`);
  // An event may have been pruned since it was chosen.
  const detail = chosen && (await api(`events/${chosen}`).catch((error) => ({ missing: error.message })));
  // A slow answer must not undo a later choice.
  if (turn < lastDrawn) return;
  lastDrawn = turn;
  draw("events", [events, chosen], () =>
    table(
      ["Id", "Received", "Route", "State", "What"],
      events.toReversed(),
      (event) => [event.id, time(event.received_at), event.route, state(event.state), summary(event).slice(0, 300)],
      "No events.",
      (event) => ({
        id: `event-${event.id}`,
        className: event.id === chosen ? "choice chosen" : "choice",
        tabIndex: 0,
        onclick: () => choose(event.id),
        onkeydown: (press) => press.key !== "Enter" || choose(event.id),
      }),
    ),
  );
  const peak = Math.max(...traffic);
  byId("traffic-caption").textContent = `Events a minute in the last hour, at most ${number(peak)}`;
  draw("traffic", traffic, () =>
    traffic.map((count) => {
      const bar = make("span", { title: number(count) });
      bar.style.height = count ? `max(2px, ${(100 * count) / peak}%)` : "0";
      return bar;
    }),
  );
  draw("approvals", approvals, () =>
    table(
      ["When", "Id", "What", "Who", "About"],
      approvals.toReversed(),
      (entry) => [
        time(entry.at),
        entry.request_id,
        entry.kind === "prompt" ? "asked" : state(entry.kind === "refused" ? "refused" : entry.state),
        entry.by ?? "–",
        [entry.tool, entry.reason, entry.preview].filter(Boolean).join(" "),
      ],
      "No prompt has been relayed.",
    ),
  );
  if (detail)
    draw("detail", [detail, replayOutcome], () => (detail.missing ? quiet(detail.missing) : drawDetail(detail)));
}

async function refreshOverview() {
  const { gateway, config_error, needs_reload, routes, sessions, refusals } = await api("overview");
  byId("gateway").textContent = gateway?.bound
    ? `Listening on ${gateway.bound}, process ${gateway.pid}`
    : "Not listening";
  const faults = [
    !gateway && "No gateway is running: start `sluice claude` or `sluice serve`.",
    ...(gateway?.problems ?? []),
    config_error ?? (needs_reload && "The config has changed: `sluice reload` applies it."),
  ];
  draw("faults", faults.filter(Boolean), (all) => all.map((fault) => make("li", {}, fault)));
  draw("routes", routes, () =>
    table(
      ["Route", "Provider", "Queued", "Pushed", "Failed", "Unsent", "Oldest unacknowledged"],
      routes,
      (route) => [
        route.name,
        route.provider ?? "removed",
        ...[route.queued, route.pushed, route.failed, route.unsent].map(number),
        time(route.oldest_unacknowledged?.received_at),
      ],
      "No routes.",
    ),
  );
  draw("sessions", sessions, () =>
    table(
      ["Id", "Listening", "Takes", "Project"],
      sessions,
      ({ id, taking, listening, filter, project }) => [
        id,
        taking ? (listening ? "yes" : "not known") : "stalled",
        [...filter.routes, ...filter.matches.map((pair) => pair.join("="))].join(" "),
        project,
      ],
      "No session is open.",
    ),
  );
  draw("refusals", refusals, () =>
    table(
      ["Status", "Route", "Times", "Why"],
      refusals,
      (refused) => [refused.status, refused.route || "–", number(refused.count), refused.reason],
      "None since the gateway started.",
    ),
  );
}

function report(refresh) {
  return refresh().catch((error) => draw("faults", error.message, (why) => make("li", {}, `Cannot refresh: ${why}`)));
}

async function every(milliseconds, refresh) {
  if (!document.hidden) await report(refresh);
  setTimeout(every, milliseconds, milliseconds, refresh);
}

byId("state").addEventListener("change", () => report(refreshEvents));
every(1000, refreshEvents);
every(3000, refreshOverview);
