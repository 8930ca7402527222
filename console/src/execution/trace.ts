// An execution's events, grouped by the visits that the server places them in.
import type { EpochSeconds, FailureDetails, HistoryEvent, PlacedEvent } from "../api/generated";
import type { Status } from "../ui/Status";

export interface Span {
  status: Status;
  from: EpochSeconds;
  /** Undefined while it goes on. */
  to?: EpochSeconds;
}

export interface Attempt extends Span {
  redrive: number;
  failure?: FailureDetails;
  /** The event that holds its result. */
  resultId?: number;
  /** The event that names the execution that it may have started. */
  submissionId?: number;
  mapRunArn?: string;
  /** The innermost visit whose failure ended it. */
  culprit?: Visit;
}

/** A branch or an iteration. */
export interface Lane {
  index: number;
  visits: Visit[];
  /** Only an iteration has events of its own. */
  status?: Status;
  /** The visits at any depth in it whose failure was caught or tolerated. */
  handled: Set<Visit>;
}

/** One stay in a state. */
export interface Visit extends Span {
  id: number;
  name: string;
  type: string;
  parent?: Visit;
  index?: number;
  previous?: Visit;
  attempts: Attempt[];
  lanes: Map<number, Lane>;
  failure?: FailureDetails;
  isCaught?: boolean;
  itemCount?: number;
  /** The redrives before it was entered. */
  redrive: number;
  /** The event at which its lanes last began afresh. Earlier visits in them are of an earlier attempt. */
  roundId: number;
  /** Changes whenever the visit does. */
  lastEventId: number;
}

export interface Entry {
  event: HistoryEvent;
  placed: PlacedEvent;
  visit?: Visit;
}

/** The members of whichever `…EventDetails` an event has. */
export function detailsOf(event: HistoryEvent): Partial<Record<string, unknown>> & FailureDetails {
  const found = Object.entries(event).find(([key]) => key.endsWith("EventDetails"));
  return (found?.[1] ?? {}) as Record<string, never>;
}

const CLOSES: Partial<Record<string, Status>> = {
  ExecutionSucceeded: "SUCCEEDED",
  ExecutionFailed: "FAILED",
  ExecutionAborted: "ABORTED",
  ExecutionTimedOut: "TIMED_OUT",
};

const OUTCOMES: Partial<Record<string, Status>> = {
  Started: "RUNNING",
  Succeeded: "SUCCEEDED",
  Failed: "FAILED",
  TimedOut: "TIMED_OUT",
  Aborted: "ABORTED",
};

const outcomeOf = (type: string) =>
  OUTCOMES[/(Started|Succeeded|Failed|TimedOut|Aborted)$/.exec(type)?.[0] ?? ""];
export const hasFailed = ({ status }: { status?: Status }): boolean =>
  status === "FAILED" || status === "TIMED_OUT";

export class Trace {
  readonly entries: Entry[] = [];
  readonly visits = new Map<number, Visit>();
  readonly root: Lane = { index: 0, visits: [], handled: new Set() };
  status: Status = "RUNNING";
  readonly redrives: HistoryEvent[] = [];
  /** The innermost visit that ended the execution. */
  culprit: Visit | undefined;
  /** How many events an Express history had no room for, just before its last. */
  omittedEventCount = 0;
  readonly open = new Set<Visit>();
  /** How the visits that the latest redrive reopened had ended. */
  private readonly reopened = new Map<Visit, Pick<Visit, "status" | "to" | "failure" | "attempts">>();
  private readonly pasts = new Map<number, Trace>();

  /** The trace as it stood just after an event. */
  asOf(eventId: number | undefined): Trace {
    if (eventId === undefined) return this;
    const past = this.pasts.get(eventId) ?? new Trace();
    for (const { placed } of this.entries.slice(past.entries.length, eventId)) past.add(placed);
    this.pasts.set(eventId, past);
    return past;
  }

  add(placed: PlacedEvent): void {
    const { event, visitId, parentVisitId, index, catchIndex } = placed;
    if (!event) return;
    if (event.stateEnteredEventDetails) this.enter(event, this.visits.get(parentVisitId ?? 0), index);
    const visit = this.visits.get(visitId ?? 0);
    this.entries.push({ event, placed, visit });
    const close = CLOSES[event.type];
    if (close && this.omittedEventCount > 0) this.closeCut(close);
    else if (close) this.close(event, close, visit);
    else if (event.type === "ExecutionRedriven") this.redrive(event);
    else if (visit && event.stateExitedEventDetails)
      this.exit(visit, event, catchIndex !== undefined, failureIn(placed));
    else if (visit && event.type.startsWith("MapIteration"))
      this.iterate(laneOf(visit, index ?? 0), event, failureIn(placed));
    else if (visit && !event.stateEnteredEventDetails) this.progress(visit, event, failureIn(placed));
    if (visit) visit.lastEventId = event.id;
  }

