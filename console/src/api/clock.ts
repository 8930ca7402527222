// Dates come from the server, so their ages must be by its clock: this computer's may be minutes off.
import type { EpochSeconds } from "./generated";

/** A `Date` header is in whole seconds, and a server may reuse one for a moment. */
const SLACK_SECONDS = 2;

let aheadSeconds = 0;

/** What the server's clock said at a time by this computer's. */
export const serverTime = (localMs = Date.now()): EpochSeconds => localMs / 1000 + aheadSeconds;

/** Corrects the clock only if the reply cannot have been written between its request and now. */
export function noteReplyDate(header: string | null, sentAtMs: number): void {
  const written = Date.parse(header ?? "") / 1000;
  if (written < serverTime(sentAtMs) - SLACK_SECONDS || written > serverTime() + SLACK_SECONDS)
    aheadSeconds = written + 0.5 - Date.now() / 1000;
}
