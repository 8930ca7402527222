import { Link } from "wouter";

import type { EpochSeconds, ExecutionFigures, ExecutionStatus } from "../api/generated";
import { formatNumber } from "../lib/format";
import { Stat } from "../ui/layout";
import { closedIn, formatMillis, formatShare } from "./figures";
import { searchPath } from "./searchPath";

export function Headlines(props: { machineArn: string; since: EpochSeconds; total: ExecutionFigures }) {
  const { machineArn, since: from, total } = props;
  const { started, succeeded, failed, timedOut, aborted, durations } = total;
  const closed = closedIn(total);
  const search = (status?: ExecutionStatus) => searchPath(machineArn, { from, status });
  const share = (count: number) => closed > 0 && `${formatShare(count, closed)} of those that closed`;
  const other = (count: number, words: string, status: ExecutionStatus) =>
    count > 0 && (
      <>
        {" · "}
        <Link href={search(status)}>{`${formatNumber(count)} ${words}`}</Link>
      </>
    );
  return (
    <div className="stats">
      <Stat label="Started" value={formatNumber(started)} to={search()}>
        {formatNumber(closed)} closed
        {other(timedOut, "timed out", "TIMED_OUT")}
        {other(aborted, "aborted", "ABORTED")}
      </Stat>
      <Stat label="Succeeded" value={formatNumber(succeeded)} to={search("SUCCEEDED")}>
        {share(succeeded)}
      </Stat>
      <Stat label="Failed" value={formatNumber(failed)} to={search("FAILED")} isAlarming={failed > 0}>
        {share(failed)}
      </Stat>
      <Stat label="Median duration" value={formatMillis(durations?.p50Millis)}>
        {durations &&
          `p90 ${formatMillis(durations.p90Millis)} · p99 ${formatMillis(durations.p99Millis)} · longest ${formatMillis(durations.maxMillis)}`}
      </Stat>
    </div>
  );
}
