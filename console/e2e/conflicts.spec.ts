// Nobody overwrites what they have not seen.
import { expect, type Page } from "@playwright/test";

import { machine, pass } from "./definitions";
import { button, dialog, inspect, replaceDefinition, test } from "./fixtures";

const giving = (Output: string) => machine({ A: pass({ Output }) });
const text = (output: string) => JSON.stringify(giving(output));

/** Lets someone else in just before the page's next request for an operation arrives. */
async function justBefore(page: Page, operation: string, change: () => Promise<unknown>): Promise<void> {
  let isDone = false;
  await page.route(
    ({ pathname }) => pathname === "/",
    async (route) => {
      if (!isDone && route.request().headers()["x-amz-target"]?.endsWith(`.${operation}`)) {
        isDone = true;
        await change();
      }
      await route.fallback();
    },
  );
}

test("an old draft shows what it would overwrite, each time that someone comes first", async ({
  page,
  stepwell,
}) => {
  const stateMachineArn = await stepwell.create("orders", giving("first"));
  const update = (output: string) =>
    stepwell.call("UpdateStateMachine", { stateMachineArn, definition: text(output) });
  const stored = async () => (await stepwell.call("DescribeStateMachine", { stateMachineArn })).definition;
  await page.goto(`${stepwell.url}/editor/${stateMachineArn}`);
  await replaceDefinition(page, text("mine"));
  await update("theirs");
  await page.reload();
  await expect(page.getByText("has been changed since you began")).toBeVisible();
  await inspect(page, "old-draft");

  await button(page, "Save").click();
  const changes = dialog(page).locator(".removed, .added");
  await expect(changes).toHaveText([/first/, /theirs/, /theirs/, /mine/]);
  await expect(button(dialog(page), "Save")).toBeDisabled();
  await inspect(page, "conflict");

  await justBefore(page, "UpdateStateMachine", () => update("later"));
  await dialog(page).getByLabel("Replace their definition").check();
  await button(dialog(page), "Save").click();
  await expect(changes).toHaveText([/first/, /later/, /later/, /mine/]);
  expect(await stored()).toBe(text("later"));
  await dialog(page).getByLabel("Replace their definition").check();
  await button(dialog(page), "Save").click();
  await expect.poll(stored).toBe(text("mine"));
});

test("an alias's dialog does not undo a rollback", async ({ page, stepwell }) => {
  const stateMachineArn = await stepwell.create("orders", giving("first"));
  for (const definition of [text("good"), text("bad")])
    await stepwell.call("UpdateStateMachine", { stateMachineArn, definition, publish: true });
  const to = (version: number) => [{ stateMachineVersionArn: `${stateMachineArn}:${version}`, weight: 100 }];
  const { stateMachineAliasArn } = await stepwell.call("CreateStateMachineAlias", {
    name: "live",
    routingConfiguration: to(2),
  });
  const route = (version: number) =>
    stepwell.call("UpdateStateMachineAlias", { stateMachineAliasArn, routingConfiguration: to(version) });
  const stored = () => stepwell.call("DescribeStateMachineAlias", { stateMachineAliasArn });
  await page.goto(`${stepwell.url}/machines/${stateMachineArn}?tab=aliases`);

  await button(page.getByRole("table"), "Edit").click();
  await dialog(page).getByLabel("Description").fill("For customers");
  await route(1);
  await button(page, "Save").click();
  await expect(dialog(page).getByRole("alert")).toContainText("now routes to Version 1");
  await expect(dialog(page).getByLabel("Version", { exact: true })).toHaveValue(/:1$/);
  await inspect(page, "alias-conflict");
  await dialog(page).getByLabel("Go ahead").check();
  await button(page, "Save").click();
  await expect(page.getByRole("table")).toContainText("For customers");
  expect((await stored()).routingConfiguration).toEqual(to(1));

  await button(page.getByRole("table"), "Delete").click();
  await route(2);
  await button(dialog(page), "Delete").click();
  await expect(dialog(page).getByRole("alert")).toContainText("now routes to Version 2");
  expect((await stored()).routingConfiguration).toEqual(to(2));
});

test("only the revision on show is published", async ({ page, stepwell }) => {
  const stateMachineArn = await stepwell.create("orders", giving("first"));
  await page.goto(`${stepwell.url}/machines/${stateMachineArn}?tab=versions`);
  await button(page, "Publish a version").click();
  await stepwell.call("UpdateStateMachine", { stateMachineArn, definition: text("unfinished") });
  await button(page, "Publish").click();
  await expect(dialog(page).locator(".added")).toContainText("unfinished");
  await inspect(page, "publish-conflict");
  expect((await stepwell.call("ListStateMachineVersions", { stateMachineArn })).stateMachineVersions).toEqual(
    [],
  );
});

test("a tag that someone has just set is neither replaced nor removed", async ({ page, stepwell }) => {
  const resourceArn = await stepwell.create("orders", giving("first"));
  const set = (value: string) => () =>
    stepwell.call("TagResource", { resourceArn, tags: [{ key: "team", value }] });
  await page.goto(`${stepwell.url}/machines/${resourceArn}?tab=tags`);
  await page.getByLabel("Key").fill("team");
  await page.getByLabel("Value").fill("mine");
  await justBefore(page, "TagResource", set("theirs"));
  await button(page, "Set the tag").click();
  await expect(page.getByRole("alert")).toContainText("has changed");
  await expect(page.getByRole("table")).toContainText("theirs");
  await expect(page.getByLabel("Value")).toHaveValue("mine");

  await justBefore(page, "UntagResource", set("later"));
  await button(page, "Remove team").click();
  await expect(page.getByRole("table")).toContainText("later");
});
