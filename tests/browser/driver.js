// Lets pages.py call Playwright: a JSON request on each line of standard input, and a JSON reply
// on each line of standard output. Usage: node driver.js CHROMIUM

import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const PATIENCE_MS = 60000;

const browser = await chromium.launch({
  executablePath: process.argv[2],
  // Playwright 1.48 asks for a headless mode that Chromium has dropped.
  ignoreDefaultArgs: ["--headless=old"],
  args: [
    "--headless=new",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
  ],
});
const context = await browser.newContext({ viewport: { width: 1400, height: 900 }, offline: true });
const page = await context.newPage();
page.setDefaultTimeout(PATIENCE_MS);

/** What no page may do. */
const faults = [];
let answer = null;
page.on("console", (message) => faults.push(`console: ${message.text()}`));
page.on("pageerror", (error) => faults.push(`error: ${error.message}`));
page.on("request", (request) => {
  if (!request.isNavigationRequest()) faults.push(`request: ${request.url()}`);
});
page.on("dialog", (dialog) => {
  if (answer === null) faults.push(`dialog: ${dialog.message()}`);
  dialog.accept(answer ?? "");
  answer = null;
});

const own = {
  open: async (url) => void (await page.goto(url)),
  wait: async (selector) => void (await page.waitForSelector(selector)),
  texts: (selector) => page.locator(selector).allTextContents(),
  press: (key) => page.keyboard.press(key),
  move: (x, y) => page.mouse.move(x, y),
  click_at: (x, y) => page.mouse.click(x, y),
  sweep: async (from, to, y) => {
    await page.mouse.move(from, y);
    await page.mouse.down();
    await page.mouse.move(to, y, { steps: 2 });
    await page.mouse.up();
  },
  pinch: async (amount) => {
    await page.keyboard.down("Control");
    await page.mouse.wheel(0, amount);
    await page.keyboard.up("Control");
  },
  // Playwright's own waitForFunction() needs eval, which the pages forbid.
  until: async (expression) => {
    for (const end = Date.now() + PATIENCE_MS; !(await page.evaluate(expression)); ) {
      if (Date.now() > end) throw new Error(`${expression} never came true`);
      await page.waitForTimeout(20);
    }
  },
  picture: async (path) => void (await page.screenshot({ path })),
  box: (selector) => page.locator(selector).boundingBox(),
  answer: (text) => {
    answer = text;
  },
  faults: () => faults.splice(0),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [method, ...parameters] = JSON.parse(line);
  try {
    const result = await (own[method] ?? page[method].bind(page))(...parameters);
    console.log(JSON.stringify({ result: result ?? null }));
  } catch (error) {
    console.log(JSON.stringify({ error: error.message }));
  }
}
await browser.close();
