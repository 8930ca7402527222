// What the console makes of real histories, in which many failures have no event of their own.
import { expect } from "@playwright/test";

import { type Lane, Trace } from "../src/execution/trace";
import { chain, machine, pass, work } from "./definitions";
import { test } from "./fixtures";
import type { Stepwell } from "./stepwell";

const RETRY = { Retry: [{ ErrorEquals: ["States.ALL"], MaxAttempts: 1 }] };
const CATCH = { Catch: [{ ErrorEquals: ["States.ALL"], Next: "Then" }] };
const parallel = (branch: object, fields: object = {}) => ({
  Type: "Parallel",
  Branches: [chain({ Idle: { Type: "Wait", Seconds: 600 } }), branch],
  ...fields,
});

/** Each visit, with its status and those of its attempts. */
function lines(lane: Lane): string[] {
  return lane.visits.flatMap(({ name, status, attempts, lanes }) => [
    [name, status, ...attempts.map((attempt) => `(${attempt.failure?.error ?? attempt.status})`)].join(" "),
    ...[...lanes.values()].flatMap((inner) => [
      ...(inner.status ? [`item ${inner.status}`] : []),
      ...lines(inner),
    ]),
  ]);
}

async function traced(stepwell: Stepwell, executionArn: string): Promise<string[]> {
  const trace = new Trace();
  const { events } = await stepwell.call("PollExecutionHistory", { executionArn });
  for (const event of events) trace.add(event);
  return lines(trace.root);
}

test("a failure is laid on the state and the attempt that had it", async ({ stepwell }) => {
  const unmatched = { Type: "Choice", Choices: [{ Variable: "$[0]", NumericEquals: 0, Next: "Never" }] };
  const cases: [object, string[]][] = [
    [
      machine({
        Both: parallel(chain({ Stop: pass({ Output: "{% $number('x') %}" }) }), { ...RETRY, ...CATCH }),
        Then: pass(),
      }),
      [
        "Both CAUGHT_ERROR (States.QueryEvaluationError) (States.QueryEvaluationError)",
        "Idle ABORTED",
        "Idle ABORTED",
        "Stop FAILED (States.QueryEvaluationError)",
        "Stop FAILED (States.QueryEvaluationError)",
        "Then SUCCEEDED",
      ],
    ],
    [
      chain({ Both: parallel(chain({ Pick: unmatched, Never: pass() }), CATCH), Then: pass() }),
      ["Both FAILED (States.Runtime)", "Idle ABORTED", "Pick FAILED"],
    ],
    [
      chain({ Both: parallel(chain({ Call: work({ ResultPath: "$.a" }) }), CATCH), Then: pass() }),
      [
        "Both CAUGHT_ERROR (States.ReferencePathConflict)",
        "Idle ABORTED",
        "Call FAILED (States.ReferencePathConflict)",
        "Then SUCCEEDED",
      ],
    ],
    [
      machine({ Call: work({ Output: "{% $number('x') %}", ...RETRY }) }),
      ["Call FAILED (States.QueryEvaluationError) (States.QueryEvaluationError)"],
    ],
    [
      chain({ Each: { Type: "Map", ItemProcessor: chain({ Read: pass({ InputPath: "$.a" }) }) } }),
      ["Each FAILED (States.Runtime)", "item FAILED", "Read FAILED"],
    ],
    [
      machine({
        Call: work({
          Arguments: { n: "{% $states.context.State.RetryCount = 0 ? $number('x') : 1 %}" },
          ...RETRY,
        }),
      }),
      ["Call SUCCEEDED (States.QueryEvaluationError) (SUCCEEDED)"],
    ],
    [
      machine({
        Both: {
          Type: "Parallel",
          Arguments: { n: "{% $states.context.State.RetryCount = 1 ? $number('x') : 1 %}" },
          Branches: [chain({ Call: work({ Arguments: { failWith: "Busy" } }) })],
          ...RETRY,
        },
      }),
      ["Both FAILED (Busy) (States.QueryEvaluationError)", "Call FAILED (Busy)"],
    ],
    [
      chain({
        Call: work({
          Parameters: {
            failWith: "Busy",
            "n.$": "States.ArrayRange(0, 0, States.MathAdd($$.State.RetryCount, -1))",
          },
          ...RETRY,
        }),
      }),
      ["Call FAILED (Busy) (States.Runtime)"],
    ],
    [
      chain({
        Each: {
          Type: "Map",
          ToleratedFailureCount: 1,
          ItemProcessor: chain({ Put: pass({ ResultPath: "$.a" }) }),
        },
      }),
      ["Each SUCCEEDED (SUCCEEDED)", "item FAILED", "Put FAILED"],
    ],
  ];
  for (const [index, [definition, expected]] of cases.entries()) {
    const arn = await stepwell.run(await stepwell.create(`m${index}`, definition), "one", [1]);
    expect.soft(await traced(stepwell, arn)).toEqual(expected);
  }
});

test("a corrected input leaves the failed visit as it was", async ({ stepwell }) => {
  const each = { Type: "Map", ItemProcessor: chain({ Add: pass({ Output: "{% $states.input + 1 %}" }) }) };
  const executionArn = await stepwell.run(await stepwell.create("m", machine({ Each: each })), "one", ["x"]);
  const before = await traced(stepwell, executionArn);
  await stepwell.call("RedriveOntoFix", { executionArn, fix: { input: "[1]", visitId: 2 } });
  await expect.poll(async () => (await traced(stepwell, executionArn)).at(-1)).toBe("Add SUCCEEDED");
  expect(await traced(stepwell, executionArn)).toEqual([
    before[0],
    "item FAILED",
    "Add FAILED (States.QueryEvaluationError)",
    "Each SUCCEEDED (SUCCEEDED)",
    "item SUCCEEDED",
    "Add SUCCEEDED",
  ]);
});

test("the iterations that a failure cuts short are aborted, and a redrive goes on with each", async ({
  stepwell,
}) => {
  const item = chain({ Hold: { Type: "Wait", Seconds: "{% $states.input.wait %}" }, Call: work() });
  const machineArn = await stepwell.create("m", machine({ Each: { Type: "Map", ItemProcessor: item } }));
  const executionArn = await stepwell.run(machineArn, "one", [
    { wait: 600 },
    { wait: 0, failWith: "Bug" },
    { wait: 600 },
  ]);
  const held = ["item ABORTED", "Hold ABORTED"];
  const failed = ["item FAILED", "Hold SUCCEEDED", "Call FAILED (Bug)"];
  expect(await traced(stepwell, executionArn)).toEqual(["Each FAILED (Bug)", ...held, ...failed, ...held]);

  stepwell.isBroken = false;
  await stepwell.call("RedriveExecution", { executionArn });
  const resumed = ["item RUNNING", "Hold RUNNING (ABORTED) (RUNNING)"];
  const mended = ["item SUCCEEDED", "Hold SUCCEEDED", "Call SUCCEEDED (Bug) (SUCCEEDED)"];
  await expect
    .poll(() => traced(stepwell, executionArn))
    .toEqual(["Each RUNNING (Bug) (RUNNING)", ...resumed, ...mended, ...resumed]);
});
