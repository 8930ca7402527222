import { expect } from "@playwright/test";

import { machine, pass } from "./definitions";
import { button, test } from "./fixtures";

test("a team whose policy names some machines sees those", async ({ page, stepwell }) => {
  for (const name of ["ours", "theirs"]) {
    await stepwell.run(await stepwell.create(name, machine({ A: pass() })), `run-of-${name}`);
    await stepwell.call("CreateActivity", { name });
  }
  const Resource = ["stateMachine:ours", "execution:ours:*", "activity:ours"].map(
    (end) => `arn:aws:states:*:*:${end}`,
  );
  stepwell.write(
    "team.json",
    JSON.stringify({ Statement: { Effect: "Allow", Action: "states:*", Resource } }),
  );
  stepwell.write("token", "team-token");
  await stepwell.start('[[principals]]\nname = "team"\ntoken_file = "token"\npolicy = "team.json"');
  await page.goto(stepwell.url);
  await page.getByLabel("Token").fill("team-token");
  await button(page, "Sign in").click();
  const rows = page.locator("main tbody tr");
  await expect(rows).toHaveText([/^ours/]);
  await page.getByRole("link", { name: "Executions" }).click();
  await expect(rows).toHaveText([/^run-of-ours/]);
  await expect(page.getByLabel("Machine").locator("option")).toHaveText(["All", "ours"]);
  await page.getByRole("link", { name: "Bulk jobs" }).click();
  await expect(page.locator(".empty")).toContainText("No bulk jobs");
  await page.getByRole("link", { name: "Activities" }).click();
  await expect(rows).toHaveText([/^ours/]);
  await page.getByRole("link", { name: "Queues" }).click();
  await expect(rows).toHaveText([/^oursActivity/]);
});
