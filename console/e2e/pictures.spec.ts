// The pages of an execution and a Map Run show what happened, and act on what they show.
import { expect, type Page } from "@playwright/test";

import { chain, machine, pass, work } from "./definitions";
import { button, details, dialog, expectState, inspect, node, pageStatus, tab, test } from "./fixtures";
import type { Stepwell } from "./stepwell";

const catching = (Next: string, fields: object = {}) => ({
  Catch: [{ ErrorEquals: ["States.ALL"], Next, ...fields }],
});
const each = (states: Record<string, object>, fields: object = {}) => ({
  Type: "Map",
  ItemProcessor: chain(states),
  ...fields,
});
const payload = (page: Page, name: string) => details(page).getByRole("group", { name, exact: true });
const attempts = (page: Page) => details(page).locator(".attempts > li");

async function open(page: Page, stepwell: Stepwell, definition: object, input: unknown = {}) {
  const stateMachineArn = await stepwell.create("m", definition);
  const executionArn = await stepwell.run(stateMachineArn, "one", input);
  await page.goto(`${stepwell.url}/executions/${executionArn}`);
  const deploy = (fixed: object) =>
    stepwell.call("UpdateStateMachine", { stateMachineArn, definition: JSON.stringify(fixed) });
  return { stateMachineArn, executionArn, deploy };
}

test("after a redrive onto a fix, each event is drawn on the definition that it ran on", async ({
  page,
  stepwell,
}) => {
  const { stateMachineArn, executionArn, deploy } = await open(
    page,
    stepwell,
    machine({
      Kept: pass(),
      Edited: pass(),
      Removed: pass(),
      Charge: work({ Arguments: { failWith: "Bug" } }),
    }),
  );
  await expectState(page, "Charge", "Failed");
  await deploy(
    machine({
      Kept: pass(),
      Edited: pass({ Output: 1 }),
      Charge: work({ Arguments: { ok: 1 } }),
      Added: pass(),
    }),
  );
  await stepwell.call("RedriveOntoFix", { executionArn, fix: { stateMachineArn } });
  await expectState(page, "Added", "Succeeded");
  await expect(node(page, "Kept")).toContainText("before fix");
  await expect(node(page, "Edited")).toContainText("changed since");
  await expect(node(page, "Edited").getByRole("img")).toHaveCount(0);
  await inspect(page, "revision-current");

  await tab(page, "Events").click();
  await page.getByRole("row", { name: "LambdaFunctionFailed" }).click();
  await tab(page, "Graph").click();
  await expectState(page, "Removed", "Succeeded");
  await expectState(page, "Charge", "Failed");
  await expect(node(page, "Added")).toHaveCount(0);
  await node(page, "Charge").click();
  await tab(page, "Definition").click();
  await expect(payload(page, "Definition")).toContainText("failWith");
  await inspect(page, "revision-earlier");

  await button(page, "Redrive 1").click();
  await node(page, "Charge").click();
  await expect(payload(page, "Definition")).toContainText('"ok"');
  await node(page, "Edited").click();
  await expect(button(page, "First run")).toHaveAttribute("aria-pressed", "true");
  await expectState(page, "Edited", "Succeeded");
});

