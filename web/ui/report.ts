// What every component can reach.
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Profile } from "../model/profile.ts";
import type { Filter, Selection } from "../model/selection.ts";
import { NONE, type View } from "../model/view.ts";
import { formatDuration } from "./format.ts";
import type { Palette } from "./theme.ts";

export interface Report {
  profile: Profile;
  view: View;
  update(change: Partial<View> | ((view: View) => Partial<View>)): void;
  filter: Filter;
  selection: Selection;
  palette: Palette;
  /** The method that stands out in every view: the chosen one, the finding's, or NONE. */
  marked: number;
}

export const ReportContext = createContext<Report | null>(null);

export const useReport = (): Report => useContext(ReportContext) as Report;

export const choosingMethod = (method: number): Partial<View> => ({ method, sampleLane: NONE });

/** The thread time that so many samples stand for. */
export const timeOf = ({ profile }: Report, samples: number): string =>
  formatDuration(samples * profile.capture.interval);
