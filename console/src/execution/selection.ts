// What the graph, the timeline and the event table all point at. It lives in the URL, as one of:
//   event=ID
//   visit=ID             that visit, whatever comes after it
//   state=NAME&near=ID   the state's latest visit, in the iterations that the visit `near` is in
// With `revision`, the graph is that of an earlier definition.
import { setQuery, useUrlQuery } from "../app/paths";
import { currentRevision, isBefore, isDrawnOn, lastRunOf, type Revision, revisionsUpTo } from "./revisions";
import {
  type Entry,
  handledIn,
  hasFailed,
  type Lane,
  laneStatus,
  lineage,
  type Trace,
  type Visit,
} from "./trace";

export interface Selection {
  /** The definition on show. It is always one that the chosen event or visit ran on. */
  revision: Revision;
  /** The history as it stood when the execution left that definition, if it has. The visits here are of it. */
  drawn: Trace;
  visit?: Visit;
  /** Decides which iterations are on show, even if the state has not run in them. */
  focus?: Visit;
  /** Also set for a state that has not run. */
  state?: string;
  isFollowing: boolean;
  entry?: Entry;
}

function select(
  chosen: { visit?: number | string; state?: string; near?: number; event?: number },
  revision?: Revision,
): void {
  const cleared = { visit: undefined, state: undefined, near: undefined, event: undefined };
  setQuery({ ...cleared, ...chosen, revision: revision?.lastEventId && revision.index });
}

export const selectExecution = (): void => select({ visit: "none" });
export const selectRevision = (revision: Revision | undefined): void => select({}, revision);
export const selectEntry = ({ event }: Entry): void => select({ event: event.id });

/** Stays on `revision` if the visit can be drawn on it. */
export const selectVisit = (visit: Visit, revision?: Revision): void => select({ visit: visit.id }, revision);

export const selectState = (state: string, near: Visit | undefined, revision?: Revision): void =>
  select({ state, near: near?.id }, revision);

/** Follows the visit's state from now on, unless the visit is already an old one. */
export function selectOnGraph(visit: Visit, { drawn, revision }: Selection): void {
  if (latestOf(drawn, drawn.visits.get(visit.id))?.id === visit.id) selectState(visit.name, visit, revision);
  else selectVisit(visit, revision);
}

/** With nothing chosen, a failed execution shows where it failed. */
export function useSelection(trace: Trace): Selection {
  const query = useUrlQuery();
  const current = currentRevision(trace);
  const revisions = revisionsUpTo(current);
  const entry = trace.entries[Number(query.event) - 1];
  const wanted = revisions[Number(query.revision)];
  const base = wanted ?? current;
  const past = trace.asOf(base.lastEventId);

  const near = latestOf(past, past.visits.get(Number(query.near)));
  function find(): Visit | undefined {
    if (query.event !== undefined) return entry?.visit;
    if (query.visit !== undefined) return trace.visits.get(Number(query.visit));
    if (query.state === undefined) return past.culprit;
    return near?.name === query.state ? near : shownVisits(past, near, base).get(query.state)?.at(-1);
  }
  const found = trace.visits.get(find()?.id ?? 0);

  function ownRevision(): Revision | undefined {
    if (entry) return revisions.findLast(({ firstEventId }) => firstEventId <= entry.event.id);
    if (!found || ((wanted ?? query.state) && isDrawnOn(found, base))) return undefined;
    return revisions.findLast(({ firstRun }) => firstRun <= lastRunOf(found));
  }
  const revision = ownRevision() ?? base;
  const drawn = trace.asOf(revision.lastEventId);
  const visit = drawn.visits.get(found?.id ?? 0);
  const state = visit?.name ?? query.state;
  return {
    revision,
    drawn,
    visit,
    focus: visit ?? near,
    state,
    isFollowing: query.state !== undefined,
    entry,
  };
}

/** Every visit to the same state in the same branch or iteration, through each round of the loops around it. */
export function peersOf(trace: Trace, { name, parent, index = 0 }: Visit): Visit[] {
  const lanes = parent
    ? peersOf(trace, parent).flatMap((outer) => outer.lanes.get(index) ?? [])
    : [trace.root];
  return lanes.flatMap(({ visits }) => visits.filter((visit) => visit.name === name));
}

const latestOf = (trace: Trace, visit: Visit | undefined) => visit && peersOf(trace, visit).at(-1);

/** The iteration that the focus is in; or else one that failed, that runs, or in which something failed. */
export function shownIteration(map: Visit, focus: Visit | undefined, revision: Revision): Lane | undefined {
  const index = lineage(focus).find(({ parent }) => parent === map)?.index;
  if (index !== undefined) return map.lanes.get(index);
  const all = [...map.lanes.values()];
  const lanes = all.filter(({ visits }) => visits.some((visit) => !isBefore(visit, revision)));
  return (
    lanes.find(hasFailed) ??
    lanes.find((lane) => laneStatus(lane) === "RUNNING") ??
    lanes.find((lane) => handledIn([lane]).length > 0) ??
    lanes[0] ??
    all[0]
  );
}

/** For each state, its visits within the branches and iterations on show. */
export function shownVisits(
  trace: Trace,
  focus: Visit | undefined,
  revision: Revision,
): Map<string, Visit[]> {
  const shown = new Map<string, Visit[]>();
  const chosen = lineage(focus);
  for (const lanes = [trace.root]; lanes.length > 0;) {
    const names = new Set<string>();
    for (const visit of lanes.pop()?.visits ?? []) {
      if (!names.has(visit.name)) shown.set(visit.name, []);
      names.add(visit.name);
      shown.get(visit.name)?.push(visit);
    }
    for (const name of names) {
      const visit = chosen.find((outer) => outer.name === name) ?? shown.get(name)?.at(-1);
      if (!visit) continue;
      const iteration = visit.type === "Map" ? shownIteration(visit, focus, revision) : undefined;
      lanes.push(...(iteration ? [iteration] : visit.lanes.values()));
    }
  }
  return shown;
}
