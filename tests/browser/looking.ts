import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, renameSync } from "node:fs";
import { address, follow, leave, press, texts, visit, type Page } from "./visit.ts";

async function download(page: Page): Promise<[string, string]> {
  const [file] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: "Download" }).click()]);
  return [file.suggestedFilename(), await file.path()];
}

await visit(async (page) => {
  // Is everything safe?
  await page.getByRole("heading", { name: "Everything is safe" }).waitFor();
  assert.deepEqual(await texts(page, ".card header"), ["notes up to date", "app", "disk up to date"]);
  assert.equal(await page.getByRole("img", { name: /^(Size of|Added to)/ }).count(), 2);

  // What changed that night?
  await follow(page, "notes");
  assert.deepEqual(await texts(page, ".counts"), ["1 removed", "1 changed"]);
  await follow(page, "1 changed");
  assert.deepEqual(await texts(page, ".diff mark"), ["kind", "curt"]);
  const [old, changed] = await Promise.all([".diff .removed", ".diff .added"].map((side) => page.locator(side).boundingBox()));
  assert(old && changed && old.y === changed.y && old.x < changed.x);

  // What did it say before, and when else did it change?
  await follow(page, "Open in v1");
  assert.deepEqual(await texts(page, ".code tr"), ["1 Be kind.", "2 Ask first."]);
  const [name, saved] = await download(page);
  assert.deepEqual([name, readFileSync(saved, "utf8")], ["SOUL.md", "Be kind.\nAsk first.\n"]);
  await follow(page, "History");
  assert.deepEqual(await texts(page, ".list .version"), ["v2", "v1"]);
  await follow(page, "picture.png");
  assert(await page.locator(".picture img").evaluate((image: HTMLImageElement) => image.naturalWidth > 0));
  await follow(page, "video");
  const [archiveName, archive] = await download(page);
  assert.equal(archiveName, "video-v1.tar");
  assert.match(execFileSync("tar", ["-tf", archive], { encoding: "utf8" }), /video\/large\n$/);

  // In which conversation was that?
  await page.getByRole("searchbox", { name: "Search every version" }).fill("WALRUS");
  await leave(page, () => page.keyboard.press("Enter"));
  assert.deepEqual(await texts(page, ".hit .place"), ["facts.body[1]", "4"]);
  assert.deepEqual(await texts(page, ".hit .badge"), ["v1-v3", "v1-v3"]);
  await leave(page, () => page.locator(".hit").last().click());
  assert.deepEqual(await texts(page, ".turn.user"), ["You Where is my passport?"]);
  assert.deepEqual(await texts(page, ".turn summary"), ["bash command: ls drawer", "Output socks"]);
  await page.getByText("walrus").waitFor();

  // What is gone, and what takes the space?
  await follow(page, "Search");
  await page.getByRole("searchbox").fill("larg");
  await page.getByRole("combobox").selectOption("Deleted file");
  await press(page, "Search");
  assert.deepEqual(await texts(page, ".list tr"), ["notes / video/large 500.00 kB v1-v2, gone since"]);
  await follow(page, "Space");
  await leave(page, () => page.locator(".treemap a").first().click());
  assert.deepEqual(await texts(page, ".list tbody td:first-child"), ["large deleted"]);

  // A remote that has gone is not safe.
  renameSync("disk", "disk-away");
  await page.goto(address);
  await page.getByRole("heading", { name: "1 thing needs your attention" }).waitFor();
  assert.deepEqual(await texts(page, "#remotes header"), ["disk unreachable"]);
});
