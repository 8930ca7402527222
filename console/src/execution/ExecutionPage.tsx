import { ChartGantt, List, Play, RotateCw, CircleStop, Workflow } from "lucide-react";
import { useMemo } from "react";
import { Link } from "wouter";

import type { DescribeExecutionResponse } from "../api/generated";
import { useApi } from "../api/hooks";
import { paths } from "../app/paths";
import { findState, readDefinition } from "../graph/definition";
import { machineOf, qualifier, resourceName } from "../lib/arn";
import { formatNumber } from "../lib/format";
import { isObject, parseJson } from "../lib/json";
import { StartDialog } from "../machines/StartDialog";
import { RedriveDialog } from "../redrive/RedriveDialog";
import { Failure, Payload } from "../ui/Code";
import { DialogButton } from "../ui/Dialog";
import { Loaded, LoadError, Loading } from "../ui/feedback";
import { Duration, Facts, Page, Time } from "../ui/layout";
import { StatusBadge } from "../ui/Status";
import { Tabs } from "../ui/Tabs";
import { EventDetails } from "./EventDetails";
import { EventTable } from "./EventTable";
import { ExecutionGraph } from "./ExecutionGraph";
import { useSelection } from "./selection";
import { StatePanel, UnvisitedPanel } from "./StatePanel";
import { StopDialog } from "./StopDialog";
import { Timeline } from "./Timeline";
import { type LiveTrace, useTrace } from "./useTrace";

/** AWS's convention for naming a nested workflow's parent. */
const PARENT_FIELD = "AWS_STEP_FUNCTIONS_STARTED_BY_EXECUTION_ID";

export function ExecutionPage({ arn }: { arn: string }) {
  const live = useTrace(arn);
  const { status, redrives } = live.trace;
  const query = useApi(
    "DescribeExecution",
    { executionArn: arn },
    { revision: `${status} ${redrives.length}` },
  );
  return <Loaded query={query}>{(execution) => <Execution execution={execution} live={live} />}</Loaded>;
}

function Execution({ execution, live }: { execution: DescribeExecutionResponse; live: LiveTrace }) {
  const { executionArn: arn, status, mapRunArn, input } = execution;
  const machineArn = machineOf(arn);
  const parsed = useMemo(() => parseJson(input), [input]);
  const parentArn = isObject(parsed) ? parsed[PARENT_FIELD] : undefined;
  const trail: [string, string][] = [
    ["State machines", paths.machines],
    [resourceName(arn), paths.machine(machineArn)],
  ];
  if (mapRunArn) trail.push(["Map Run", paths.mapRun(mapRunArn)]);
  const actions = (
    <>
      {!mapRunArn && (
        <DialogButton label="Start again" icon={Play}>
          {(close) => (
            <StartDialog
              arn={execution.stateMachineAliasArn ?? execution.stateMachineVersionArn ?? machineArn}
              input={input}
              onClose={close}
            />
          )}
        </DialogButton>
      )}
      {status === "RUNNING" && (
        <DialogButton label="Stop" icon={CircleStop}>
          {(close) => <StopDialog arns={[arn]} onClose={close} />}
        </DialogButton>
      )}
      {status !== "RUNNING" && status !== "SUCCEEDED" && (
        <DialogButton label="Redrive from failure" icon={RotateCw} tone="primary">
          {(close) => <RedriveDialog arn={arn} onClose={close} />}
        </DialogButton>
      )}
    </>
  );
  return (
    <Page
      title={execution.name}
      trail={trail}
      badge={<StatusBadge status={status} />}
      arn={arn}
      actions={actions}
      isFull
    >
      <Facts
        facts={{
          Started: <Time at={execution.startDate} />,
          Duration: <Duration from={execution.startDate} to={execution.stopDate} />,
          Redrives: formatNumber(execution.redriveCount),
          "Last redrive": execution.redriveDate !== undefined && <Time at={execution.redriveDate} />,
          Version: execution.stateMachineVersionArn && qualifier(execution.stateMachineVersionArn),
          Alias: execution.stateMachineAliasArn && qualifier(execution.stateMachineAliasArn),
          Parent: typeof parentArn === "string" && (
            <Link href={paths.execution(parentArn)}>{qualifier(parentArn)}</Link>
          ),
        }}
      />
      <Workbench execution={execution} live={live} />
    </Page>
  );
}

function Workbench({ execution, live }: { execution: DescribeExecutionResponse; live: LiveTrace }) {
  const { executionArn: arn, error, cause } = execution;
  const { trace } = live;
  const machine = useApi(
    "DescribeStateMachineForExecution",
    { executionArn: arn },
    { revision: execution.redriveCount },
  );
  const definition = machine.data?.definition;
  const block = useMemo(() => readDefinition(definition), [definition]);
  const selection = useSelection(trace);
  const state = findState(block, selection.state);
  const whole = (
    <div className="panel-body stack">
      <h2>{selection.entry ? "Event" : "Execution"}</h2>
      {selection.entry ? (
        <EventDetails arn={arn} event={selection.entry.event} />
      ) : (
        <>
          {(error ?? cause) !== undefined && <Failure error={error} cause={cause} />}
          <Payload title="Input" text={execution.input} />
          <Payload title="Output" text={execution.output} />
        </>
      )}
    </div>
  );
  const graph = (
    <Loaded query={machine}>
      {() => <ExecutionGraph block={block} trace={trace} selection={selection} />}
    </Loaded>
  );
  const views = [
    { id: "graph", label: "Graph", icon: Workflow, content: graph },
    {
      id: "timeline",
      label: "Timeline",
      icon: ChartGantt,
      content: <Timeline trace={trace} selection={selection} />,
    },
    {
      id: "events",
      label: "Events",
      icon: List,
      count: live.eventCount,
      content: <EventTable trace={trace} selection={selection} />,
    },
  ];
  return (
    <div className="split">
      <section className="card stage" aria-label="History">
        {live.error ? (
          <LoadError error={live.error} onRetry={() => location.reload()} />
        ) : (
          <Tabs
            label="Views"
            parameter="view"
            tabs={views}
            aside={!live.isComplete && <Loading label="Reading the history" />}
          />
        )}
      </section>
      <section className="card panel" aria-label="Details" tabIndex={0}>
        {selection.visit ? (
          <StatePanel
            key={selection.visit.id}
            arn={arn}
            trace={trace}
            {...selection}
            visit={selection.visit}
          />
        ) : state ? (
          <UnvisitedPanel state={state} />
        ) : (
          whole
        )}
      </section>
    </div>
  );
}
