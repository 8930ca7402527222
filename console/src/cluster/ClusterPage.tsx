import { ShieldCheck } from "lucide-react";
import { Link } from "wouter";

import { call } from "../api/client";
import type { DescribeClusterResponse } from "../api/generated";
import { REFRESH_MS, useAction, useApi } from "../api/hooks";
import { paths } from "../app/paths";
import { qualifier, resourceName } from "../lib/arn";
import { formatAtLeast, formatNumber } from "../lib/format";
import { PartialNotice } from "../queues/PartialNotice";
import { Section } from "../ui/Code";
import { Button } from "../ui/controls";
import { ConfirmButton } from "../ui/Dialog";
import { ActionError, Empty, Loaded, Notice } from "../ui/feedback";
import { Duration, Facts, Page, Stat } from "../ui/layout";
import { StatusIcon } from "../ui/Status";
import { Pager, Table, usePaging } from "../ui/Table";
import { Backlog } from "./Backlog";
import { LostNodes } from "./LostNodes";
import { Settings } from "./Settings";

export function ClusterPage() {
  const query = useApi("DescribeCluster", {}, { refetchInterval: REFRESH_MS });
  return (
    <Page title="Cluster">
      <Loaded query={query}>{(cluster) => <Cluster cluster={cluster} />}</Loaded>
    </Page>
  );
}

/** During an upgrade the answer may come from an older node, and lack these. */
type Newer = "problems" | "unclaimed" | "queues" | "isPartial" | "lostNodes";
type Description = Omit<DescribeClusterResponse, Newer> & Partial<Pick<DescribeClusterResponse, Newer>>;

function Cluster({ cluster }: { cluster: Description }) {
  const { nodes, backlog, backlogSince, quarantined, region, account, queues } = cluster;
  const { problems = [], unclaimed = backlog, isPartial = false, lostNodes = [] } = cluster;
  const aliveCount = nodes.filter(({ isAlive }) => isAlive).length;
  const missing = [
    nodes.length > aliveCount && `${formatNumber(nodes.length - aliveCount)} silent`,
    lostNodes.length > 0 && `${formatNumber(lostNodes.length)} lost in the last day`,
  ].filter(Boolean);
  const taskCount = queues?.reduce((sum, { kind, waiting }) => sum + (kind === "ACTIVITY" ? waiting : 0), 0);
  return (
    <>
      <Facts facts={{ Region: region, Account: account }} />
      {problems.map((problem) => (
        <Notice key={problem} tone="warning">
          {problem}
        </Notice>
      ))}
      {isPartial && <PartialNotice />}
      <div className="stats">
        <Stat label="Nodes alive" value={formatNumber(aliveCount)} isAlarming={aliveCount < nodes.length}>
          {missing.join(" · ") || "None is silent"}
        </Stat>
        <Stat label="Backlog" value={formatAtLeast(backlog, isPartial)} to={paths.queues}>
          {backlogSince === undefined ? (
            isPartial ? (
              "Not all could be counted"
            ) : (
              "No execution is held up"
            )
          ) : (
            <>
              The oldest has waited <Duration from={backlogSince} to={undefined} />
            </>
          )}
        </Stat>
        {taskCount !== undefined && (
          <Stat label="Activity tasks" value={formatAtLeast(taskCount, isPartial)} to={paths.queues}>
            Waiting for your own workers
          </Stat>
        )}
        <Stat label="In quarantine" value={formatNumber(quarantined)} isAlarming={quarantined > 0}>
          Set aside until you act
        </Stat>
      </div>
      <Backlog unclaimed={unclaimed} queues={queues ?? []} isPartial={isPartial} />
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
              cell: ({ isAlive, startDate }) => isAlive && <Duration from={startDate} to={undefined} />,
            },
            {
              title: "Executions held",
              kind: "number",
              cell: ({ leasedExecutions }) => formatNumber(leasedExecutions),
            },
          ]}
        />
      </Section>
      <LostNodes nodes={lostNodes} />
      {cluster.settings && <Settings version={cluster.clusterVersion} settings={cluster.settings} />}
      <Quarantine count={quarantined} />
    </>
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
            <div className="card">
              <Empty icon={ShieldCheck} title="Nothing is in quarantine">
                An execution that keeps bringing nodes down, or cannot be read, would wait here for you.
              </Empty>
            </div>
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
                    cell: ({ executionArn: arn, executionId }) => (
                      <span className="row tight">
                        <Button isSmall onClick={() => resume.mutate(executionId)}>
                          Resume
                        </Button>
                        <ConfirmButton
                          label="Stop"
                          isSmall
                          title={`Stop ${arn ? `${qualifier(arn)}, of ${resourceName(arn)}` : executionId}`}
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
