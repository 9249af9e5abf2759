// Counts the samples that a view selects.
import type { Mode, Range, Thread } from "./data.ts";
import { firstWhere, isIdle, type Lane, type Profile, runsBetween } from "./profile.ts";
import { RUNNING } from "./states.ts";
import { methodTimes, nodeTimes, type Times, type Tree } from "./tree.ts";
import type { View } from "./view.ts";

/** The selected samples of one capture. In allocation mode, it counts bytes. */
export interface Tally {
  /** After the filters, in either mode. */
  byActivity: Float64Array;
  /** These and the following: after the filters and the mode. */
  nodes: Times;
  /** Worked out at the first call. */
  methods(): Times;
  sum: number;
}

export interface Selection extends Tally {
  tree: Tree;
  lanes: Lane[];
  /** Some of it comes from a thinned timeline. */
  estimated: boolean;
  /** Scaled to what it would hold if it were as long as the selected range. */
  baseline: Tally | null;
  /** The range's length in intervals: the samples of one thread. */
  ticks: number;
}

export interface Filter {
  /** By activity: 1 if its state and stack pass. */
  passes: Uint8Array;
  /** By method: whether it holds the text. Null without a text. */
  matches: boolean[] | null;
}

/** By stack: 1 if it holds one of the methods that match. */
export function stacksHolding({ leaves, stacks }: Profile, matches: boolean[]): Uint8Array {
  const holds = new Uint8Array(leaves.length);
  for (let stack = 1; stack < leaves.length; stack++) {
    holds[stack] = +matches[leaves[stack]] | holds[stacks.caller[stack]];
  }
  return holds;
}

export function createFilter(profile: Profile, text: string, hiddenStates: number[]): Filter {
  const { activities, methods, states } = profile;
  const passes = states.map((state) => +!hiddenStates.includes(state));
  const wanted = text.trim().toLowerCase();
  if (!wanted) return { passes, matches: null };
  const matches = methods.map(({ name, module }) =>
    `${name}\n${module}`.toLowerCase().includes(wanted),
  );
  const holdsMatch = stacksHolding(profile, matches);
  return { passes: passes.map((pass, id) => pass & holdsMatch[activities.stack[id]]), matches };
}

function threadMatches({ name, tid, pid }: Thread, text: string): boolean {
  const wanted = text.trim().toLowerCase();
  return name.toLowerCase().includes(wanted) || wanted === `${tid}` || wanted === `${pid}`;
}

/** The lanes that the timeline lists. A search finds idle threads too. */
export function listLanes(profile: Profile, view: View): Lane[] {
  const chosen = new Set(view.threads);
  return profile.lanesInOrder.filter(
    (lane) =>
      chosen.has(lane.id) ||
      (view.threadText ? threadMatches(lane.thread, view.threadText) : view.showIdle || !lane.idle),
  );
}

export const isWhole = ({ whole }: Profile, range: Range): boolean =>
  range.start <= whole.start && range.end >= whole.end;

/** The intervals that a range touches: the first, and the end. */
function ticksOf({ capture }: Profile, { start, end }: Range): [number, number] {
  const slack = 1e-6; // for ends that lie on an interval's edge but for rounding
  return [Math.floor(start / capture.interval + slack), Math.ceil(end / capture.interval - slack)];
}

/** Samples by activity. */
export function countActivities(profile: Profile, threads: Thread[], range: Range): Float64Array {
  const counts = new Float64Array(profile.states.length);
  const [from, to] = ticksOf(profile, range);
  for (const { runs, totals } of threads) {
    if (totals.count.length && isWhole(profile, range)) {
      for (let i = 0; i < totals.count.length; i++) counts[totals.activity[i]] += totals.count[i];
      continue;
    }
    const { activity, start, end } = runs;
    const [first, last] = runsBetween(runs, from, to);
    if (first >= last) continue;
    for (let run = first; run < last; run++) counts[activity[run]] += end[run] - start[run];
    counts[activity[first]] -= Math.max(from - start[first], 0);
    counts[activity[last - 1]] -= Math.max(end[last - 1] - to, 0);
  }
  return counts;
}

