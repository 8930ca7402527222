import { CircleHelp, Unplug, X } from "lucide-react";

import { outage } from "../api/connection";
import { createStore, useStore } from "../lib/store";
import { IconButton } from "./controls";
import { Time } from "./layout";

/** The title of a dialog that was closed before its request had an answer. */
export const cancelledDialog = createStore<string | undefined>(undefined);

/** Why the page below may not be the whole truth. */
export function Banners() {
  const silence = useStore(outage);
  const cancelled = useStore(cancelledDialog);
  return (
    <>
      {silence && (
        <p className="outage" role="alert">
          <Unplug />
          <span>
            Disconnected.{" "}
            {silence.answeredAt !== undefined && (
              <>
                Nothing here is newer than <Time at={silence.answeredAt} />.{" "}
              </>
            )}
            The console keeps trying; check that the server and its database are up.
          </span>
        </p>
      )}
      {cancelled && (
        <p className="outage" role="alert">
          <CircleHelp />
          <span>“{cancelled}” was cancelled after it was sent, so it may still have taken effect.</span>
          <IconButton icon={X} label="Dismiss" onClick={() => cancelledDialog.set(undefined)} />
        </p>
      )}
    </>
  );
}
