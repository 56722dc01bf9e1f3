import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { address, follow, leave, press, texts, visit, type Page } from "./visit.ts";

async function carryOut(page: Page, button: string, outcome: string): Promise<void> {
  await page.getByRole("button", { name: button, exact: true }).click();
  await page.getByRole("heading", { name: outcome, exact: true }).waitFor();
}

await visit(async (page) => {
  // One file, from its preview.
  writeFileSync("notes/unsaved", "new");
  await page.goto(`${address}files?in=notes&v=v1&path=SOUL.md`);
  await follow(page, "Restore…");
  assert.deepEqual(await texts(page, ".list tr"), ["change SOUL.md"]);
  assert.match(readFileSync("notes/SOUL.md", "utf8"), /curt/);
  await carryOut(page, "Restore", "Restored");
  assert.match(readFileSync("notes/SOUL.md", "utf8"), /kind/);
  await page.reload();
  await follow(page, "Undo…");
  await carryOut(page, "Undo", "Undone");
  assert.match(readFileSync("notes/SOUL.md", "utf8"), /curt/);

  // A whole snapshot. What would be lost comes first, and can be kept.
  await follow(page, "To the timeline");
  await follow(page, "Restore…");
  assert.deepEqual(await texts(page, ".list tr"), ["remove unsaved", "change SOUL.md", "add video/", "add video/large"]);
  await page.getByText("Other ways").click();
  await page.getByLabel("Keep the files").check();
  await press(page, "Show that plan");
  await carryOut(page, "Restore", "Restored");
  assert(existsSync("notes/unsaved") && existsSync("notes/video/large"));

  // Into another folder.
  await page.goto(`${address}plan?in=notes&v=v2`);
  await page.getByText("Other ways").click();
  await page.getByLabel("another folder").fill(`${process.cwd()}/copy`);
  await press(page, "Show that plan");
  assert(!existsSync("copy"));
  await carryOut(page, "Restore", "Restored");
  assert.match(readFileSync("copy/SOUL.md", "utf8"), /curt/);

  // An agent's step.
  await follow(page, "snapkeep");
  await follow(page, "app");
  assert.deepEqual(await texts(page, ".timeline li:last-child .what"), ["Tidy up claude-code rm -r src then 1 removed"]);
  await follow(page, "1 removed");
  assert.deepEqual(await texts(page, ".diff .removed"), ["1 fn main() {}"]);
  await leave(page, () => page.goBack());
  await follow(page, "Rewind…");
  await carryOut(page, "Rewind", "Rewound");
  assert.equal(readFileSync("app/src/main.rs", "utf8"), "fn main() {}\n");
  await follow(page, "To the timeline");
  await follow(page, "Undo…");
  await carryOut(page, "Undo", "Undone");
  assert(!existsSync("app/src"));
});