test("a clicked state follows its latest visit, until one is chosen", async ({ page, stepwell }) => {
  const definition = machine({
    Poll: work({ Arguments: { gate: "{% $string($states.input) %}" }, Output: "{% $states.input + 1 %}" }),
    "Again?": {
      Type: "Choice",
      Choices: [{ Condition: "{% $states.input < 15 %}", Next: "Poll" }],
      Default: "Done",
    },
    Done: pass(),
  });
  for (const gate of ["11", "12", "14"]) stepwell.closedGates.add(gate);
  const arn = await stepwell.begin(await stepwell.create("m", definition), "one", 11);
  await page.goto(`${stepwell.url}/executions/${arn}`);
  await expectState(page, "Poll", "Running");
  await node(page, "Again?").click();
  await expect(details(page)).toContainText("has not run");
  stepwell.closedGates.delete("11");
  await expect(payload(page, "Input")).toHaveText("12");
  await node(page, "Poll").click();
  stepwell.closedGates.delete("12");
  await expect(payload(page, "Input")).toHaveText("14");

  await button(page, "Previous visit").click();
  await expect(payload(page, "Input")).toHaveText("13");
  await inspect(page, "visits");
  stepwell.closedGates.clear();
  await expect(pageStatus(page)).toHaveText("Succeeded");
  await expect(payload(page, "Input")).toHaveText("13");
  await page.getByRole("textbox", { name: "Visit" }).fill("1");
  await expect(payload(page, "Input")).toHaveText("11");
  await button(page, "Follow the latest").click();
  await expect(payload(page, "Input")).toHaveText("14");
});

test("an attempt that fails before its call is listed, in any run", async ({ page, stepwell }) => {
  const reading = (path: string) => chain({ Call: work({ Parameters: { "n.$": path } }) });
  const { stateMachineArn, executionArn, deploy } = await open(page, stepwell, reading("$.absent"), { n: 7 });
  await stepwell.call("RedriveExecution", { executionArn });
  await expect(tab(page, "Retries & redrives")).toContainText("2");
  await expect(pageStatus(page)).toHaveText("Failed");
  await deploy(reading("$.n"));
  await stepwell.call("RedriveOntoFix", { executionArn, fix: { stateMachineArn } });
  await expectState(page, "Call", "Succeeded");
  await node(page, "Call").click();
  await tab(page, "Retries & redrives").click();
  await expect(attempts(page)).toHaveText([
    /Failed.*States\.Runtime/,
    /Failed.*States\.Runtime/,
    /Succeeded.*7/,
  ]);
});

test("each attempt of a retried Parallel has its Fail state's error", async ({ page, stepwell }) => {
  const branch = chain({ Refuse: { Type: "Fail", Error: "SoldOut", Cause: "No tea" } });
  const Retry = [{ ErrorEquals: ["SoldOut"], MaxAttempts: 1 }];
  await open(page, stepwell, machine({ Both: { Type: "Parallel", Branches: [branch], Retry } }));
  await node(page, "Both").click();
  await tab(page, "Retries & redrives").click();
  await expect(attempts(page)).toHaveText([/Attempt 1.*SoldOut.*No tea/, /Attempt 2.*SoldOut.*No tea/]);
  await inspect(page, "retried-parallel");
  await button(page, "Failed in Both › Refuse").first().click();
  await expect(page.getByRole("textbox", { name: "Visit" })).toHaveValue("1");
  await expect(attempts(page)).toHaveText([/SoldOut.*No tea/]);
});

