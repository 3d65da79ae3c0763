// Outside text only ever becomes a text node; the page's policy forbids parsing a string as HTML.

const token = new URLSearchParams(location.search).get("token");
const byId = (id) => document.getElementById(id);
const drawn = new Map();
let chosen = null;
let replayOutcome = "";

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
  byId(id).replaceChildren(...[build(data)].flat().filter(Boolean));
}

const quiet = (text) => make("p", { className: "quiet" }, text);
const state = (name) => make("span", { className: `state ${name}` }, name);
const time = (at) => (at ? new Date(at).toLocaleString(undefined, { dateStyle: "short", timeStyle: "medium" }) : "–");
const number = (value) => value.toLocaleString();
const visible = (text) => text.replace(/\p{Bidi_Control}/gu, (mark) => `\\u{${mark.codePointAt(0).toString(16)}}`);

function table(headings, items, cells, empty, rowProperties = () => ({})) {
  if (items.length === 0) return quiet(empty);
  const row = (tag, values, properties) => make("tr", properties, ...values.map((value) => make(tag, {}, value)));
  return make("table", {}, row("th", headings, {}), ...items.map((item) => row("td", cells(item), rowProperties(item))));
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
    event.kept && make("p", {}, make("button", { onclick: () => replay(event.id) }, "Replay")),
    replayOutcome && quiet(replayOutcome),
  ];
}

async function refreshEvents() {
  const { events, traffic, approvals } = await api(`events?state=${byId("state").value}`);
  draw("events", [events, chosen], () =>
    table(
      ["Id", "Received", "Route", "State", "What"],
      events.toReversed(),
      (event) => [event.id, time(event.received_at), event.route, state(event.state), visible((event.content || event.reason || "").slice(0, 300))],
      "No events.",
      (event) => ({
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
        visible([entry.tool, entry.reason, entry.preview].filter(Boolean).join(" ")),
      ],
      "No prompt has been relayed.",
    ),
  );
  if (chosen !== null) draw("detail", [await api(`events/${chosen}`), replayOutcome], ([event]) => drawDetail(event));
}

async function refreshOverview() {
  const { gateway, config_error, needs_reload, routes, sessions, refusals } = await api("overview");
  byId("gateway").textContent = gateway?.bound ? `Listening on ${gateway.bound}, process ${gateway.pid}` : "Not listening";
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
      (route) => [route.name, route.provider ?? "removed", ...[route.queued, route.pushed, route.failed, route.unsent].map(number), time(route.oldest_unacknowledged?.received_at)],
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
      (refused) => [refused.status, refused.route || "–", number(refused.count), make("span", { title: refused.reason }, refused.reason)],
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
