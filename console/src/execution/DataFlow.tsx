import { useMemo } from "react";

import type { DescribeStateVisitResponse } from "../api/generated";
import { isObject, type JsonObject, parseJson } from "../lib/json";
import { Code, Failure } from "../ui/Code";
import { lostFields } from "./lostFields";

const TITLES: Partial<Record<string, string>> = { StateInput: "State input", StateOutput: "State output" };
const FIELDS_SHOWN_MAX = 12;

/** The data of these steps does not go on to the next. */
const ASIDE = ["Assign", "Choices"];

function elementOf(list: unknown, index: number | undefined): JsonObject | undefined {
  const element: unknown = Array.isArray(list) && index !== undefined ? list[index] : undefined;
  return isObject(element) ? element : undefined;
}

/** The part of the definition that a step applied. A catcher and a Choice rule have fields of their own. */
function fieldOf(visit: DescribeStateVisitResponse, state: JsonObject, index: number): unknown {
  const name = visit.steps[index]?.name ?? "";
  const isCaught = visit.steps.slice(0, index + 1).some((step) => step.name === "Catch");
  const catcher = isCaught ? elementOf(state.Catch, visit.catchIndex) : undefined;
  const rule = elementOf(state.Choices, visit.choiceIndex);
  if (name === "Catch") return catcher?.ErrorEquals;
  if (name === "Choices") return rule ?? (visit.steps[index]?.error ? state.Choices : "Default");
  if (name === "Result") return undefined;
  const owner = catcher ?? (rule && (name === "Output" || name === "Assign") ? rule : state);
  return name in owner || !name.endsWith("Path") ? owner[name] : "$ (the default)";
}

export function DataFlow(visit: DescribeStateVisitResponse) {
  const { steps } = visit;
  const parsed = parseJson(visit.definition);
  const state = isObject(parsed) ? parsed : {};
  const losses = useMemo(() => lostFields(steps, state.Type), [steps, state.Type]);
  return (
    <ol className="flow">
      {steps.map(({ name, value, error, cause, isApproximate }, index) => {
        const field = fieldOf(visit, state, index);
        const lost = losses[index] ?? [];
        const before = steps.slice(0, index).findLast((step) => !ASIDE.includes(step.name));
        const isSame = ![...ASIDE, "Result"].includes(name) && value !== undefined && value === before?.value;
        // A failure may have no name and no cause. Nothing but a catcher comes after one.
        const endsWork = ["Catch", "State", undefined].includes(steps[index + 1]?.name);
        const hasFailed =
          (error ?? cause) !== undefined || name === "State" || (name === "Result" && !value && endsWork);
        return (
          <li key={index} className="stack">
            <div className="row">
              <h3>{TITLES[name] ?? name}</h3>
              {field !== undefined && (
                <code className="clipped">{typeof field === "string" ? field : JSON.stringify(field)}</code>
              )}
              {isSame && <small>as above</small>}
            </div>
            {lost.length > 0 && (
              <p className="row tight lost">
                Drops
                {lost.slice(0, FIELDS_SHOWN_MAX).map((path) => (
                  <code key={path}>{path}</code>
                ))}
                {lost.length > FIELDS_SHOWN_MAX && `and ${lost.length - FIELDS_SHOWN_MAX} more`}
              </p>
            )}
            {value !== undefined && !isSame && <Code text={value} label={`After ${name}`} />}
            {hasFailed && <Failure error={error} cause={cause} />}
            {value === undefined && !hasFailed && <small>This is too large to show.</small>}
            {isApproximate && (
              <small>
                Computed again from something random or from the time, so it may differ from what ran.
              </small>
            )}
          </li>
        );
      })}
    </ol>
  );
}
