import { useMemo } from "react";

import { useApi } from "../api/hooks";
import { allStates, type Block, readDefinition } from "../graph/definition";
import { Segmented } from "../ui/controls";
import { Empty, Loaded } from "../ui/feedback";
import { ExecutionGraph } from "./ExecutionGraph";
import { currentRevision, nameOfRuns, revisionsUpTo } from "./revisions";
import { type Selection, selectRevision } from "./selection";
import type { Trace } from "./trace";

/** The definition that the selection ran on. */
export function useDefinition(arn: string, { revision, drawn }: Selection) {
  const { index, lastEventId } = revision;
  const current = useApi(
    "DescribeStateMachineForExecution",
    lastEventId === undefined ? { executionArn: arn } : undefined,
    // The last answer would be another definition.
    { revision: index, placeholderData: undefined, gcTime: 0 },
  );
  // An earlier one is known only through a visit that ran on it.
  const witness = lastEventId === undefined ? undefined : drawn.entries.findLast(({ visit }) => visit);
  const earlier = useApi(
    "DescribeStateVisit",
    witness?.visit && {
      executionArn: arn,
      visitId: witness.visit.id,
      asOfEventId: witness.event.id,
      includeMachineDefinition: true,
    },
    { staleTime: Infinity },
  );
  const text = witness ? earlier.data?.machineDefinition : current.data?.definition;
  const firstState = drawn.root.visits[0]?.name;
  const block = useMemo(() => ownBlock(readDefinition(text), firstState), [text, firstState]);
  return { query: witness ? earlier : current, block, text };
}

/** A Map Run's child runs only its Map's processor. */
function ownBlock(whole: Block, firstState: string | undefined): Block {
  const maps = allStates(whole).filter(({ type, isInlineMap }) => type === "Map" && !isInlineMap);
  const processors = maps.flatMap(({ blocks }) => blocks);
  return processors.find(({ states }) => states.some(({ name }) => name === firstState)) ?? whole;
}

export function GraphView(props: {
  definition: ReturnType<typeof useDefinition>;
  trace: Trace;
  selection: Selection;
}) {
  const { definition, trace, selection } = props;
  const { index, firstEventId, lastEventId } = selection.revision;
  const revisions = revisionsUpTo(currentRevision(trace));
  const lastStateEventId = selection.drawn.entries.findLast(({ visit }) => visit)?.event.id ?? 0;
  return (
    <>
      {revisions.length > 1 && (
        <div className="row toolbar">
          <Segmented
            label="The definition of"
            options={revisions.map((revision) => [String(revision.index), nameOfRuns(revision)] as const)}
            value={String(index)}
            onChange={(chosen) => selectRevision(revisions[Number(chosen)])}
          />
          <small>
            {lastEventId === undefined
              ? `The definition since the fix, from event ${firstEventId} on`
              : `An earlier definition, as things stood at event ${lastEventId}`}
          </small>
        </div>
      )}
      {lastEventId !== undefined && lastStateEventId < firstEventId ? (
        <Empty title="Nothing ran on this definition">The execution moved on before any state did.</Empty>
      ) : (
        <Loaded<unknown> query={definition.query}>
          {() => <ExecutionGraph block={definition.block} trace={trace} selection={selection} />}
        </Loaded>
      )}
    </>
  );
}
