import type { StateFigures } from "../api/generated";
import { formatNumber, plural } from "../lib/format";
import { formatMillis, formatShare } from "./figures";

/** Something that the states can be coloured and sorted by. */
export interface Measure {
  id: string;
  label: string;
  /** What the legend's scale is of. */
  caption: string;
  tone: "active" | "danger" | "warning";
  valueOf: (state: StateFigures) => number;
  format: (value: number) => string;
  noteOf: (state: StateFigures) => string | undefined;
}

export const MEASURES: [Measure, ...Measure[]] = [
  {
    id: "time",
    label: "Time",
    caption: "Median time of a visit",
    tone: "active",
    valueOf: ({ durations }) => durations?.p50Millis ?? 0,
    format: formatMillis,
    noteOf: ({ durations }) => durations && formatMillis(durations.p50Millis),
  },
  {
    id: "failures",
    label: "Failures",
    caption: "Visits that failed, caught or not",
    tone: "danger",
    valueOf: ({ failures }) => failures,
    format: formatNumber,
    noteOf: ({ failures, visits }) =>
      failures > 0 ? `${formatNumber(failures)} failed · ${formatShare(failures, visits)}` : undefined,
  },
  {
    id: "retries",
    label: "Retries",
    caption: "Retries",
    tone: "warning",
    valueOf: ({ retries }) => retries,
    format: formatNumber,
    noteOf: ({ retries }) => (retries > 0 ? plural(retries, "retry", "retries") : undefined),
  },
];
