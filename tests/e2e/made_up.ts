import { join } from "node:path";
import { scratch, succeed, tool } from "./harness.ts";

/** The path of a capture, alone in a folder, from a recipe of tests/tools/made_up_capture.c. */
export async function madeUp(t, ...recipe) {
  const file = join(scratch(t), "app.lens");
  await succeed([tool("made_up_capture"), file, ...recipe]);
  return file;
}
