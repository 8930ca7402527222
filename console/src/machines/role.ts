import { useApi } from "../api/hooks";

/** A role for a machine whose author has not chosen one. The chart, Compose and the systemd unit define it. */
export function useDefaultRole(): string {
  const account = useApi("DescribeCluster", {}, { staleTime: Infinity }).data?.account ?? "123456789012";
  return `arn:aws:iam::${account}:role/stepwell`;
}
