import { ChartColumn } from "lucide-react";
import { useMemo, useRef } from "react";

import type { DescribeInsightsResponse, DescribeStateMachineResponse } from "../api/generated";
import { REFRESH_MS, SLOW_REFRESH_MS, useApi } from "../api/hooks";
import { setQuery, useUrlQuery } from "../app/paths";
import { readDefinition } from "../graph/definition";
import { formatDuration } from "../lib/format";
import { Segmented } from "../ui/controls";
import { Empty, Loaded } from "../ui/feedback";
import { Time } from "../ui/layout";
import { Charts } from "./Charts";
import { Examples } from "./Examples";
import { closedIn } from "./figures";
import { Headlines } from "./Headlines";
import { HeatGraph } from "./HeatGraph";
import { MEASURES } from "./measures";
import { StateTable } from "./StateTable";

const WINDOWS = [
  { id: "hour", label: "Last hour", window: "HOUR", refetchInterval: REFRESH_MS },
  { id: "day", label: "Last day", window: "DAY", refetchInterval: SLOW_REFRESH_MS },
  { id: "week", label: "Last week", window: "WEEK", refetchInterval: SLOW_REFRESH_MS },
] as const;

export function Insights({ machine }: { machine: DescribeStateMachineResponse }) {
  const { stateMachineArn, definition } = machine;
  const { window: wanted, colour, node: stateName } = useUrlQuery();
  const { id, window, refetchInterval } = WINDOWS.find((one) => one.id === wanted) ?? WINDOWS[0];
  const measure = MEASURES.find((one) => one.id === colour) ?? MEASURES[0];
  const block = useMemo(() => readDefinition(definition), [definition]);
  const query = useApi("DescribeInsights", { stateMachineArn, window }, { refetchInterval });
  const graphAndExamples = useRef<HTMLDivElement>(null);

  function selectFromTable(state: string): void {
    setQuery({ node: state });
    graphAndExamples.current?.scrollIntoView({ block: "nearest" });
  }

  function figures(insights: DescribeInsightsResponse) {
    const { since = 0, total, states } = insights;
    if (!total || total.started + closedIn(total) + states.length === 0) {
      return (
        <Empty icon={ChartColumn} title={`Nothing started or closed in the last ${id}`}>
          Figures appear here by themselves. An execution that began earlier may still be running.
        </Empty>
      );
    }
    return (
      <>
        <Headlines machineArn={stateMachineArn} since={since} total={total} />
        <Charts machineArn={stateMachineArn} insights={insights} />
        <h2 className="part">States</h2>
        <div className="split inline" ref={graphAndExamples}>
          <HeatGraph block={block} states={states} measure={measure} selected={stateName} />
          <Examples request={{ stateMachineArn, window, stateName }} isExpress={machine.type === "EXPRESS"} />
        </div>
        {states.length > 0 && (
          <StateTable block={block} states={states} measure={measure} onSelect={selectFromTable} />
        )}
      </>
    );
  }

  return (
    <div className="stack">
      <div className="row spread">
        <Segmented
          label="Window"
          options={WINDOWS.map((one) => [one.id, one.label] as const)}
          value={id}
          onChange={(chosen) => setQuery({ window: chosen, page: undefined })}
        />
        {query.data && (
          <small>
            Since <Time at={query.data.since} />, in periods of {formatDuration(query.data.periodSeconds)}
          </small>
        )}
      </div>
      <Loaded query={query}>{figures}</Loaded>
    </div>
  );
}
