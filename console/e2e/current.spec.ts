// What a page shows is current, or is marked as old.
import { EventEmitter, once } from "node:events";

import { expect, type Page } from "@playwright/test";

import { machine, pass } from "./definitions";
import { button, inspect, test } from "./fixtures";

const QUICK = machine({ A: pass() });
const MINUTE_MS = 60_000;

const rowsOf = (page: Page) => page.locator("main tbody tr");

test("the last hour moves with the clock, and its second page outlives a reload", async ({
  page,
  stepwell,
}) => {
  const arn = await stepwell.create("m", QUICK);
  await Promise.all(Array.from({ length: 53 }, (_, n) => stepwell.run(arn, `run-${n}`)));
  await page.goto(`${stepwell.url}/executions?period=3600`);
  await button(page, "Next").click();
  await expect(rowsOf(page)).toHaveCount(3);
  await page.clock.setFixedTime(Date.now() + 5 * MINUTE_MS);
  await page.reload();
  await expect(rowsOf(page)).toHaveCount(3);
  await button(page, "First").click();
  await expect(rowsOf(page)).toHaveCount(50);
  await page.clock.setFixedTime(Date.now() + 65 * MINUTE_MS);
  await expect(page.locator(".empty")).toContainText("Nothing matches");

  await page.goto(`${stepwell.url}/executions?page=another-lists`);
  await button(page, "Go to the first page").click();
  await expect(rowsOf(page)).toHaveCount(50);
});

test.describe("in India", () => {
  test.use({ timezoneId: "Asia/Kolkata" });

  test("a link with times means the same in every zone", async ({ page, stepwell }) => {
    await stepwell.run(await stepwell.create("m", QUICK), "one");
    await page.goto(`${stepwell.url}/executions?period=between&from=2024-05-01T10:00-04:00`);
    await expect(page.getByLabel("From (Asia/")).toHaveValue("2024-05-01T19:30");
    await expect(rowsOf(page)).toHaveCount(1);
    await inspect(page, "between");
    await page.getByLabel("To (Asia/").fill("2024-05-02T08:00");
    await expect(page.locator(".empty")).toContainText("Nothing matches");
    expect(new URL(page.url()).searchParams.get("to")).toBe("2024-05-02T08:00+05:30");
  });
});

test("the machines refresh, and are marked as old when they cannot", async ({ page, stepwell }) => {
  await stepwell.create("first", QUICK);
  await page.goto(stepwell.url);
  await expect(rowsOf(page)).toHaveCount(1);
  await stepwell.create("second", QUICK);
  await expect(rowsOf(page)).toHaveCount(2);

  const json = { __type: "InternalFailure", message: "A record cannot be read." };
  await page.route(`${stepwell.url}/`, (route) => route.fulfill({ status: 500, json }));
  await expect(page.getByRole("status")).toContainText(/may be out of date. It is from .*cannot be read/);
  await expect(rowsOf(page)).toHaveCount(2);
  await inspect(page, "stale");
  await page.unroute(`${stepwell.url}/`);
  await expect(page.getByRole("status")).toHaveCount(0);
});

test("a server that hangs does not look healthy", async ({ page, stepwell }) => {
  await stepwell.create("m", QUICK);
  await page.goto(stepwell.url);
  await expect(rowsOf(page)).toHaveCount(1);
  const server = new EventEmitter();
  const resumed = once(server, "resumed");
  await page.route(`${stepwell.url}/`, async (route) => {
    await resumed;
    await route.fallback();
  });
  await expect(page.getByRole("alert")).toContainText("Disconnected. Nothing here is newer than");
  await page.setViewportSize({ width: 1280, height: 200 });
  await page.evaluate(() => scrollTo(0, document.body.scrollHeight));
  await expect(page.getByRole("alert")).toBeInViewport({ ratio: 1 });
  server.emit("resumed");
  await expect(page.getByRole("alert")).toHaveCount(0);
});
