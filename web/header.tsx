// The top of the page: what was recorded and how, what is missing, the triggers and the findings.
import type { ComponentChildren, VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Capture, Finding, Mode } from "./model/data.ts";
import { countOf, ENTRY_KINDS, TRIGGER } from "./model/entries.ts";
import type { Profile } from "./model/profile.ts";
import { STATES } from "./model/states.ts";
import { unfiltered, viewOfEntry, viewOfFinding } from "./model/view.ts";
import { Choice, StateSwatch } from "./ui/controls.tsx";
import { counted, formatDuration, formatTime, formatUtc, grouped } from "./ui/format.ts";
import { useReport } from "./ui/report.ts";
import { PALETTES } from "./ui/theme.ts";

/** The gravest first. */
const FINDING_TITLES = new Map([
  ["crash", "Crash"],
  ["deadlock", "Deadlock"],
  ["gc-stall", "GC stall"],
  ["finalizer-stuck", "Finalizer stuck"],
  ["pool-starvation", "Thread pool starved"],
  ["lock-contention", "Lock contention"],
  ["cpu-starved", "Waiting for a CPU"],
  ["request-stall", "Requests stalled"],
  ["exception-storm", "Exception storm"],
  ["gc-heavy", "Heavy GC"],
  ["jit-heavy", "Heavy JIT"],
  ["busy-thread", "Busy thread"],
  ["memory-growth", "Memory grows"],
]);
const MOST_FINDINGS = 200;

export const findingTitle = ({ kind }: Finding): string => FINDING_TITLES.get(kind) ?? kind;

/** A crash is an instant; the other kinds last. */
function findingTime({ kind, start, end }: Finding): string {
  return kind === "crash" ? `at ${formatTime(start, 10)}` : `for ${formatDuration(end - start)}`;
}

const distinct = (texts: string[]): string => [...new Set(texts)].filter(Boolean).join(", ");

export const captureTitle = ({ processes }: Capture): string =>
  distinct(processes.map(({ name }) => name)) || "Capture";

/** Whether `heap -o` wrote it, so that it has nothing else. */
export const isOfHeap = ({ heaps, threads }: Capture): boolean =>
  heaps.length > 0 && !threads.length;

interface HeaderProps {
  showAbout: () => void;
  children: ComponentChildren;
}

export function Header({ showAbout, children }: HeaderProps): VNode {
  const { profile, palette, update } = useReport();
  const { processes, duration, interval, threads, startUtc } = profile.capture;
  const runtimes = distinct(processes.map(({ runtime }) => runtime));
  const samplers = distinct(processes.map(({ sampler }) => sampler));
  const recording = [
    `${formatDuration(duration)} of ${counted(threads.length, "thread")}`,
    profile.calls.length
      ? "traced with flow"
      : `sampled every ${formatDuration(interval)}${samplers && ` with ${samplers}`}`,
  ];
  const facts = [
    processes.length === 1 ? `pid ${processes[0].pid}` : `${processes.length} processes`,
    runtimes && `.NET ${runtimes}`,
    ...(isOfHeap(profile.capture) ? ["a summary of the heap"] : recording),
    startUtc > 0 && formatUtc(startUtc),
  ];
  const other = palette === PALETTES.dark ? "light" : "dark";
  return (
    <header class="top">
      <h1>{captureTitle(profile.capture)}</h1>
      <p>{facts.filter(Boolean).join("  ·  ")}</p>
      {children}
      <button onClick={() => update({ theme: other })}>
        {other === "dark" ? "Dark" : "Light"} theme
      </button>
      <button onClick={showAbout}>About and keys</button>
    </header>
  );
}

function thinningNotice({ threads }: Capture): string[] {
  const strides = threads.map(({ stride }) => stride).filter((stride) => stride > 1);
  if (!strides.length) return [];
  const widest = strides.reduce((a, b) => Math.max(a, b));
  return [
    `The timeline is thinned for ${counted(strides.length, "thread")}, at most to one sample in ${widest}. Totals for the whole capture are exact; those for a part of it are estimates.`,
  ];
}

function entryNotices({ entriesOfKind }: Profile): string[] {
  return entriesOfKind.flatMap((kept, kind) =>
    countOf(kept) > kept.length
      ? `The page lists ${grouped(kept.length)} of ${counted(countOf(kept), ENTRY_KINDS[kind].noun)}: the failed, longest or rarest of each stretch. A jsonl export has them all.`
      : [],
  );
}