test("a failure that is caught inside a nested Map is seen from above", async ({ page, stepwell }) => {
  const lines = each({ Check: work(catching("Note")), Note: pass() });
  await open(page, stepwell, machine({ Orders: each({ Lines: lines }) }), [
    [{}],
    [{}],
    [{}, { failWith: "NoStock" }],
  ]);
  await expect(node(page, "Orders")).toContainText("1 failure inside");
  await expectState(page, "Check", "Caught error");
  await inspect(page, "caught-inside");
  await button(details(page), /Orders #2 › Lines #1 › Check/).click();
  await expect(details(page).locator(".failure")).toContainText("NoStock");

  const orders = page.getByRole("group", { name: "Iterations of Orders" });
  await orders.getByRole("textbox").fill("0");
  await expectState(page, "Check", "Succeeded");
  await button(orders, /Next failed iteration/).click();
  await expectState(page, "Check", "Caught error");
});

test("a redrive's plan leads with the item that failed, and keeps what was typed", async ({
  page,
  stepwell,
}) => {
  const item = { Hold: { Type: "Wait", Seconds: "{% $states.input.wait %}" }, Ship: work() };
  const items = [
    ...Array.from({ length: 30 }, () => ({ wait: 600 })),
    { wait: 0, sku: "teapot", failWith: "Lost" },
  ];
  const { executionArn } = await open(page, stepwell, machine({ Each: each(item) }), items);
  await button(page, "Redrive from failure").click();
  await expect(dialog(page).getByRole("row").nth(2)).toContainText(/Ship, item 30.*Lost.*teapot/);
  await inspect(page, "plan");

  await dialog(page).getByLabel("Correct the input of a state").check();
  const input = dialog(page).getByLabel("New input");
  await input.fill('{"typed": 1}');
  await dialog(page).getByRole("combobox", { name: "State" }).selectOption("Each #0 › Hold");
  await expect(input).toHaveValue(/600/);
  await dialog(page).getByRole("combobox", { name: "State" }).selectOption("Each #30 › Ship");
  await expect(button(dialog(page), "Redrive")).toBeEnabled();
  await stepwell.call("RedriveExecution", { executionArn });
  await expect(page.locator(".facts").first()).toContainText("Redrives1");
  await button(dialog(page), "Redrive").click();
  await expect(dialog(page).getByRole("alert")).toContainText("redriven by another request");
  await expect(input).toHaveValue('{"typed": 1}');
});

test("a redrive does not move onto a definition that its plan did not show", async ({ page, stepwell }) => {
  const { deploy } = await open(page, stepwell, machine({ Charge: work() }), { failWith: "Bug" });
  await deploy(machine({ Charge: work({ Arguments: {} }) }));
  await button(page, "Redrive from failure").click();
  await dialog(page).getByLabel("Definition").selectOption("The machine's current one");
  await expect(dialog(page)).toContainText("ChangedCharge");
  await deploy(machine({ Charge: work({ Arguments: {} }), Refund: pass() }));
  await button(dialog(page), "Redrive").click();
  await expect(dialog(page).getByRole("alert")).toContainText("has changed since the plan");
  await expect(dialog(page)).toContainText("AddedRefund");
  await button(dialog(page), "Redrive").click();
  await expectState(page, "Refund", "Succeeded");
});

test("a data flow shows a catcher's own fields, and only the fields that are lost", async ({
  page,
  stepwell,
}) => {
  const definition = chain({
    Try: work({
      Parameters: { failWith: "Busy" },
      ResultPath: "$.reply",
      ...catching("Look up", { ResultPath: "$.problem" }),
    }),
    "Look up": work({
      InputPath: "$.who",
      Parameters: { "town.$": "$.home.town" },
      ResultPath: "$.who.home",
    }),
  });
  await open(page, stepwell, definition, { id: 1, who: { home: { town: "Rye", zip: "TN31" } } });
  await node(page, "Try").click();
  await tab(page, "Data flow").click();
  const step = (name: string) =>
    details(page)
      .getByRole("listitem")
      .filter({ has: page.getByRole("heading", { name }) });
  await expect(step("ResultPath")).toContainText("$.problem");
  await expect(details(page)).not.toContainText(/\$\.reply|Drops/);
  await inspect(page, "flow-caught");
  await node(page, "Look up").click();
  await expect(details(page).locator(".lost code")).toHaveText(["who.home.zip"]);
  await expect(step("ResultPath")).toContainText("who.home.zip");
});

test("an answer goes to the attempt that it was opened for", async ({ page, stepwell }) => {
  const asking = work({
    Resource: "arn:aws:states:::lambda:invoke.waitForTaskToken",
    Arguments: { FunctionName: "work", Payload: { token: "{% $states.context.Task.Token %}" } },
    Retry: [{ ErrorEquals: ["States.ALL"] }],
  });
  const executionArn = await stepwell.begin(await stepwell.create("m", machine({ Ask: asking })), "one");
  await page.goto(`${stepwell.url}/executions/${executionArn}`);
  await expect(tab(page, "Events")).toContainText("5");
  await node(page, "Ask").click();
  await button(page, "Answer").click();
  await dialog(page).getByLabel("Output").fill('"yes"');
  const { taskToken = "" } = await stepwell.call("DescribeStateVisit", { executionArn, visitId: 2 });
  await stepwell.call("SendTaskFailure", { taskToken });
  await expect(page.locator(".node-note")).toHaveText("2 tries");
  await button(page, "Send success").click();
  await expect(dialog(page).getByRole("alert")).toBeVisible();
  await expect(dialog(page).getByLabel("Output")).toHaveValue('"yes"');
});

test("a state that is open says what it waits for", async ({ page, stepwell }) => {
  const { activityArn } = await stepwell.call("CreateActivity", { name: "pack" });
  const Retry = [{ ErrorEquals: ["Busy"], IntervalSeconds: 7200 }];
  const states = {
    Sleep: { Type: "Wait", Seconds: 7200 },
    Retried: { Type: "Parallel", Branches: [chain({ Call: work() })], Retry },
    Repeated: { Type: "Map", Items: ["{% $states.input %}"], ItemProcessor: chain({ Item: work() }), Retry },
    Patient: { Type: "Parallel", Branches: [chain({ Again: work({ Retry }) })] },
    Pack: work({ Resource: activityArn }),
  };
  const Branches = Object.entries(states).map(([name, state]) => chain({ [name]: state }));
  const machineArn = await stepwell.create("m", machine({ All: { Type: "Parallel", Branches } }));
  await page.goto(
    `${stepwell.url}/executions/${await stepwell.begin(machineArn, "one", { failWith: "Busy" })}`,
  );
  for (const state of ["Retried", "Repeated", "Again"]) await expectState(page, state, "Retrying");
  await expectState(page, "Call", "Failed");
  await expectState(page, "Patient", "Running");
  await node(page, "Sleep").click();
  await expect(details(page)).toContainText(/It waits until .*, in [12] h/);
  await node(page, "Retried").click();
  await expect(details(page)).toContainText(/Its next attempt is at .*, in [12] h/);
  await inspect(page, "waiting");
  await node(page, "Pack").click();
  await expect(details(page)).toContainText("No worker has taken this task");
  await stepwell.call("GetActivityTask", { activityArn, workerName: "packer-3" });
  await expect(details(page)).toContainText("The worker packer-3 has had this task");
});

for (const type of ["EXPRESS", "STANDARD"]) {
  test(`a failed Map Run leads to its ${type} child's item and error, and back`, async ({
    page,
    stepwell,
  }) => {
    const ItemProcessor = {
      ProcessorConfig: { Mode: "DISTRIBUTED", ExecutionType: type },
      ...chain({ Bill: work() }),
    };
    const meters = { Type: "Map", Label: "Meters", MaxConcurrency: 1, ItemProcessor };
    await open(page, stepwell, machine({ Meters: meters }), [{}, { meter: "M-77", failWith: "NoReading" }]);
    await button(page, "Redrive from failure").click();
    await expect(dialog(page)).toContainText(/Child 1.*NoReading.*M-77/);
    await inspect(page, `plan-${type}`);
    await button(dialog(page), "Cancel").click();

    await page.getByRole("link", { name: "Open the Map Run" }).click();
    await expect(page.locator(".failure")).toContainText("States.ExceedToleratedFailureThreshold");
    const failed = page.getByRole("row", { name: "Failed" });
    await expect(failed).toContainText(/NoReading.*M-77/);
    await inspect(page, `map-run-${type}`);
    await failed.getByRole("link").click();
    await expect(details(page)).toContainText(/NoReading.*M-77/);
    await expect(page.getByRole("main")).not.toContainText(/Not found|Redrive from failure/);
    await expect(node(page, "Meters")).toHaveCount(0);
    await inspect(page, `child-${type}`);
    await page.getByRole("link", { name: "one", exact: true }).click();
    await expectState(page, "Meters", "Failed");
  });
}
