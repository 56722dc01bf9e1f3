import assert from "node:assert/strict";
import { follow, leave, texts, visit } from "./visit.ts";

await visit(async (page) => {
  await follow(page, "work");
  await follow(page, "Next");
  assert.deepEqual(await texts(page, ".version"), ["v5", "v4", "v3", "v2", "v1"]);

  await follow(page, "v2");
  await follow(page, "Next");
  await follow(page, "file-399");
  await page.goBack();
  await page.reload();
  assert.deepEqual(await texts(page, ".pager .muted"), ["201–400 of 451"]);
  assert.equal(await page.getByLabel("Version", { exact: true }).inputValue(), "v2");
  await page.waitForFunction(() => scrollY > 0);

  await page.getByLabel("Filter by name").fill("LONG");
  await leave(page, () => page.keyboard.press("Enter"));
  assert.deepEqual(await texts(page, ".list tbody a"), ["long.txt"]);
  await follow(page, "long.txt");
  await follow(page, "Next");
  await follow(page, "Next");
  assert.deepEqual(await texts(page, ".pager .muted, .code tr:last-child"), ["2500 line 2500", "Lines 2,001–2,500"]);
});
