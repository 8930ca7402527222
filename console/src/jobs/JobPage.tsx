import { Link } from "wouter";

import { call } from "../api/client";
import type { BulkJob } from "../api/generated";
import { useApi } from "../api/hooks";
import { paths } from "../app/paths";
import { qualifier } from "../lib/arn";
import { formatNumber, sentenceCase } from "../lib/format";
import { Section } from "../ui/Code";
import { ConfirmButton } from "../ui/Dialog";
import { Loaded, Notice } from "../ui/feedback";
import { Duration, Facts, Page, Progress, Time } from "../ui/layout";
import { StatusBadge } from "../ui/Status";
import { PagedTable } from "../ui/Table";
import { filterFacts } from "./filterFacts";
import { restOf } from "./restOf";

export function JobPage({ id }: { id: string }) {
  const query = useApi(
    "DescribeBulkJob",
    { jobId: id },
    { refetchInterval: ({ state }) => state.data?.job?.status === "RUNNING" && 500 },
  );
  return <Loaded query={query}>{({ job }) => job && <Job job={job} />}</Loaded>;
}

function Job({ job }: { job: BulkJob }) {
  const { jobId, status, doneCount, refusedCount, matchedCount, refusals = [] } = job;
  const { skippedCount, leftCount } = restOf(job);
  const cancel = status === "RUNNING" && (
    <ConfirmButton
      label="Cancel the job"
      title="Cancel this job"
      consequence="What it has done stays done."
      perform={() => call("CancelBulkJob", { jobId })}
    />
  );
  return (
    <Page
      title={`${sentenceCase(job.action)} ${jobId.slice(-8)}`}
      trail={[["Bulk jobs", paths.jobs]]}
      badge={<StatusBadge status={status} />}
      actions={cancel}
    >
      <Facts
        facts={{
          ...filterFacts(job.filter),
          "Stopped executions": job.excludesAborted && "Left out",
          Matched: matchedCount === undefined ? "Not counted yet" : formatNumber(matchedCount),
          Onto: job.ontoStateMachineArn?.split(":").slice(6).join(", version "),
          Rate: `${job.rate} a second`,
          Started: <Time at={job.startDate} />,
          Duration: <Duration from={job.startDate} to={job.stopDate} />,
          "Asked by": job.requestedBy,
        }}
      />
      {job.stopReason && <Notice tone="warning">{job.stopReason}</Notice>}
      <Progress
        label="Executions"
        done={doneCount + refusedCount + skippedCount}
        total={matchedCount ?? 0}
        shares={[
          { status: "SUCCEEDED", label: "Done", count: doneCount },
          { status: "FAILED", label: "Refused", count: refusedCount },
          { status: "CANCELLED", label: "Skipped", count: skippedCount },
          { status: "PENDING", label: "Left", count: leftCount },
        ]}
      />
      {skippedCount > 0 && (
        <small>
          An execution is skipped if it has changed since it was counted, as when it ends by itself.
        </small>
      )}
      {refusals.length > 0 && (
        <Section title="Left as they were">
          <PagedTable
            label="Refusals"
            rows={refusals}
            keyOf={({ executionArn }) => executionArn}
            columns={[
              {
                title: "Execution",
                kind: "main",
                cell: ({ executionArn }) => (
                  <Link href={paths.execution(executionArn)}>{qualifier(executionArn)}</Link>
                ),
              },
              { title: "Reason", cell: ({ reason }) => reason },
            ]}
          />
        </Section>
      )}
    </Page>
  );
}
