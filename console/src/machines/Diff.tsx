import { structuredPatch } from "diff";
import { useMemo } from "react";

import { prettyJson } from "../lib/json";
import { Notice } from "../ui/feedback";

const DIFF_TIME_MAX_MS = 1000;
const LINE_KINDS: Partial<Record<string, string>> = { "+": "line added", "-": "line removed" };

export function Diff({ from, to, label = "Differences" }: { from: string; to: string; label?: string }) {
  const hunks = useMemo(
    () =>
      structuredPatch("", "", `${prettyJson(from)}\n`, `${prettyJson(to)}\n`, "", "", {
        context: 4,
        timeout: DIFF_TIME_MAX_MS,
      })?.hunks,
    [from, to],
  );
  if (!hunks)
    return (
      <Notice tone="info">
        They differ too much to compare here. Save each with stepwell describe --definition.
      </Notice>
    );
  if (hunks.length === 0) return <Notice tone="info">These definitions are the same.</Notice>;
  return (
    <div className="code diff" role="group" aria-label={label}>
      {hunks.map(({ newStart, lines }) => (
        <pre key={newStart}>
          <small className="line">Line {newStart}</small>
          {lines.map((line, index) => (
            <span key={index} className={LINE_KINDS[line.charAt(0)] ?? "line"}>
              {line}
            </span>
          ))}
        </pre>
      ))}
    </div>
  );
}
