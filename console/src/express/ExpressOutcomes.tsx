import { Link } from "wouter";

import { useApi } from "../api/hooks";
import { paths, withQuery } from "../app/paths";
import { OUTCOMES } from "../insights/figures";
import { formatNumber } from "../lib/format";
import { StatusIcon } from "../ui/Status";

/** A day's figures change slowly, and are asked for each row of a table. */
const DAY_REFRESH_MS = 30_000;

/** Counts, since a list of an Express machine's runs may hold none, or only the failures. */
export function ExpressOutcomes({ arn }: { arn: string }) {
  const { data, error, failureReason } = useApi(
    "DescribeInsights",
    { stateMachineArn: arn, window: "DAY" },
    { refetchInterval: DAY_REFRESH_MS },
  );
  const failure = error ?? failureReason;
  if (failure) return <small title={failure.message}>Not available</small>;
  const total = data?.total;
  if (!total) return null;
  const outcomes = OUTCOMES.filter(({ counter }) => total[counter] > 0);
  if (outcomes.length === 0) return <small>None in the last day</small>;
  return (
    <Link className="tally" href={withQuery(paths.machine(arn), { tab: "insights", window: "day" })}>
      {outcomes.map(({ status, counter }) => (
        <span key={status} className="row tight figure">
          <StatusIcon status={status} />
          {formatNumber(total[counter])}
        </span>
      ))}
      <small>in the last day</small>
    </Link>
  );
}
