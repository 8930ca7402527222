import { Link } from "wouter";

import type { OpenState, PlanRedriveResponse } from "../api/generated";
import { paths } from "../app/paths";
import type { Trace } from "../execution/trace";
import { useEvent } from "../execution/useEvent";
import { formatNumber } from "../lib/format";
import { ChildFailure } from "../map-runs/ChildFailure";
import { Notice } from "../ui/feedback";
import { StatusBadge } from "../ui/Status";
import { Table } from "../ui/Table";
import { Excerpt } from "./Excerpt";
import { FixSummary } from "./FixSummary";

const STATES_SHOWN_MAX = 50;
/** Any more scroll. */
const STATES_IN_VIEW = 3;

interface Props {
  arn: string;
  trace: Trace;
}

/** Each before those inside it, and what failed before what was only interrupted. */
export function outline(
  states: OpenState[],
  parentVisitId?: number,
  depth = 0,
): { state: OpenState; depth: number }[] {
  return states
    .filter((state) => state.parentVisitId === parentVisitId)
    .sort((one, other) => Number(other.hasFailed) - Number(one.hasFailed))
    .flatMap((state) => [
      { state, depth },
      ...(state.visitId === undefined ? [] : outline(states, state.visitId, depth + 1)),
    ]);
}

/** A branch needs no number, since its states have names of their own. */
function nameOf({ stateName, parentVisitId, index }: OpenState, trace: Trace): string {
  const isItem = index !== undefined && trace.visits.get(parentVisitId ?? 0)?.type === "Map";
  return isItem ? `${stateName}, item ${index}` : stateName;
}

function nextStep({ action, keptCount = 0, runCount = 0, visitId }: OpenState): string {
  if (action === "CONTINUE")
    return `Keeps ${formatNumber(keptCount)} that succeeded, and runs ${formatNumber(runCount)}`;
  if (action === "FINISH") return "Keeps its result, and computes its output again";
  return visitId === undefined ? "Runs for the first time" : "Runs again";
}

/** The item that a failed state was working on, and its error unless that came from inside it. */
function WhatFailed({ arn, trace, state }: { state: OpenState } & Props) {
  const visit = trace.visits.get(state.visitId ?? 0);
  const map = visit?.parent?.type === "Map" ? visit.parent : undefined;
  const first = map?.lanes.get(state.index ?? 0)?.visits.find(({ id }) => id > map.roundId);
  const input = useEvent(arn, first?.id)?.stateEnteredEventDetails?.input;
  const isInherited = visit?.attempts.at(-1)?.culprit?.failure?.error === visit?.failure?.error;
  return (
    <>
      <Excerpt error={isInherited ? undefined : visit?.failure?.error} input={input} />
      {state.failedChildren?.map(({ index, executionArn }) => (
        <div key={index} className="failed-child">
          <Link href={paths.execution(executionArn)} target="_blank">
            Child {index}
          </Link>
          <ChildFailure arn={executionArn} />
        </div>
      ))}
    </>
  );
}

export function Plan({ plan, arn, trace }: { plan: PlanRedriveResponse } & Props) {
  if (!plan.isRedrivable) {
    return (
      <Notice tone="warning" title="This cannot be redriven">
        {plan.reason}
      </Notice>
    );
  }
  const rows = outline(plan.openStates).slice(0, STATES_SHOWN_MAX);
  return (
    <>
      <p>Every state that has finished keeps its result, and does not run again. These go on:</p>
      <Table
        label="What runs again"
        rows={rows}
        keyOf={({ state }) => `${state.parentVisitId ?? 0} ${state.index ?? 0}`}
        columns={[
          {
            title: "State",
            kind: "main",
            cell: ({ state, depth }) => (
              <div style={{ paddingLeft: depth * 16 }}>
                {nameOf(state, trace)}
                {state.hasFailed && <WhatFailed arn={arn} trace={trace} state={state} />}
              </div>
            ),
          },
          {
            title: "Was",
            cell: ({ state: { hasFailed, visitId } }) => (
              <StatusBadge status={hasFailed ? "FAILED" : visitId === undefined ? "PENDING" : "ABORTED"} />
            ),
          },
          { title: "Now", cell: ({ state }) => nextStep(state) },
        ]}
      />
      {rows.length > STATES_IN_VIEW && (
        <small>
          {formatNumber(plan.openStateCount)} states in all
          {plan.openStateCount > rows.length && `, of which the first ${rows.length} are listed`}.
        </small>
      )}
      <FixSummary fix={plan.fix} />
    </>
  );
}
