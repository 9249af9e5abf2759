// What the details show until something is chosen: where the selection's time went.
import type { VNode } from "preact";
import type { Mode } from "../model/data.ts";
import type { Profile } from "../model/profile.ts";
import { type Tally, usualActivity } from "../model/selection.ts";
import { IDLE, RUNNABLE, RUNNING, STATES } from "../model/states.ts";
import type { Tree } from "../model/tree.ts";
import { MethodName, StateSwatch } from "../ui/controls.tsx";
import { formatPercent } from "../ui/format.ts";
import { amountOf, growthOf, choosingMethod, useReport } from "../ui/report.ts";
import { Allocations } from "./allocations.tsx";
import { Ranking } from "./ranking.tsx";
import { Stack } from "./stack.tsx";

/** The method that a stack ends in, after folding. */
const leafOf = (tree: Tree, stack: number): number => tree.method[tree.nodeOfStack[stack]];

const sumOf = (values: Float64Array): number => values.reduce((a, b) => a + b, 0);
const largestOf = (values: Float64Array): number => values.reduce((a, b) => Math.max(a, b), 0);

/** Sums samples under the key that each activity has, or under none for -1. */
function sumBy(
  { activities, states }: Profile,
  { byActivity }: Tally,
  keyCount: number,
  keyOf: (stack: number, state: number) => number,
): Float64Array {
  const sums = new Float64Array(keyCount);
  for (let id = 0; id < byActivity.length; id++) {
    const key = byActivity[id] ? keyOf(activities.stack[id], states[id]) : -1;
    if (key >= 0) sums[key] += byActivity[id];
  }
  return sums;
}

function HotMethods(): VNode {
  const report = useReport();
  const { profile, selection, update } = report;
  const { methods, sites } = profile;
  const running = (methodOf: (stack: number) => number): Float64Array =>
    sumBy(profile, selection, methods.length, (stack, state) =>
      state === RUNNING ? methodOf(stack) : -1,
    );
  const self = running((stack) => leafOf(selection.tree, stack));
  const own = running((stack) => (methods[sites[stack]].application ? sites[stack] : -1));
  const all = sumOf(self);
  const ranking = (title: string, values: Float64Array): VNode => (
    <Ranking
      title={title}
      values={values}
      entry={(method) => ({
        name: <MethodName method={methods[method]} />,
        figure: formatPercent(values[method], all),
        share: values[method] / all,
        choose: () => update({ ...choosingMethod(method), mode: "cpu" }),
      })}
    />
  );
  const callsMatter =
    own.reduce((sum, samples, method) => sum + (samples && samples - self[method]), 0) > all / 10;
  return (
    <>
      {ranking(`Hottest methods, of ${amountOf(report, all)} on the CPU`, self)}
      {callsMatter && ranking("Your methods, with the package and framework code they call", own)}
    </>
  );
}

function Waits(): VNode {
  const report = useReport();
  const { profile, selection, update } = report;
  const waits = sumBy(profile, selection, profile.methods.length * STATES.length, (stack, state) =>
    state === RUNNING || state === RUNNABLE || state === IDLE
      ? -1
      : profile.sites[stack] * STATES.length + state,
  );
  const methodOf = (key: number): number => Math.floor(key / STATES.length);
  const longest = largestOf(waits);
  return (
    <Ranking
      title="Where threads waited, added together"
      values={waits}
      first={(key) => profile.methods[methodOf(key)].application}
      entry={(key) => ({
        name: (
          <>
            <StateSwatch state={key % STATES.length} />
            <MethodName method={profile.methods[methodOf(key)]} />
          </>
        ),
        figure: `${STATES[key % STATES.length].label} · ${amountOf(report, waits[key])}`,
        share: waits[key] / longest,
        choose: () => update({ ...choosingMethod(methodOf(key)), mode: "wall" }),
      })}
    />
  );
}

/** Every wait ends in the same few system calls, so wall time goes to the site of the wait. */
function chargedTo(profile: Profile, tree: Tree, tally: Tally, mode: Mode): Float64Array {
  return sumBy(profile, tally, profile.methods.length, (stack, state) =>
    mode === "wall" ? profile.sites[stack] : state === RUNNING ? leafOf(tree, stack) : -1,
  );
}

function Changes({ baseline }: { baseline: Tally }): VNode {
  const report = useReport();
  const { profile, selection, view, update } = report;
  const before = chargedTo(profile, selection.tree, baseline, view.mode);
  const growth = chargedTo(profile, selection.tree, selection, view.mode).map((samples, method) => {
    const change = samples - before[method];
    return Math.abs(change) * 2e4 < selection.ticks ? 0 : change;
  });
  const largest = largestOf(growth.map(Math.abs));
  const ranking = (title: string, sign: number): VNode => (
    <div class={sign > 0 ? "grew" : "shrank"}>
      <Ranking
        title={title}
        values={growth.map((change) => change * sign)}
        entry={(method) => ({
          name: <MethodName method={profile.methods[method]} />,
          figure: growthOf(report, growth[method]),
          share: Math.abs(growth[method]) / largest,
          choose: () => update(choosingMethod(method)),
        })}
      />
    </div>
  );
  if (!largest) return <p>Nothing differs from the baseline.</p>;
  return (
    <>
      {ranking("Grew since the baseline", 1)}
      {ranking("Shrank since the baseline", -1)}
    </>
  );
}

export function Summary(): VNode {
  const { profile, selection, view } = useReport();
  const { lanes, baseline } = selection;
  const usual =
    lanes.length === 1 && view.mode !== "alloc"
      ? usualActivity(profile, lanes[0].thread, view)
      : -1;
  return (
    <>
      {baseline && <Changes baseline={baseline} />}
      {view.mode === "wall" && <Waits />}
      {view.mode === "alloc" ? <Allocations /> : <HotMethods />}
      {view.mode === "cpu" && <Waits />}
      {usual >= 0 && (
        <>
          <h3>Most frequent stack</h3>
          <Stack lanes={lanes} activity={usual} detail="brief" />
        </>
      )}
      <p class="hint">
        Click a method for its callers, a lane for the stack at that moment, or a thread's name to
        count it alone. Drag across the timeline to zoom in.
      </p>
    </>
  );
}
