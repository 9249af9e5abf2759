// Triggers, marks, requests and their calls, exceptions, GC pauses, events and log messages: the
// rows of the table of events.
import type { Entry, Range } from "./data.ts";
import type { Lane, Profile } from "./profile.ts";

/** In the order of `enum entry_kind`. */
export const ENTRY_KINDS = [
  { noun: "trigger", title: "Trigger", colour: "alarm" },
  { noun: "mark", title: "Mark", colour: "ink" },
  { noun: "request", title: "Request", colour: "running" },
  { noun: "exception", title: "Exception", colour: "lock" },
  { noun: "rethrow", title: "Rethrow", colour: "muted" },
  { noun: "GC pause", title: "GC", colour: "gc" },
  { noun: "event", title: "Event", colour: "counter" },
  { noun: "log message", title: "Log", colour: "muted" },
  { noun: "HTTP call", title: "HTTP call", colour: "task" },
  { noun: "SQL command", title: "SQL", colour: "counter" },
] as const;

export const [TRIGGER, MARK, REQUEST, EXCEPTION, RETHROW, GC, EVENT, LOG, HTTP, SQL] =
  ENTRY_KINDS.keys();

export const pluralTitle = (kind: number): string =>
  kind === SQL ? "SQL" : `${ENTRY_KINDS[kind].title}s`;

export const countOf = (entries: Entry[]): number =>
  entries.reduce((sum, entry) => sum + entry.weight, 0);

export const overlaps = (a: Range, b: Range): boolean => a.start <= b.end && a.end >= b.start;

export const laneOf = ({ lanes }: Profile, { pid, tid }: Entry): Lane | undefined =>
  lanes.find(({ thread }) => thread.pid === pid && thread.tid === tid);
