import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { formatPercent } from "../ui/format.ts";

const FIRST_ROWS = 6;
const MORE_ROWS = 30;

export interface Entry {
  name: ComponentChildren;
  figure: string;
  /** The bar's length, from 0 to 1. */
  share: number;
  choose?: () => void;
}

interface Props {
  title: string;
  /** Ranks the indexes of the positive values, from the largest down. */
  values: Float64Array;
  entry: (index: number) => Entry;
  /** Indexes for which this holds come before all others. */
  first?: (index: number) => boolean;
}

/** A short list with bars, or nothing if it would be empty. */
export function Ranking({ title, values, entry, first = () => false }: Props): VNode | null {
  const [limit, setLimit] = useState(FIRST_ROWS);
  const ranked = [];
  for (let i = 0; i < values.length; i++) if (values[i] > 0) ranked.push(i);
  if (!ranked.length) return null;
  ranked.sort((a, b) => +first(b) - +first(a) || values[b] - values[a]);
  return (
    <section class="ranking" aria-label={title}>
      <h3>{title}</h3>
      {ranked.slice(0, limit).map((index) => {
        const { name, figure, share, choose } = entry(index);
        return (
          <button
            style={{ "--share": formatPercent(share, 1) }}
            disabled={!choose}
            onClick={choose}
          >
            {name}
            <span class="figure">{figure}</span>
          </button>
        );
      })}
      {ranked.length > limit && (
        <button class="gap" onClick={() => setLimit(limit + MORE_ROWS)}>
          ⋯ {(ranked.length - limit).toLocaleString("en")} more
        </button>
      )}
    </section>
  );
}
