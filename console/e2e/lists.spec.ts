import { expect } from "@playwright/test";

import { machine, ORDERS, pass, work } from "./definitions";
import { button, dialog, expectState, inspect, node, pageStatus, tab, test } from "./fixtures";

test("the first visit offers an example, and every empty page says what to do", async ({
  page,
  stepwell,
}) => {
  const emptyPages = {
    executions: "Start one",
    jobs: "Act on all matches",
    activities: "Create one",
    "executions/arn:aws:states:us-east-1:123456789012:execution:a:b": "Check the address",
  };
  for (const [path, advice] of Object.entries(emptyPages)) {
    await page.goto(`${stepwell.url}/${path}`);
    await expect(page.locator(".empty")).toContainText(advice);
  }
  const response = await page.goto(stepwell.url);
  expect(response?.headers()["content-security-policy"]).toContain(
    "default-src 'none'; script-src 'self'; style-src 'self'",
  );
  await expect(button(page, "Run an example")).toBeVisible();
  await inspect(page, "welcome");
  await button(page, "Run an example").click();
  await expectState(page, "Ship", "Succeeded");
});

test("executions are filtered, paged, stopped and redriven, alone or in bulk", async ({ page, stepwell }) => {
  const stateMachineArn = await stepwell.create("payments", machine({ Charge: work() }));
  await stepwell.create("quotes", machine({ Quote: pass() }), "EXPRESS");
  await stepwell.call("TagResource", {
    resourceArn: stateMachineArn,
    tags: [{ key: "stepwell:search", value: "customer" }],
  });
  stepwell.closedGates.add("held");
  for (let n = 0; n < 60; n++)
    await stepwell.run(stateMachineArn, `pay-${n}`, {
      customer: n % 20,
      failWith: n % 9 === 3 ? "Declined" : undefined,
    });
  await stepwell.begin(stateMachineArn, "slow", { gate: "held" });
  const rows = page.locator("main tbody tr");

  await page.goto(stepwell.url);
  await expect(rows.first().getByRole("img")).toHaveCount(10);
  await inspect(page, "machines");
  await page.getByLabel("Search by name").fill("quo");
  await expect(rows).toHaveText([/quotesExpress/]);

  await page.getByRole("link", { name: "Executions" }).click();
  await expect(rows).toHaveCount(50);
  await inspect(page, "executions");
  await button(page, "Next").click();
  await page.reload();
  await expect(rows).toHaveCount(11);
  await page.getByLabel("Input field").fill("customer=7");
  await expect(rows).toHaveCount(3);
  await page.getByLabel("Input field").fill("");
  await page.getByLabel("Time").selectOption("The last hour");
  await page.getByLabel("Name starts with").fill("sl");
  await button(page, "Stop slow").click();
  await button(dialog(page), "Stop").click();
  await expect(rows).toHaveText([/Aborted/]);

  await page.getByLabel("Name starts with").fill("pay-5");
  await expect(rows).toHaveCount(11);
  await page.getByLabel("Select pay-57").check();
  await page.getByLabel("Select pay-58").check();
  await button(page, "Redrive").click();
  await expect(dialog(page).getByRole("row", { name: "pay-58" })).toContainText("Nothing: ");
  stepwell.isBroken = false;
  await button(page, "Redrive 1").click();
  await expect(rows.filter({ hasText: "pay-57" })).toContainText("Succeeded1 redrive");

  await page.getByLabel("Name starts with").fill("");
  await page.getByRole("search").getByLabel("Error").fill("Declined");
  await expect(rows).toHaveCount(6);
  await button(page, "Act on all matches").click();
  await button(page, "Redrive 6 executions").click();
  await expect(pageStatus(page)).toHaveText("Completed");
  await expect(page.locator(".progress")).toContainText("Done 6");
  await inspect(page, "job");
  await page.getByRole("link", { name: "Bulk jobs" }).first().click();
  await expect(rows).toHaveText([/Redrive.*Completed/]);
  await inspect(page, "jobs");
});

test("a machine has a graph, versions with a diff, aliases and tags", async ({ page, stepwell }) => {
  const stateMachineArn = await stepwell.create("orders", ORDERS);
  await page.goto(`${stepwell.url}/machines/${stateMachineArn}`);
  await tab(page, "Graph & definition").click();
  await node(page, "Ship").click();
  await expect(page.getByRole("region", { name: "Definition" })).toContainText('"End": true');
  await inspect(page, "machine");

  await tab(page, "Versions").click();
  await button(page, "Publish a version").click();
  await dialog(page).getByLabel("Description").fill("First release");
  await button(page, "Publish").click();
  await expect(page.getByRole("table")).toContainText("First release");
  await stepwell.call("UpdateStateMachine", {
    stateMachineArn,
    definition: JSON.stringify(ORDERS).replace("59.5", "61"),
    publish: true,
  });
  await page.reload();
  await expect(page.locator(".diff .removed, .diff .added")).toHaveText([/^-.*59\.5/, /^\+.*61/]);
  await inspect(page, "versions");

  await tab(page, "Aliases").click();
  await button(page, "Create an alias").click();
  await dialog(page).getByLabel("Name").fill("live");
  await dialog(page).getByLabel("Second version").selectOption("Version 1");
  await button(page, "Save").click();
  await expect(page.getByRole("table")).toContainText(/Version 2 \(90%\)/);
  await inspect(page, "aliases");

  await tab(page, "Tags").click();
  await page.getByLabel("Key").fill("team");
  await page.getByLabel("Value").fill("shop");
  await button(page, "Set the tag").click();
  await expect(page.getByRole("table")).toContainText("teamshop");
  await inspect(page, "tags");
  await button(page, "Remove team").click();
  await expect(page.getByRole("table")).toHaveCount(0);
});

test("activities are created and deleted, and the cluster shows its node", async ({ page, stepwell }) => {
  await page.goto(`${stepwell.url}/activities`);
  await button(page, "Create an activity").click();
  await dialog(page).getByLabel("Name").fill("review");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("table")).toContainText(":activity:review");
  await inspect(page, "activities");
  await button(page, "Delete").click();
  await button(dialog(page), "Delete").click();
  await expect(page.locator(".empty")).toContainText("No activities");

  await page.getByRole("link", { name: "Cluster" }).click();
  await expect(page.getByRole("table", { name: "Nodes" })).toContainText("Alive");
  await expect(page.locator(".empty")).toContainText("Nothing is in quarantine");
  await inspect(page, "cluster");

  await button(page, "Change").click();
  await dialog(page).getByLabel("Retention").fill("30");
  await expect(dialog(page)).toContainText("over 30 days ago will be removed");
  await button(dialog(page), "Change").click();
  await expect(page.locator(".facts").last()).toContainText(/30 days.*262,144 bytes/);
});
