import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { About } from "./about.tsx";
import { closingDetails, Details } from "./details/details.tsx";
import { Findings, Header, isOfHeap, Notices, Toolbar, Triggers } from "./header.tsx";
import { HeapView } from "./heap/heap.tsx";
import type { Profile } from "./model/profile.ts";
import { createFilter, select } from "./model/selection.ts";
import { buildTree } from "./model/tree.ts";
import {
  fromFragment,
  NONE,
  panned,
  tabsOf,
  toFragment,
  type View,
  viewOfFinding,
  zoomed,
} from "./model/view.ts";
import { Timeline } from "./timeline/timeline.tsx";
import { onKeys } from "./ui/controls.tsx";
import { type Report, ReportContext } from "./ui/report.ts";
import { applyTheme, PALETTES } from "./ui/theme.ts";
import { Calls } from "./views/calls.tsx";
import { Views } from "./views/views.tsx";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

/** Browsers refuse more than a few changes of address a second. */
const ADDRESS_DELAY = 150;

function useView(profile: Profile): [View, Report["update"]] {
  const [view, setView] = useState(() => fromFragment(profile, location.hash));
  useLayoutEffect(() => {
    const redraw = (): void => setView((same) => ({ ...same }));
    addEventListener("hashchange", () => setView(fromFragment(profile, location.hash)));
    addEventListener("resize", redraw);
    prefersDark.addEventListener("change", redraw);
  }, [profile]);
  useEffect(() => {
    const fragment = toFragment(profile, view);
    if (fragment === location.hash.slice(1)) return;
    const timer = setTimeout(() => history.replaceState(null, "", `#${fragment}`), ADDRESS_DELAY);
    return () => clearTimeout(timer);
  }, [profile, view]);
  return [
    view,
    (change) =>
      setView((old) => ({ ...old, ...(typeof change === "function" ? change(old) : change) })),
  ];
}

function pageKeys(profile: Profile, update: Report["update"]): Record<string, () => void> {
  const zoom = (factor: number) => (): void => update((view) => zoomed(profile, view, factor));
  const pan = (share: number) => (): void => update((view) => panned(profile, view, share));
  const findings = profile.capture.findings.length;
  const { modes } = profile;
  return {
    ...Object.fromEntries(tabsOf(profile).map((tab, i) => [i + 1, () => update({ tab })])),
    "+": zoom(0.5),
    "=": zoom(0.5),
    w: zoom(0.5),
    "-": zoom(2),
    s: zoom(2),
    a: pan(-0.25),
    d: pan(0.25),
    0: () => update(profile.whole),
    c: () => update(({ mode }) => ({ mode: modes[(modes.indexOf(mode) + 1) % modes.length] })),
    f: () =>
      update((view) =>
        findings ? viewOfFinding(profile, view, (view.finding + 1) % findings) : view,
      ),
    "/": () => document.getElementById("search")?.focus(),
    Escape: () => update(closingDetails),
  };
}

export function App({ profile }: { profile: Profile }): VNode {
  const [view, update] = useView(profile);
  const tree = useMemo(() => buildTree(profile, view.fold), [profile, view.fold]);
  const filter = useMemo(
    () => createFilter(profile, view.text, view.hiddenStates),
    [profile, view.text, view.hiddenStates],
  );
  const selection = useMemo(
    () => select(profile, view, tree, filter),
    [tree, filter, view.start, view.end, view.threads, view.threadText, view.showIdle, view.mode],
  );
  const findingMethod = useMemo(() => {
    const name = profile.capture.findings[view.finding]?.method;
    return profile.methods.findIndex((method) => method.name === name);
  }, [profile, view.finding]);

  const theme = view.theme === "auto" ? (prefersDark.matches ? "dark" : "light") : view.theme;
  useLayoutEffect(() => applyTheme(theme), [theme]);
  const [showsHeap, setShowsHeap] = useState(isOfHeap(profile.capture));
  const hasBoth = profile.capture.heaps.length > 0 && !isOfHeap(profile.capture);
  const about = useRef<HTMLDialogElement>(null);
  const showAbout = (): void => about.current?.showModal();
  useLayoutEffect(
    () => addEventListener("keydown", onKeys({ ...pageKeys(profile, update), "?": showAbout })),
    [profile],
  );

  const marked = view.method === NONE ? findingMethod : view.method;
  const palette = PALETTES[theme];
  const hasCalls = profile.calls.length > 0;
  return (
    <ReportContext.Provider value={{ profile, view, update, filter, selection, palette, marked }}>
      <Header showAbout={showAbout}>
        {hasBoth && (
          <button onClick={() => setShowsHeap(!showsHeap)}>
            {showsHeap ? "Show the recording" : "Show the heap"}
          </button>
        )}
      </Header>
      <Notices />
      <Triggers />
      <Findings />
      {showsHeap ? (
        <main class="of-heap">
          <div class="work">
            <HeapView />
          </div>
        </main>
      ) : (
        <main>
          <div class="work">
            {hasCalls ? (
              <Calls />
            ) : (
              <>
                <Toolbar />
                <Timeline />
                <Views />
              </>
            )}
          </div>
          {!hasCalls && <Details />}
        </main>
      )}
      <About dialog={about} />
    </ReportContext.Provider>
  );
}
