import { expect } from "@playwright/test";

import { machine, pass, work } from "./definitions";
import { button, details, inspect, node, tab, test } from "./fixtures";

const CHARGE = work({ Retry: [{ ErrorEquals: ["Busy"], MaxAttempts: 1 }] });

test("insights count what ran, and each figure leads to its executions", async ({ page, stepwell }) => {
  const stateMachineArn = await stepwell.create("payments", machine({ Greet: pass(), Charge: CHARGE }));
  await page.goto(`${stepwell.url}/machines/${stateMachineArn}`);
  await tab(page, "Insights").click();
  await expect(page.locator(".empty")).toContainText("Nothing started or closed in the last hour");
  const failures = { declined: "Declined", busy: "Busy", a: undefined, b: undefined, c: undefined };
  await Promise.all(
    Object.entries(failures).map(([name, failWith]) => stepwell.run(stateMachineArn, name, { failWith })),
  );
  const definition = JSON.stringify(machine({ Charge: CHARGE, Thank: pass() }));
  await stepwell.call("UpdateStateMachine", { stateMachineArn, definition });
  await page.reload();
  const headline = (name: string) => page.getByRole("group", { name, exact: true });
  await expect(headline("Started")).toContainText("Started55 closed");
  await expect(headline("Failed")).toContainText("Failed240% of those that closed");

  await button(page, "Last week").click();
  await expect(page.getByRole("main")).toContainText("in periods of 2 h");
  await button(page, "Failures").click();
  await page.reload();
  await expect(button(page, "Last week")).toHaveAttribute("aria-pressed", "true");
  await expect(node(page, "Charge")).toContainText("2 failed · 40%");
  await expect(page.locator('.node[data-heat="4"]')).toHaveText([/Charge/]);
  await expect(page.getByRole("table").getByRole("row")).toHaveText([
    /State/,
    /^Charge521/,
    /^GreetNo longer in the definition500/,
  ]);
  await button(page, "Retries").click();
  await expect(node(page, "Charge")).toContainText("1 retry");

  await node(page, "Charge").click();
  const examples = (name: string) => page.getByRole("list", { name }).getByRole("link");
  await expect(examples("Latest failures")).toHaveText(["busy", "declined"]);
  await expect(examples("Slowest").first()).toHaveText("busy");
  await inspect(page, "insights");
  await examples("Latest retries").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("busy");
  await expect(page).toHaveURL(/state=Charge/);
  await expect(details(page).getByRole("heading", { level: 2 })).toHaveText("Charge");
  await page.goBack();
  await page.getByRole("link", { name: /Search for executions/ }).click();
  const rows = page.getByRole("table", { name: "Executions" }).locator("tbody tr");
  await expect(rows).toHaveText([/^busy/, /^declined/]);
  await page.goBack();

  // The runs may fall in two periods, so the bar says how many to expect.
  const chart = page.getByRole("region", { name: "Failures" });
  await chart.locator('[tabindex="0"]').focus();
  await expect(chart.getByRole("tooltip")).toContainText(/Failed [12]/);
  await page.keyboard.press("ArrowUp");
  const count = /^Failed (\d)/.exec((await chart.locator(":focus").getAttribute("aria-label")) ?? "")?.[1];
  await page.keyboard.press("Enter");
  await expect(page.getByLabel("Status")).toHaveValue("FAILED");
  await expect(page.getByLabel("To (")).not.toHaveValue("");
  await expect(rows).toHaveCount(Number(count));
});
