// Draws the report. Text from a log goes only into textContent: Plotly would read tags in it.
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

function fillTable(id, headings, rows) {
  const table = byId(id);
  table.replaceChildren();
  const head = table.createTHead().insertRow();
  headings.forEach((heading) => append(head, "th", heading));
  const body = table.createTBody();
  for (const row of rows) {
    const line = body.insertRow();
    row.forEach((value) => append(line, "td", value));
  }
  return table;
}

function line(name, x, y, color, more = {}) {
  return { name, x, y, mode: "lines", line: { color, width: 1.6, dash: more.dash }, ...more };
}

function level(name, x, y, color) {
  return line(name, [x[0], x.at(-1)], [y, y], color, { dash: "dot" });
}

function upright(x, color, style) {
  return { type: "line", yref: "paper", y0: 0, y1: 1, x0: x, x1: x, line: { color, ...style } };
}

// Panels are [title, traces], one above the other on one x axis.
function plot(id, xTitle, panels, more = {}) {
  const layout = {
    grid: { rows: panels.length, columns: 1, ygap: 0.12 },
    height: 130 + 170 * panels.length,
    margin: { t: 40, r: 10, b: 45, l: 70 },
    xaxis: { title: { text: xTitle }, automargin: true },
    legend: { orientation: "h", y: 1, yanchor: "bottom" },
    hovermode: "x",
    ...more,
  };
  const traces = panels.flatMap(([title, some], index) => {
    const axis = index ? index + 1 : "";
    layout[`yaxis${axis}`] = { title: { text: title }, rangemode: "tozero" };
    return some.map((trace) => ({ ...trace, yaxis: `y${axis}` }));
  });
  Plotly.react(id, traces, layout, { responsive: true, displaylogo: false });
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
    ["log", "start", "length (s)", "G1 variant", "states a second", "mass (kg), estimated", "command delay (ms), estimated", "guard events"],
    report.logs.map((log) => [
      log.name,
      new Date(1000 * log.start_unix_s).toLocaleString(),
      log.duration_s,
      log.variant,
      log.state_rate_hz,
      log.estimated_mass_kg,
      log.estimated_delay_s === null ? "" : Math.round(1000 * log.estimated_delay_s),
      log.guard_events.length,
    ]),
  );
}

function showPushes(sortKey = "push", sign = 1) {
  const keys = Object.keys(report.headings);
  const order = (a, b) => (a === null) - (b === null) || sign * ((a > b) - (a < b));
  const pushes = [...report.pushes].sort((a, b) => order(a[sortKey], b[sortKey]));
  const table = fillTable("pushes", Object.values(report.headings), pushes.map((push) => keys.map((key) => push[key])));
  keys.forEach((key, index) => {
    table.rows[0].cells[index].onclick = () => showPushes(key, key === sortKey ? -sign : 1);
  });
  pushes.forEach((push, index) => {
    const row = table.tBodies[0].rows[index];
    row.cells[keys.indexOf("outcome")].style.color = OUTCOME_COLOURS[push.outcome];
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
  const pair = (key, showlegend = false) => {
    const traces = [line("from the log", estimated.time, estimated[key], BLUE, { showlegend, legendgroup: "log" })];
    if (simulated) {
      traces.push(line("simulated", simulated.time, simulated[key], ORANGE, { showlegend, legendgroup: "simulated", dash: "dash" }));
    }
    return traces;
  };
  const shapes = [{ ...upright(0, RED, { width: 0 }), type: "rect", x1: push.estimated_duration_s, fillcolor: RED, opacity: 0.15 }];
  if (push.estimated_recovery_time_s) shapes.push(upright(push.estimated_recovery_time_s, GREEN, { dash: "dot" }));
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

function showSuccess() {
  const bins = report.success_by_impulse;
  const rate = {
    name: "success rate",
    x: bins.map((bin) => (bin.from_Ns + bin.to_Ns) / 2),
    y: bins.map((bin) => 100 * bin.rate),
    text: bins.map((bin) => `${bin.successes} of ${bin.trials}`),
    mode: "lines+markers",
    line: { color: "#1c2430" },
    error_y: {
      array: bins.map((bin) => 100 * (bin.interval[1] - bin.rate)),
      arrayminus: bins.map((bin) => 100 * (bin.rate - bin.interval[0])),
      thickness: 1,
    },
  };
  const dots = Object.entries(OUTCOME_COLOURS).map(([name, color]) => {
    const some = report.pushes.filter((push) => push.outcome === name && push.success !== null);
    return {
      name,
      x: some.map((push) => push.measured_impulse_Ns ?? push.estimated_impulse_Ns),
      y: some.map((push) => (push.success ? 106 : -6)),
      customdata: some.map((push) => push.push),
      hovertemplate: "push %{customdata}: %{x} N s",
      mode: "markers",
      marker: { color, size: 9, opacity: 0.75 },
    };
  });
  plot("success", "impulse (N s), estimated unless measured", [["success (%)", [rate, ...dots]]], { height: 380, hovermode: "closest" });
  byId("success").on("plotly_click", ({ points: [point] }) => {
    if (point.customdata) {
      showRecovery(point.customdata);
      byId("recovery-title").scrollIntoView();
    }
  });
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
  const shapes = log.guard_events.map((event) => upright(event.time_s, RED, { width: 1 }));
  const curves = Object.keys(names).map((key) => line(names[key], timing.time, timing[key], colours[key]));
  plot("timing", "seconds (a red line is a guard's event)", [["longest (ms)", curves]], { shapes });
  const table = fillTable("events", ["time (s)", "kind", "name", "message"], events);
  events.forEach(([, kind], index) => {
    table.tBodies[0].rows[index].style.color = { trip: RED, warning: ORANGE }[kind] ?? "";
  });
  byId("events-note").textContent = events_left_out ? `${events_left_out} more are only in the log.` : "";
  fillTable(
    "tracking",
    ["joint", "strength, estimated", "distance from the target (rad)", "distance from the commanded torque (N m)"],
    log.joints.map((joint) => Object.values(joint)),
  );
}

function showLog() {
  const index = byId("log").selectedIndex;
  const curves = report.curves[index];
  const controlled = curves.timing.time.length > 0;
  byId("with-control").hidden = !controlled;
  byId("without-control").hidden = controlled;
  showMotorLoad(curves);
  if (controlled) showControl(report.logs[index], curves);
}

showOverview();
byId("with-pushes").hidden = !report.pushes.length;
if (report.pushes.length) {
  showPushes();
  showSuccess();
}
byId("log-choice").hidden = report.logs.length < 2;
byId("log").onchange = showLog;
showLog();
