import { ChartGantt, List, Workflow } from "lucide-react";

import type { DescribeExecutionResponse } from "../api/generated";
import { findState } from "../graph/definition";
import { Failure, Payload } from "../ui/Code";
import { LoadError, Loading } from "../ui/feedback";
import { Tabs } from "../ui/Tabs";
import { EventDetails } from "./EventDetails";
import { EventTable } from "./EventTable";
import { GraphView, useDefinition } from "./GraphView";
import { HandledFailures } from "./HandledFailures";
import { useSelection } from "./selection";
import { StatePanel, UnvisitedPanel } from "./StatePanel";
import { Timeline } from "./Timeline";
import { handledIn } from "./trace";
import type { LiveTrace } from "./useTrace";

/** The views of a history, beside the details of what is selected in them. */
export function Workbench({ execution, live }: { execution: DescribeExecutionResponse; live: LiveTrace }) {
  const { executionArn: arn, error, cause } = execution;
  const { trace } = live;
  const selection = useSelection(trace);
  const definition = useDefinition(arn, selection);
  const state = findState(definition.block, selection.state);
  const whole = (
    <div className="panel-body stack">
      <h2>{selection.entry ? "Event" : "Execution"}</h2>
      {selection.entry ? (
        <EventDetails arn={arn} entry={selection.entry} />
      ) : (
        <>
          {(error ?? cause) !== undefined && (
            <Failure error={execution.status === "RUNNING" ? "Waiting" : error} cause={cause} />
          )}
          <HandledFailures visits={handledIn([trace.root])} revision={selection.revision} />
          <Payload title="Input" text={execution.input} />
          <Payload title="Output" text={execution.output} />
        </>
      )}
    </div>
  );
  const graph = <GraphView definition={definition} trace={trace} selection={selection} />;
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
          <StatePanel arn={arn} trace={trace} selection={selection} visit={selection.visit} />
        ) : state ? (
          <UnvisitedPanel
            state={state}
            definition={definition.text ?? ""}
            isHistoryCut={trace.omittedEventCount > 0}
          />
        ) : (
          whole
        )}
      </section>
    </div>
  );
}
