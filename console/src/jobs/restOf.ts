import type { BulkJob } from "../api/generated";

/** The matches that are neither done nor refused. */
export function restOf(job: BulkJob): { skippedCount: number; leftCount: number } {
  const rest = Math.max(0, (job.matchedCount ?? 0) - job.doneCount - job.refusedCount);
  // A job of the first release did not count them.
  const skippedCount = job.skippedCount ?? (job.status === "COMPLETED" ? rest : 0);
  return { skippedCount, leftCount: Math.max(0, rest - skippedCount) };
}
