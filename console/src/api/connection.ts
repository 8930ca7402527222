import { createStore } from "../lib/store";
import type { EpochSeconds } from "./generated";

const SILENCE_MS = 5000;

let answeredAt: EpochSeconds | undefined;

/** Set from a call that finds the server down or silent, until one that it answers. */
export const outage = createStore<{ answeredAt: EpochSeconds | undefined } | undefined>(undefined);

export function noteAnswer(): void {
  answeredAt = Date.now() / 1000;
  outage.set(undefined);
}

export function noteOutage(): void {
  outage.set(outage.get() ?? { answeredAt });
}

/** A server that hangs refuses nothing. It shows only in that a call is late, and no other is answered. */
export function watchForSilence(expectedMs: number): () => void {
  const before = answeredAt;
  const timer = setTimeout(() => answeredAt === before && noteOutage(), expectedMs + SILENCE_MS);
  return () => clearTimeout(timer);
}
