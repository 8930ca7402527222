import type { StateFigures } from "../api/generated";
import { setQuery } from "../app/paths";
import { allStates, type Block } from "../graph/definition";
import { DefinitionGraph } from "../graph/DefinitionGraph";
import type { Heat } from "../graph/Graph";
import { Segmented } from "../ui/controls";
import { type Measure, MEASURES } from "./measures";

const LEVELS = [0, 1, 2, 3, 4];

interface Props {
  block: Block;
  states: StateFigures[];
  measure: Measure;
  selected: string | undefined;
}

/** The current definition, with each state coloured by its share of the largest figure among them. */
export function HeatGraph({ block, states, measure, selected }: Props) {
  const names = new Set(allStates(block).map(({ name }) => name));
  const drawn = states.filter(({ stateName }) => names.has(stateName));
  const byName = new Map(drawn.map((state) => [state.stateName, state]));
  const max = drawn.reduce((largest, state) => Math.max(largest, measure.valueOf(state)), 0);
  function heatOf(name: string): Heat | undefined {
    const state = byName.get(name);
    if (!state) return undefined;
    const level = Math.ceil(((LEVELS.length - 1) * measure.valueOf(state)) / Math.max(max, 1));
    return { level, note: measure.noteOf(state) };
  }
  return (
    <div className="card stage" data-tone={measure.tone}>
      <div className="row spread toolbar">
        <Segmented
          label="Colour by"
          options={MEASURES.map(({ id, label }) => [id, label] as const)}
          value={measure.id}
          onChange={(id) => setQuery({ colour: id, page: undefined })}
        />
        <small className="row tight" role="group" aria-label="Legend">
          {measure.caption}:{" "}
          {max === 0 ? (
            measure.format(0)
          ) : (
            <>
              0
              <span className="heat-scale" role="img" aria-label="to">
                {LEVELS.map((level) => (
                  <span key={level} data-heat={level} />
                ))}
              </span>
              {measure.format(max)}
            </>
          )}
        </small>
      </div>
      <DefinitionGraph
        block={block}
        heatOf={heatOf}
        leavesWheelToPage
        selected={selected}
        onSelect={(name) => setQuery({ node: name === selected ? undefined : name })}
      />
    </div>
  );
}
