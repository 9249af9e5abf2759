// `flow` on a web service: handlers that generated code has inlined, and --request.
import assert from "node:assert/strict";
import { test } from "node:test";
import { startDesk } from "./desk.ts";
import { readFlow, startFlow, UNLIMITED } from "./flowing.ts";

const ENDPOINTS = ["static", "lambda", "filtered", "wrapped", "action", "async", "async-action"];

for (const runtime of [8, 10]) {
  test(`.NET ${runtime}: small handlers that have already served a request are traced`, async (t) => {
    const desk = await startDesk(t, runtime);
    const visitAll = async () => {
      for (const [id, name] of ENDPOINTS.entries())
        assert.equal(await desk.send(`/${name}/${id}?unused=x`), `${id + 1}`);
      assert.equal(await desk.send("/body", "POST", { id: 7 }), "8");
    };
    await visitAll();
    for (let run = 0; run < 2; run++) {
      const flow = await startFlow(t, [desk.pid, "--json", ...UNLIMITED]);
      await visitAll();
      const { calls, stderr } = readFlow(await flow.stop());
      const handlers = calls.filter(({ args }) => "id" in args || "basket" in args);
      assert.deepEqual(
        handlers.map(({ args, result }) => [args.id ?? args.basket.Id, args.unused, result]),
        [...ENDPOINTS, "body"].map((name, id) => [
          id,
          /async/.test(name) ? "x" : undefined,
          id + 1,
        ]),
      );
      assert.doesNotMatch(stderr, /could not|not traced/);
    }
    await visitAll();
  });
}
