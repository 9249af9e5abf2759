// What the page shows of a capture that `flow` wrote: its calls as trees, and their totals.
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { buildCallTree, type CallNode, listCalls, THREW, UNFINISHED } from "../model/calls.ts";
import type { CallTotal } from "../model/data.ts";
import { onKeys } from "../ui/controls.tsx";
import { counted, formatDuration, formatTime, grouped } from "../ui/format.ts";
import { useReport } from "../ui/report.ts";
import { Scroller } from "../ui/scroller.tsx";
import { ROW_HEIGHT, rowKeys } from "./table.tsx";

const INDENT = 14;
const DEEPEST_INDENT = 40;

const Cell = ({ children }: { children: string }): VNode => (
  <div role="gridcell" class="when">
    {children}
  </div>
);

const Headings = ({ titles, last }: { titles: string[]; last: string }): VNode => (
  <div role="row" class="pinned">
    {titles.map((title) => (
      <div role="columnheader" class="when">
        {title}
      </div>
    ))}
    <div role="columnheader" class="what">
      {last}
    </div>
  </div>
);

function CallRows({ search }: { search: string }): VNode {
  const { profile } = useReport();
  const roots = useMemo(() => buildCallTree(profile), [profile]);
  const [closed, setClosed] = useState(new Set<CallNode>());
  const [picked, setPicked] = useState<CallNode | null>(null);
  const nameOf = ({ call }: CallNode): string => {
    if (!call) return "";
    const gap = call.followsGap ? "(under a dropped call) " : "";
    return `${gap}${call.isAsync ? "async " : ""}${profile.callTotals[call.method].name}`;
  };
  const rows = useMemo(() => {
    const matches = (node: CallNode): boolean =>
      (nameOf(node) + node.text).toLowerCase().includes(search);
    return listCalls(roots, closed, search ? matches : null);
  }, [roots, closed, search]);
  if (!rows.length) return <p class="empty">No call matches.</p>;

  const cursor = rows.findIndex(({ node }) => node === picked);
  const pick = (index: number): void =>
    setPicked(rows[Math.min(Math.max(index, 0), rows.length - 1)].node);
  const setOpen = (node: CallNode | null, open: boolean): void => {
    const others = [...closed].filter((other) => other !== node);
    setClosed(new Set(node && !open ? [...others, node] : others));
  };
  const keys = onKeys({
    ...rowKeys(cursor, rows.length, pick),
    ArrowRight: () => setOpen(picked, true),
    ArrowLeft: () => setOpen(picked, false),
  });
  const renderRow = (index: number): VNode => {
    const { node, depth } = rows[index];
    const { call, text, children } = node;
    const open = children.length ? !closed.has(node) || !!search : undefined;
    return (
      <div
        role="row"
        class={index === cursor ? "marked" : ""}
        aria-selected={index === cursor}
        aria-expanded={open}
        aria-level={depth + 1}
        onClick={() => pick(index)}
      >
        <Cell>{call ? formatTime(call.start, 1) : ""}</Cell>
        <Cell>
          {call ? `${call.outcome === UNFINISHED ? "> " : ""}${formatDuration(call.duration)}` : ""}
        </Cell>
        <div
          role="gridcell"
          class={`what ${call?.outcome === THREW ? "failed" : ""}`}
          style={{ paddingLeft: `${8 + Math.min(depth, DEEPEST_INDENT) * INDENT}px` }}
        >
          <span class="twisty" onClick={() => setOpen(node, !open)}>
            {open !== undefined && (open ? "▾" : "▸")}
          </span>
          <b>{nameOf(node)}</b>
          {text.slice(0, 400)}
        </div>
      </div>
    );
  };
  return (
    <div
      class="table calls"
      role="treegrid"
      aria-label="Calls"
      aria-rowcount={rows.length}
      tabIndex={0}
      onKeyDown={keys}
    >
      <Headings titles={["Time", "Duration"]} last="Call" />
      <Scroller rowCount={rows.length} rowHeight={ROW_HEIGHT} reveal={cursor}>
        {({ first, end }) => Array.from({ length: end - first }, (_, i) => renderRow(first + i))}
      </Scroller>
      {picked && <p class="whole-call">{nameOf(picked) + picked.text}</p>}
    </div>
  );
}

function TotalRows({ search }: { search: string }): VNode {
  const { callTotals } = useReport().profile;
  const rows = callTotals
    .filter(({ calls, name }) => calls && name.toLowerCase().includes(search))
    .sort((a, b) => b.self - a.self);
  const renderRow = (row: CallTotal): VNode => (
    <div role="row">
      <Cell>{grouped(row.calls)}</Cell>
      <Cell>{row.thrown ? grouped(row.thrown) : ""}</Cell>
      <Cell>{formatDuration(row.total)}</Cell>
      <Cell>{formatDuration(row.self)}</Cell>
      <div role="gridcell" class="what">
        <b>{row.name}</b>
        {row.signature} in {row.module}
      </div>
    </div>
  );
  return (
    <div class="table" role="grid" aria-label="Methods" aria-rowcount={rows.length} tabIndex={0}>
      <Headings titles={["Calls", "Threw", "Total", "Self"]} last="Method" />
      <Scroller rowCount={rows.length} rowHeight={ROW_HEIGHT} reveal={-1}>
        {({ first, end }) => rows.slice(first, end).map(renderRow)}
      </Scroller>
    </div>
  );
}

export function Calls(): VNode {
  const { profile, view, update } = useReport();
  const all = profile.callTotals.reduce((sum, { calls }) => sum + calls, 0);
  const showsTotals = view.tab === "methods";
  const search = view.text.toLowerCase();
  return (
    <section class="views">
      <div class="tabs">
        <div role="tablist">
          <button role="tab" aria-selected={!showsTotals} onClick={() => update({ tab: "tree" })}>
            Calls
          </button>
          <button role="tab" aria-selected={showsTotals} onClick={() => update({ tab: "methods" })}>
            Methods
          </button>
        </div>
        <input
          type="search"
          id="search"
          aria-label="Search calls"
          placeholder="Search names and values ( / )"
          value={view.text}
          onInput={(event) => update({ text: event.currentTarget.value })}
        />
      </div>
      <div role="tabpanel">
        {showsTotals ? <TotalRows search={search} /> : <CallRows search={search} />}
      </div>
      <footer>
        <span role="status">
          {counted(all, "call")}
          {all > profile.calls.length &&
            `; the tree has the first ${grouped(profile.calls.length)}, and a jsonl export has them all`}
        </span>
      </footer>
    </section>
  );
}