  /** Marks a Parallel or a Map as waiting for its next attempt, since the event `sinceId`. */
  awaitRetry(visit: Visit, sinceId: number): void {
    if (!this.open.has(visit)) return;
    this.endRetriedRound(visit, this.entries[sinceId - 1]?.event.timestamp ?? visit.from);
    failLate(visit, undefined);
    Object.assign(visit, { status: "RETRYING", failure: visit.attempts.at(-1)?.failure });
  }

  private enter(event: HistoryEvent, parent: Visit | undefined, index: number | undefined): void {
    const lane = parent ? laneOf(parent, index ?? 0) : this.root;
    const visit: Visit = {
      id: event.id,
      name: event.stateEnteredEventDetails?.name ?? "",
      type: event.type.replace("StateEntered", ""),
      parent,
      index,
      previous: lane.visits.at(-1),
      status: "RUNNING",
      from: event.timestamp ?? 0,
      attempts: [],
      lanes: new Map(),
      redrive: this.redrives.length,
      roundId: event.id,
      lastEventId: event.id,
    };
    // A redrive has entered its state afresh.
    if (visit.previous && this.open.has(visit.previous)) this.abandon(visit.previous);
    lane.visits.push(visit);
    this.visits.set(visit.id, visit);
    this.open.add(visit);
    if (visit.type === "Fail") this.end(visit, "FAILED", visit.from);
  }

  /** Only an item that is tolerated has a `failure` here. */
  private iterate(lane: Lane, { type, timestamp: at = 0 }: HistoryEvent, failure?: FailureDetails): void {
    lane.status = outcomeOf(type);
    const last = lane.visits.at(-1);
    if (!last || !hasFailed(lane)) return;
    this.fail(last, at, failure);
    if (failure) this.noteHandled(last);
  }

  private noteHandled(visit: Visit): void {
    for (const { parent, index = 0 } of lineage(visit))
      (parent ? laneOf(parent, index) : this.root).handled.add(visit);
  }

  private progress(visit: Visit, event: HistoryEvent, setback: FailureDetails | undefined): void {
    const { type, id, timestamp: at = 0 } = event;
    visit.itemCount = event.mapStateStartedEventDetails?.length ?? visit.itemCount;
    const outcome = outcomeOf(type);
    if (type === "EvaluationFailed") this.findFailedAttempt(visit, event);
    if (type.endsWith("StateStarted")) {
      this.endRetriedRound(visit, at);
      visit.roundId = id;
    }
    if (/(Scheduled|StateStarted|MapRunRedriven)$/.test(type)) {
      failLate(visit, undefined);
      this.begin(visit, at);
    }
    const attempt = visit.attempts.at(-1);
    const { mapRunArn } = event.mapRunStartedEventDetails ?? event.mapRunRedrivenEventDetails ?? {};
    if (mapRunArn && attempt) {
      attempt.mapRunArn = mapRunArn;
    } else if (type === "TaskSubmitted" && attempt) {
      attempt.submissionId = id;
    } else if (outcome === "ABORTED") {
      if (!hasFailed(visit)) this.cutShort(visit, at);
    } else if (outcome && outcome !== "RUNNING") {
      const failure = failureIn(detailsOf(event)) ?? setback;
      if (type === "EvaluationFailed") failLate(visit, failure);
      const culprit = type.endsWith("StateFailed") ? this.failInside(visit, at, failure) : undefined;
      if (attempt && attempt.to === undefined)
        Object.assign(attempt, { status: outcome, to: at, failure, resultId: id, culprit });
      visit.failure = failure ?? visit.failure;
      // Only what follows shows whether the failure is final.
      if (outcome !== "SUCCEEDED") visit.status = "RETRYING";
    }
  }

  /** An expression that fails before the state's work begins is all of an attempt, with no event for its start. */
  private findFailedAttempt(visit: Visit, event: HistoryEvent): void {
    const { timestamp: at = 0, evaluationFailedEventDetails: { location = "" } = {} } = event;
    if (/^(Catch|ItemSelector)/.test(location) && visit.attempts.length > 0) return;
    if (lastVisitsIn(visit).length > 0) this.endRetriedRound(visit, at);
    const attempt = visit.attempts.at(-1);
    if (!attempt || hasFailed(attempt)) this.begin(visit, attempt ? at : visit.from);
  }

