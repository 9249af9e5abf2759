// Every colour, for canvases and, as CSS variables, for style.css. States follow Okabe and Ito's
// palette, and growth is orange against blue, so that nothing rests on telling red from green.

const LIGHT = {
  page: "#ffffff",
  panel: "#f6f7f9",
  line: "#dde1e7",
  ink: "#1b2028",
  muted: "#5c6675",
  accent: "#0b63c5",
  chosen: "#e3effd",
  alarm: "#b23c00",
  alarmPale: "#fff1e8",
  notice: "#fdf6dc",
  application: "#fbd27c",
  library: "#c4e5c8",
  framework: "#c5dcf0",
  native: "#e1e4e9",
  grew: "#f2925a",
  shrank: "#6cb0ec",
  counter: "#1f9a7c",
  running: "#0f72b5",
  runnable: "#8ccbf2",
  lock: "#c85200",
  gc: "#d792bb",
  task: "#eeb32f",
  stopped: "#30353d",
  waiting: "#d3d8df",
  idle: "#e3e6eb",
};

export type Palette = typeof LIGHT;

const DARK: Palette = {
  page: "#15181d",
  panel: "#1c2027",
  line: "#303743",
  ink: "#e5e9ef",
  muted: "#9aa5b4",
  accent: "#78b6ff",
  chosen: "#20354f",
  alarm: "#ffa26e",
  alarmPale: "#35231a",
  notice: "#332d17",
  application: "#dcb05a",
  library: "#355f45",
  framework: "#35536f",
  native: "#333944",
  grew: "#b5541c",
  shrank: "#2468a6",
  counter: "#3fbf9f",
  running: "#2377bd",
  runnable: "#9bd3f5",
  lock: "#f0853f",
  gc: "#d792bb",
  task: "#f0d264",
  stopped: "#e5e9ef",
  waiting: "#3f4754",
  idle: "#2c323c",
};

export const PALETTES = { light: LIGHT, dark: DARK };

export function applyTheme(theme: "light" | "dark"): void {
  const { style } = document.documentElement;
  style.colorScheme = theme;
  for (const [name, colour] of Object.entries(PALETTES[theme])) {
    style.setProperty(`--${name}`, colour);
  }
}

const channels = (colour: string): number[] =>
  [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));

/** `share` of `to`, and the rest of `from`. */
export function mix(from: string, to: string, share: number): string {
  const target = channels(to);
  const mixed = channels(from).map((value, i) => Math.round(value + (target[i] - value) * share));
  return `#${mixed.map((value) => value.toString(16).padStart(2, "0")).join("")}`;
}

/** The colour for text on this fill. */
export function inkOn(fill: string): string {
  const [red, green, blue] = channels(fill);
  return 0.3 * red + 0.59 * green + 0.11 * blue > 135 ? "#14181e" : "#ffffff";
}
