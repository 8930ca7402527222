import { expect } from "@playwright/test";

import { chain, machine, pass, work } from "./definitions";
import { button, details, expectState, node, tab, test } from "./fixtures";

const ELEMENTS_MAX = 1500;

test("a history of 25,000 events draws only the rows in view", async ({ page, stepwell }) => {
  const forever = { Type: "Choice", Choices: [{ Condition: true, Next: "Count" }], Default: "Done" };
  const definition = machine({
    Count: pass({ Output: "{% $states.input + 1 %}" }),
    "Again?": forever,
    Done: pass(),
  });
  await page.goto(
    `${stepwell.url}/executions/${await stepwell.run(await stepwell.create("long", definition), "one", 0)}`,
  );
  await expect(tab(page, "Events")).toContainText("25000");
  await expect(node(page, "Count")).toContainText("×6,250");
  for (const [view, last] of [
    ["Timeline", /Count|Again/],
    ["Events", /25000ExecutionFailed/],
  ] as const) {
    await tab(page, view).click();
    await page.getByRole("grid").press("End");
    await expect(page.getByRole("row", { selected: true })).toContainText(last);
    expect(await page.locator("*").count()).toBeLessThan(ELEMENTS_MAX);
  }
});

test("a machine of 200 states opens on the one that failed", async ({ page, stepwell }) => {
  const states = Array.from(
    { length: 200 },
    (_, index) => [`Step ${index}`, index === 180 ? work() : pass()] as const,
  );
  const arn = await stepwell.run(await stepwell.create("tall", machine(Object.fromEntries(states))), "one", {
    failWith: "Late",
  });
  await page.goto(`${stepwell.url}/executions/${arn}`);
  await expectState(page, "Step 180", "Failed");
  await expect(node(page, "Step 180")).toBeInViewport();
});

test("an execution of 6,000 states is not drawn unasked, and its history can be read", async ({
  page,
  stepwell,
}) => {
  const states = Array.from(
    { length: 6000 },
    (_, index) => [`S${index}`, index === 2 ? work() : pass()] as const,
  );
  const machineArn = await stepwell.create("huge", machine(Object.fromEntries(states)));
  await page.goto(
    `${stepwell.url}/executions/${await stepwell.run(machineArn, "one", { failWith: "Early" })}`,
  );
  await expect(page.locator(".empty")).toContainText("6,000 states");
  await expect(details(page)).toContainText("Early");
  await tab(page, "Timeline").click();
  await expect(page.getByRole("row", { selected: true })).toContainText("S2");
  await tab(page, "Events").click();
  await expect(page.getByRole("grid")).toContainText("ExecutionFailed");
});

test("a Map of 1,000 iterations leads to any of them, and to its failures", async ({ page, stepwell }) => {
  const definition = machine({
    Each: { Type: "Map", ToleratedFailureCount: 5, ItemProcessor: chain({ Item: work() }) },
  });
  const items = Array.from({ length: 1000 }, (_, n) => ({
    n,
    failWith: n === 7 || n === 900 ? `Bad${n}` : undefined,
  }));
  await page.goto(
    `${stepwell.url}/executions/${await stepwell.run(await stepwell.create("wide", definition), "one", items)}`,
  );
  await expectState(page, "Each", "Succeeded");
  await page.getByRole("textbox", { name: "Iteration" }).fill("555");
  await expect(details(page).getByRole("group", { name: "Input" })).toContainText('"n": 555');
  await expectState(page, "Item", "Succeeded");
  await button(page, /Next failed iteration/).click();
  await expect(details(page)).toContainText("Bad900");
  await expectState(page, "Item", "Failed");
  await tab(page, "Timeline").click();
  await expect(page.getByRole("row", { selected: true })).toContainText("#900");
  expect(await page.locator("*").count()).toBeLessThan(ELEMENTS_MAX);
});
