// The console acts on what it shows, once, and on nothing else.
import { expect, type Page, type Request, type Route } from "@playwright/test";

import { machine, pass } from "./definitions";
import { button, dialog, inspect, pageStatus, test } from "./fixtures";
import type { Stepwell } from "./stepwell";

const WAITING = machine({ Hold: { Type: "Wait", Seconds: 3600 } });

const rowsOf = (page: Page) => page.locator("main tbody tr");

async function statuses(stepwell: Stepwell, stateMachineArn: string): Promise<Record<string, string>> {
  const { executions } = await stepwell.call("ListExecutions", { stateMachineArn });
  return Object.fromEntries(executions.map(({ name, status }) => [name, status]));
}

async function interceptOnce(page: Page, operation: string, handle: (route: Route) => unknown) {
  let isSpent = false;
  await page.route(
    ({ pathname }) => pathname === "/",
    async (route) => {
      if (isSpent || !route.request().headers()["x-amz-target"]?.endsWith(`.${operation}`))
        return route.fallback();
      isSpent = true;
      await handle(route);
    },
  );
}

test("a filter that cannot be applied is an error, and blocks the action", async ({ page, stepwell }) => {
  await stepwell.begin(await stepwell.create("m", WAITING), "one");
  async function expectBlocked(problem: string) {
    await expect(page.getByRole("alert")).toContainText(problem);
    await expect(button(page, "Act on all matches")).toBeDisabled();
    await expect(rowsOf(page)).toHaveCount(0);
  }
  await page.goto(`${stepwell.url}/executions?period=between`);
  await expect(rowsOf(page)).toHaveCount(1);
  await page.getByLabel("From").press("1");
  await expectBlocked("“From” needs a whole date and time");
  await page.getByLabel("Input field").fill("customer:7");
  await expectBlocked("such as order.id=7");
  await inspect(page, "filter-problem");

  const links = {
    "status=runing": "is not a status",
    "period=hour": "is not a period",
    "period=between&from=2024-05-01T10:00": "has no time zone",
    "period=between&from=2024-05-02T10:00Z&to=2024-05-01T10:00Z": "must be later",
  };
  for (const [query, problem] of Object.entries(links)) {
    await page.goto(`${stepwell.url}/executions?${query}`);
    await expectBlocked(problem);
  }
});

test("a bulk job takes what its dialog counted, and its counts add up", async ({ page, stepwell }) => {
  const waiting = await stepwell.create("waiting", WAITING);
  const failing = await stepwell.create("failing", machine({ No: { Type: "Fail", Error: "Declined" } }));
  for (const name of ["f1", "f2", "f3", "f4"]) await stepwell.run(failing, name);
  await stepwell.call("StopExecution", { executionArn: await stepwell.begin(waiting, "stopped") });
  await stepwell.begin(waiting, "counted");
  const executionArn = await stepwell.begin(waiting, "ends-first");
  await page.goto(`${stepwell.url}/executions`);
  await button(page, "Act on all matches").click();
  const matches = page.getByRole("group", { name: "Matches" });
  await expect(matches).toHaveText("4Failed");
  await expect(button(page, "Redrive 4 executions")).toBeEnabled();
  await page.getByLabel("Also redrive 1 execution that someone stopped").check();
  await expect(matches).toHaveText("4Failed1Aborted");
  await expect(dialog(page).locator("tbody tr")).toHaveText([/f4.*Declined/, /f3/, /f2/, /stopped/]);
  await inspect(page, "bulk");

  await button(page, "Stop those that are running").click();
  await expect(matches).toHaveText("2Running");
  await stepwell.call("StopExecution", { executionArn });
  await stepwell.begin(waiting, "later");
  await button(page, "Stop 2 executions").click();
  await expect(pageStatus(page)).toHaveText("Completed");
  await expect(page.locator(".progress")).toHaveText(/Done 1\s*Refused 0\s*Skipped 1\s*Left 0/);
  expect(await statuses(stepwell, waiting)).toMatchObject({ counted: "ABORTED", later: "RUNNING" });
  await page.getByRole("link", { name: "Bulk jobs" }).first().click();
  await expect(rowsOf(page).locator(".number")).toHaveText(["2", "1", "0", "1", "0"]);
});

