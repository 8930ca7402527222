import type { EpochSeconds } from "../api/generated";
import { formatDuration } from "../lib/format";
import { useNow } from "../lib/hooks";
import { Notice } from "../ui/feedback";
import { Duration, Time } from "../ui/layout";
import type { Trace, Visit } from "./trace";

/** What an open visit is waiting for, where "Running" would not say. */
export function Waiting(props: { trace: Trace; visit: Visit; resumeDate: EpochSeconds | undefined }) {
  const { trace, visit, resumeDate } = props;
  const now = useNow(resumeDate !== undefined);
  const last = trace.entries[visit.lastEventId - 1]?.event;
  // A redrive may have reopened the visit since its last event.
  const isCurrent = last && visit.to === undefined && last.id > (trace.redrives.at(-1)?.id ?? 0);
  const since = <Duration from={last?.timestamp} to={undefined} />;
  const worker = last?.activityStartedEventDetails?.workerName;

  function reason() {
    if (resumeDate !== undefined) {
      return (
        <>
          {visit.type === "Wait" ? "It waits until" : "Its next attempt is at"} <Time at={resumeDate} />,{" "}
          {resumeDate > now ? `in ${formatDuration(Math.ceil(resumeDate - now))}` : "which has passed"}.
        </>
      );
    }
    if (!isCurrent) return undefined;
    if (last.type === "ActivityScheduled") return <>No worker has taken this task in {since}.</>;
    if (last.type.endsWith("Scheduled")) return <>Its call has not left yet, and has queued for {since}.</>;
    return (
      worker && (
        <>
          The worker {worker} has had this task for {since}.
        </>
      )
    );
  }
  const text = reason();
  return text ? (
    <Notice tone="info">
      <p>{text}</p>
    </Notice>
  ) : null;
}
