import { expect } from "@playwright/test";

import { button, dialog, inspect, node, replaceDefinition, test } from "./fixtures";

test("the editor loads on demand, completes, points at problems, and tests a state", async ({
  page,
  stepwell,
}) => {
  const scripts: string[] = [];
  page.on("request", (request) => scripts.push(request.url()));
  await page.goto(stepwell.url);
  await expect(button(page, "Run an example")).toBeVisible();
  expect(scripts.join()).not.toContain("Editor");
  await page.getByRole("link", { name: "Create a state machine" }).click();
  const [editor, problems] = [
    page.getByRole("textbox", { name: "Definition" }),
    page.getByRole("group", { name: "Problems" }),
  ];
  const templates = {
    "Choice, Parallel and Map": "Add up",
    "Wait for an approval": "Ask",
    "Each row of a CSV file": "Process",
    "Retry and compensate": "Refund",
  };
  for (const [template, state] of Object.entries(templates)) {
    await page.getByLabel("Template").selectOption(template);
    await expect(node(page, state)).toBeVisible();
    await expect(problems).toContainText("No problems");
  }
  await button(page, "YAML").click();
  await expect(editor).toContainText("StartAt: Charge");

  await replaceDefinition(
    page,
    "StartAt: Charge\nStates:\n  Done: {Type: Succeed}\n  Charge:\n    Type: Task\n    Resource: arn:aws:lambda:us-east-1:123456789012:function:work\n    Parameters: {total.$: $.amount}\n    Next: D",
  );
  await expect(problems.getByRole("img", { name: "Error" }).first()).toBeVisible();
  await expect(page.locator(".cm-lintRange-error").first()).toBeVisible();
  await expect(button(page, "Create")).toBeDisabled();
  await page.keyboard.press("Control+End");
  await page.keyboard.type("o");
  await page.getByRole("option", { name: "Done" }).click();
  await expect(problems).toContainText("TASK_WITHOUT_TIMEOUT");
  await page.reload();
  await expect(page.locator(".cm-lintRange-warning").first()).toBeVisible();
  await node(page, "Charge").click();
  await inspect(page, "editor");

  await button(page, "Test this state").click();
  await dialog(page).getByLabel("Input").fill('{"amount": 5}');
  await dialog(page).getByLabel("Result", { exact: true }).fill('"mocked"');
  await button(page, "Test").click();
  await expect(dialog(page).getByRole("status")).toContainText(/SucceededNext: Done.*mocked/);
  await button(page, "Make the real call").click();
  await button(page, "Test").click();
  await expect(dialog(page).getByRole("group", { name: "Output" })).toContainText('"total": 5');
  await inspect(page, "test-state");
  await page.keyboard.press("Escape");
  await expect(dialog(page).getByRole("alert")).toContainText("Escape again to discard what you typed");
  await page.keyboard.press("Escape");

  await button(page, "Create").click();
  await dialog(page).getByLabel("Name").fill("charge");
  await page.keyboard.press("Enter");
  await page.getByRole("link", { name: "Edit" }).click();
  await expect(editor).toContainText('"Next": "Done"');
  await replaceDefinition(page, '{"StartAt": "Only", "States": {"Only": {"Type": "Succeed"}}}');
  await button(page, "Save").click();
  await button(dialog(page), "Save").click();
  await page.getByRole("tab", { name: "Graph & definition" }).click();
  await expect(node(page, "Only")).toBeVisible();
});
