import type { EpochSeconds } from "../api/generated";

/** An axis has this many equal steps above zero. */
export const STEP_COUNT = 2;

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
const CLOCK_STEPS = [
  ...[15, 30].map((count) => count * SECOND),
  ...[1, 2, 5, 10, 15, 30].map((count) => count * MINUTE),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
];

/** The smallest round and whole step with which an axis reaches `max`. */
export function countStep(max: number): number {
  const least = Math.max(1, max / STEP_COUNT);
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 3, 4, 5].find((factor) => factor * power >= least) ?? 10);
}

/** The same in milliseconds, where round means round on a clock. */
export function durationStep(max: number): number {
  if (countStep(max) <= 10 * SECOND) return countStep(max);
  return CLOCK_STEPS.find((step) => step * STEP_COUNT >= max) ?? DAY * countStep(max / DAY);
}

const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" } as const;
const times = new Intl.DateTimeFormat(undefined, CLOCK);
const days = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

export const formatPeriod = (from: EpochSeconds, to: EpochSeconds): string =>
  `${days.format(from * 1000)}, ${times.format(from * 1000)} to ${times.format(to * 1000)}`;

/** Round local times between two others, each with how far along it is, from 0 to 1. */
export function timeTicks(from: EpochSeconds, to: EpochSeconds): { share: number; label: string }[] {
  const [start, span] = [from * 1000, (to - from) * 1000];
  const minutes = span <= HOUR ? 10 : span <= DAY ? 240 : 1440;
  const ticks = [];
  // Stepping by the local clock keeps the ticks round when it changes for summer.
  const tick = new Date(start);
  for (tick.setHours(0, 0, 0, 0); tick.getTime() < start + span;) {
    const share = (tick.getTime() - start) / span;
    if (share >= 0) ticks.push({ share, label: (span > DAY ? days : times).format(tick) });
    const before = tick.getTime();
    tick.setMinutes(tick.getMinutes() + minutes);
    if (tick.getTime() <= before) tick.setTime(before + minutes * MINUTE);
  }
  return ticks;
}
