// The manual's links and paths lead somewhere.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { ROOT } from "./harness.ts";

const DOCS = readdirSync(join(ROOT, "docs"))
  .filter((name) => name.endsWith(".md"))
  .map((name) => join("docs", name));
const PAGES = ["README.md", "CHANGELOG.md", ...DOCS];

/** A page without its blocks of code. */
const proseOf = (page) => readFileSync(join(ROOT, page), "utf8").replace(/^```.*?^```/gms, "");
const matchesIn = (page, pattern) => [...proseOf(page).matchAll(pattern)].map(([, text]) => text);

/** As GitHub makes them. */
const anchorsOf = (page) =>
  matchesIn(page, /^#+ (.*)/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

const linksOf = (page) =>
  matchesIn(page, /\]\((?!https:)([^)]*)\)/g).map((link) => {
    const [path, anchor] = link.split("#");
    return { page, file: path ? join(dirname(page), path) : page, anchor };
  });

const LINKS = PAGES.flatMap(linksOf);

test("every link leads to a file, and every anchor to a heading", () => {
  assert.ok(LINKS.length > 100);
  const resolves = ({ file, anchor }) =>
    existsSync(join(ROOT, file)) && (!anchor || anchorsOf(file).includes(anchor));
  const broken = LINKS.filter((link) => !resolves(link));
  assert.deepEqual(broken, []);
});

test("every source file or folder that a page names exists", () => {
  const path = /`((?:src|agent|common|include|tests|bench|scripts|web|examples)\/[\w./-]*)`/g;
  const named = PAGES.flatMap((page) => matchesIn(page, path));
  assert.ok(named.length > 20);
  const missing = named.filter((file) => !existsSync(join(ROOT, file)));
  assert.deepEqual(missing, []);
});

test("the README leads to every page", () => {
  const linked = linksOf("README.md").map(({ file }) => file);
  const hidden = DOCS.filter((page) => !linked.includes(page));
  assert.deepEqual(hidden, []);
});
