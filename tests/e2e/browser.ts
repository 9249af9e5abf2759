// Opens reports in the Chromium on PATH, at a laptop's size.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

export const launchBrowser = () =>
  chromium.launch({
    executablePath: execSync("command -v chromium", { encoding: "utf8" }).trim(),
    args: ["--disable-gpu"],
  });

export const LAPTOP = { width: 1366, height: 768 };

/** The test fails if the page throws, breaks its policy, opens a dialog or makes a request. */
export async function openReport(t, browser, path, { fragment = "", ...options } = {}) {
  const permissions = ["clipboard-read", "clipboard-write"];
  const page = await browser.newPage({ viewport: LAPTOP, permissions, ...options });
  const url = pathToFileURL(path).href;
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
  t.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  page.setDefaultTimeout(20_000);
  await page.goto(url + fragment);
  await page.getByRole("status").waitFor();
  return page;
}

/** Waits until the line under the views, which says what is counted, matches. */
export async function expectCounted(page, pattern) {
  const status = page.getByRole("status");
  await status
    .filter({ hasText: pattern })
    .waitFor()
    .catch(async () => assert.match(await status.innerText(), pattern));
}

/** Checks that something can be seen without scrolling. */
export async function expectOnScreen(locator) {
  const share = await locator.first().evaluate(
    (element) =>
      new Promise((resolve) => {
        new IntersectionObserver(([entry]) => resolve(entry.intersectionRatio)).observe(element);
      }),
  );
  assert.ok(share > 0.9, `${locator} is not on screen`);
}

/** The rows in sight of the table that is showing, as arrays of their cells' text. */
export async function tableRows(page) {
  const rows = page.locator(".table .scroller [role=row]");
  await rows.first().waitFor();
  return rows.evaluateAll((all) =>
    all.map((row) => [...row.children].map((cell) => cell.textContent.replace(/[▾▸]/, ""))),
  );
}

export async function copied(page, button) {
  await button.click();
  return page.evaluate(() => navigator.clipboard.readText());
}

export const button = (page, name) => page.getByRole("button", { name });
export const tab = (page, name) => page.getByRole("tab", { name }).click();
export const details = (page) => page.getByRole("complementary");
export const region = (page, name) => page.getByRole("region", { name });
export const lane = (page, name) => page.locator(".lane", { hasText: name }).first();

/** A point at a share of an element's width, and so many pixels down. */
export async function pointIn(locator, share, down = 9) {
  const { x, y, width } = await locator.boundingBox();
  return [x + share * width, y + down];
}
