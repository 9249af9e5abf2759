// The whole capture's requests, summed by route. A row leads to its requests, the longest first.
import type { VNode } from "preact";
import type { Route } from "../model/data.ts";
import { REQUEST } from "../model/entries.ts";
import { viewOfEntry } from "../model/view.ts";
import { formatDuration, grouped } from "../ui/format.ts";
import { useReport } from "../ui/report.ts";
import { Scroller } from "../ui/scroller.tsx";
import { ROW_HEIGHT } from "./table.tsx";

const HEADINGS = ["Count", "Errors", "Median", "99th perc.", "Maximum"];

export function RouteTable(): VNode {
  const { profile, view, update } = useReport();
  const { routes } = profile;
  const open = (route: number): void => {
    const requests = profile.entriesOfKind[REQUEST].filter((request) => request.route === route);
    const [longest] = requests.sort((a, b) => b.end - b.start - (a.end - a.start));
    const table = { route, entryKind: REQUEST, entryText: "", longestFirst: true };
    update({ ...(longest && viewOfEntry(profile, view, longest)), ...table, tab: "events" });
  };
  const renderRow = (route: Route, index: number): VNode => (
    <div key={index} role="row" onClick={() => open(index)}>
      <div role="gridcell" class="when">
        {grouped(route.count)}
      </div>
      <div role="gridcell" class={`when ${route.errors ? "failed" : ""}`}>
        {grouped(route.errors)}
      </div>
      {[route.median, route.p99, route.max].map((time) => (
        <div role="gridcell" class="when">
          {formatDuration(time)}
        </div>
      ))}
      <div role="gridcell" class="by-name">
        <button class="link">{route.name}</button>
        {route.isStream && <small>&nbsp;(streams)</small>}
      </div>
    </div>
  );
  return (
    <div class="table" role="grid" aria-label="Routes" aria-rowcount={routes.length}>
      <div role="row" class="pinned">
        {HEADINGS.map((heading) => (
          <div role="columnheader" class="when">
            {heading}
          </div>
        ))}
        <div role="columnheader" class="by-name">
          Route, in the whole capture
        </div>
      </div>
      <Scroller rowCount={routes.length} rowHeight={ROW_HEIGHT} reveal={-1}>
        {({ first, end }) =>
          routes.slice(first, end).map((route, i) => renderRow(route, first + i))
        }
      </Scroller>
    </div>
  );
}
