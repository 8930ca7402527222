import { setQuery, useUrlQuery } from "../app/paths";
import { formatClock, formatDuration, formatNumber } from "../lib/format";
import { StatusIcon } from "../ui/Status";
import { VirtualGrid } from "../ui/VirtualGrid";
import { selectEntry, type Selection } from "./selection";
import { detailsOf, type Entry, iterationOf, type Trace } from "./trace";

const errorOf = ({ event, placed }: Entry) => detailsOf(event).error ?? placed.error ?? "";

export function EventTable({ trace, selection }: { trace: Trace; selection: Selection }) {
  const { find = "" } = useUrlQuery();
  const wanted = find.toLowerCase();
  const matches = (entry: Entry) =>
    `${entry.event.type} ${entry.visit?.name ?? ""} ${errorOf(entry)}`.toLowerCase().includes(wanted);
  const rows = wanted ? trace.entries.filter(matches) : trace.entries;
  const start = trace.entries[0]?.event.timestamp ?? 0;
  const isRelated = ({ visit }: Entry) => visit !== undefined && visit.id === selection.visit?.id;
  function cells(entry: Entry) {
    const { id, type, timestamp = 0 } = entry.event;
    const { visit } = entry;
    return [
      <span className="figure">{id}</span>,
      <span className="row tight">
        {/Failed|TimedOut/.test(type) && <StatusIcon status="FAILED" isLabelled />}
        <span className="clipped">{type}</span>
        <small className="clipped">{errorOf(entry)}</small>
      </span>,
      <span className="clipped">
        {visit?.name} <small>{visit && iterationOf(visit)}</small>
      </span>,
      <span className="figure">{formatClock(timestamp)}</span>,
      <span className="figure">{formatDuration(timestamp - start)}</span>,
    ];
  }
  return (
    <>
      <div className="row toolbar">
        <input
          type="search"
          aria-label="Filter the events"
          placeholder="Filter by type, state or error"
          value={find}
          onChange={({ target }) => setQuery({ find: target.value })}
        />
        {wanted && <small role="status">{formatNumber(rows.length)} match</small>}
      </div>
      <VirtualGrid
        label="Events"
        className="events"
        headings={["Id", "Type", "State", "Time", "After"]}
        rows={rows}
        cells={cells}
        selectedIndex={selection.entry ? rows.indexOf(selection.entry) : rows.findIndex(isRelated)}
        isRelated={isRelated}
        onSelect={selectEntry}
      />
    </>
  );
}
