import { SlidersHorizontal } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";

import { call } from "../api/client";
import type { DescribeMapRunResponse, ExecutionStatus, MapRunCounts } from "../api/generated";
import { REFRESH_MS, useAction, useApi } from "../api/hooks";
import { paths, setQuery, useUrlQuery, withQuery } from "../app/paths";
import { type Entry, hasFailed } from "../execution/trace";
import { useTrace } from "../execution/useTrace";
import { STATUS_OPTIONS } from "../executions/Filters";
import { machineOf, mapRunLabel, qualifier, resourceName } from "../lib/arn";
import { formatNumber } from "../lib/format";
import { Failure, Section } from "../ui/Code";
import { Button, Segmented, TextField } from "../ui/controls";
import { type Closable, Dialog } from "../ui/Dialog";
import { Empty, Loaded } from "../ui/feedback";
import { Duration, Facts, Page, Progress, Time } from "../ui/layout";
import { StatusBadge } from "../ui/Status";
import { Pager, Table, usePaging } from "../ui/Table";
import { ChildFailure } from "./ChildFailure";

export function MapRunPage({ arn }: { arn: string }) {
  const query = useApi(
    "DescribeMapRun",
    { mapRunArn: arn },
    { refetchInterval: ({ state }) => (state.data?.status === "RUNNING" ? 1000 : REFRESH_MS) },
  );
  return <Loaded query={query}>{(run) => <MapRun run={run} />}</Loaded>;
}

function MapRun({ run }: { run: DescribeMapRunResponse }) {
  const { mapRunArn: arn, executionArn, status, itemCounts, executionCounts } = run;
  const trail: [string, string][] = [
    [resourceName(arn), paths.machine(machineOf(arn))],
    [qualifier(executionArn), paths.execution(executionArn)],
  ];
  const [isChanging, setIsChanging] = useState(false);
  const change = status === "RUNNING" && (
    <Button aria-haspopup="dialog" icon={SlidersHorizontal} onClick={() => setIsChanging(true)}>
      Change the limits
    </Button>
  );
  return (
    <Page
      title={`Map Run ${mapRunLabel(arn)}`}
      trail={trail}
      badge={<StatusBadge status={status} />}
      arn={arn}
      actions={change}
    >
      <Facts
        facts={{
          Parent: <Link href={paths.execution(executionArn)}>{qualifier(executionArn)}</Link>,
          Started: <Time at={run.startDate} />,
          Duration: <Duration from={run.startDate} to={run.stopDate} />,
          Items: itemCounts && formatNumber(itemCounts.total),
          Children: executionCounts && formatNumber(executionCounts.total),
          Concurrency: run.maxConcurrency ? formatNumber(run.maxConcurrency) : "As high as it can be",
          "Tolerated failures": `${formatNumber(run.toleratedFailureCount)} items, ${run.toleratedFailurePercentage}%`,
          Redrives: formatNumber(run.redriveCount),
        }}
      />
      {isChanging && <LimitsDialog run={run} onClose={() => setIsChanging(false)} />}
      {status === "FAILED" && <RunFailure run={run} />}
      {itemCounts && <Items counts={itemCounts} />}
      <Children arn={arn} revision={JSON.stringify(executionCounts)} />
    </Page>
  );
}

/** Only the parent's history says why a run failed. */
function RunFailure({ run: { executionArn, mapRunArn } }: { run: DescribeMapRunResponse }) {
  const { entries } = useTrace(executionArn).trace;
  const attemptIn = ({ visit }: Entry) =>
    visit?.attempts.findLast((attempt) => attempt.mapRunArn === mapRunArn);
  const entry = entries.find(attemptIn);
  const failure = entry && attemptIn(entry)?.failure;
  if (!failure) return null;
  return (
    <Section
      title="Why it failed"
      aside={
        <Link href={withQuery(paths.execution(executionArn), { visit: entry.visit?.id })}>
          Open its state in the parent
        </Link>
      }
    >
      <Failure {...failure} />
    </Section>
  );
}

