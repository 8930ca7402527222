import type { ExecutionFilter } from "../api/generated";
import { formatDate, sentenceCase } from "../lib/format";

export function filterFacts(filter: ExecutionFilter = {}): Record<string, string | undefined> {
  const date = (at: number | undefined) => (at === undefined ? undefined : formatDate(at));
  return {
    Machine: filter.stateMachineArn ? filter.stateMachineArn.split(":").slice(6).join(":") : "All",
    Status: filter.status && sentenceCase(filter.status),
    "Name starts with": filter.namePrefix,
    Error: filter.error,
    State: filter.stateName,
    Input: Object.entries(filter.inputFields ?? {})
      .map((field) => field.join("="))
      .join(" "),
    From: date(filter.since),
    To: date(filter.until),
  };
}
