import { Notice } from "../ui/feedback";

export function PartialNotice() {
  return (
    <Notice tone="warning">
      A number marked with + may be higher: there is too much to count, or a node runs an older release.
    </Notice>
  );
}