/** Allocated bytes by activity. */
function countBytes(profile: Profile, threads: Thread[], range: Range): Float64Array {
  const counts = new Float64Array(profile.states.length);
  const whole = isWhole(profile, range);
  for (const { allocations } of threads) {
    const indexAt = (time: number): number =>
      firstWhere(allocations.length, (i) => allocations[i].time >= time);
    const end = whole ? allocations.length : indexAt(range.end);
    for (let i = indexAt(range.start); i < end; i++) {
      counts[allocations[i].activity] += allocations[i].bytes;
    }
  }
  return counts;
}

/** What a thread did most in a range, or -1 if it has no sample there. */
export function usualActivity(profile: Profile, { runs }: Thread, range: Range): number {
  const [from, to] = ticksOf(profile, range);
  const [first, last] = runsBetween(runs, from, to);
  const counts = new Map<number, number>();
  let usual = -1;
  for (let run = first; run < last; run++) {
    const activity = runs.activity[run];
    const samples = Math.min(runs.end[run], to) - Math.max(runs.start[run], from);
    const count = (counts.get(activity) ?? 0) + samples;
    counts.set(activity, count);
    if (count > (counts.get(usual) ?? 0)) usual = activity;
  }
  return usual;
}

export const countsInMode = (profile: Profile, activity: number, mode: Mode): boolean =>
  mode === "wall" || profile.states[activity] === RUNNING;

function tally(
  profile: Profile,
  tree: Tree,
  byActivity: Float64Array,
  filter: Filter,
  mode: Mode,
  scale: number,
): Tally {
  const { stack } = profile.activities;
  const self = new Float64Array(tree.parent.length);
  for (let id = 0; id < byActivity.length; id++) {
    if (!byActivity[id]) continue;
    byActivity[id] *= filter.passes[id] * scale;
    if (countsInMode(profile, id, mode)) self[tree.nodeOfStack[stack[id]]] += byActivity[id];
  }
  const nodes = nodeTimes(tree, self);
  let methods: Times | undefined;
  return {
    byActivity,
    nodes,
    methods: () => (methods ??= methodTimes(tree, nodes, profile.methods.length)),
    sum: nodes.total[0],
  };
}

/** Thread ids differ between captures, so the baseline's threads are chosen by name. */
function baselineThreads(profile: Profile, view: View, lanes: Lane[]): Thread[] {
  const names = new Set(lanes.map((lane) => lane.thread.name));
  return (profile.baseline?.threads ?? []).filter((thread) =>
    view.threads.length || view.threadText
      ? names.has(thread.name)
      : view.showIdle || !isIdle(thread, profile.states),
  );
}

export function select(profile: Profile, view: View, tree: Tree, filter: Filter): Selection {
  const { capture, baseline, whole } = profile;
  const lanes = view.threads.length
    ? view.threads.map((id) => profile.lanes[id])
    : listLanes(profile, view);
  const threads = lanes.map((lane) => lane.thread);
  const [from, to] = ticksOf(profile, view);
  const ticks = isWhole(profile, view)
    ? (capture.duration || whole.end) / capture.interval
    : to - from;
  const inBytes = view.mode === "alloc";
  const measure = inBytes ? countBytes : countActivities;
  const count = (some: Thread[], range: Range, scale: number): Tally =>
    tally(profile, tree, measure(profile, some, range), filter, view.mode, scale);
  return {
    ...count(threads, view, 1),
    tree,
    lanes,
    ticks,
    estimated: !isWhole(profile, view) && threads.some((thread) => thread.stride > 1),
    baseline:
      baseline &&
      count(
        baselineThreads(profile, view, lanes),
        whole,
        (ticks * (inBytes ? capture : baseline).interval) / (baseline.duration || 1),
      ),
  };
}
