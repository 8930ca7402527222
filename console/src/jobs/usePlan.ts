import { useEffect, useState } from "react";

import { call } from "../api/client";
import type { BulkAction, BulkCounts, ExecutionFilter, FoundExecution } from "../api/generated";

export interface Plan {
  /** So far, until there is an `id`. */
  counts?: BulkCounts;
  sample: FoundExecution[];
  id?: string;
  error?: Error;
}

/** Enough to show some of each status. */
const SAMPLE_MAX = 200;

/** Counts a job's matches once. It is never refreshed, since the job is to take what the user has seen. */
export function usePlan(action: BulkAction, filter: ExecutionFilter): Plan {
  const [latest, setLatest] = useState<{ action: BulkAction; filter: ExecutionFilter; plan: Plan }>();
  useEffect(() => {
    const setPlan = (plan: Plan) => setLatest({ action, filter, plan });
    const controller = new AbortController();
    async function count() {
      let sample: FoundExecution[] = [];
      let nextToken: string | undefined;
      do {
        const page = await call("PlanBulkJob", { action, filter, nextToken }, controller.signal);
        sample = [...sample, ...page.sample].slice(0, SAMPLE_MAX);
        setPlan({ counts: page.counts, sample, id: page.planId });
        nextToken = page.nextToken;
      } while (nextToken);
    }
    count().catch(
      (error: unknown) => controller.signal.aborted || setPlan({ sample: [], error: error as Error }),
    );
    return () => controller.abort();
  }, [action, filter]);
  return latest?.action === action && latest.filter === filter ? latest.plan : { sample: [] };
}
