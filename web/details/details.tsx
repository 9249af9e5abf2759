// The panel on the right: the chosen sample, method, finding or event, or else a summary.
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { findingTitle } from "../header.tsx";
import type { Entry } from "../model/data.ts";
import { ENTRY_KINDS } from "../model/entries.ts";
import { type Lane, type Profile, runAt } from "../model/profile.ts";
import { usualActivity } from "../model/selection.ts";
import { NONE, type View } from "../model/view.ts";
import { counted, formatDuration, formatTime, formatUtc } from "../ui/format.ts";
import { choosingMethod, useReport } from "../ui/report.ts";
import { EntryDetails } from "./entry.tsx";
import { MethodDetails } from "./method.tsx";
import { Stack } from "./stack.tsx";
import { Summary } from "./summary.tsx";

const MOST_STACKS = 12;

/** Closes the details that are on top, which brings back those under them. */
export function closingDetails(view: View): Partial<View> {
  if (view.sampleLane !== NONE) return { sampleLane: NONE, sampleTime: 0 };
  return view.method !== NONE ? { method: NONE } : { finding: NONE, entry: NONE };
}

/** A finding's threads, grouped by what each did for most of its time. */
function groupThreads(profile: Profile, finding: number): [number, Lane[]][] {
  const { start, end } = profile.capture.findings[finding];
  const range = { start, end: Math.max(end, start + profile.capture.interval) };
  const groups = new Map<number, Lane[]>();
  for (const lane of profile.findingLanes[finding]) {
    const activity = usualActivity(profile, lane.thread, range);
    if (activity < 0) continue;
    if (!groups.has(activity)) groups.set(activity, []);
    groups.get(activity)?.push(lane);
  }
  return [...groups];
}

function FindingDetails({ id }: { id: number }): VNode {
  const { profile, marked, update } = useReport();
  const { kind, summary, evidence, method, start, end } = profile.capture.findings[id];
  const groups = useMemo(() => groupThreads(profile, id), [profile, id]);
  return (
    <>
      <p class="subject">{summary}</p>
      {method && (
        <p class="look">
          <small>Look at</small>
          <button
            class="link"
            disabled={marked === NONE}
            onClick={() => update(choosingMethod(marked))}
          >
            {method}
          </button>
        </p>
      )}
      <ul>
        <li>
          {kind === "crash" ? "At" : `Held for ${formatDuration(end - start)}, from`}{" "}
          {formatTime(start, 10)}
        </li>
        {evidence.map((line) => (
          <li class={line.startsWith(" ") ? "continued" : ""}>{line}</li>
        ))}
      </ul>
      {groups.slice(0, MOST_STACKS).map(([activity, lanes]) => (
        <Stack key={activity} lanes={lanes} activity={activity} detail="brief" />
      ))}
      {groups.length > MOST_STACKS && (
        <p class="hint">
          The flame graph has {counted(groups.length - MOST_STACKS, "more stack")}.
        </p>
      )}
    </>
  );
}

function SampleDetails({ lane, time }: { lane: Lane; time: number }): VNode {
  const { profile, view } = useReport();
  const { interval, startUtc } = profile.capture;
  const { runs, stride } = lane.thread;
  const run = runAt(profile, lane.thread, time);
  if (run < 0) return <p>{lane.label} has no sample at this time.</p>;
  return (
    <>
      <p class="hint">
        {startUtc > 0 && `${formatUtc(startUtc + time)}. `}
        {stride > 1
          ? `This sample stands for ${stride} around it.`
          : `The same stack from ${formatTime(runs.start[run] * interval, interval)} to ${formatTime(runs.end[run] * interval, interval)}.`}
      </p>
      <Stack
        lanes={[lane]}
        activity={runs.activity[run]}
        detail={view.fold === "none" ? "all" : "named"}
      />
    </>
  );
}

function contents(profile: Profile, view: View): [string, VNode] | null {
  if (view.sampleLane !== NONE) {
    return [
      `Stack at ${formatTime(view.sampleTime, profile.capture.interval)}`,
      <SampleDetails lane={profile.lanes[view.sampleLane]} time={view.sampleTime} />,
    ];
  }
  if (view.method !== NONE)
    return ["Method", <MethodDetails key={view.method} method={view.method} />];
  if (view.finding === NONE) {
    const entry: Entry | undefined = profile.entries[view.entry];
    return entry
      ? [ENTRY_KINDS[entry.kind].title, <EntryDetails key={entry.id} entry={entry} />]
      : null;
  }
  return [
    findingTitle(profile.capture.findings[view.finding]),
    <FindingDetails id={view.finding} />,
  ];
}

export function Details(): VNode {
  const { profile, view, update } = useReport();
  const chosen = contents(profile, view);
  return (
    <aside aria-label="Details">
      <header>
        <h2>
          {chosen?.[0] ?? (view.mode === "alloc" ? "What was allocated" : "Where the time went")}
        </h2>
        {chosen && (
          <button class="link" title="Close (Esc)" onClick={() => update(closingDetails)}>
            Close
          </button>
        )}
      </header>
      <div key={chosen?.[0]}>{chosen?.[1] ?? <Summary />}</div>
    </aside>
  );
}
