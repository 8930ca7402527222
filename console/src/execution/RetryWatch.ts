// No event says that a Parallel or a Map has failed and waits to be retried, so the server is asked.
import { call } from "../api/client";
import { lastVisitsIn, type Trace, type Visit } from "./trace";

const QUESTIONS_AT_ONCE_MAX = 4;

const latestEventIn = (visit: Visit): number =>
  lastVisitsIn(visit).reduce((latest, inner) => Math.max(latest, latestEventIn(inner)), visit.lastEventId);

function isAtWork(visit: Visit): boolean {
  if (visit.status !== "RUNNING") return false;
  if (visit.lanes.size > 0) return lastVisitsIn(visit).some(isAtWork);
  const attempt = visit.attempts.at(-1);
  return visit.type === "Wait" || (attempt !== undefined && attempt.to === undefined);
}

export class RetryWatch {
  /** For each visit that was asked about, the latest event in it at the time. */
  private readonly asked = new Map<Visit, number>();
  private waiting: Visit[] = [];

  constructor(
    private readonly executionArn: string,
    private readonly trace: Trace,
  ) {}

  /** Asks about the visits in which nothing is at work. Gives whether there were any. */
  async ask(signal: AbortSignal): Promise<boolean> {
    const idle = [...this.trace.open]
      .filter((visit) => visit.status === "RUNNING" && visit.lanes.size > 0 && !isAtWork(visit))
      .filter((visit) => this.asked.get(visit) !== latestEventIn(visit))
      .slice(0, QUESTIONS_AT_ONCE_MAX);
    for (const visit of idle) this.asked.set(visit, latestEventIn(visit));
    const answers = await Promise.all(idle.map((visit) => this.isAsleep(visit, signal)));
    this.waiting = idle.filter((_, index) => answers[index]);
    return idle.length > 0;
  }

  /** Call it after the history is read again: an answer may be about events that had not been read yet. */
  applyAnswers(): boolean {
    const unchanged = this.waiting
      .splice(0)
      .filter((visit) => this.asked.get(visit) === latestEventIn(visit));
    for (const visit of unchanged) this.trace.awaitRetry(visit, latestEventIn(visit));
    return unchanged.length > 0;
  }

  private async isAsleep({ id: visitId }: Visit, signal: AbortSignal): Promise<boolean> {
    try {
      const described = await call(
        "DescribeStateVisit",
        { executionArn: this.executionArn, visitId },
        signal,
      );
      return described.resumeDate !== undefined;
    } catch {
      // The history is worth showing without this.
      return false;
    }
  }
}
