import { Link } from "wouter";

import type { DescribeExecutionResponse } from "../api/generated";
import { REFRESH_MS, useApi } from "../api/hooks";
import { paths } from "../app/paths";
import { machineOf, qualifier, resourceName } from "../lib/arn";
import { formatNumber } from "../lib/format";
import { Failure, Payload } from "../ui/Code";
import { Loaded, Notice } from "../ui/feedback";
import { Duration, Facts, Page, Time } from "../ui/layout";
import { StatusBadge } from "../ui/Status";

/** Its ARN has the Map's label after the machine's name. */
export const isExpressChild = (arn: string): boolean => /^([^:]*:){5}express:[^:]*\//.test(arn);

/** All that is kept of a Map Run's Express child: its input and its outcome. */
export function ExpressChildPage({ arn }: { arn: string }) {
  const query = useApi("DescribeExecution", { executionArn: arn }, { refetchInterval: REFRESH_MS });
  return <Loaded query={query}>{(child) => <ExpressChild child={child} />}</Loaded>;
}

function ExpressChild({ child }: { child: DescribeExecutionResponse }) {
  const { executionArn: arn, mapRunArn, error, cause } = child;
  const trail: [string, string][] = [
    ["State machines", paths.machines],
    [resourceName(arn), paths.machine(machineOf(arn))],
  ];
  if (mapRunArn) trail.push(["Map Run", paths.mapRun(mapRunArn)]);
  return (
    <Page title={child.name} trail={trail} badge={<StatusBadge status={child.status} />} arn={arn}>
      <Facts
        facts={{
          Started: <Time at={child.startDate} />,
          Duration: <Duration from={child.startDate} to={child.stopDate} />,
          Redrives: formatNumber(child.redriveCount),
          Type: "An Express child, which has no history",
        }}
      />
      <ChildNotice child={child} />
      <section className="card panel-body stack" aria-label="Details">
        {(error ?? cause) !== undefined && <Failure error={error} cause={cause} />}
        <Payload title="Input" text={child.input} />
        <Payload title="Output" text={child.output} />
      </section>
    </Page>
  );
}

/** How a Map Run's child that did not succeed can be run again. */
export function ChildNotice({ child: { mapRunArn, status } }: { child: DescribeExecutionResponse }) {
  const hasFailed = ["FAILED", "TIMED_OUT", "ABORTED"].includes(status);
  const run = useApi("DescribeMapRun", mapRunArn && hasFailed ? { mapRunArn } : undefined).data;
  if (!run) return null;
  const parent = <Link href={paths.execution(run.executionArn)}>{qualifier(run.executionArn)}</Link>;
  return (
    <Notice tone="info">
      {run.status === "SUCCEEDED" ? (
        <p>Its Map Run tolerated this, so its parent, {parent}, went on.</p>
      ) : (
        <p>A Map Run's child runs again only when its parent, {parent}, is redriven.</p>
      )}
    </Notice>
  );
}
