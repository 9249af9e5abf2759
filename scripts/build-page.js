// Bundles web/ into one page, and writes it, deflated, as a C file for src/report/html.c.
// Usage: node scripts/build-page.js OUTPUT.c
import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { argv } from "node:process";
import { deflateSync } from "node:zlib";
import { buildSync } from "esbuild";

const bundle = (entry) =>
  buildSync({
    entryPoints: [entry],
    bundle: true,
    minify: true,
    write: false,
    format: "esm",
    target: ["chrome103", "firefox113", "safari16.4"], // the first with DecompressionStream
  }).outputFiles[0].text;

const hashOf = (text) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

const script = bundle("web/main.tsx");
const style = bundle("web/style.css");
const policy = `default-src 'none'; script-src ${hashOf(script)}; style-src ${hashOf(style)}; base-uri 'none'; form-action 'none'`;

const page = Buffer.from(`<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>clrlens report</title>
<style>${style}</style>
</head><body>
<div id="app"><p class="empty">Opening the report. It needs JavaScript: if this stays, save the file and open it in a browser.</p></div>
<script type="module">${script}</script>
<script type="application/octet-stream" id="data">`);

const packed = deflateSync(page, { level: 9 });
writeFileSync(
  argv[2],
  `#include <stddef.h>
#include <stdint.h>
const uint8_t packed_page[] = {${packed.join(",")}};
const size_t packed_page_size = ${packed.length}, page_size = ${page.length};
`,
);
