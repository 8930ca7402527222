import { expect, test } from "vitest";

import { lostFields } from "./lostFields";

/** Each loss, after the name of its step. */
function lost(stateType: string, ...steps: [string, unknown][]): string[] {
  const flow = steps.map(([name, value]) => ({ name, value: JSON.stringify(value) }));
  return lostFields(flow, stateType).flatMap((paths, index) =>
    paths.map((path) => `${flow[index]?.name} ${path}`),
  );
}

const between = (input: unknown, output: unknown) => lost("Pass", ["StateInput", input], ["Output", output]);

test("a field is found at any depth, and one that is lost whole is named once", () => {
  const input = {
    who: { name: "Al", home: { zip: 1, town: "Rye" } },
    lines: [{ sku: "a", price: 2 }, { sku: "b" }],
  };
  expect(between(input, { who: { name: "Al", home: { town: "Rye" } }, lines: [{ sku: "b" }] })).toEqual([
    "Output who.home.zip",
    "Output lines[*].price",
  ]);
  expect(between(input, 7)).toEqual(["Output who", "Output lines"]);
});

test("a field that is moved or given a new value is not dropped", () => {
  expect(between({ order: { id: 1, tags: ["x"] } }, { id: 1, tags: ["x"] })).toEqual([]);
  expect(between({ id: 1, tags: ["x"] }, { was: { id: 1, labels: ["x"] } })).toEqual([]);
  expect(between({ order: { id: 1, note: "n" } }, { id: 1 })).toEqual(["Output order.note"]);
  expect(between({ count: 1, total: 5 }, { count: 2, paid: 5 })).toEqual(["Output total"]);
  expect(between({ total: 5 }, 5)).toEqual([]);
});

test("what a state's work is not given is not lost, but what a Wait does not pass on is", () => {
  const narrowed: [string, unknown][] = [
    ["StateInput", { a: { x: 1 }, b: 2 }],
    ["InputPath", { x: 1 }],
  ];
  const merged = { a: { x: 1 }, b: 2, r: { y: 1 } };
  expect(
    lost(
      "Task",
      ...narrowed,
      ["Parameters", {}],
      ["Result", { y: 1, z: 3 }],
      ["ResultSelector", { y: 1 }],
      ["ResultPath", merged],
      ["StateOutput", merged],
    ),
  ).toEqual(["ResultSelector z"]);
  expect(lost("Wait", ...narrowed, ["OutputPath", { x: 1 }])).toEqual(["InputPath b"]);
});

test("after a Catch, only the catcher's steps count", () => {
  const error = { Error: "Bug" };
  expect(
    lost(
      "Task",
      ["StateInput", { a: 1 }],
      ["Output", {}],
      ["Catch", error],
      ["Assign", {}],
      ["StateOutput", error],
    ),
  ).toEqual(["StateOutput a"]);
});
