// Opens the page whose address is the script's argument in Chromium. The working directory is the user's home.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
// It is installed under target/, by .ci/agents.
import playwright from "../../target/agents/checkers/node_modules/playwright-core/index.js";
import type { BrowserContextOptions, Page } from "../../target/agents/checkers/node_modules/playwright-core/index.js";

export type { Page };

export const address: string = process.argv[2];

/** It only keeps a test that has failed from hanging. */
const PATIENCE = 120_000;

/** Fails if the page opens a dialog, has an error in its script or its policy, or asks for anything from elsewhere. */
export async function visit(job: (page: Page) => Promise<void>, options: BrowserContextOptions = {}): Promise<void> {
  const browser = await playwright.chromium.launch({
    executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
    args: ["--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1"],
    timeout: PATIENCE,
  });
  try {
    const page = await browser.newPage(options);
    page.setDefaultTimeout(PATIENCE);
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("dialog", (dialog) => {
      faults.push(`a dialog at ${page.url()}`);
      void dialog.dismiss();
    });
    page.on("console", (message) => {
      if (message.text().includes("Content Security Policy") && !page.url().includes("/image?")) {
        faults.push(message.text());
      }
    });
    page.on("request", (request) => {
      if (!request.url().startsWith(address) && !request.url().endsWith("/favicon.ico")) {
        faults.push(`a request for ${request.url()}`);
      }
    });
    await page.goto(address);
    await job(page);
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
}

/** Does something that leads to another page, and waits until that has loaded. */
export async function leave(page: Page, action: () => Promise<unknown>): Promise<void> {
  await Promise.all([page.waitForEvent("load"), action()]);
}

/** Follows the last link that has this name, which passes over the tree at the side. */
export async function follow(page: Page, name: string): Promise<void> {
  await leave(page, () => page.getByRole("link", { name, exact: true }).last().click());
}

export async function press(page: Page, name: string): Promise<void> {
  await leave(page, () => page.getByRole("button", { name, exact: true }).click());
}

/** The text of each element that matches, with its white space folded. */
export async function texts(page: Page, selector: string): Promise<string[]> {
  const all = await page.locator(selector).allInnerTexts();
  return all.map((text) => text.replace(/\s+/g, " ").trim());
}
