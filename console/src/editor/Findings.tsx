import { CircleAlert, CircleCheck, CircleHelp, LoaderCircle, TriangleAlert } from "lucide-react";

import type { Finding } from "../api/generated";
import type { useCheck } from "./useCheck";

interface Props {
  check: ReturnType<typeof useCheck>;
  onChoose: (offset: number) => void;
}

export function Findings({ check: { current, latest, failure }, onChoose }: Props) {
  return (
    <div className="findings" role="group" aria-label="Problems" tabIndex={0}>
      {failure ? (
        <p className="row tight">
          <CircleHelp data-tone="warning" className="status-icon" /> Not checked. {failure.message}
        </p>
      ) : (
        <>
          {!current && (
            <p className="row tight muted">
              <LoaderCircle className="spin" /> Checking…
            </p>
          )}
          {current?.findings.length === 0 && (
            <p className="row tight">
              <CircleCheck data-tone="success" className="status-icon" /> No problems
            </p>
          )}
          {latest?.findings.map((finding, index) => (
            <Row key={index} finding={finding} onClick={() => onChoose(finding.start)} />
          ))}
        </>
      )}
    </div>
  );
}

function Row({
  finding: { severity, code, message, fix },
  onClick,
}: {
  finding: Finding;
  onClick: () => void;
}) {
  const [Icon, tone, label] =
    severity === "ERROR" ? [CircleAlert, "danger", "Error"] : [TriangleAlert, "warning", "Warning"];
  return (
    <button type="button" onClick={onClick}>
      <Icon className="status-icon" data-tone={tone} role="img" aria-label={label} />
      <span>
        {message}{" "}
        <small>
          {fix} {code}
        </small>
      </span>
    </button>
  );
}
