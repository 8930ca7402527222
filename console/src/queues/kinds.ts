import type { QueueKind } from "../api/generated";

export const KINDS: Record<QueueKind, { label: string; waitsFor: string }> = {
  ACTIVITY: { label: "Activity", waitsFor: "A worker of the activity" },
  FUNCTION: { label: "Function", waitsFor: "A turn at the function" },
  SERVICE: { label: "Service", waitsFor: "A turn at the service" },
  MACHINE: { label: "Express machine", waitsFor: "Room on a node, for the Express machine" },
};
