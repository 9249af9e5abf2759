import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { type Report, useReport } from "../ui/report.ts";
import { type Row, Table } from "./table.tsx";

function listMethods({ profile: { methods }, selection, view }: Report): Row[] {
  const { self, total } = selection.methods();
  const before = selection.baseline?.methods();
  const rows: Row[] = [];
  for (let method = 0; method < methods.length; method++) {
    if (!total[method] && !before?.total[method]) continue;
    const change = self[method] - (before?.self[method] ?? 0);
    rows.push({ key: method, method, self: self[method], total: total[method], change, depth: 0 });
  }
  const { sort } = view;
  const { compare } = new Intl.Collator("en");
  rows.sort((a, b) =>
    sort === "name" || sort === "module"
      ? compare(methods[a.method][sort], methods[b.method][sort])
      : b[sort] - a[sort] || b.total - a.total,
  );
  return view.reversed ? rows.reverse() : rows;
}

export function MethodTable(): VNode {
  const report = useReport();
  const { selection, view, marked } = report;
  const rows = useMemo(() => listMethods(report), [selection, view.sort, view.reversed]);
  const reveal = useMemo(() => rows.findIndex((row) => row.method === marked), [marked]);
  return <Table label="Methods" rows={rows} changeOf="self" reveal={reveal} />;
}
