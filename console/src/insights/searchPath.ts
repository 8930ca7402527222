import type { EpochSeconds, ExecutionStatus } from "../api/generated";
import { paths, withQuery } from "../app/paths";
import { BETWEEN } from "../executions/filter";

interface Wanted {
  from: EpochSeconds;
  to?: EpochSeconds;
  status?: ExecutionStatus;
  state?: string;
}

const inUtc = (at: EpochSeconds) => new Date(at * 1000).toISOString().replace(".000Z", "Z");

/** The machine's page, searching for the executions behind a figure. */
export function searchPath(machineArn: string, { from, to, status, state }: Wanted): string {
  const query = { status, state, period: BETWEEN, from: inUtc(from), to: to && inUtc(to) };
  return withQuery(paths.machine(machineArn), query);
}