export function Notices(): VNode | null {
  const { profile } = useReport();
  const { capture, baseline } = profile;
  const notices = useMemo(
    () => [
      ...capture.warnings,
      ...thinningNotice(capture),
      ...entryNotices(profile),
      ...(baseline?.warnings.map((warning) => `Baseline: ${warning}`) ?? []),
      ...new Set(capture.notes),
    ],
    [capture, baseline],
  );
  if (!notices.length) return null;
  return (
    <ul class="notices" aria-label="Notices">
      {notices.map((notice) => (
        <li>{notice}</li>
      ))}
    </ul>
  );
}

export function Triggers(): VNode | null {
  const { profile, view, update } = useReport();
  const triggers = profile.entriesOfKind[TRIGGER];
  if (!triggers.length) return null;
  return (
    <section class="findings triggers" aria-label="Triggers">
      {triggers.slice(0, MOST_FINDINGS).map((trigger) => {
        const chosen = view.entry === trigger.id;
        return (
          <button
            aria-pressed={chosen}
            title={trigger.detail}
            onClick={() =>
              update(chosen ? unfiltered(profile, view) : viewOfEntry(profile, view, trigger))
            }
          >
            <b>Trigger {trigger.name}</b>
            <small>at {formatTime(trigger.start, 10)}</small>
            <span>{trigger.detail}</span>
            <u>{chosen ? "Show everything" : "Show me"}</u>
          </button>
        );
      })}
    </section>
  );
}

export function Findings(): VNode | null {
  const { profile, view, update } = useReport();
  const { findings } = profile.capture;
  const order = useMemo(() => {
    const kinds = [...FINDING_TITLES.keys()].reverse();
    const gravity = (id: number): number => kinds.indexOf(findings[id].kind);
    const length = (id: number): number => findings[id].end - findings[id].start;
    return [...findings.keys()].sort((a, b) => gravity(b) - gravity(a) || length(b) - length(a));
  }, [findings]);
  if (!findings.length) return null;
  const choose = (id: number): void =>
    update(view.finding === id ? unfiltered(profile, view) : viewOfFinding(profile, view, id));
  return (
    <section class="findings" aria-label="Findings">
      {order.slice(0, MOST_FINDINGS).map((id) => (
        <button
          aria-pressed={view.finding === id}
          title={findings[id].summary}
          onClick={() => choose(id)}
        >
          <b>{findingTitle(findings[id])}</b>
          <small>{findingTime(findings[id])}</small>
          <span>{findings[id].summary}</span>
          <u>{view.finding === id ? "Show everything" : "Show me"}</u>
        </button>
      ))}
      {order.length > MOST_FINDINGS && (
        <p class="hint">And {counted(order.length - MOST_FINDINGS, "lesser finding")}.</p>
      )}
    </section>
  );
}

const MODES: [Mode, string, string][] = [
  ["cpu", "CPU time", "Count only threads that are running: why is it busy?"],
  ["wall", "Wall time", "Count waiting too: why is it slow or stuck?"],
  ["alloc", "Allocations", "Count allocated bytes: why are there so many GCs?"],
];

/** What is counted: which time, in which states, of which threads. The states are the legend too. */
export function Toolbar(): VNode {
  const { profile, view, update } = useReport();
  const idle = useMemo(() => profile.lanes.filter((lane) => lane.idle).length, [profile]);
  const toggleState = (state: number): void =>
    update({
      hiddenStates: profile.statesSeen.filter(
        (other) => view.hiddenStates.includes(other) !== (other === state),
      ),
    });
  return (
    <div class="toolbar">
      <Choice<Mode>
        label="Time to count"
        options={MODES.filter(([mode]) => profile.modes.includes(mode))}
        value={view.mode}
        choose={(mode) => update({ mode })}
      />
      <div class="states" role="group" aria-label="States">
        {profile.statesSeen.map((state) => (
          <button
            aria-pressed={!view.hiddenStates.includes(state)}
            title={`${STATES[state].meaning}. Click to hide or show.`}
            onClick={() => toggleState(state)}
          >
            <StateSwatch state={state} />
            {STATES[state].label}
          </button>
        ))}
      </div>
      {idle > 0 && (
        <label title="Threads that did nothing but wait for work">
          <input
            type="checkbox"
            checked={!view.showIdle}
            onChange={() => update({ showIdle: !view.showIdle })}
          />
          Hide {counted(idle, "idle thread")}
        </label>
      )}
    </div>
  );
}
