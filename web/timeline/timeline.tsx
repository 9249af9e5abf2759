import type { VNode } from "preact";
import { useMemo, useRef, useState } from "preact/hooks";
import type { Range } from "../model/data.ts";
import { TRIGGER } from "../model/entries.ts";
import { type Lane, runAt } from "../model/profile.ts";
import { listLanes } from "../model/selection.ts";
import { fitRange, NONE, panned, viewOfEntry, zoomed } from "../model/view.ts";
import { Canvas, type Draw, shareAcross } from "../ui/canvas.tsx";
import { onKeys } from "../ui/controls.tsx";
import { counted, formatDuration } from "../ui/format.ts";
import { type Report, useReport } from "../ui/report.ts";
import { Scroller } from "../ui/scroller.tsx";
import { hideTooltip, showTooltip } from "../ui/tooltip.ts";
import { laneTrack } from "./lane.ts";
import { Overview, Ruler } from "./ruler.tsx";
import { processTracks, type Track } from "./tracks.ts";

const LANE_HEIGHT = 20;
const TRACK_HEIGHT = 18;
const SHORTEST_DRAG = 4;

const timeAt = ({ view }: Report, share: number): number =>
  view.start + share * (view.end - view.start);

function pixelAt(report: Report, event: MouseEvent, plot: Element): Range {
  const share = shareAcross(event, plot);
  return { start: timeAt(report, share), end: timeAt(report, share + 1 / plot.clientWidth) };
}

/** Ctrl with the wheel, or a pinch, zooms; Shift with the wheel, or a sideways swipe, pans. */
export function steerWithWheel(
  { profile, update }: Report,
  event: WheelEvent,
  plot: Element,
): void {
  const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
  const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
  if (event.ctrlKey || event.metaKey) {
    const factor = 2 ** (Math.min(Math.max(event.deltaY * unit, -30), 30) / 60);
    const anchor = shareAcross(event, plot);
    update((view) => zoomed(profile, view, factor, anchor));
  } else if (sideways) {
    const share = ((event.deltaX || event.deltaY) * unit) / plot.clientWidth;
    update((view) => panned(profile, view, share));
  } else return;
  event.preventDefault();
}

/** `index` is a main track's place among them. */
function TrackPlot({ track, lane, index }: { track: Track; lane?: Lane; index?: number }): VNode {
  const report = useReport();
  const { profile, view, palette } = report;
  const draw: Draw = (pen, width, height) => {
    const x = (time: number): number => ((time - view.start) / (view.end - view.start)) * width;
    track.draw({ pen, width, height, x, report });
    const line = (time: number, colour: string, size: number): void => {
      pen.fillStyle = palette.page;
      pen.fillRect(Math.round(x(time)) - 2, 0, size + 2, height);
      pen.fillStyle = colour;
      pen.fillRect(Math.round(x(time)) - 1, 0, size, height);
    };
    for (const { start } of profile.entriesOfKind[TRIGGER]) line(start, palette.alarm, 2);
    if (view.sampleLane === lane?.id) line(view.sampleTime, palette.ink, 3);
  };
  const describe = (event: PointerEvent): void => {
    const pixel = pixelAt(report, event, event.currentTarget as Element);
    showTooltip(event, event.buttons ? [] : track.describe(pixel));
  };
  return (
    <div
      class="plot timed"
      data-lane={lane?.id}
      data-track={index}
      onPointerMove={describe}
      onPointerLeave={hideTooltip}
    >
      <Canvas draw={draw} />
    </div>
  );
}

function TrackRow({ track, index }: { track: Track; index?: number }): VNode {
  const { view } = useReport();
  return (
    <div class="row">
      <div class="label" title={track.label}>
        <span>{track.label}</span>
        <small>{track.summary(view)}</small>
      </div>
      <TrackPlot track={track} index={index} />
    </div>
  );
}

