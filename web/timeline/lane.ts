// The track of one thread: its state over time, and where it was for long enough to write that in.
import type { Runs } from "../model/data.ts";
import {
  describeActivity,
  firstWhere,
  type Lane,
  type Profile,
  runAt,
  runsBetween,
} from "../model/profile.ts";
import { IDLE, STATES } from "../model/states.ts";
import { drawLabel } from "../ui/canvas.tsx";
import { formatDuration, shortName } from "../ui/format.ts";
import { inkOn } from "../ui/theme.ts";
import type { Plot, Track } from "./tracks.ts";

const MARGIN = 2;
const IDLE_HEIGHT = 3;
const NARROWEST_LABEL = 44;

/** Adds to `shares`, which has a row of states for each pixel, how much of it each state fills. */
export function addShares(
  shares: Float32Array,
  { states }: Profile,
  { activity, start, end }: Runs,
  from: number,
  to: number,
  passes: Uint8Array,
): void {
  const width = shares.length / STATES.length;
  const scale = width / (to - from);
  const [first, last] = runsBetween({ activity, start, end }, from, to);
  for (let run = first; run < last; run++) {
    if (!passes[activity[run]]) continue;
    const left = Math.max((start[run] - from) * scale, 0);
    const right = Math.min((end[run] - from) * scale, width);
    for (let column = Math.floor(left); column < right; column++) {
      const share = Math.min(right, column + 1) - Math.max(left, column);
      shares[column * STATES.length + states[activity[run]]] += share;
    }
  }
}

/** Stacks the states of each pixel from the bottom up. Even one running sample shows. */
function drawStates({ pen, width, height, report }: Plot, shares: Float32Array): void {
  const room = height - 2 * MARGIN;
  const filled = new Uint8Array(width);
  for (const state of report.profile.statesSeen) {
    pen.fillStyle = report.palette[STATES[state].id];
    let left = 0;
    let below = 0;
    let size = 0;
    for (let column = 0; column <= width; column++) {
      const share = column < width ? shares[column * STATES.length + state] : 0;
      const wanted = share * (state === IDLE ? IDLE_HEIGHT : room);
      const next =
        share > 1e-4 ? Math.min(Math.max(Math.round(wanted), 1), room - filled[column]) : 0;
      if (next !== size || filled[column] !== below) {
        if (size > 0) pen.fillRect(left, height - MARGIN - below - size, column - left, size);
        left = column;
        below = filled[column];
        size = next;
      }
      if (next > 0) filled[column] += next;
    }
  }
}

function drawSites({ pen, width, height, x, report }: Plot, runs: Runs): void {
  const { profile, view, filter, palette } = report;
  const { activities, capture, methods, sites, states } = profile;
  const [first, last] = runsBetween(
    runs,
    view.start / capture.interval,
    view.end / capture.interval,
  );
  const siteOf = (run: number): number => sites[activities.stack[runs.activity[run]]];
  const continues = (run: number): boolean =>
    runs.start[run] === runs.end[run - 1] &&
    siteOf(run) === siteOf(run - 1) &&
    states[runs.activity[run]] === states[runs.activity[run - 1]] &&
    filter.passes[runs.activity[run]] === filter.passes[runs.activity[run - 1]];
  // A stretch that is wide enough covers one of these probes, so the runs between need no look.
  const probeStep = ((view.end - view.start) / capture.interval / width) * NARROWEST_LABEL;
  for (let probe = first, next = first; probe < last;) {
    let run = probe;
    while (run > next && continues(run)) run--;
    for (next = probe + 1; next < last && continues(next);) next++;
    const ahead = runs.end[next - 1] + probeStep;
    probe = Math.max(
      firstWhere(last - 1, (other) => runs.end[other] >= ahead),
      next,
    );
    const left = Math.max(x(runs.start[run] * capture.interval), 0);
    const right = Math.min(x(runs.end[next - 1] * capture.interval), width);
    const activity = runs.activity[run];
    if (right - left < NARROWEST_LABEL || states[activity] === IDLE || !filter.passes[activity]) {
      continue;
    }
    for (const edge of [left, right])
      if (edge % width) pen.clearRect(Math.round(edge), 0, 1, height);
    const name = shortName(methods[siteOf(run)]);
    const texts = [`${name} · ${describeActivity(profile, activity)}`, name];
    pen.fillStyle = inkOn(palette[STATES[states[activity]].id]);
    drawLabel(pen, texts, left + 5, height / 2 + 0.5, right - left - 9);
  }
}

export function laneTrack(profile: Profile, { thread, label }: Lane): Track {
  const { interval, processes } = profile.capture;
  const id = processes.length > 1 ? `${thread.pid}/${thread.tid}` : `${thread.tid}`;
  return {
    label,
    summary: () => id,
    draw(plot) {
      const { view, filter } = plot.report;
      const shares = new Float32Array(plot.width * STATES.length);
      addShares(
        shares,
        profile,
        thread.runs,
        view.start / interval,
        view.end / interval,
        filter.passes,
      );
      drawStates(plot, shares);
      drawSites(plot, thread.runs);
    },
    describe({ start }) {
      const run = runAt(profile, thread, start);
      if (run < 0) return [];
      const activity = thread.runs.activity[run];
      const length = formatDuration((thread.runs.end[run] - thread.runs.start[run]) * interval);
      return [
        profile.methods[profile.sites[profile.activities.stack[activity]]].name,
        `${label} is ${describeActivity(profile, activity)} here for ${length}`,
        "Click for the stack, or drag to zoom in",
      ];
    },
  };
}