function Items({ counts }: { counts: MapRunCounts }) {
  const { succeeded, failed, timedOut, aborted, running, pending, pendingRedrive, total } = counts;
  return (
    <Progress
      label="Items"
      done={succeeded + failed + timedOut + aborted}
      total={total}
      shares={[
        { status: "SUCCEEDED", count: succeeded },
        { status: "FAILED", count: failed },
        { status: "TIMED_OUT", count: timedOut },
        { status: "ABORTED", count: aborted },
        { status: "RUNNING", count: running },
        { status: "PENDING", count: pending + pendingRedrive },
      ]}
    />
  );
}

function Children({ arn, revision }: { arn: string; revision: string }) {
  const { status } = useUrlQuery();
  const paging = usePaging();
  const request = {
    mapRunArn: arn,
    statusFilter: status as ExecutionStatus | undefined,
    nextToken: paging.token,
    maxResults: 50,
  };
  const query = useApi("ListExecutions", request, { revision });
  const picker = (
    <Segmented
      label="Status"
      options={STATUS_OPTIONS}
      value={status ?? ""}
      onChange={(value) => setQuery({ status: value, page: undefined })}
    />
  );
  return (
    <Section title="Children" aside={picker}>
      <Loaded query={query}>
        {({ executions, nextToken }) => (
          <>
            {executions.length === 0 ? (
              <Empty title="No such children">
                Choose another status, or wait for the run to reach them.
              </Empty>
            ) : (
              <Table
                label="Children"
                rows={executions}
                keyOf={({ executionArn }) => executionArn}
                columns={[
                  {
                    title: "Name",
                    kind: "main",
                    cell: (child) => (
                      <>
                        <Link href={paths.execution(child.executionArn)}>{child.name}</Link>
                        {hasFailed(child) && (
                          <ChildFailure arn={child.executionArn} redriveCount={child.redriveCount} />
                        )}
                      </>
                    ),
                  },
                  { title: "Status", cell: (child) => <StatusBadge status={child.status} /> },
                  { title: "Started", kind: "optional", cell: ({ startDate }) => <Time at={startDate} /> },
                  { title: "Items", kind: "number", cell: ({ itemCount }) => itemCount },
                  {
                    title: "Duration",
                    kind: "number",
                    cell: ({ startDate, stopDate }) => <Duration from={startDate} to={stopDate} />,
                  },
                ]}
              />
            )}
            <Pager paging={paging} nextToken={nextToken} />
          </>
        )}
      </Loaded>
    </Section>
  );
}

const LIMITS = {
  maxConcurrency: "Children at once",
  toleratedFailureCount: "Tolerated failures",
  toleratedFailurePercentage: "Tolerated failures, in percent",
} as const;

function LimitsDialog({ run, onClose }: { run: DescribeMapRunResponse } & Closable) {
  const [changes, setChanges] = useState<Partial<Record<string, string>>>({});
  const numbers = Object.fromEntries(Object.entries(changes).map(([name, text]) => [name, Number(text)]));
  const action = useAction(() => call("UpdateMapRun", { mapRunArn: run.mapRunArn, ...numbers }), onClose);
  return (
    <Dialog
      title="Change the limits"
      description={
        run.status === "RUNNING"
          ? "They apply at once. Children that are running go on."
          : "The run has ended, so its limits can no longer be changed."
      }
      submit={{ label: "Save", action, isDisabled: run.status !== "RUNNING" }}
      onClose={onClose}
    >
      {Object.entries(LIMITS).map(([name, label]) => (
        <TextField
          key={name}
          label={label}
          hint={name in changes && `Now ${run[name as keyof typeof LIMITS]}`}
          type="number"
          min={0}
          step={name.endsWith("Percentage") ? "any" : 1}
          required
          value={changes[name] ?? String(run[name as keyof typeof LIMITS])}
          onChange={(text) => setChanges({ ...changes, [name]: text })}
        />
      ))}
    </Dialog>
  );
}
