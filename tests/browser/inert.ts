// Follows every link to one page of each kind for each path, and finds what was planted only as text.

import assert from "node:assert/strict";
import { address, visit } from "./visit.ts";

await visit(async (page) => {
  const waiting = [address, `${address}search?q=planted`, `${address}search?q=planted&kind=name`];
  const seen = new Set<string>();
  const showingIt = new Set<string>();
  for (const next of waiting) {
    const url = new URL(next);
    const name = url.pathname.split("/")[2];
    const kind = [name, ...["in", "path", "file", "view", "kind"].map((one) => url.searchParams.get(one))].join();
    if (name === "download" || seen.has(kind)) {
      continue;
    }
    seen.add(kind);
    const answer = await page.goto(next);
    assert.equal(answer?.status() ?? 200, 200, next);
    assert.equal(await page.locator("#planted, [onerror], [onload], body script").count(), 0, next);
    if ((await page.locator("body").innerText()).includes("<b id=planted>")) {
      showingIt.add(name);
    }
    waiting.push(...(await page.locator("a[href]:not(svg a)").evaluateAll((all: HTMLAnchorElement[]) => all.map((a) => a.href))));
  }
  assert.deepEqual([...showingIt].sort(), ["", "compare", "files", "plan", "search", "space", "timeline"]);

  // Even when it is opened by itself, a page that is named like an image is none.
  await page.goto(`${address}image?in=work&path=disguised.png`);
  assert.equal(await page.evaluate(() => document.contentType), "image/png");
});
