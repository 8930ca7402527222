// What a person typed is neither lost nor changed.
import { expect, type Page } from "@playwright/test";

import { machine, pass } from "./definitions";
import { button, dialog, node, replaceDefinition, tab, test } from "./fixtures";
import type { Stepwell } from "./stepwell";

const editor = (page: Page) => page.getByRole("textbox", { name: "Definition" });
const problems = (page: Page) => page.getByRole("group", { name: "Problems" });
const only = (name: string) => JSON.stringify(machine({ [name]: pass() }));

async function save(page: Page, stepwell: Stepwell, stateMachineArn: string): Promise<string> {
  await button(page, "Save").click();
  await button(dialog(page), "Save").click();
  await expect(page.getByRole("link", { name: "Edit" })).toBeVisible();
  return (await stepwell.call("DescribeStateMachine", { stateMachineArn })).definition;
}

test("a draft outlasts its tab, with its type, and a template asks before it replaces it", async ({
  page,
  context,
  stepwell,
}) => {
  const closed = await context.newPage();
  await closed.goto(`${stepwell.url}/editor`);
  await replaceDefinition(closed, only("Mine"));
  await button(closed, "Express").click();
  await closed.close();

  await page.goto(`${stepwell.url}/editor`);
  await expect(editor(page)).toContainText("Mine");
  await expect(button(page, "Express")).toHaveAttribute("aria-pressed", "true");
  await page.getByLabel("Template").selectOption("Wait for an approval");
  await button(dialog(page), "Cancel").click();
  await expect(editor(page)).toContainText("Mine");
  await page.getByLabel("Template").selectOption("Wait for an approval");
  await button(dialog(page), "Replace").click();
  await expect(editor(page)).toContainText("waitForTaskToken");
  await button(page, "Discard").click();
  await button(dialog(page), "Discard").click();
  await expect(editor(page)).toContainText("Greet");
  await page.reload();
  await expect(editor(page)).toContainText("Greet");
});

test("two tabs keep a draft each", async ({ page, context, stepwell }) => {
  const tabs = { First: page, Second: await context.newPage() };
  for (const [name, tab] of Object.entries(tabs)) {
    await tab.goto(`${stepwell.url}/editor`);
    await replaceDefinition(tab, only(name));
  }
  for (const [name, tab] of Object.entries(tabs)) {
    await tab.reload();
    await expect(editor(tab)).toContainText(name);
  }
});

test("numbers, strings and the order of keys survive YAML and saving", async ({ page, stepwell }) => {
  const result = String.raw`{"2":[1234567890123456789012345678901234567890123,1.10,1e3,-0,0.12345678901234567890123],"1":["007","0b11","TRUE","null","","~","a:\tb","x\n\n","\u0085"],"<<":{"a":1}}`;
  const definition = `{"StartAt":"A","States":{"A":{"Type":"Pass","Result":${result},"End":true}}}`;
  const stateMachineArn = await stepwell.create("exact", machine({ A: pass() }));
  await stepwell.call("UpdateStateMachine", { stateMachineArn, definition });
  await page.goto(`${stepwell.url}/editor/${stateMachineArn}`);
  await button(page, "YAML").click();
  await editor(page).press("ControlOrMeta+End");
  await page.keyboard.insertText("Comment: edited # why");
  await button(page, "JSON").click();
  await expect(page.getByText("JSON has no comments")).toBeVisible();
  await button(page, "YAML").click();
  await editor(page).press("ControlOrMeta+End");
  await expect(editor(page)).toContainText("# why");

  const stored = await save(page, stepwell, stateMachineArn);
  expect(stored.replace(/[ \n]/g, "").replace("\u0085", "\\u0085")).toBe(
    definition.replace(/}$/, ',"Comment":"edited"}'),
  );
  await tab(page, "Graph & definition").click();
  await node(page, "A").click();
  await expect(page.getByRole("region", { name: "Definition" })).toContainText(
    /"2": \[1234567890123456789012345678901234567890123,.*"1"/,
  );
});

test("pasted YAML is read as YAML, and Enter makes a new line", async ({ page, stepwell }) => {
  await page.goto(`${stepwell.url}/editor`);
  await replaceDefinition(page, "StartAt: Pasted\nStates:\n  Pasted:\n    Type: Pas");
  await expect(button(page, "YAML")).toHaveAttribute("aria-pressed", "true");
  await page.keyboard.type("s");
  await expect(page.getByRole("option", { name: "Pass" })).toBeVisible();
  // The list ignores keys just after it opens.
  await page.waitForTimeout(150);
  await page.keyboard.press("Enter");
  await page.keyboard.insertText("End: true");
  await expect(problems(page)).toHaveText("No problems");
  await expect(node(page, "Pasted")).toBeVisible();
});

test("text that has not been checked is not said to have no problems", async ({ page, stepwell }) => {
  await page.goto(`${stepwell.url}/editor`);
  await expect(problems(page)).toHaveText("No problems");
  await stepwell.stop();
  await replaceDefinition(page, '{"StartAt": "Absent"}');
  await expect(problems(page)).toContainText("Not checked");
  await expect(problems(page)).not.toContainText("No problems");
  await stepwell.start();
  await expect(problems(page).getByRole("img", { name: "Error" }).first()).toBeVisible();
});

test("a machine of 5,000 states, within the limit only without its spacing, can be edited", async ({
  page,
  stepwell,
}) => {
  const Output = { a: [1, 2, 3], b: { c: 4, d: [true, false] }, e: "some text" };
  const states = Array.from({ length: 5000 }, (_, index) => [`State ${index}`, pass({ Output })] as const);
  const stateMachineArn = await stepwell.create("large", machine(Object.fromEntries(states)));
  await page.goto(`${stepwell.url}/editor/${stateMachineArn}`);
  await expect(problems(page)).toHaveText("No problems");
  await editor(page).press("ControlOrMeta+End");
  await editor(page).press("Backspace");
  await page.keyboard.insertText(', "Comment": "edited"}');
  expect(await save(page, stepwell, stateMachineArn)).toContain('"Comment":"edited"');
});
