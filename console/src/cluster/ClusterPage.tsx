import { ShieldCheck } from "lucide-react";
import { Link } from "wouter";

import { call } from "../api/client";
import { REFRESH_MS, useAction, useApi } from "../api/hooks";
import { paths } from "../app/paths";
import { qualifier } from "../lib/arn";
import { formatNumber } from "../lib/format";
import { Section } from "../ui/Code";
import { Button } from "../ui/controls";
import { ConfirmButton } from "../ui/Dialog";
import { ActionError, Empty, Loaded, Notice } from "../ui/feedback";
import { Duration, Page, Stat } from "../ui/layout";
import { StatusIcon } from "../ui/Status";
import { Pager, Table, usePaging } from "../ui/Table";
import { Settings } from "./Settings";

/** During an upgrade the answer may come from an older node, and lack the settings and the problems. */
export function ClusterPage() {
  const query = useApi("DescribeCluster", {}, { refetchInterval: REFRESH_MS });
  return (
    <Page title="Cluster">
      <Loaded query={query}>
        {({ nodes, backlog, backlogSince, quarantined, region, account, ...cluster }) => (
          <>
            {cluster.settings &&
              cluster.problems.map((problem) => (
                <Notice key={problem} tone="warning">
                  {problem}
                </Notice>
              ))}
            <div className="stats">
              <Stat label="Nodes" value={formatNumber(nodes.filter(({ isAlive }) => isAlive).length)}>
                {region} · {account}
              </Stat>
              <Stat label="Backlog" value={formatNumber(backlog)}>
                {backlogSince === undefined ? (
                  "Nothing waits for a worker"
                ) : (
                  <>
                    The oldest has waited <Duration from={backlogSince} to={undefined} />
                  </>
                )}
              </Stat>
              <Stat label="In quarantine" value={formatNumber(quarantined)}>
                Set aside until you act
              </Stat>
            </div>
            <Section title="Nodes">
              <Table
                label="Nodes"
                rows={nodes}
                keyOf={({ id }) => id}
                columns={[
                  { title: "Host", kind: "main", cell: ({ name }) => name },
                  { title: "Role", cell: ({ role }) => role },
                  {
                    title: "Lease",
                    cell: ({ isAlive }) => (
                      <span className="row tight">
                        <StatusIcon status={isAlive ? "SUCCEEDED" : "FAILED"} isLabelled />{" "}
                        {isAlive ? "Alive" : "Silent"}
                      </span>
                    ),
                  },
                  { title: "Version", kind: "optional", cell: ({ version }) => version },
                  { title: "Format", kind: "optional", cell: ({ format }) => format },
                  {
                    title: "Up for",
                    kind: "optional",
                    cell: ({ startDate }) => <Duration from={startDate} to={undefined} />,
                  },
                  {
                    title: "Executions held",
                    kind: "number",
                    cell: ({ leasedExecutions }) => formatNumber(leasedExecutions),
                  },
                ]}
              />
            </Section>
            {cluster.settings && <Settings version={cluster.clusterVersion} settings={cluster.settings} />}
            <Quarantine count={quarantined} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Quarantine({ count }: { count: number }) {
  const paging = usePaging();
  const query = useApi("ListQuarantinedExecutions", { nextToken: paging.token }, { revision: count });
  const resume = useAction((executionId: string) => call("ResumeQuarantinedExecution", { executionId }));
  return (
    <Section title="Quarantine">
      <ActionError error={resume.error} />
      <Loaded query={query}>
        {({ executions, nextToken }) =>
          executions.length === 0 && !paging.token ? (
            <Empty icon={ShieldCheck} title="Nothing is in quarantine">
              An execution that keeps bringing nodes down, or cannot be read, would wait here for you.
            </Empty>
          ) : (
            <>
              <Table
                label="Quarantined executions"
                rows={executions}
                keyOf={({ executionId }) => executionId}
                columns={[
                  {
                    title: "Execution",
                    kind: "main",
                    cell: ({ executionArn: arn, executionId }) =>
                      arn ? <Link href={paths.execution(arn)}>{qualifier(arn)}</Link> : executionId,
                  },
                  { title: "Reason", cell: ({ reason }) => reason },
                  {
                    title: "Actions",
                    kind: "actions",
                    cell: ({ executionId }) => (
                      <span className="row tight">
                        <Button isSmall onClick={() => resume.mutate(executionId)}>
                          Resume
                        </Button>
                        <ConfirmButton
                          label="Stop"
                          isSmall
                          title="Stop this execution"
                          consequence="If its state cannot be read, it cannot be redriven afterwards."
                          perform={() => call("StopQuarantinedExecution", { executionId })}
                        />
                      </span>
                    ),
                  },
                ]}
              />
              <Pager paging={paging} nextToken={nextToken} />
            </>
          )
        }
      </Loaded>
    </Section>
  );
}
