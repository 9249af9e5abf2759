import type { VNode } from "preact";
import { countsInMode } from "../model/selection.ts";
import { totalsBy } from "../model/tree.ts";
import { MethodName } from "../ui/controls.tsx";
import { formatPercent, sourceOf, withoutFolder } from "../ui/format.ts";
import { amountOf, growthOf, choosingMethod, type Report, useReport } from "../ui/report.ts";
import { Ranking } from "./ranking.tsx";

/** The method's total by source line. A recursive sample goes to its innermost call's line. */
function timeByLine({ profile, selection, view }: Report, method: number): Map<string, number> {
  const { activities, stacks, leaves, frames } = profile;
  const innermost = new Uint32Array(leaves.length);
  const byFrame = new Float64Array(frames.length);
  for (let stack = 1; stack < leaves.length; stack++) {
    innermost[stack] =
      leaves[stack] === method ? stacks.frame[stack] : innermost[stacks.caller[stack]];
  }
  selection.byActivity.forEach((samples, id) => {
    if (countsInMode(profile, id, view.mode)) byFrame[innermost[activities.stack[id]]] += samples;
  });
  const lines = new Map<string, number>();
  byFrame.forEach((samples, frame) => {
    const source = samples ? withoutFolder(sourceOf(frames[frame])) : "";
    if (source) lines.set(source, (lines.get(source) ?? 0) + samples);
  });
  return lines;
}

export function MethodDetails({ method }: { method: number }): VNode {
  const report = useReport();
  const { profile, selection, update } = report;
  const { tree, nodes, baseline, sum } = selection;
  const { name, module } = profile.methods[method];
  const total = selection.methods().total[method];
  const lines = [...timeByLine(report, method)];

  const figure = (label: string, kind: "self" | "total"): VNode => {
    const samples = selection.methods()[kind][method];
    const change = samples - (baseline?.methods()[kind][method] ?? 0);
    return (
      <div>
        <small>{label}</small>
        <b>{formatPercent(samples, sum)}</b> {amountOf(report, samples)}
        {baseline && (
          <div class={change > 0 ? "grew" : "shrank"}>
            {growthOf(report, change) || "no change"}
          </div>
        )}
      </div>
    );
  };
  /** `own` and `other` are the two ends of a call: `own` must be this method. */
  const neighbours = (
    title: string,
    own: (node: number) => number,
    other: (node: number) => number,
  ): VNode => {
    const values = totalsBy(tree, nodes, profile.methods.length, (node) =>
      tree.parent[node] && tree.method[own(node)] === method ? tree.method[other(node)] : -1,
    );
    return (
      <Ranking
        title={title}
        values={values}
        entry={(id) => ({
          name: <MethodName method={profile.methods[id]} />,
          figure: amountOf(report, values[id]),
          share: values[id] / total,
          choose: () => update(choosingMethod(id)),
        })}
      />
    );
  };
  const callee = (node: number): number => node;
  const caller = (node: number): number => tree.parent[node];
  return (
    <>
      <p class="subject">
        <b>{name}</b> <small>{module}</small>
      </p>
      <div class="figures">
        {figure("With what it calls", "total")}
        {figure("In itself", "self")}
      </div>
      <button class="link" onClick={() => update({ text: name })}>
        Keep only stacks with this method
      </button>
      <Ranking
        title="Lines"
        values={Float64Array.from(lines, ([, samples]) => samples)}
        entry={(i) => ({
          name: <span class="name">{lines[i][0]}</span>,
          figure: amountOf(report, lines[i][1]),
          share: lines[i][1] / (total || lines[i][1]),
        })}
      />
      {neighbours("Callers", callee, caller)}
      {neighbours("Callees", caller, callee)}
    </>
  );
}
