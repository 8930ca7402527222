import { expect, test } from "vitest";

import { countStep, durationStep, timeTicks } from "./axes";

test("an axis reaches its largest value in round, whole steps", () => {
  expect([0, 1, 3, 11, 590, 20_001].map(countStep)).toEqual([1, 1, 2, 10, 300, 20_000]);
  expect([0, 130, 25_000, 100_000, 3 * 86_400_000].map(durationStep)).toEqual([
    1,
    100,
    15_000,
    60_000,
    2 * 86_400_000,
  ]);
});

test("time is marked at round local times", () => {
  const from = new Date(2026, 0, 5, 9, 55).getTime() / 1000;
  const minutes = timeTicks(from, from + 3600).map(({ share }) => Math.round(share * 60));
  expect(minutes).toEqual([5, 15, 25, 35, 45, 55]);
  expect(timeTicks(from, from + 7 * 86_400)).toHaveLength(7);
});
