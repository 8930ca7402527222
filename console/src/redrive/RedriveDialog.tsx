import { keepPreviousData } from "@tanstack/react-query";
import { useState } from "react";

import { call } from "../api/client";
import type { Fix } from "../api/generated";
import { useAction, useApi } from "../api/hooks";
import { placeOf } from "../execution/trace";
import { useTrace } from "../execution/useTrace";
import { machineOf, qualifier } from "../lib/arn";
import { useClientToken } from "../lib/hooks";
import { prettyJson } from "../lib/json";
import { Checkbox, JsonField, SelectField } from "../ui/controls";
import { type Closable, Dialog } from "../ui/Dialog";
import { Loaded } from "../ui/feedback";
import { DestinationField } from "./DestinationField";
import { outline, Plan } from "./Plan";

export function RedriveDialog({ arn, onClose }: { arn: string } & Closable) {
  const [onto, setOnto] = useState("");
  const [isCorrecting, setIsCorrecting] = useState(false);
  const [chosenVisit, setChosenVisit] = useState<number>();
  /** By visit, so that a look at another state loses nothing. */
  const [edits, setEdits] = useState<Partial<Record<number, string>>>({});
  const { trace } = useTrace(arn);

  const open = outline(useApi("PlanRedrive", { executionArn: arn }).data?.openStates ?? []).flatMap(
    ({ state }) => (state.visitId === undefined ? [] : { ...state, visitId: state.visitId }),
  );
  const visitId = chosenVisit ?? (open.findLast(({ hasFailed }) => hasFailed) ?? open.at(-1))?.visitId ?? 0;
  const original = useApi("DescribeStateVisit", isCorrecting ? { executionArn: arn, visitId } : undefined);
  const input = edits[visitId] ?? prettyJson(original.data?.steps[0]?.value ?? "");
  const fixWith = (text: string): Fix => ({
    stateMachineArn: onto || undefined,
    ...(isCorrecting && { input: text, visitId }),
  });
  // A plan depends on which state takes an input, and not on what that is.
  const plan = useApi(
    "PlanRedrive",
    { executionArn: arn, fix: fixWith("{}") },
    { placeholderData: keepPreviousData, gcTime: 0 },
  );

  const request = { executionArn: arn, clientToken: useClientToken() };
  async function redrive() {
    const planId = plan.data?.planId;
    if (onto || isCorrecting) return call("RedriveOntoFix", { ...request, planId, fix: fixWith(input) });
    // AWS's operation, which needs fewer permissions, takes no plan.
    if ((await call("PlanRedrive", { executionArn: arn })).planId !== planId)
      throw new Error("It has been redriven since this plan was made. Look at the new plan.");
    return call("RedriveExecution", request);
  }
  const action = useAction(redrive, onClose);
  const isPlanned = plan.data?.isRedrivable === true && !plan.isPlaceholderData && !plan.error;
  return (
    <Dialog
      title={`Redrive ${qualifier(arn)}`}
      isWide
      submit={{ label: "Redrive", action, isDisabled: !isPlanned }}
      onClose={onClose}
    >
      <Loaded query={plan}>{(data) => <Plan plan={data} arn={arn} trace={trace} />}</Loaded>
      <DestinationField machineArn={machineOf(arn)} value={onto} onChange={setOnto} />
      {(open.length > 0 || isCorrecting) && (
        <Checkbox
          label="Correct the input of a state"
          checked={isCorrecting}
          onChange={(isChecked) => {
            setIsCorrecting(isChecked);
            setChosenVisit(visitId);
          }}
        />
      )}
      {isCorrecting && (
        <>
          <SelectField
            label="State"
            options={[...new Set([...open.map((state) => state.visitId), visitId])].map((id) => {
              const visit = trace.visits.get(id);
              return [String(id), visit ? placeOf(visit) : `Visit ${id}`] as const;
            })}
            value={String(visitId)}
            onChange={(id) => setChosenVisit(Number(id))}
          />
          <JsonField
            label="New input"
            required
            readOnly={original.isLoading}
            value={input}
            onChange={(text) => setEdits({ ...edits, [visitId]: text })}
          />
        </>
      )}
    </Dialog>
  );
}
