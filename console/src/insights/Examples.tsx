import { X } from "lucide-react";
import { Link } from "wouter";

import type { DescribeInsightsRequest, DescribeInsightsResponse, InsightsExample } from "../api/generated";
import { SLOW_REFRESH_MS, useApi } from "../api/hooks";
import { paths, setQuery, withQuery } from "../app/paths";
import { plural } from "../lib/format";
import { Section } from "../ui/Code";
import { IconButton } from "../ui/controls";
import { Loaded } from "../ui/feedback";
import { Time } from "../ui/layout";
import { formatMillis } from "./figures";
import { searchPath } from "./searchPath";

/** A few executions behind the figures: those of `stateName` if the request has one, or else the machine's. */
export function Examples({ request, isExpress }: { request: DescribeInsightsRequest; isExpress: boolean }) {
  const { stateMachineArn, stateName: state } = request;
  const query = useApi("DescribeInsights", request, { refetchInterval: SLOW_REFRESH_MS });
  const noneKept = isExpress
    ? "None to open. An Express run can be opened only if its history was kept."
    : "None to open. They may be past the retention, or you may not search this machine.";

  function list(title: string, examples: InsightsExample[], count = 0) {
    if (count === 0 && examples.length === 0) return null;
    return (
      <Section title={title}>
        {examples.length === 0 ? (
          <small>{noneKept}</small>
        ) : (
          <ul className="examples" aria-label={title}>
            {examples.map(({ executionArn, name, date, durationMillis }, index) => (
              <li key={index}>
                <Link
                  className="clipped"
                  title={name}
                  href={withQuery(paths.execution(executionArn), { state })}
                >
                  {name}
                </Link>
                <small>
                  <Time at={date} />
                </small>
                <span className="figure">{durationMillis !== undefined && formatMillis(durationMillis)}</span>
              </li>
            ))}
          </ul>
        )}
      </Section>
    );
  }

  function lists({ since: from = 0, total, states, slowest, failed, retried }: DescribeInsightsResponse) {
    if (state === undefined) {
      return (
        <>
          <small>Choose a state to see the executions in which it was slow, failed or was retried.</small>
          {list("Latest failures", failed, total && total.failed + total.timedOut)}
          {list("Slowest", slowest, total?.durations && 1)}
        </>
      );
    }
    const {
      visits = 0,
      failures = 0,
      retries = 0,
    } = states.find(({ stateName }) => stateName === state) ?? {};
    return (
      <>
        <p>
          {plural(visits, "visit")}, {plural(failures, "failure")} and {plural(retries, "retry", "retries")}.
        </p>
        <Link href={searchPath(stateMachineArn, { from, state })}>
          Search for executions that are in this state, or ended in it
        </Link>
        {list("Latest failures", failed, failures)}
        {list("Latest retries", retried, retries)}
        {list("Slowest", slowest, visits)}
      </>
    );
  }

  return (
    <section className="card panel" aria-label="Examples" tabIndex={0}>
      <div className="panel-head">
        <div>
          <h2>{state ?? "Whole executions"}</h2>
        </div>
        {state !== undefined && (
          <IconButton icon={X} label="Show whole executions" onClick={() => setQuery({ node: undefined })} />
        )}
      </div>
      <div className="panel-body stack">
        <Loaded query={query}>{lists}</Loaded>
      </div>
    </section>
  );
}
