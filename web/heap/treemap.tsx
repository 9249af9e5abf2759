// The largest types, as rectangles whose areas are their sizes.
import type { VNode } from "preact";
import { type HeapType, sizeOf } from "../model/heap.ts";
import { formatBytes } from "../ui/format.ts";

const MOST_TILES = 60;
/** The shape that the layout assumes, in the units of its boxes. */
const WIDTH = 130;
const HEIGHT = 100;

interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

const total = (sizes: number[]): number => sizes.reduce((sum, size) => sum + size, 0);

/** Halves the sizes, which descend, and the box across its longer side, until each has its own. */
function layOut(sizes: number[], box: Box): Box[] {
  if (sizes.length < 2) return sizes.map(() => box);
  const whole = total(sizes);
  let cut = 1;
  while (cut < sizes.length - 1 && total(sizes.slice(0, cut + 1)) <= whole / 2) cut++;
  const share = total(sizes.slice(0, cut)) / whole;
  const { x, y, width, height } = box;
  const [first, second]: Box[] =
    width > height
      ? [
          { ...box, width: width * share },
          { ...box, x: x + width * share, width: width * (1 - share) },
        ]
      : [
          { ...box, height: height * share },
          { ...box, y: y + height * share, height: height * (1 - share) },
        ];
  return [...layOut(sizes.slice(0, cut), first), ...layOut(sizes.slice(cut), second)];
}

const withoutNamespaces = (name: string): string => name.replace(/(\w+\.)+/g, "");

interface Props {
  types: HeapType[];
  chosen?: string;
  choose: (name: string) => void;
}

export function Treemap({ types, chosen, choose }: Props): VNode {
  const sorted = types.filter((type) => sizeOf(type) > 0).sort((a, b) => sizeOf(b) - sizeOf(a));
  const tiles = sorted.slice(0, MOST_TILES).map((type) => ({ ...type, bytes: sizeOf(type) }));
  const rest = total(sorted.slice(MOST_TILES).map(sizeOf));
  if (rest) tiles.push({ name: "other types", count: 0, bytes: rest });
  const boxes = layOut(
    tiles.map(({ bytes }) => bytes),
    { x: 0, y: 0, width: WIDTH, height: HEIGHT },
  );
  return (
    <div class="treemap" role="img" aria-label="The types by size, which the table also lists">
      {tiles.map(({ name, bytes }, i) => (
        <div
          key={name}
          class={name === chosen ? "chosen" : ""}
          title={`${name}: ${formatBytes(bytes)}`}
          style={{
            left: `${(100 * boxes[i].x) / WIDTH}%`,
            top: `${(100 * boxes[i].y) / HEIGHT}%`,
            width: `${(100 * boxes[i].width) / WIDTH}%`,
            height: `${(100 * boxes[i].height) / HEIGHT}%`,
          }}
          onClick={() => i < MOST_TILES && choose(name)}
        >
          {boxes[i].width > 8 && boxes[i].height > 5 && (
            <span>
              {withoutNamespaces(name)} {formatBytes(bytes)}
            </span>
          )}
        </div>
      ))}
    </div>
  );
}