function Counters({ tracks }: { tracks: Track[] }): VNode {
  const { view, update } = useReport();
  return (
    <>
      <button
        class="link more"
        aria-expanded={view.showCounters}
        onClick={() => update({ showCounters: !view.showCounters })}
      >
        {view.showCounters ? "▾" : "▸"} {counted(tracks.length, "more counter")}
      </button>
      {view.showCounters && (
        <div
          class="tracks counters"
          style={{ height: `${Math.min(tracks.length, 6) * TRACK_HEIGHT}px` }}
        >
          <Scroller rowCount={tracks.length} rowHeight={TRACK_HEIGHT} reveal={-1}>
            {({ first, end }) =>
              tracks.slice(first, end).map((track) => <TrackRow track={track} />)
            }
          </Scroller>
        </div>
      )}
    </>
  );
}

function toggled(ids: number[], id: number): number[] {
  return ids.includes(id) ? ids.filter((other) => other !== id) : [...ids, id];
}

function LaneRow({ lane, listed }: { lane: Lane; listed: Lane[] }): VNode {
  const { profile, view, update } = useReport();
  const track = laneTrack(profile, lane);
  const chosen = view.threads.includes(lane.id);
  const choose = (event: MouseEvent): void => {
    let threads = chosen && view.threads.length === 1 ? [] : [lane.id];
    if (event.ctrlKey || event.metaKey) threads = toggled(view.threads, lane.id);
    if (event.shiftKey && view.threads.length) {
      const ends = [listed.indexOf(profile.lanes[view.threads[0]]), listed.indexOf(lane)];
      threads = listed.slice(Math.min(...ends), Math.max(...ends) + 1).map(({ id }) => id);
    }
    update({ threads, focus: 0, finding: NONE, entry: NONE, method: NONE, sampleLane: NONE });
  };
  const cpu = formatDuration(lane.thread.cpuTime);
  return (
    <div class={`row lane ${view.threads.length && !chosen ? "left-out" : ""}`}>
      <button
        class={`label ${lane.suspect ? "suspect" : ""}`}
        aria-pressed={chosen}
        title={`${lane.label}: ${cpu} of CPU time\nClick to count only this thread; Ctrl or Shift adds more`}
        onClick={choose}
      >
        <span>{track.label}</span>
        <small>{track.summary(view)}</small>
      </button>
      <TrackPlot track={track} lane={lane} />
    </div>
  );
}

/** The arrow keys move from sample to sample: sideways to the next other stack. */
function sampleKeys({ profile, view, update }: Report, listed: Lane[]): Record<string, () => void> {
  const row = listed.findIndex((lane) => lane.id === view.sampleLane);
  const moveTo = (lane: Lane | undefined, sampleTime: number): void => {
    if (!lane) return;
    const half = (view.end - view.start) / 2;
    const inView = sampleTime >= view.start && sampleTime < view.end;
    const range = fitRange(profile, { start: sampleTime - half, end: sampleTime + half });
    update({ sampleLane: lane.id, sampleTime, ...(inView ? {} : range) });
  };
  const step = (rows: number, runs: number) => (): void => {
    if (row < 0) return moveTo(listed[0], (view.start + view.end) / 2);
    if (rows) return moveTo(listed[row + rows], view.sampleTime);
    const { thread } = listed[row];
    const start = thread.runs.start[Math.max(runAt(profile, thread, view.sampleTime) + runs, 0)];
    if (start !== undefined) moveTo(listed[row], (start + 0.5) * profile.capture.interval);
  };
  return {
    ArrowUp: step(-1, 0),
    ArrowDown: step(1, 0),
    ArrowLeft: step(0, -1),
    ArrowRight: step(0, 1),
  };
}

