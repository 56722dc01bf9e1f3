import assert from "node:assert/strict";
import { address, leave, texts, visit, type Page } from "./visit.ts";

const PAGES = [
  "",
  "timeline?in=notes",
  `timeline?in=${process.cwd()}/app`,
  "files?in=notes",
  "files?in=notes&path=sessions/monday.jsonl",
  "files?in=notes&path=SOUL.md&view=history",
  "compare?in=notes&from=v1&to=v3",
  "search?q=walrus",
  "space?in=notes",
  "plan?in=notes&v=v1",
];

/** The last key leads to another page. */
async function keys(page: Page, ...pressed: string[]): Promise<void> {
  await leave(page, async () => {
    for (const key of pressed) {
      await page.keyboard.press(key);
    }
  });
}

await visit(async (page) => {
  await keys(page, "j", "Enter");
  await keys(page, "j", "j", "j", "k", "Enter");
  assert.equal(await page.getByLabel("Version", { exact: true }).inputValue(), "v2");
  await keys(page, "j", "j", "j", "Enter");
  assert.equal((await texts(page, ".code tr"))[0], "1 Be curt.");
  await keys(page, "[");
  assert.equal((await texts(page, ".code tr"))[0], "1 Be kind.");
  await keys(page, "u");
  assert.deepEqual(await texts(page, ".crumbs"), ["notes"]);
  await keys(page, "/", "k", "i", "n", "d", "Enter");
  assert.deepEqual(await texts(page, ".hit code"), ["Be kind."]);
  await keys(page, "h");
  await page.keyboard.press("Tab");
  assert.deepEqual(await texts(page, ":focus"), ["Skip to the content"]);
});

/** The texts on the page whose contrast with their background is below what WCAG asks for. */
function faintTexts(): string[] {
  const luminance = (colour: string): number => {
    const channels = (colour.match(/[\d.]+/g) ?? []).map((digits) => Number(digits) / 255);
    const [red, green, blue] = channels.map((one) => (one <= 0.04045 ? one / 12.92 : ((one + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const faint: string[] = [];
  for (const element of document.querySelectorAll("body :is(a, p, span, td, th, h1, h2, code, button):not(svg *)")) {
    let behind = element;
    while (behind.parentElement && !getComputedStyle(behind).backgroundColor.startsWith("rgb(")) {
      behind = behind.parentElement;
    }
    const pair = [getComputedStyle(element).color, getComputedStyle(behind).backgroundColor].map(luminance);
    if ((Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05) < 4.5) {
      faint.push(element.outerHTML);
    }
  }
  return faint;
}

const backgrounds = new Set<string>();
for (const colorScheme of ["light", "dark"] as const) {
  const everyPageFits = async (page: Page): Promise<void> => {
    for (const name of PAGES) {
      assert.equal((await page.goto(address + name))?.status(), 200, name);
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, name);
      assert.deepEqual(await page.evaluate(faintTexts), [], name);
    }
    backgrounds.add(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
  };
  await visit(everyPageFits, { colorScheme, viewport: { width: 360, height: 700 } });
}
assert.equal(backgrounds.size, 2);
