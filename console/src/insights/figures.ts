import type { ExecutionFigures } from "../api/generated";
import { formatDuration } from "../lib/format";

/** The ways in which an execution closes, each with the figure that counts it. */
export const OUTCOMES = [
  { status: "SUCCEEDED", counter: "succeeded" },
  { status: "FAILED", counter: "failed" },
  { status: "TIMED_OUT", counter: "timedOut" },
  { status: "ABORTED", counter: "aborted" },
] as const;

export const closedIn = (figures: ExecutionFigures): number =>
  OUTCOMES.reduce((sum, { counter }) => sum + figures[counter], 0);

export const formatMillis = (millis: number | undefined): string =>
  millis === undefined ? "–" : formatDuration(millis / 1000);

/** Never rounds a few to none, or most to all. */
export function formatShare(part: number, whole: number): string {
  const percent = (100 * part) / Math.max(whole, 1);
  if (part > 0 && percent < 0.1) return "<0.1%";
  if (part < whole && percent > 99.9) return ">99.9%";
  return `${Number(percent.toFixed(1))}%`;
}
