import { useEffect, useState } from "react";

import { call, isTransient } from "../api/client";
import { RETRY_MS } from "../api/hooks";
import { isExpressExecution } from "../lib/arn";
import { RetryWatch } from "./RetryWatch";
import { Trace } from "./trace";

const WAIT_SECONDS = 25;
/** Gathers a busy execution's events, so that it is drawn a few times a second. */
const PAUSE_MS = 200;

export interface LiveTrace {
  /** Grows in place; the object around it is new each time. */
  trace: Trace;
  eventCount: number;
  isComplete: boolean;
  error?: Error;
}

const sleep = (milliseconds: number) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function follow(
  executionArn: string,
  signal: AbortSignal,
  show: (live: LiveTrace) => void,
): Promise<void> {
  const trace = new Trace();
  const retries = new RetryWatch(executionArn, trace);
  let hasAnswers = false;
  while (!signal.aborted) {
    const afterEventId = trace.entries.length;
    try {
      // A hidden tab must not hold one of the browser's few connections.
      const waitSeconds = document.hidden || hasAnswers ? 0 : WAIT_SECONDS;
      const request = { executionArn, afterEventId, waitSeconds, includeExecutionData: false };
      const page = await call("PollExecutionHistory", request, signal);
      trace.omittedEventCount = page.omittedEventCount;
      for (const placed of page.events) trace.add(placed);
      const isComplete = trace.entries.length >= page.latestEventId;
      const hasNewRetries = isComplete && retries.applyAnswers();
      if (page.events.length > 0 || hasNewRetries)
        show({ trace, eventCount: trace.entries.length, isComplete });
      if (!isComplete) continue;
      // It is written once, and cannot be redriven.
      if (isExpressExecution(executionArn)) return;
      hasAnswers = await retries.ask(signal);
      await sleep(document.hidden ? RETRY_MS : PAUSE_MS);
    } catch (error) {
      if (error === signal.reason) return;
      if (!isTransient(error)) {
        show({ trace, eventCount: afterEventId, isComplete: false, error: error as Error });
        return;
      }
      await sleep(RETRY_MS);
    }
  }
}

/** An execution's history, without payloads, as it grows. */
export function useTrace(executionArn: string): LiveTrace {
  const [live, setLive] = useState<LiveTrace>(() => ({
    trace: new Trace(),
    eventCount: 0,
    isComplete: false,
  }));
  useEffect(() => {
    const controller = new AbortController();
    void follow(executionArn, controller.signal, setLive);
    return () => controller.abort();
  }, [executionArn]);
  return live;
}
