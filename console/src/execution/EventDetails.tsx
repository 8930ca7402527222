import { Failure, Payload } from "../ui/Code";
import { Facts, Time } from "../ui/layout";
import { detailsOf, type Entry } from "./trace";
import { useEvent } from "./useEvent";

const PAYLOADS = { input: "Input", parameters: "Parameters", output: "Output" };

export function EventDetails({ arn, entry: { event, placed } }: { arn: string; entry: Entry }) {
  const {
    error = placed.error,
    cause = placed.cause,
    ...details
  } = detailsOf(useEvent(arn, event.id) ?? event);
  const others = Object.entries(details).filter(([name]) => !(name in PAYLOADS) && !name.endsWith("Details"));
  return (
    <div className="stack">
      <Facts facts={{ Event: `${event.id} · ${event.type}`, Time: <Time at={event.timestamp} /> }} />
      {(error ?? cause) !== undefined && <Failure error={error} cause={cause} />}
      {Object.entries(PAYLOADS).map(([name, title]) => (
        <Payload key={name} title={title} text={details[name] as string | undefined} />
      ))}
      {others.length > 0 && <Payload title="Details" text={JSON.stringify(Object.fromEntries(others))} />}
    </div>
  );
}
