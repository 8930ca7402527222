// A redrive onto a fix divides a history into stretches, each of which ran on its own definition.
import type { FixDetails } from "../api/generated";
import type { Trace, Visit } from "./trace";

export interface Revision {
  index: number;
  /** The runs on it, where 0 is the first run and 1 the first redrive. */
  firstRun: number;
  lastRun: number;
  firstEventId: number;
  /** Undefined for the one that the execution is on now. */
  lastEventId?: number;
  /** What led to it. */
  fix?: FixDetails;
  previous?: Revision;
}

/** The one that the execution is on now. The others are reached by `previous`. */
export function currentRevision({ redrives }: Trace): Revision {
  let current: Revision = { index: 0, firstRun: 0, lastRun: 0, firstEventId: 1 };
  for (const { id, executionRedrivenEventDetails: { fix } = {} } of redrives) {
    const run = current.lastRun + 1;
    if (fix?.stateMachineArn && fix.revisionId !== fix.previousRevisionId) {
      const previous = { ...current, lastEventId: id - 1 };
      current = { index: previous.index + 1, firstRun: run, lastRun: run, firstEventId: id, fix, previous };
    } else {
      current.lastRun = run;
    }
  }
  return current;
}

/** Oldest first. */
export const revisionsUpTo = (revision: Revision | undefined): Revision[] =>
  revision ? [...revisionsUpTo(revision.previous), revision] : [];

export const lastRunOf = (visit: Visit): number => visit.attempts.at(-1)?.redrive ?? visit.redrive;

/** Whether the visit had ended by the time that the execution moved onto the revision. */
export const isBefore = (visit: Visit, revision: Revision): boolean => lastRunOf(visit) < revision.firstRun;

/** Whether the revision has the state as the visit ran it. */
export function isDrawnOn(visit: Visit, revision: Revision): boolean {
  if (visit.redrive > revision.lastRun) return false;
  const { fix, previous } = revision;
  if (!previous || !isBefore(visit, revision)) return true;
  const altered = [fix?.changedStates, fix?.addedStates, fix?.removedStates];
  return !altered.some((names) => names?.includes(visit.name)) && isDrawnOn(visit, previous);
}

export function nameOfRuns({ firstRun, lastRun }: Pick<Revision, "firstRun" | "lastRun">): string {
  if (firstRun === 0) return lastRun === 0 ? "First run" : `First run to redrive ${lastRun}`;
  return firstRun === lastRun ? `Redrive ${firstRun}` : `Redrives ${firstRun} to ${lastRun}`;
}