  /** A Parallel or a Map is retried with no event for the failure. */
  private endRetriedRound(visit: Visit, at: EpochSeconds): void {
    const attempt = visit.attempts.at(-1);
    if (!attempt || attempt.to !== undefined || this.isAwaited(visit)) return;
    const culprit = this.failInside(visit, at, undefined);
    Object.assign(attempt, { status: "FAILED", to: culprit?.to ?? at, failure: culprit?.failure, culprit });
  }

  /** Whether a redrive has begun the visit's attempt, and nothing has happened in it since. */
  private isAwaited(visit: Visit): boolean {
    const redrivenAt = this.redrives.at(-1)?.id ?? 0;
    const isUntouched = (each: Visit): boolean =>
      each.lastEventId < redrivenAt && lastVisitsIn(each).every(isUntouched);
    return isUntouched(visit);
  }

  /**
   * Ends what is inside a visit that has failed, and gives the innermost visit that caused it.
   * Some failures have no event: the state that had one was not aborted, or had its result by then.
   */
  private failInside(outer: Visit, at: EpochSeconds, failure: FailureDetails | undefined): Visit | undefined {
    const inner = lastVisitsIn(outer);
    const culprit =
      inner.find(hasFailed) ??
      inner.find((visit) => this.open.has(visit)) ??
      inner.find((visit) => visit.status === "ABORTED" && visit.attempts.at(-1)?.status === "SUCCEEDED");
    const innermost = culprit && this.fail(culprit, at, failure);
    this.endInside(outer, at);
    return innermost;
  }

  /** Gives the innermost visit that caused the failure, which may be this one. */
  private fail(visit: Visit, at: EpochSeconds, failure: FailureDetails | undefined): Visit {
    const innermost = this.failInside(visit, at, failure);
    this.end(visit, "FAILED", visit.to ?? at);
    blame(visit, innermost?.failure ?? failure);
    return innermost ?? visit;
  }

  private begin(visit: Visit, at: EpochSeconds): void {
    const latest = visit.attempts.at(-1);
    if (latest && latest.to === undefined) latest.from = at;
    else visit.attempts.push({ status: "RUNNING", from: at, redrive: this.redrives.length });
    Object.assign(visit, { status: "RUNNING", to: undefined, failure: undefined });
    this.open.add(visit);
  }

  /** A retry that fails at a path has no event. It shows only as a later failure that is not the last attempt's. */
  private noteSilentAttempt(visit: Visit, at: EpochSeconds, failure: FailureDetails | undefined): void {
    const last = visit.attempts.at(-1);
    if (visit.type !== "Task" || !last || !hasFailed(last) || last.to === at) return;
    if (last.failure?.error !== failure?.error) this.begin(visit, at);
  }

  private exit(
    visit: Visit,
    { id, timestamp: at = 0 }: HistoryEvent,
    isCaught: boolean,
    failure: FailureDetails | undefined,
  ): void {
    if (isCaught) {
      this.noteSilentAttempt(visit, at, failure);
      failLate(visit, failure);
      this.noteHandled(visit);
    }
    const attempt = visit.attempts.at(-1);
    if (attempt && attempt.to === undefined) Object.assign(attempt, { failure, resultId: id });
    Object.assign(visit, { isCaught, failure });
    this.endInside(visit, at);
    this.end(visit, isCaught ? "CAUGHT_ERROR" : "SUCCEEDED", at);
  }

  private end(visit: Visit, status: Status, at: EpochSeconds): void {
    const attempt = visit.attempts.at(-1);
    if (attempt && attempt.to === undefined)
      Object.assign(attempt, { status: visit.isCaught ? "FAILED" : status, to: at });
    Object.assign(visit, { status, to: at });
    this.open.delete(visit);
  }

  private cutShort(visit: Visit, at: EpochSeconds): void {
    this.end(visit, visit.status === "RETRYING" ? "FAILED" : "ABORTED", at);
  }

  private endInside(outer: Visit, at: EpochSeconds): void {
    for (const lane of outer.lanes.values()) {
      const last = lane.visits.at(-1);
      if (lane.status === "RUNNING") lane.status = "ABORTED";
      if (!last || !this.open.has(last)) continue;
      this.endInside(last, at);
      this.cutShort(last, at);
    }
  }

  private close(event: HistoryEvent, status: Status, culprit: Visit | undefined): void {
    const { error, cause } = detailsOf(event);
    this.status = status;
    this.culprit = culprit;
    if (culprit) this.noteSilentAttempt(culprit, event.timestamp ?? 0, { error });
    for (const visit of this.open) {
      this.endInside(visit, event.timestamp ?? 0);
      this.cutShort(visit, event.timestamp ?? 0);
    }
    for (let visit = culprit; visit; visit = visit.parent) {
      if (visit === culprit) visit.failure = undefined;
      blame(visit, { error, cause });
    }
  }

