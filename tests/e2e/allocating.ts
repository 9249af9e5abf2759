// Starts tests/targets/Allocator.
import { published, startTarget } from "./harness.ts";

/** `runtime` is one of BUILDS. `call` sends a line, and gives the answer. */
export async function startAllocator(t, runtime, env = {}) {
  const root = { DOTNET_ROOT_X64: published(`runtimes/${runtime}`) };
  const target = await startTarget(t, [published("allocator/Allocator")], {
    env: { ...root, ...env },
  });
  return { ...target, call: async (line) => JSON.parse(await target.ask(line)) };
}
