// Runs tests/targets/Desk, a web service with small endpoints.
import { Agent, type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import { ON_11 } from "./flowing.ts";
import { published, startTarget } from "./harness.ts";

export const deskCommand = (runtime) =>
  runtime === 11 ? [...ON_11, published("desk-10/Desk")] : [published(`desk-${runtime}/Desk`)];

/** Its `send` keeps connections open, and gives the answer's text. */
export function deskClient(t, ready) {
  const [, url, http2Url] = ready.split(" ");
  const agent = new Agent({ keepAlive: true });
  t.after(() => agent.destroy());
  const send = async (path, method = "GET", body = undefined) => {
    const headers = { "Content-Type": "application/json" };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const sent = request(url + path, { method, headers, agent }, resolve);
      sent.on("error", reject).end(JSON.stringify(body));
    });
    return text(response);
  };
  return { http2Url, send };
}

export async function startDesk(t, runtime, options = {}) {
  const target = await startTarget(t, deskCommand(runtime), options);
  return { ...target, ...deskClient(t, target.ready) };
}
