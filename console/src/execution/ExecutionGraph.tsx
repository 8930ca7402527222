import { CircleX } from "lucide-react";

import type { Block } from "../graph/definition";
import { DefinitionGraph } from "../graph/DefinitionGraph";
import type { Overlay } from "../graph/Graph";
import { formatNumber } from "../lib/format";
import { IconButton } from "../ui/controls";
import { handledNote } from "./HandledFailures";
import { isBefore, isDrawnOn } from "./revisions";
import { type Selection, selectOnGraph, selectState, shownIteration, shownVisits } from "./selection";
import { Stepper } from "./Stepper";
import { handledIn, hasFailed, type Lane, lineage, type Trace, type Visit } from "./trace";

interface Props {
  trace: Trace;
  selection: Selection;
}

export function ExecutionGraph({ block, trace, selection }: { block: Block } & Props) {
  const { drawn, focus, revision } = selection;
  const shown = shownVisits(drawn, focus, revision);
  const chosen = lineage(focus);
  const visitTo = (state: string) => chosen.find(({ name }) => name === state) ?? shown.get(state)?.at(-1);
  const isDrawn = (visit: Visit) => isDrawnOn(visit, revision);
  function statusOf(state: string) {
    const visit = visitTo(state);
    return visit && isDrawn(visit) ? visit.status : undefined;
  }
  const overlay: Overlay = {
    statusOf,
    noteOf(state) {
      const visit = visitTo(state);
      if (!visit) return undefined;
      if (!isDrawn(visit)) return "changed since";
      const [visits, tries] = [shown.get(state) ?? [], visit.attempts.length];
      const count = formatNumber(visits.length);
      const notes = [
        isBefore(visit, revision) && "before fix",
        visits.length > 1 &&
          (visit === visits.at(-1) ? `×${count}` : `${formatNumber(visits.indexOf(visit) + 1)} of ${count}`),
        tries > 1 && `${formatNumber(tries)} tries`,
        handledNote(visit),
      ];
      return notes.filter(Boolean).join(" · ") || undefined;
    },
    hasWarning: (state) => handledIn(visitTo(state)?.lanes.values() ?? []).length > 0,
    isTaken({ from, to, kind }) {
      if (to === undefined) return from !== undefined && statusOf(from) === "SUCCEEDED";
      const cameThisWay = ({ previous }: Visit) =>
        previous?.name === from && (previous?.isCaught === true) === (kind === "catch");
      return shown.get(to)?.some((visit) => cameThisWay(visit) && isDrawn(visit)) ?? false;
    },
    controlsOf({ name, isInlineMap }) {
      const map = isInlineMap ? visitTo(name) : undefined;
      return map && <IterationPicker map={map} trace={trace} selection={selection} />;
    },
  };
  function onSelect(state: string): void {
    const visit = visitTo(state);
    if (visit) selectOnGraph(visit, selection);
    else selectState(state, focus, revision);
  }
  return <DefinitionGraph block={block} overlay={overlay} selected={selection.state} onSelect={onSelect} />;
}

/** Where the iteration failed, or else the first failure in it that was caught or tolerated. */
const failureIn = (lane: Lane) => (hasFailed(lane) ? lane.visits.at(-1) : handledIn([lane])[0]);

function IterationPicker({ map, trace, selection }: { map: Visit } & Props) {
  const current = shownIteration(map, selection.focus, selection.revision);
  if (!current) return null;
  // With those that began only after a later fix.
  const { lanes } = trace.visits.get(map.id) ?? map;
  const show = (visit: Visit | undefined) => visit && selectOnGraph(visit, selection);
  const failed = [...map.lanes.values()].filter(failureIn);
  const nextFailed = failed.find(({ index }) => index > current.index) ?? failed[0];
  return (
    <div className="picker" role="group" aria-label={`Iterations of ${map.name}`}>
      <Stepper
        noun="iteration"
        number={current.index}
        range={`0–${(map.itemCount ?? lanes.size) - 1}`}
        find={(index) => lanes.get(index)}
        onChoose={({ visits }) =>
          show(visits.findLast(({ name }) => name === selection.state) ?? visits.at(-1))
        }
      />
      {nextFailed && (
        <IconButton
          icon={CircleX}
          label={`Next failed iteration, of ${failed.length}`}
          onClick={() => show(failureIn(nextFailed))}
        />
      )}
    </div>
  );
}
