// A track is one row of the timeline. To add a kind, write a function that returns its tracks and
// name it in `processTracks`.
import type { Range, Series } from "../model/data.ts";
import { firstWhere, type Profile } from "../model/profile.ts";
import { counted, formatBytes, formatDuration, formatNumber, formatPercent } from "../ui/format.ts";
import type { Report } from "../ui/report.ts";

export interface Plot {
  pen: CanvasRenderingContext2D;
  width: number;
  height: number;
  /** The pixel for a time. */
  x(time: number): number;
  report: Report;
}

export interface Track {
  label: string;
  /** A figure beside the label. */
  summary(range: Range): string;
  draw(plot: Plot): void;
  /** A tooltip's lines for the pixel that covers this range. */
  describe(pixel: Range): string[];
}

interface Unit {
  label: string;
  format: (value: number) => string;
  /** The scale reaches at least this far. */
  least: number;
}

const UNITS = new Map<string, Unit>([
  ["cpu", { label: "CPU", format: (value) => `${Math.round(value)}%`, least: 100 }],
  ["rss", { label: "Memory", format: formatBytes, least: 0 }],
]);

const largest = (values: number[]): number => values.reduce((a, b) => Math.max(a, b), 0);

/** Each value holds from the one before it up to its own time. */
function counterTrack({ name, times, values }: Series): Track {
  const { label, format, least } = UNITS.get(name) ?? {
    label: name,
    format: formatNumber,
    least: 0,
  };
  const top = Math.max(largest(values), least) || 1;
  const period = (times[1] ?? Infinity) - times[0];
  const begins = times[0] < 2 * period ? 0 : times[0] - period;
  const indexAt = (time: number): number => firstWhere(times.length, (i) => times[i] >= time);
  const valuesIn = ({ start, end }: Range): number[] =>
    end < begins ? [] : values.slice(indexAt(start), indexAt(end) + 1);
  return {
    label,
    summary(range) {
      const found = valuesIn(range);
      return found.length ? `peak ${format(largest(found))}` : "";
    },
    draw({ pen, width, height, x, report }) {
      const last = Math.min(indexAt(report.view.end), times.length - 1);
      pen.fillStyle = report.palette.counter;
      let left = Math.max(Math.round(x(begins)), 0);
      for (let i = indexAt(report.view.start), peak = 0; i <= last; i++) {
        const right = Math.min(Math.round(x(times[i])), width);
        peak = Math.max(peak, values[i]);
        if (right <= left) continue;
        const y = Math.round((height - 4) * (1 - peak / top)) + 2;
        pen.globalAlpha = 0.25;
        pen.fillRect(left, y, right - left, height - 1 - y);
        pen.globalAlpha = 1;
        pen.fillRect(left, y, right - left, 1);
        left = right;
        peak = 0;
      }
    },
    describe(pixel) {
      const found = valuesIn(pixel);
      if (!found.length) return [];
      return [
        `${label}: ${format(largest(found))}`,
        ...(name === "cpu" ? ["100% is one core"] : []),
      ];
    },
  };
}

function pauseTrack({ times, values: lengths }: Series): Track {
  const within = ({ start, end }: Range): number[] => {
    const first = firstWhere(times.length, (i) => times[i] + lengths[i] >= start);
    const past = firstWhere(times.length, (i) => times[i] > end);
    return Array.from({ length: past - first }, (_, i) => first + i);
  };
  const pausedTime = (range: Range): number =>
    within(range).reduce(
      (sum, i) =>
        sum + Math.min(times[i] + lengths[i], range.end) - Math.max(times[i], range.start),
      0,
    );
  return {
    label: "GC pauses",
    summary: (range) => `${formatPercent(pausedTime(range), range.end - range.start)} paused`,
    draw({ pen, width, height, x, report }) {
      // Pauses far shorter than a pixel must not look like a solid one: height is the share paused.
      const step = (report.view.end - report.view.start) / width;
      pen.fillStyle = report.palette.gc;
      for (let column = 0; column < width; column++) {
        const start = report.view.start + column * step;
        const share = pausedTime({ start, end: start + step }) / step;
        const size = share > 0 ? Math.max(Math.min(share, 1) * (height - 4), 3) : 0;
        pen.fillRect(Math.round(x(start)), height - 2 - size, 1, size);
      }
    },
    describe({ start, end }) {
      const reach = 2 * (end - start);
      const found = within({ start: start - reach, end: end + reach }).map((i) => lengths[i]);
      if (!found.length) return [];
      const longest = formatDuration(largest(found));
      return found.length > 1
        ? [counted(found.length, "GC pause"), `The longest took ${longest}`]
        : [`GC pause of ${longest}`];
    },
  };
}

export function processTracks({ capture }: Profile): Track[] {
  const kinds: [Series[], (series: Series) => Track][] = [
    [capture.counters, counterTrack],
    [capture.gcPauses, pauseTrack],
  ];
  return kinds.flatMap(([all, create]) =>
    all.map((series) => {
      const track = create(series);
      if (capture.processes.length > 1) track.label += ` ${series.pid}`;
      return track;
    }),
  );
}
