import { useApi } from "../api/hooks";
import { Excerpt } from "../redrive/Excerpt";

/** A child's name says nothing, so this gives its error and what it was working on. */
export function ChildFailure({ arn, redriveCount }: { arn: string; redriveCount?: number }) {
  const options = { revision: redriveCount, refetchInterval: false } as const;
  const child = useApi("DescribeExecution", { executionArn: arn }, options).data;
  return <Excerpt error={child?.error} input={child?.input} />;
}