  /** How the visits that were open at the cut ended is among the events that were left out. */
  private closeCut(status: Status): void {
    this.status = status;
    const cutAt = this.entries.at(-2)?.event.timestamp ?? 0;
    for (const visit of this.open) {
      for (const lane of visit.lanes.values()) if (lane.status === "RUNNING") lane.status = "UNKNOWN";
      this.end(visit, "UNKNOWN", cutAt);
    }
  }

  /** Each lane that had not finished goes on from its last state. */
  private redrive(event: HistoryEvent): void {
    this.status = "RUNNING";
    this.redrives.push(event);
    this.culprit = undefined;
    this.reopened.clear();
    for (const lasts = this.root.visits.slice(-1); lasts.length > 0;) {
      const last = lasts.pop();
      if (!last || last.type === "Fail" || !(hasFailed(last) || last.status === "ABORTED")) continue;
      const { status, to, failure, attempts } = last;
      this.reopened.set(last, { status, to, failure, attempts: [...attempts] });
      last.attempts = [...attemptsIn(last)];
      this.begin(last, event.timestamp ?? 0);
      lasts.push(...lastVisitsIn(last));
    }
  }

  /** Puts a reopened visit back as it had ended, with all that is inside it. */
  private abandon(visit: Visit): void {
    Object.assign(visit, this.reopened.get(visit));
    this.open.delete(visit);
    for (const lane of visit.lanes.values()) {
      const last = lane.visits.at(-1);
      if (last && this.open.has(last)) this.abandon(last);
    }
  }
}

const failureIn = ({ error, cause }: FailureDetails): FailureDetails | undefined =>
  (error ?? cause) ? { error, cause } : undefined;

/** An attempt that got its result still fails if the state cannot use it. */
function failLate(visit: Visit, failure: FailureDetails | undefined): void {
  const attempt = visit.attempts.at(-1);
  if (attempt?.status === "SUCCEEDED") Object.assign(attempt, { status: "FAILED", failure });
}

/** Marks a visit that has ended as failed, with its last attempt and its iteration. */
function blame(visit: Visit, failure: FailureDetails | undefined): void {
  visit.status = "FAILED";
  visit.failure ??= failure;
  const attempt = visit.attempts.at(-1);
  if (attempt) attempt.failure ??= visit.failure;
  if (attempt && !hasFailed(attempt)) attempt.status = "FAILED";
  const lane = visit.parent?.lanes.get(visit.index ?? 0);
  if (lane?.status) lane.status = "FAILED";
}

function laneOf(visit: Visit, index: number): Lane {
  const lane = visit.lanes.get(index) ?? { index, visits: [], handled: new Set() };
  visit.lanes.set(index, lane);
  return lane;
}

/** The last visit in each lane that the visit's latest attempt has reached. */
export function lastVisitsIn({ lanes, roundId }: Visit): Visit[] {
  return [...lanes.values()].flatMap(({ visits }) => visits.slice(-1).filter(({ id }) => id > roundId));
}

/** A visit that has begun no work is its own attempt. */
export function attemptsIn({ attempts, status, from, to, failure, redrive, lastEventId }: Visit): Attempt[] {
  return attempts.length > 0 ? attempts : [{ status, from, to, failure, redrive, resultId: lastEventId }];
}

/** A redrive may since have run a tolerated item again. */
export const handledIn = (lanes: Iterable<Lane>): Visit[] =>
  [...lanes].flatMap(({ handled }) =>
    [...handled].filter((visit) => visit.isCaught === true || hasFailed(visit)),
  );

export const laneStatus = (lane: Lane): Status => lane.status ?? lane.visits.at(-1)?.status ?? "PENDING";

/** The visit, and then each one around it. */
export function lineage(visit: Visit | undefined): Visit[] {
  return visit ? [visit, ...lineage(visit.parent)] : [];
}

/** Such as "#3". A branch needs no number, since its states have names of their own. */
export const iterationOf = ({ parent, index }: Visit): string | undefined =>
  parent?.type === "Map" ? `#${index ?? 0}` : undefined;

/** Such as "Orders #2 › Lines #0 › Check". */
export function placeOf(visit: Visit): string {
  const names = lineage(visit).map(({ name }, depth, visits) => {
    const inner = visits[depth - 1];
    return [name, inner && iterationOf(inner)].filter(Boolean).join(" ");
  });
  return names.reverse().join(" › ");
}
