import { CircleStop, RotateCw } from "lucide-react";

import { StopDialog } from "../execution/StopDialog";
import { RedriveDialog } from "../redrive/RedriveDialog";
import { RedriveSeveralDialog } from "../redrive/RedriveSeveralDialog";
import { Button } from "../ui/controls";
import { hasEndedBadly, isRunning, type Selection } from "./selection";

/** What can be done with the selection, and the dialog for it or for one row. */
export function SelectionBar({ selection }: { selection: Selection }) {
  const { chosen, hiddenCount, intent, setIntent } = selection;
  const close = () => setIntent(undefined);
  function done() {
    selection.set(intent?.rows ?? [], false);
    close();
  }
  const arns = intent?.rows.map(({ executionArn }) => executionArn) ?? [];
  const [onlyArn, secondArn] = arns;
  return (
    <>
      {chosen.length > 0 && (
        <div className="card row selection" role="group" aria-label="Selection">
          <strong>{chosen.length} selected</strong>
          {hiddenCount > 0 && <small>{hiddenCount} not on this page</small>}
          <Button
            icon={RotateCw}
            disabled={!chosen.some(hasEndedBadly)}
            onClick={() => setIntent({ action: "redrive", rows: chosen })}
          >
            Redrive
          </Button>
          <Button
            icon={CircleStop}
            disabled={!chosen.some(isRunning)}
            onClick={() => setIntent({ action: "stop", rows: chosen.filter(isRunning) })}
          >
            Stop
          </Button>
          <Button tone="quiet" onClick={() => selection.set(chosen, false)}>
            Clear
          </Button>
        </div>
      )}
      {intent?.action === "stop" && <StopDialog arns={arns} onDone={done} onClose={close} />}
      {intent?.action === "redrive" &&
        (onlyArn && !secondArn ? (
          <RedriveDialog arn={onlyArn} onClose={close} />
        ) : (
          <RedriveSeveralDialog executions={intent.rows} onDone={done} onClose={close} />
        ))}
    </>
  );
}
