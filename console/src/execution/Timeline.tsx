import { ChevronDown, ChevronRight } from "lucide-react";
import { useState } from "react";

import { formatDuration } from "../lib/format";
import { useNow } from "../lib/hooks";
import { StatusIcon, toneOf } from "../ui/Status";
import { VirtualGrid } from "../ui/VirtualGrid";
import { handledNote } from "./HandledFailures";
import { type Selection, selectVisit } from "./selection";
import { iterationOf, type Lane, type Span, type Trace, type Visit } from "./trace";

interface Row {
  visit: Visit;
  depth: number;
}

function rowsOf(lane: Lane, depth: number, folded: Set<number>, rows: Row[] = []): Row[] {
  for (const visit of lane.visits) {
    rows.push({ visit, depth });
    if (visit.lanes.size === 0 || folded.has(visit.id)) continue;
    const lanes = [...visit.lanes.values()].sort((one, other) => one.index - other.index);
    for (const inner of lanes) rowsOf(inner, depth + 1, folded, rows);
  }
  return rows;
}

export function Timeline({ trace, selection }: { trace: Trace; selection: Selection }) {
  const [folded, setFolded] = useState(new Set<number>());
  const now = useNow(trace.status === "RUNNING");
  const start = trace.entries[0]?.event.timestamp ?? 0;
  const latest = trace.entries.at(-1)?.event.timestamp ?? start;
  const end = trace.status === "RUNNING" ? Math.max(now, latest) : latest;
  const rows = rowsOf(trace.root, 0, folded);

  function expand({ visit }: Row, isOpen: boolean): void {
    const next = new Set(folded);
    if (isOpen) next.delete(visit.id);
    else next.add(visit.id);
    setFolded(next);
  }

  const percent = (seconds: number) => `${(100 * seconds) / Math.max(end - start, 0.001)}%`;
  const bar = ({ from, to = end, status }: Span, className: string, key?: number) => (
    <span
      key={key}
      className={className}
      data-tone={toneOf(status)}
      style={{ left: percent(from - start), width: percent(to - from) }}
    />
  );
  function cells(row: Row) {
    const { visit, depth } = row;
    const isFolded = folded.has(visit.id);
    const Arrow = isFolded ? ChevronRight : ChevronDown;
    return [
      <span className="row tight" style={{ paddingLeft: Math.min(depth, 10) * 16 }}>
        <span className="fold" onClick={() => expand(row, isFolded)}>
          {visit.lanes.size > 0 && <Arrow />}
        </span>
        <StatusIcon status={visit.status} />
        {iterationOf(visit) && <small>{iterationOf(visit)}</small>}
        <span className="clipped">{visit.name}</span>
        <small className="clipped">{handledNote(visit)}</small>
      </span>,
      <span className="figure">
        {visit.status === "UNKNOWN" && "≥ "}
        {formatDuration((visit.to ?? end) - visit.from)}
      </span>,
      <span className="track">
        {bar(visit, visit.attempts.length > 1 ? "bar faint" : "bar")}
        {visit.attempts.length > 1 &&
          visit.attempts.slice(-200).map((attempt, index) => bar(attempt, "bar", index))}
      </span>,
    ];
  }

  const scale = (
    <span className="row spread">
      <span>0</span>
      <span>{formatDuration((end - start) / 2)}</span>
      <span>{formatDuration(end - start)}</span>
    </span>
  );
  return (
    <VirtualGrid
      label="Timeline"
      className="timeline"
      headings={["State", "Duration", scale]}
      rows={rows}
      cells={cells}
      selectedIndex={rows.findIndex(({ visit }) => visit.id === selection.visit?.id)}
      onSelect={({ visit }) => selectVisit(visit)}
      onExpand={expand}
    />
  );
}
