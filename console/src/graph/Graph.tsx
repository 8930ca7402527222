import { memo, type ReactNode, useId, useMemo } from "react";

import { type Status, StatusIcon, toneOf } from "../ui/Status";
import type { Block, State } from "./definition";
import { type Box, pathThrough } from "./layers";
import { type Edge, layOut, type Marker, type PlacedState, STATE_HEIGHT } from "./layout";
import { StateIcon } from "./StateIcon";
import { Viewport } from "./Viewport";

/** What an execution did, to be drawn over its definition. */
export interface Overlay {
  statusOf: (state: string) => Status | undefined;
  /** Such as how often the state ran. */
  noteOf: (state: string) => string | undefined;
  /** Whether its note should catch the eye. */
  hasWarning: (state: string) => boolean;
  isTaken: (edge: Edge) => boolean;
  controlsOf: (state: State) => ReactNode;
}

/** A figure of a state's, as a depth of colour and in words. */
export interface Heat {
  /** From 0 to 4. */
  level: number;
  note: string | undefined;
}

interface Props {
  block: Block;
  overlay?: Overlay;
  heatOf?: (state: string) => Heat | undefined;
  /** For a graph in a long page, which must scroll past it. */
  leavesWheelToPage?: boolean;
  selected: string | undefined;
  onSelect: (state: string) => void;
}

const position = ({ x, y, width, height }: Box) => ({ left: x, top: y, width, height });
const headOf = (placed: PlacedState): Box => ({ ...placed, height: STATE_HEIGHT });

export function Graph({ block, overlay, heatOf, leavesWheelToPage, selected, onSelect }: Props) {
  const layout = useMemo(() => layOut(block), [block]);
  const target = layout.states.find(({ state }) => state.name === selected);
  const isReached = ({ label, state = "" }: Marker) =>
    overlay?.statusOf(state) && (label === "Start" || overlay.statusOf(state) === "SUCCEEDED");
  return (
    <Viewport
      size={layout}
      origin={layout.markers[0]}
      target={target && headOf(target)}
      leavesWheelToPage={leavesWheelToPage}
    >
      <div className={overlay ? "graph traced" : heatOf ? "graph heated" : "graph"}>
        {layout.states.map(
          (placed) =>
            placed.state.blocks.length > 0 && (
              <div
                key={placed.state.path.join()}
                className={placed.depth % 2 ? "container odd" : "container"}
                style={position(placed)}
                data-tone={toneFor(overlay?.statusOf(placed.state.name))}
              >
                {placed.dividers.map((left) => (
                  <span key={left} style={{ left }} />
                ))}
              </div>
            ),
        )}
        <Edges edges={layout.edges} overlay={overlay} selected={selected} />
        {layout.markers.map((marker, index) => (
          <div
            key={index}
            className={isReached(marker) ? "marker reached" : "marker"}
            style={position(marker)}
          >
            {marker.label}
          </div>
        ))}
        {layout.states.map((placed) => (
          <Node
            key={placed.state.path.join()}
            placed={placed}
            status={overlay?.statusOf(placed.state.name)}
            heat={heatOf?.(placed.state.name)?.level}
            note={overlay?.noteOf(placed.state.name) ?? heatOf?.(placed.state.name)?.note}
            hasWarning={overlay?.hasWarning(placed.state.name)}
            controls={overlay?.controlsOf(placed.state)}
            isSelected={placed === target}
            onSelect={onSelect}
          />
        ))}
      </div>
    </Viewport>
  );
}

const toneFor = (status: Status | undefined) => status && toneOf(status);

const Node = memo(function Node(props: {
  placed: PlacedState;
  status: Status | undefined;
  heat: number | undefined;
  note: string | undefined;
  hasWarning: boolean | undefined;
  controls: ReactNode;
  isSelected: boolean;
  onSelect: (state: string) => void;
}) {
  const { placed, status } = props;
  const { name, type, detail, blocks } = placed.state;
  return (
    <div
      className={blocks.length > 0 ? "node head" : "node"}
      style={position(headOf(placed))}
      data-tone={toneFor(status)}
      data-heat={props.heat}
    >
      <button
        type="button"
        data-state={name}
        title={`${name}\n${detail}`}
        aria-pressed={props.isSelected}
        onClick={() => props.onSelect(name)}
      >
        <StateIcon type={type} />
        <span className="node-text">
          <strong>{name}</strong> <small>{detail}</small>
        </span>
        {status && <StatusIcon status={status} />}
        {props.note && (
          <span className="node-note" data-tone={props.hasWarning ? "warning" : undefined}>
            {props.note}
          </span>
        )}
      </button>
      {props.controls}
    </div>
  );
});

function Edges({ edges, overlay, selected }: { edges: Edge[] } & Pick<Props, "overlay" | "selected">) {
  const id = useId();
  const paths = useMemo(() => edges.map((edge) => pathThrough(edge.points)), [edges]);
  const drawn = edges.map((edge, index) => {
    const isTaken = overlay ? overlay.isTaken(edge) : selected !== undefined && edge.from === selected;
    return {
      edge,
      index,
      isTaken,
      look: `${edge.kind === "catch" ? "catch" : "flow"}${isTaken ? "-taken" : ""}`,
    };
  });
  drawn.sort((one, other) => Number(one.isTaken) - Number(other.isTaken));
  return (
    <>
      <svg className="edges" aria-hidden>
        {["flow", "flow-taken", "catch", "catch-taken"].map((look) => (
          <marker
            key={look}
            id={id + look}
            className={look}
            markerUnits="userSpaceOnUse"
            markerWidth="8"
            markerHeight="8"
            refX="1"
            refY="4"
            orient="auto"
          >
            <path d="M0 0.500L7 4L0 7.500z" />
          </marker>
        ))}
        {drawn.map(({ index, look }) => (
          <path key={index} className={look} d={paths[index]} markerEnd={`url(#${id}${look})`} />
        ))}
      </svg>
      {drawn.map(
        ({ edge: { label }, index, look }) =>
          label && (
            <div key={index} className={`edge-label ${look}`} style={position(label)} title={label.title}>
              {label.text}
            </div>
          ),
      )}
    </>
  );
}
