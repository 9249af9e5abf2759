// All that the reader has chosen. What differs from the defaults is kept in the URL's fragment.
import type { Mode, Range } from "./data.ts";
import type { Profile } from "./profile.ts";
import { STATES } from "./states.ts";
import { type Fold, FOLDS } from "./tree.ts";

export const NONE = -1;
export const TABS = ["graph", "chart", "tree", "leaves", "methods"] as const;
const SORTS = ["self", "total", "change", "name", "module"] as const;

/** `start` and `end` are both what the timeline shows and what is counted. */
export interface View extends Range {
  /** Lane ids; none means every lane that is listed. */
  threads: number[];
  threadText: string;
  showIdle: boolean;
  /** Indexes into STATES. */
  hiddenStates: number[];
  text: string;
  mode: Mode;
  fold: Fold;
  tab: (typeof TABS)[number];
  /** The node that fills the flame graph's width. */
  focus: number;
  sort: (typeof SORTS)[number];
  reversed: boolean;
  /** These three are ids or NONE. The details show the first that is set. */
  sampleLane: number;
  method: number;
  finding: number;
  sampleTime: number;
  theme: "auto" | "light" | "dark";
}

export function defaultView(profile: Profile): View {
  return {
    ...profile.whole,
    threads: [],
    threadText: "",
    showIdle: profile.lanes.every((lane) => lane.idle),
    hiddenStates: [],
    text: "",
    mode: profile.capture.mode,
    fold: "unnamed",
    tab: "graph",
    focus: 0,
    sort: profile.baseline ? "change" : "self",
    reversed: false,
    sampleLane: NONE,
    method: NONE,
    finding: NONE,
    sampleTime: 0,
    theme: "auto",
  };
}

/** The nearest range that lies within the capture and spans a few samples. */
export function fitRange({ whole, capture }: Profile, { start, end }: Range): Range {
  const span = Math.min(Math.max(end - start, 4 * capture.interval), whole.end);
  const from = Math.min(Math.max((start + end - span) / 2, 0), whole.end - span);
  const rounded = (time: number): number => Math.round(time * 1000) / 1000;
  return span === whole.end ? whole : { start: rounded(from), end: rounded(from + span) };
}

/** `anchor` is the share of the range, from its start, that stays in place. */
export function zoomed(profile: Profile, range: Range, factor: number, anchor = 0.5): Range {
  const span = range.end - range.start;
  const newSpan = Math.max(span * factor, 4 * profile.capture.interval);
  const start = range.start + (span - newSpan) * anchor;
  return fitRange(profile, { start, end: start + newSpan });
}

/** Moves a range by a share of its length. */
export function panned(profile: Profile, { start, end }: Range, share: number): Range {
  const shift = (end - start) * share;
  return fitRange(profile, { start: start + shift, end: end + shift });
}

/** Undoes every choice of what to count, and keeps those of how to show it. */
export function unfiltered(profile: Profile, { tab, fold, sort, reversed, theme }: View): View {
  return { ...defaultView(profile), tab, fold, sort, reversed, theme };
}

export function viewOfFinding(profile: Profile, view: View, finding: number): View {
  const { kind } = profile.capture.findings[finding];
  return {
    ...unfiltered(profile, view),
    ...fitRange(profile, profile.capture.findings[finding]),
    threads: profile.findingLanes[finding].map((lane) => lane.id),
    mode: kind === "busy-thread" ? "cpu" : "wall",
    finding,
  };
}

export function toFragment(profile: Profile, view: View): string {
  const defaults = defaultView(profile);
  const fields = new URLSearchParams();
  for (const key of Object.keys(defaults) as (keyof View)[]) {
    if (String(view[key]) !== String(defaults[key])) fields.set(key, String(view[key]));
  }
  return fields.toString().replaceAll("%2C", ",");
}

/** A field that does not fit this report keeps its default. */
export function fromFragment(profile: Profile, fragment: string): View {
  const defaults = defaultView(profile);
  const fields = new URLSearchParams(fragment.replace(/^#/, ""));
  const number = (key: "start" | "end" | "sampleTime"): number => {
    const value = parseFloat(fields.get(key) ?? "");
    return Math.abs(value) <= Number.MAX_SAFE_INTEGER ? value : defaults[key];
  };
  const flag = (key: "showIdle" | "reversed"): boolean =>
    fields.has(key) ? fields.get(key) === "true" : defaults[key];
  const ids = (key: keyof View, count: number): number[] =>
    [...new Set(fields.get(key)?.match(/\d+/g))].map(Number).filter((id) => id < count);
  const choice = <Key extends keyof View>(key: Key, all: readonly View[Key][]): View[Key] =>
    all.find((value) => value === fields.get(key)) ?? defaults[key];
  return {
    ...fitRange(profile, { start: number("start"), end: number("end") }),
    threads: ids("threads", profile.lanes.length),
    threadText: fields.get("threadText") ?? "",
    showIdle: flag("showIdle"),
    hiddenStates: ids("hiddenStates", STATES.length),
    text: fields.get("text") ?? "",
    mode: choice("mode", ["cpu", "wall"]),
    fold: choice("fold", FOLDS),
    tab: choice("tab", TABS),
    focus: ids("focus", profile.leaves.length)[0] ?? 0,
    sort: choice("sort", SORTS),
    reversed: flag("reversed"),
    sampleLane: ids("sampleLane", profile.lanes.length)[0] ?? NONE,
    method: ids("method", profile.methods.length)[0] ?? NONE,
    finding: ids("finding", profile.capture.findings.length)[0] ?? NONE,
    sampleTime: number("sampleTime"),
    theme: choice("theme", ["auto", "light", "dark"]),
  };
}
