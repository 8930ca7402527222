import { useState } from "react";

import type { ExecutionListItem, FoundExecution } from "../api/generated";

export type ExecutionRow = ExecutionListItem & Omit<FoundExecution, "execution">;

export const isRunning = ({ status }: ExecutionRow): boolean => status === "RUNNING";
export const hasEndedBadly = ({ status }: ExecutionRow): boolean =>
  ["FAILED", "TIMED_OUT", "ABORTED"].includes(status);

interface Intent {
  action: "stop" | "redrive";
  rows: ExecutionRow[];
}

export interface Selection {
  /** Each as it was last seen. */
  chosen: ExecutionRow[];
  /** How many of those are not among the rows on show. */
  hiddenCount: number;
  has: (row: ExecutionRow) => boolean;
  set: (rows: ExecutionRow[], isChosen: boolean) => void;
  /** What the open dialog is about. */
  intent: Intent | undefined;
  setIntent: (intent: Intent | undefined) => void;
}

/** Only the user changes a selection. It outlasts the rows, which move with each refresh, page and filter. */
export function useSelection(rows: ExecutionRow[]): Selection {
  const [chosen, setChosen] = useState<ExecutionRow[]>([]);
  const [intent, setIntent] = useState<Intent>();
  const onShow = new Map(rows.map((row) => [row.executionArn, row]));
  const latest = chosen.map((row) => onShow.get(row.executionArn) ?? row);
  if (latest.some(({ status }, index) => status !== chosen[index]?.status)) setChosen(latest);
  const isAmong = (some: ExecutionRow[], { executionArn }: ExecutionRow) =>
    some.some((row) => row.executionArn === executionArn);
  return {
    chosen,
    hiddenCount: chosen.filter(({ executionArn }) => !onShow.has(executionArn)).length,
    has: (row) => isAmong(chosen, row),
    set: (some, isChosen) =>
      setChosen([...chosen.filter((row) => !isAmong(some, row)), ...(isChosen ? some : [])]),
    intent,
    setIntent,
  };
}
