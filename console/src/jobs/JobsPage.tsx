import { ListChecks } from "lucide-react";
import { Link } from "wouter";

import { REFRESH_MS, useApi } from "../api/hooks";
import { paths } from "../app/paths";
import { formatNumber, sentenceCase } from "../lib/format";
import { LinkButton } from "../ui/controls";
import { Empty, Loaded } from "../ui/feedback";
import { Page, Time } from "../ui/layout";
import { StatusBadge } from "../ui/Status";
import { Pager, Table, usePaging } from "../ui/Table";
import { filterFacts } from "./filterFacts";
import { restOf } from "./restOf";

export function JobsPage() {
  const paging = usePaging();
  const query = useApi(
    "ListBulkJobs",
    { onlyVisible: true, nextToken: paging.token },
    { refetchInterval: REFRESH_MS },
  );
  return (
    <Page title="Bulk jobs">
      <Loaded query={query}>
        {({ jobs, nextToken }) =>
          jobs.length === 0 && !nextToken ? (
            <Empty
              icon={ListChecks}
              title="No bulk jobs"
              action={<LinkButton to={paths.executions}>Find executions</LinkButton>}
            >
              To redrive or stop many executions at a set rate, filter them and choose “Act on all matches”.
            </Empty>
          ) : (
            <>
              <Table
                label="Bulk jobs"
                rows={jobs}
                keyOf={({ jobId }) => jobId}
                columns={[
                  {
                    title: "Job",
                    kind: "main",
                    cell: ({ jobId, action }) => (
                      <Link href={paths.job(jobId)}>{`${sentenceCase(action)} ${jobId.slice(-8)}`}</Link>
                    ),
                  },
                  { title: "Machine", cell: ({ filter }) => filterFacts(filter).Machine },
                  { title: "Status", cell: ({ status }) => <StatusBadge status={status} /> },
                  { title: "Started", kind: "optional", cell: ({ startDate }) => <Time at={startDate} /> },
                  {
                    title: "Matched",
                    kind: "number",
                    cell: ({ matchedCount }) =>
                      matchedCount === undefined ? "…" : formatNumber(matchedCount),
                  },
                  { title: "Done", kind: "number", cell: ({ doneCount }) => formatNumber(doneCount) },
                  {
                    title: "Refused",
                    kind: "number",
                    cell: ({ refusedCount }) => formatNumber(refusedCount),
                  },
                  {
                    title: "Skipped",
                    kind: "optional number",
                    cell: (job) => formatNumber(restOf(job).skippedCount),
                  },
                  {
                    title: "Left",
                    kind: "optional number",
                    cell: (job) =>
                      job.matchedCount === undefined ? "…" : formatNumber(restOf(job).leftCount),
                  },
                ]}
              />
              <Pager paging={paging} nextToken={nextToken} />
            </>
          )
        }
      </Loaded>
    </Page>
  );
}
