import { render } from "preact";
import { readData } from "./data.ts";

const root = document.getElementById("app") as HTMLElement;
const { capture } = await readData(document.getElementById("data")?.textContent ?? "");
root.textContent = "";
render(
  <ul>
    {capture.findings.map((finding) => (
      <li>{finding.summary}</li>
    ))}
    {capture.threads.map((thread) => (
      <li>
        {thread.name} ({thread.tid}): {thread.cpuTime} ms on the CPU
      </li>
    ))}
  </ul>,
  root,
);
