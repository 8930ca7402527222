import { expect } from "@playwright/test";

import { machine, pass } from "./definitions";
import { button, details, node, tab, test } from "./fixtures";

const markup = (place: string) => `<img id=injected src=x onerror=alert(1)>${place}`;
/** Names may hold no angle brackets or spaces, and tags only a few signs. */
const NAME = "a'(b)+é=@!.-_";

test("markup in every field that users supply stays text", async ({ page, stepwell }) => {
  const [state, choice, failing] = [markup("state"), markup("choice"), markup("failing")];
  const definition = machine({
    [state]: pass({
      Comment: markup("comment"),
      Assign: { note: markup("variable") },
      Output: { [markup("key")]: markup("output") },
    }),
    [choice]: {
      Type: "Choice",
      Choices: [{ Condition: true, Comment: "<b id=injected>rule</b>", Next: failing }],
      Default: failing,
    },
    [failing]: { Type: "Fail", Error: markup("error"), Cause: JSON.stringify({ message: markup("cause") }) },
  });
  const stateMachineArn = await stepwell.create(NAME, definition);
  const { stateMachineVersionArn } = await stepwell.call("PublishStateMachineVersion", {
    stateMachineArn,
    description: markup("version"),
  });
  await stepwell.call("CreateStateMachineAlias", {
    name: "live",
    description: markup("alias"),
    routingConfiguration: [{ stateMachineVersionArn, weight: 100 }],
  });
  await stepwell.call("TagResource", {
    resourceArn: stateMachineArn,
    tags: [
      { key: "stepwell:search", value: "note" },
      { key: "link", value: "javascript:1" },
    ],
  });
  await stepwell.call("CreateActivity", { name: NAME });
  await stepwell.run(stateMachineArn, NAME, {
    note: markup("input"),
    AWS_STEP_FUNCTIONS_STARTED_BY_EXECUTION_ID: "javascript:alert(1)",
  });
  const { job } = await stepwell.call("StartBulkJob", {
    action: "STOP",
    filter: { stateName: markup("filter") },
  });

  async function expectText(...texts: string[]): Promise<void> {
    for (const text of texts) await expect(page.locator("body")).toContainText(text);
    await expect(page.locator("#injected, [href^='javascript:']")).toHaveCount(0);
  }
  await page.goto(stepwell.url);
  await page.getByRole("link", { name: NAME, exact: true }).click();
  await expectText(markup("error"), failing, markup("input"));
  const parts = {
    Graph: markup("comment"),
    Versions: markup("version"),
    Aliases: markup("alias"),
    Tags: "javascript:1",
    Executions: NAME,
  };
  for (const [part, text] of Object.entries(parts)) {
    await tab(page, part).click();
    await expectText(text);
  }

  await page.getByRole("table").getByRole("link", { name: NAME }).click();
  await page.reload();
  await expectText(markup("error"), markup("cause"), "<b id=injected>rule</b>");
  await node(page, state).click();
  const panels = {
    "Input & output": "output",
    "Data flow": "key",
    "Retries & redrives": "output",
    Variables: "variable",
    Definition: "comment",
  };
  for (const [panel, place] of Object.entries(panels)) {
    await details(page).getByRole("tab", { name: panel }).click();
    await expectText(markup(place));
  }
  for (const view of ["Timeline", "Events"]) {
    await tab(page, view).click();
    await expectText(choice);
  }
  await button(page, "Redrive from failure").click();
  await expect(page.getByRole("dialog")).toContainText(failing);

  const pages = {
    [`editor/${stateMachineArn}`]: choice,
    [`jobs/${job?.jobId ?? ""}`]: markup("filter"),
    activities: NAME,
    [`machines/${encodeURI(markup("url"))}`]: markup("url"),
  };
  for (const [path, text] of Object.entries(pages)) {
    await page.goto(`${stepwell.url}/${path}`);
    await expectText(text);
  }
});

test("a parent that is no ARN is not linked, and a state that has not run keeps its numbers", async ({
  page,
  stepwell,
}) => {
  const stateMachineArn = await stepwell.create("m", machine({ A: pass() }));
  const definition = JSON.stringify(
    machine({ Hold: { Type: "Wait", Seconds: 3600 }, Later: pass({ Output: "ID" }) }),
  );
  await stepwell.call("UpdateStateMachine", {
    stateMachineArn,
    definition: definition.replace('"ID"', "9007199254740993"),
  });
  const arn = await stepwell.begin(stateMachineArn, "one", {
    AWS_STEP_FUNCTIONS_STARTED_BY_EXECUTION_ID: "../editor",
  });
  await page.goto(`${stepwell.url}/executions/${arn}?state=Later`);
  await expect(details(page)).toContainText("9007199254740993");
  await expect(page.locator(".facts")).not.toContainText("Parent");
});
