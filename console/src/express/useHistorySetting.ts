import { useApi } from "../api/hooks";
import type { Tag } from "../api/generated";

export const HISTORY_TAG = "stepwell:history";

/** Which of an Express machine's executions have their history kept. */
export type Kept = "none" | "failed" | "all";

export interface HistorySetting {
  machineArn: string;
  /** Undefined until the tags have been read, or if they cannot be. */
  kept: Kept | undefined;
  tags: Tag[] | undefined;
  isLoading: boolean;
}

/** Undefined unless an Express machine is given. */
export function useHistorySetting(machineArn: string | undefined): HistorySetting | undefined {
  const query = useApi("ListTagsForResource", machineArn ? { resourceArn: machineArn } : undefined);
  if (!machineArn) return undefined;
  const tags = query.data?.tags;
  const value = tags?.find(({ key }) => key === HISTORY_TAG)?.value;
  const kept = tags && (value === "all" || value === "failed" ? value : "none");
  return { machineArn, kept, tags, isLoading: !query.isFetched };
}