test("a selection and its dialog hold still while the list moves", async ({ page, stepwell }) => {
  const arn = await stepwell.create("m", WAITING);
  for (const name of ["first", "second", "spared"]) await stepwell.begin(arn, name);
  await page.goto(`${stepwell.url}/executions`);
  await button(page, "Stop spared").click();
  await expect(dialog(page).getByRole("heading")).toHaveText("Stop spared");
  await button(page, "Cancel").click();

  await page.getByLabel("Select first").check();
  await page.getByLabel("Select second").check();
  await Promise.all(Array.from({ length: 50 }, (_, n) => stepwell.begin(arn, `later-${n}`)));
  await expect(rowsOf(page)).toHaveCount(50);
  const selection = page.getByRole("group", { name: "Selection" });
  await expect(selection).toContainText(/2 selected.*not on this page/);
  await button(selection, "Stop").click();
  await expect(dialog(page).locator("tbody tr")).toHaveText(["firstm", "secondm"]);
  await inspect(page, "stop-several");
  await button(dialog(page), "Stop").click();
  await expect(selection).toHaveCount(0);
  const stopped = Object.entries(await statuses(stepwell, arn)).filter(([, status]) => status === "ABORTED");
  expect(stopped.map(([name]) => name).sort()).toEqual(["first", "second"]);
});

test("Start runs once after a lost reply, and Start again keeps the alias", async ({ page, stepwell }) => {
  const stateMachineArn = await stepwell.create("m", machine({ A: pass() }));
  const { stateMachineVersionArn } = await stepwell.call("PublishStateMachineVersion", { stateMachineArn });
  await stepwell.call("CreateStateMachineAlias", {
    name: "live",
    routingConfiguration: [{ stateMachineVersionArn, weight: 100 }],
  });
  await page.goto(`${stepwell.url}/executions/${await stepwell.run(`${stateMachineArn}:live`, "original")}`);
  await interceptOnce(page, "StartExecution", async (route) => {
    await route.fetch();
    await route.abort();
  });
  await button(page, "Start again").click();
  await button(page, "Start").click();
  await expect(dialog(page)).toContainText("It may have started");
  await inspect(page, "start-in-doubt");
  await button(page, "Start").click();
  await expect(page).not.toHaveURL(/original/);
  await expect(pageStatus(page)).toHaveText("Succeeded");
  const { executions } = await stepwell.call("ListExecutions", { stateMachineArn });
  expect(executions.map(({ stateMachineAliasArn }) => stateMachineAliasArn?.split(":").at(-1))).toEqual([
    "live",
    "live",
  ]);
});

test("Cancel ends a dialog's request, and says that it had been sent", async ({ page, stepwell }) => {
  await page.goto(`${stepwell.url}/machines/${await stepwell.create("m", WAITING)}`);
  await interceptOnce(page, "StartExecution", () => undefined);
  const isStart = (request: Request) =>
    request.headers()["x-amz-target"] === "AWSStepFunctions.StartExecution";
  await button(page, "Start an execution").click();
  await Promise.all([page.waitForRequest(isStart), button(page, "Start").click()]);
  await Promise.all([page.waitForEvent("requestfailed", isStart), button(page, "Cancel").click()]);
  await expect(page.getByRole("alert")).toContainText("“Start m” was cancelled after it was sent");
  await inspect(page, "cancelled");
  await expect(page).toHaveURL(/machines/);
});

test("stopping a quarantined execution names it", async ({ page, stepwell }) => {
  const executionArn = "arn:aws:states:us-east-1:123456789012:execution:orders:poison";
  const json = { executions: [{ executionId: "1", executionArn, reason: "It cannot be read." }] };
  await page.route(`${stepwell.url}/`, (route) =>
    route.request().headers()["x-amz-target"]?.endsWith(".ListQuarantinedExecutions")
      ? route.fulfill({ json })
      : route.fallback(),
  );
  await page.goto(`${stepwell.url}/cluster`);
  await button(page, "Stop").click();
  await expect(dialog(page).getByRole("heading")).toHaveText("Stop poison, of orders");
});

test("neither a slow reply nor a recent input takes away what was typed", async ({ page, stepwell }) => {
  const machinePage = `${stepwell.url}/machines/${await stepwell.create("m", WAITING)}`;
  await page.goto(`${machinePage}?tab=tags`);
  await interceptOnce(page, "TagResource", async (route) => {
    await page.getByLabel("Key").fill("second");
    await route.fallback();
  });
  await page.getByLabel("Key").fill("first");
  await button(page, "Set the tag").click();
  await expect(rowsOf(page)).toHaveText(["first"]);
  await expect(page.getByLabel("Key")).toHaveValue("second");

  await button(page, "Start an execution").click();
  await button(page, "Start").click();
  await button(page, "Start again").click();
  const input = page.getByLabel("Input", { exact: true }).and(page.locator("textarea"));
  await input.fill('{"order": 7}');
  await page.getByLabel("Recent inputs").selectOption("{}");
  await expect(input).toHaveValue("{}");
  await page.getByLabel("Recent inputs").selectOption({ label: "What you typed" });
  await expect(input).toHaveValue('{"order": 7}');
});
