// Draws the report. Text from a log goes into textContent, or through plain(): Plotly would read tags in it.
"use strict";

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);
const [BLUE, ORANGE, GREEN, RED, GREY] = ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#7a8492"];
const OUTCOME_COLOURS = { recovered: GREEN, survived: BLUE, assisted: ORANGE, fell: RED, undecided: GREY };
let chosen = 1;

function append(parent, tag, text) {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text ?? "";
  return child;
}

function plain(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function withInterval(about, name, decimals, scale = 1) {
  if (about[`estimated_${name}`] === null) return "";
  const [value, low, high] = [about[`estimated_${name}`], ...about[`${name}_interval`]].map((number) => (scale * number).toFixed(decimals));
  return `${value} [${low}, ${high}]`;
}

function fillTable(id, headings, rows) {
  const table = byId(id);
  table.replaceChildren();
  const head = table.createTHead().insertRow();
  headings.forEach((heading) => append(head, "th", heading));
  const body = table.createTBody();
  for (const row of rows) {
    const line = body.insertRow();
    row.forEach((value) => append(line, "td", value).classList.toggle("text", String(value).length > (id === "pushes" ? 12 : 26)));
  }
  return table;
}

function line(name, x, y, color, more = {}) {
  return { name, x, y, mode: "lines", line: { color, width: 1.6, dash: more.dash }, ...more };
}

function level(name, x, y, color) {
  return line(name, [x[0], x.at(-1)], [y, y], color, { dash: "dot" });
}

function upright(name, x, color, style) {
  return { name, showlegend: Boolean(name), type: "line", yref: "paper", y0: 0, y1: 1, x0: x, x1: x, line: { color, ...style } };
}

// Panels are [title, traces], one above the other on one x axis.
function plot(id, xTitle, panels, more = {}, yAxis = {}) {
  const layout = {
    grid: { rows: panels.length, columns: 1, ygap: 0.12 },
    height: 130 + 170 * panels.length,
    margin: { t: 40, r: 10, b: 45, l: 70 },
    xaxis: { title: { text: xTitle }, automargin: true },
    legend: { orientation: "h", y: 1, yanchor: "bottom" },
    showlegend: true,
    hovermode: "x",
    ...more,
  };
  const traces = panels.flatMap(([title, some], index) => {
    const axis = index ? index + 1 : "";
    layout[`yaxis${axis}`] = { title: { text: title }, rangemode: "tozero", automargin: true, ...yAxis };
    return some.map((trace) => ({ ...trace, yaxis: `y${axis}` }));
  });
  // The buttons are listed, since Plotly's own include one that uploads the data.
  const modeBarButtons = [["toImage", "zoom2d", "pan2d", "resetScale2d"]];
  Plotly.react(id, traces, layout, { responsive: true, displaylogo: false, modeBarButtons });
}

function showOverview() {
  const outcomes = Object.entries(report.outcomes).map(([name, count]) => `${count} ${name}`);
  const count = report.pushes.length;
  byId("headline").textContent = count
    ? `${count} ${count > 1 ? "pushes" : "push"}: ${outcomes.join(", ")}.`
    : "No push was found.";
  for (const log of report.logs) {
    log.problems.forEach((problem) => append(byId("problems"), "li", `${log.name}: ${problem}`));
    append(byId("log"), "option", log.name);
  }
  fillTable(
    "logs",
    ["log", "policy", "start", "length (s)", "G1 variant", "states a second", "mass (kg), weighed", "mass (kg), from the torques", "guard events"],
    report.logs.map((log) => [
      log.name,
      log.policy,
      new Date(1000 * log.start_unix_s).toLocaleString(),
      log.duration_s,
      log.variant,
      log.state_rate_hz,
      log.weighed_mass_kg,
      log.estimated_mass_kg,
      log.guard_events.length,
    ]),
  );
}

function showPushes(sortKey = "push", sign = 1) {
  const keys = Object.keys(report.headings);
  const order = (a, b) => (a === null) - (b === null) || sign * ((a > b) - (a < b));
  const pushes = [...report.pushes].sort((a, b) => order(a[sortKey], b[sortKey]));
  const rows = pushes.map((push) => [...keys.map((key) => push[key]), report.notes[push.push - 1]]);
  const table = fillTable("pushes", [...Object.values(report.headings), "notes"], rows);
  keys.forEach((key, index) => {
    table.rows[0].cells[index].onclick = () => showPushes(key, key === sortKey ? -sign : 1);
  });
  pushes.forEach((push, index) => {
    const row = table.tBodies[0].rows[index];
    row.cells[keys.indexOf("outcome")].style.color = OUTCOME_COLOURS[push.outcome];
    row.classList.toggle("excluded", Boolean(push.excluded));
    row.dataset.push = push.push;
    row.tabIndex = 0;
    row.onclick = row.onfocus = () => showRecovery(push.push);
  });
  showRecovery(chosen);
}

function showRecovery(number) {
  chosen = number;
  const push = report.pushes[number - 1];
  const { estimated, simulated, horizontal, vertical, feet } = report.traces[number - 1];
  for (const row of byId("pushes").tBodies[0].rows) {
    row.classList.toggle("chosen", Number(row.dataset.push) === number);
  }
  byId("recovery-title").textContent = `Recovery from push ${number}${push.label && `: ${push.label}`}`;
  byId("film-note").textContent = `adp replay ${push.log} --push ${push.push_in_log} --video`;
  const pair = (key, showlegend = false) => {
    const traces = [line("from the log", estimated.time, estimated[key], BLUE, { showlegend, legendgroup: "log" })];
    if (simulated) {
      traces.push(line("simulated", simulated.time, simulated[key], ORANGE, { showlegend, legendgroup: "simulated", dash: "dash" }));
    }
    return traces;
  };
  const shapes = [{ ...upright("push", 0, RED, { width: 0 }), type: "rect", x1: push.estimated_duration_s, fillcolor: RED, opacity: 0.15 }];
  if (push.estimated_recovery_time_s) shapes.push(upright("recovered", push.estimated_recovery_time_s, GREEN, { dash: "dot" }));
  const time = estimated.time;
  plot("recovery", "seconds from the push", [
    ["velocity error<br>(m/s), estimated", pair("velocity_error", true)],
    ["pelvis tilt (°)", pair("tilt")],
    ["angular momentum<br>(kg m²/s), estimated", pair("momentum")],
    ["forces (N),<br>estimated", [
      line("left foot", time, feet[0], GREY),
      line("right foot", time, feet[1], "#c3c9d1"),
      line("outside, horizontal", time, horizontal, RED),
      line("outside, upward", time, vertical, GREEN),
    ]],
  ], { shapes });
}

// The Plotly traces for one series of charts.py.
function tracesOf({ style, colour: color, x, y, low, high, notes, side, pushes, legend }) {
  const trace = { name: plain(legend), showlegend: Boolean(legend), x: legend ? [null] : x, y: legend ? [null] : y, hoverinfo: "x+y" };
  if (style === "band") {
    const edge = legend ? {} : { x: [...x, ...x.toReversed()], y: [...high, ...low.toReversed()] };
    return [{ ...trace, ...edge, mode: "none", fill: "toself", fillcolor: `${color}33`, hoverinfo: "skip" }];
  }
  if (style === "line" || style === "dashes") {
    return [{ ...trace, mode: "lines", line: { color, width: 2, dash: style === "dashes" ? "dash" : "solid" } }];
  }
  const symbol = { bars: "square", dots: "circle", rings: "circle-open", ticks: "line-ns-open" }[style];
  const points = { ...trace, mode: "markers", marker: { color, symbol, size: 8, line: { color, width: 1.5 } } };
  if (style !== "bars") return [{ ...points, customdata: pushes, hovertemplate: "push %{customdata}: %{x} N s<extra></extra>" }];
  const error_y = { array: y.map((rate, at) => high[at] - rate), arrayminus: y.map((rate, at) => rate - low[at]), color, thickness: 1 };
  const counts = { x, y: low, text: notes, mode: "text", textposition: `top ${side}`, textfont: { color }, showlegend: false, hoverinfo: "skip" };
  return [{ ...points, error_y }, counts];
}

function showComparison() {
  const [headings, ...rows] = report.group_table;
  fillTable("groups", headings, rows);
  report.comparisons.forEach(({ text }) => append(byId("comparisons"), "li", text));
  if (rows.length > report.most_compared) {
    byId("groups-note").textContent = `Only the ${report.most_compared} groups with the most trials are drawn and compared.`;
  }
  for (const [id, chart] of Object.entries(report.charts)) {
    const panels = chart.panels.map(([title, some], index) => [title, [...some, ...(index ? [] : chart.legend)].flatMap(tracesOf)]);
    const legend = { orientation: "h", y: 1, yanchor: "bottom", itemclick: false, itemdoubleclick: false };
    const more = { height: 300 + 130 * panels.length, hovermode: "closest", legend };
    plot(id, chart.x_title, panels, more, chart.y_ticks.length ? { tickvals: chart.y_ticks } : {});
    byId(id).on("plotly_click", ({ points: [point] }) => {
      if (point.customdata) {
        showRecovery(point.customdata);
        byId("recovery-title").scrollIntoView();
      }
    });
  }
}

function showMotorLoad({ joints, motor_load: load }) {
  const bars = (name, x, y, color, more) => ({ type: "bar", name, x, y, marker: { color }, ...more });
  const share = (torques) => ({
    y: torques.map((torque, joint) => Math.round((100 * torque) / load.torque_limit[joint])),
    hovertext: torques.map((torque, joint) => `${torque} of ${load.torque_limit[joint]} N m`),
  });
  const { casing, winding } = report.heat_limits;
  const torqueLimit = (x) => level("torque limit", x, 100, BLUE);
  const heat = (draw, x, casings, windings) => ["hottest motor (°C)", [
    draw("casing", x, casings, ORANGE),
    draw("winding", x, windings, RED),
    level("casing limit", x, casing, ORANGE),
    level("winding limit", x, winding, RED),
  ]];
  const peak = bars("peak torque", joints, null, BLUE, share(load.peak_torque));
  const rms = bars("root mean square", joints, null, GREY, share(load.rms_torque));
  const worst = line("joint nearest to its limit", load.time, load.torque_share.map((part) => Math.round(100 * part)), BLUE);
  const title = "torque<br>(% of the limit)";
  plot("torque", "", [[title, [peak, rms, torqueLimit(joints)]], heat(bars, joints, load.peak_casing, load.peak_winding)], { height: 540 });
  plot("heat", "seconds", [[title, [worst, torqueLimit(load.time)]], heat(line, load.time, load.casing, load.winding)]);
}

function showControl(log, { timing, events, events_left_out }) {
  const names = { interval: "between steps", latency: "from state to command", state_age: "age of the state" };
  fillTable(
    "percentiles",
    ["ms", "median", "99th percentile", "longest"],
    Object.entries(log.timing_ms).map(([key, { median, p99, max }]) => [names[key], median, p99, max]),
  );
  const colours = { interval: BLUE, latency: ORANGE, state_age: GREY };
  const shapes = log.guard_events.map((event, index) => upright(index ? "" : "guard event", event.time_s, RED, { width: 1 }));
  const curves = Object.keys(names).map((key) => line(names[key], timing.time, timing[key], colours[key]));
  plot("timing", "seconds", [["longest (ms)", curves]], { shapes });
  const table = fillTable("events", ["time (s)", "kind", "name", "message"], events);
  events.forEach(([, kind], index) => {
    table.tBodies[0].rows[index].style.color = { trip: RED, warning: ORANGE }[kind] ?? "";
  });
  byId("events-note").textContent = events_left_out ? `${events_left_out} more are only in the log.` : "";
}

function showFit(log, inWords) {
  const span = log.fitted_span_s && `Fitted to the log from ${log.fitted_span_s[0]} to ${log.fitted_span_s[1]} s.`;
  byId("fit-note").textContent = span ? `${span} ${inWords}` : "The torques could not be calibrated, so nothing was fitted.";
  fillTable(
    "fit",
    ["delay (ms)", "added to the torso (kg)", "added to each hand (kg)", "reported over true torque"],
    [[withInterval(log, "delay_s", 0, 1000), withInterval(log, "torso_payload_kg", 1), withInterval(log, "hand_mass_kg", 2), log.torque_scale ?? "needs --mass"]],
  );
  const factors = ["strength", "damping", "friction"];
  fillTable(
    "tracking",
    ["joint", ...factors, "distance from the target (rad)", "distance from the commanded torque (N m)"],
    log.joints.map((joint) => [joint.name, ...factors.map((name) => withInterval(joint, name, 2)), joint.position_error_rad, joint.torque_error_Nm]),
  );
}

function showLog() {
  const index = byId("log").selectedIndex;
  const curves = report.curves[index];
  const controlled = curves.timing.time.length > 0;
  byId("with-control").hidden = !controlled;
  byId("without-control").hidden = controlled;
  showMotorLoad(curves);
  if (controlled) {
    showControl(report.logs[index], curves);
    showFit(report.logs[index], report.fit_in_words[index]);
  }
}

showOverview();
byId("with-pushes").hidden = !report.pushes.length;
byId("with-groups").hidden = !report.groups.length;
if (report.groups.length) showComparison();
if (report.pushes.length) showPushes();
byId("log-choice").hidden = report.logs.length < 2;
byId("log").onchange = showLog;
showLog();
