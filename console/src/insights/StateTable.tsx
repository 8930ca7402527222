import type { Durations, StateFigures } from "../api/generated";
import { allStates, type Block } from "../graph/definition";
import { formatNumber } from "../lib/format";
import { type Column, PagedTable } from "../ui/Table";
import { formatMillis } from "./figures";
import type { Measure } from "./measures";

type Counter = "visits" | "failures" | "retries" | "interruptions";

const count = (title: string, counter: Counter, isOptional?: boolean): Column<StateFigures> => ({
  title,
  kind: isOptional ? "optional number" : "number",
  cell: (state) => (
    <span className={state[counter] > 0 ? "figure" : "muted"}>{formatNumber(state[counter])}</span>
  ),
});

const time = (title: string, figure: keyof Durations, isOptional?: boolean): Column<StateFigures> => ({
  title,
  kind: isOptional ? "optional number" : "number",
  cell: ({ durations }) => <span className="figure">{formatMillis(durations?.[figure])}</span>,
});

interface Props {
  block: Block;
  states: StateFigures[];
  measure: Measure;
  onSelect: (state: string) => void;
}

/** Every state that has figures, the largest by the measure first. */
export function StateTable({ block, states, measure, onSelect }: Props) {
  const current = new Set(allStates(block).map(({ name }) => name));
  return (
    <PagedTable
      label="States"
      rows={states.toSorted((one, other) => measure.valueOf(other) - measure.valueOf(one))}
      keyOf={({ stateName }) => stateName}
      columns={[
        {
          title: `State, by ${measure.id}`,
          kind: "main",
          cell: ({ stateName }) => (
            <>
              <button type="button" className="jump" onClick={() => onSelect(stateName)}>
                {stateName}
              </button>
              {!current.has(stateName) && <small>No longer in the definition</small>}
            </>
          ),
        },
        count("Visits", "visits"),
        count("Failures", "failures"),
        count("Retries", "retries"),
        count("Cut short", "interruptions", true),
        time("Median", "p50Millis"),
        time("p90", "p90Millis", true),
        time("p99", "p99Millis", true),
        time("Longest", "maxMillis", true),
        time("In all", "totalMillis", true),
      ]}
    />
  );
}
