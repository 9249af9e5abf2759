// Rows of boxes, callers above callees: what the flame graph and the flame chart both are.
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { rankOf } from "../model/profile.ts";
import { Canvas, type Draw, drawLabel, shareAcross } from "../ui/canvas.tsx";
import { CODE_KINDS, onKeys } from "../ui/controls.tsx";
import { shortName } from "../ui/format.ts";
import { choosingMethod, type Report, useReport } from "../ui/report.ts";
import { Scroller, type Sight } from "../ui/scroller.tsx";
import { inkOn, mix } from "../ui/theme.ts";
import { hideTooltip, showTooltip } from "../ui/tooltip.ts";

const ROW_HEIGHT = 18;
const ROWS_PAST_TRUNK = 9;
const NARROWEST_LABEL = 26;

/** A node of the call tree. `left` and `right` are shares of the width. */
export interface Box {
  node: number;
  left: number;
  right: number;
}

interface Props {
  label: string;
  /** By depth, each from left to right. */
  rows: Box[][];
  /** The colour of a box that the search does not dim. */
  fill: (box: Box) => string;
  /** What follows the name, where there is room. */
  figure?: (box: Box) => string;
  describe: (box: Box) => string[];
  zoomTo: (box: Box) => void;
}

export function codeColour({ profile, selection, palette }: Report, { node }: Box): string {
  return palette[CODE_KINDS[node ? rankOf(profile.methods[selection.tree.method[node]]) : 0]];
}

/** The row to have in sight at first: a thread's start is the same everywhere, and says nothing. */
function tellingRow({ profile, selection, marked }: Report, rows: Box[][]): number {
  const lastWith = (wanted: (method: number) => boolean, width: number): number =>
    rows.findLastIndex((row) =>
      row.some((box) => box.right - box.left >= width && wanted(selection.tree.method[box.node])),
    );
  const markedRow = lastWith((method) => method === marked, 0.02);
  if (markedRow >= 0) return markedRow;
  const ownRow = lastWith((method) => profile.methods[method].application, 0.2);
  const trunkEnd = lastWith(() => true, 0.9);
  return ownRow < 0 ? trunkEnd : Math.min(ownRow, trunkEnd + ROWS_PAST_TRUNK);
}

export function Boxes({ label, rows, fill, figure, describe, zoomTo }: Props): VNode {
  const report = useReport();
  const { profile, selection, filter, palette, marked, update } = report;
  const { tree } = selection;
  const [picked, setPicked] = useState<{ box: Box; rows: Box[][] } | null>(null);
  const cursor =
    picked?.rows === rows && tree.method[picked.box.node] === marked ? picked.box : null;
  const telling = useMemo(() => tellingRow(report, rows), [rows, marked]);

  const drawBox = (pen: CanvasRenderingContext2D, box: Box, width: number, y: number): void => {
    const method = tree.method[box.node];
    const left = box.left * width;
    const size = (box.right - box.left) * width;
    const dimmed = filter.matches && !filter.matches[method];
    const colour = dimmed ? mix(fill(box), palette.page, 0.65) : fill(box);
    pen.fillStyle = colour;
    pen.fillRect(left, y, size > 3 ? size - 1 : size, ROW_HEIGHT - 1);
    if (box.node && method === marked) {
      pen.strokeStyle = box === cursor ? palette.accent : palette.ink;
      pen.lineWidth = 2;
      pen.strokeRect(left + 1, y + 1, Math.max(size - 3, 0.1), ROW_HEIGHT - 3);
    }
    if (size < NARROWEST_LABEL) return;
    const whole = box.node ? profile.methods[method].name : "All";
    const short = box.node ? shortName(profile.methods[method]) : whole;
    const tail = figure ? `  ${figure(box)}` : "";
    pen.fillStyle = dimmed ? palette.muted : inkOn(colour);
    drawLabel(pen, [whole + tail, short + tail, short], left + 5, y + ROW_HEIGHT / 2, size - 9);
  };
  const draw =
    ({ first, end }: Sight): Draw =>
    (pen, width) => {
      for (let row = first; row < end; row++) {
        for (const box of rows[row]) drawBox(pen, box, width, (row - first) * ROW_HEIGHT);
      }
    };

  const boxAt = (event: MouseEvent, { first }: Sight): Box | undefined => {
    const share = shareAcross(event);
    const row = rows[first + Math.floor(event.offsetY / ROW_HEIGHT)];
    return row?.find((box) => box.left <= share && share < box.right);
  };
  const pick = (box: Box | undefined): void => {
    if (!box?.node) return;
    setPicked({ box, rows });
    update(choosingMethod(tree.method[box.node]));
  };
  const hover = (event: MouseEvent, sight: Sight): void => {
    const box = boxAt(event, sight);
    const name = box?.node ? profile.methods[tree.method[box.node]].name : "All";
    showTooltip(
      event,
      box ? [name, ...describe(box), "Click for details, double-click to zoom"] : [],
    );
  };
  const move = (down: number, across: number) => (): void => {
    if (!cursor) return pick(rows[Math.max(telling, 1)]?.[0]);
    const row = rows[tree.depth[cursor.node] + down] ?? [];
    const overlaps = (box: Box): boolean =>
      Math.min(box.right, cursor.right) - Math.max(box.left, cursor.left) > 1e-9;
    pick(across ? row[row.indexOf(cursor) + across] : row.find(overlaps));
  };
  const keys = onKeys({
    ArrowUp: move(-1, 0),
    ArrowDown: move(1, 0),
    ArrowLeft: move(0, -1),
    ArrowRight: move(0, 1),
    Enter: () => cursor && zoomTo(cursor),
  });

  return (
    <div class="boxes" role="img" aria-label={label} tabIndex={0} onKeyDown={keys}>
      <Scroller
        rowCount={rows.length}
        rowHeight={ROW_HEIGHT}
        reveal={cursor ? tree.depth[cursor.node] : telling}
      >
        {(sight) => (
          <div
            class="plot"
            style={{ height: `${(sight.end - sight.first) * ROW_HEIGHT}px` }}
            onClick={(event) => pick(boxAt(event, sight))}
            onDblClick={(event) => {
              const box = boxAt(event, sight);
              if (box) zoomTo(box);
            }}
            onMouseMove={(event) => hover(event, sight)}
            onMouseLeave={hideTooltip}
          >
            <Canvas draw={draw(sight)} />
          </div>
        )}
      </Scroller>
    </div>
  );
}