/** Its own component, so that a drag does not redraw every track. */
function Band({ control }: { control: { current: (band: number[] | null) => void } }): VNode {
  const { view } = useReport();
  const [band, setBand] = useState<number[] | null>(null);
  control.current = setBand;
  const [from, to] = band ?? [0, 0];
  return (
    <div class="band-area">
      {band && (
        <div style={{ left: `${100 * from}%`, width: `${100 * (to - from)}%` }}>
          <span>{formatDuration((to - from) * (view.end - view.start))}</span>
        </div>
      )}
    </div>
  );
}

export function Timeline(): VNode {
  const report = useReport();
  const { profile, view, update } = report;
  const tracks = useMemo(() => processTracks(profile), [profile]);
  const listed = useMemo(
    () => listLanes(profile, view),
    [profile, view.threads, view.threadText, view.showIdle],
  );
  const ruler = useRef<HTMLDivElement>(null);
  const showBand = useRef<(band: number[] | null) => void>(() => {});

  /** A drag zooms in on its stretch; a click picks a sample or an event. */
  const press = (down: PointerEvent): void => {
    const plot = (down.target as Element).closest<HTMLElement>(".timed");
    if (!plot || down.button) return;
    const bandTo = (event: PointerEvent): number[] | null =>
      Math.abs(event.clientX - down.clientX) < SHORTEST_DRAG
        ? null
        : [down, event]
            .map((end) => shareAcross(end, ruler.current as Element))
            .sort((a, b) => a - b);
    const pressed = new AbortController();
    const finish = (up: PointerEvent): void => {
      pressed.abort();
      showBand.current(null);
      if (up.type === "pointercancel") return;
      const band = bandTo(up)?.map((share) => timeAt(report, share));
      if (band) update(fitRange(profile, { start: band[0], end: band[1] }));
      else if (plot.dataset.lane) {
        const sampleTime = +timeAt(report, shareAcross(down, plot)).toFixed(3);
        update({ sampleLane: +plot.dataset.lane, sampleTime });
      } else if (plot.dataset.track) {
        const entry = tracks.main[+plot.dataset.track].pick?.(pixelAt(report, down, plot));
        if (entry) update(viewOfEntry(profile, view, entry));
      }
    };
    addEventListener("pointermove", (event) => showBand.current(bandTo(event)), pressed);
    addEventListener("pointerup", finish, pressed);
    addEventListener("pointercancel", finish, pressed);
  };

  const inFocus = view.sampleLane === NONE ? view.threads[0] : view.sampleLane;
  return (
    <section
      class="timeline"
      aria-label="Timeline"
      tabIndex={0}
      onKeyDown={onKeys(sampleKeys(report, listed))}
      onPointerDown={press}
      onWheel={(event) => steerWithWheel(report, event, ruler.current as Element)}
    >
      <div class="pinned">
        <Overview />
        <div class="row ruler">
          <input
            type="search"
            aria-label="Filter threads"
            placeholder="Filter threads"
            value={view.threadText}
            onInput={(event) => update({ threadText: event.currentTarget.value, threads: [] })}
          />
          <div class="plot timed" ref={ruler}>
            <Ruler />
          </div>
        </div>
      </div>
      <div class="pinned tracks">
        {tracks.main.map((track, index) => (
          <TrackRow track={track} index={index} />
        ))}
      </div>
      {tracks.counters.length > 0 && <Counters tracks={tracks.counters} />}
      <div class="lanes" style={{ "--all": `${Math.max(listed.length, 2) * LANE_HEIGHT}px` }}>
        {listed.length ? (
          <Scroller
            rowCount={listed.length}
            rowHeight={LANE_HEIGHT}
            reveal={listed.findIndex((lane) => lane.id === inFocus)}
          >
            {({ first, end }) =>
              listed
                .slice(first, end)
                .map((lane) => <LaneRow key={lane.id} lane={lane} listed={listed} />)
            }
          </Scroller>
        ) : (
          <p class="empty">No thread matches.</p>
        )}
      </div>
      <Band control={showBand} />
    </section>
  );
}
