import { useEffect, useState } from "react";

import { serverTime } from "../api/clock";
import type { EpochSeconds } from "../api/generated";

/** The value, once it has stayed the same for a moment. */
export function useDebounced<T>(value: T, delayMs: number): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), delayMs);
    return () => clearTimeout(timer);
  }, [value, delayMs]);
  return settled;
}

/** The server's time, which ticks while `isLive`. */
export function useNow(isLive: boolean): EpochSeconds {
  const [now, setNow] = useState(() => serverTime());
  useEffect(() => {
    if (!isLive) return;
    const timer = setInterval(() => setNow(serverTime()), 500);
    return () => clearInterval(timer);
  }, [isLive]);
  return now;
}

/** Makes a repeated request harmless. `crypto.randomUUID` is missing from pages served over plain HTTP. */
export function useClientToken(): string {
  return useState(() => crypto.getRandomValues(new Uint32Array(4)).join("-"))[0];
}
