import { useState } from "react";

import { call } from "../api/client";
import type { ClusterSettings } from "../api/generated";
import { useAction } from "../api/hooks";
import { formatNumber } from "../lib/format";
import { Section } from "../ui/Code";
import { TextField } from "../ui/controls";
import { type Closable, Dialog, DialogButton } from "../ui/Dialog";
import { Notice } from "../ui/feedback";
import { Facts } from "../ui/layout";

function describeRetention(days: number | undefined) {
  if (days === undefined) return "Not stated";
  return days === 0 ? "For ever" : `${days} ${days === 1 ? "day" : "days"}`;
}

export function Settings({ version, settings }: { version: number; settings: ClusterSettings }) {
  const change = (
    <DialogButton label="Change" isSmall>
      {(close) => <SettingsDialog settings={settings} onClose={close} />}
    </DialogButton>
  );
  return (
    <Section title="Settings" aside={change}>
      <div className="card panel-body">
        <Facts
          facts={{
            Retention: describeRetention(settings.retentionDays),
            "Payload limit": `${formatNumber(settings.maxPayloadBytes)} bytes`,
            "History limit": `${formatNumber(settings.maxHistoryEvents)} events`,
            "Cluster version": version,
          }}
        />
      </div>
    </Section>
  );
}

/** Sends only what was typed, so that it undoes nobody else's change. */
function SettingsDialog({ settings, onClose }: { settings: ClusterSettings } & Closable) {
  const [typed, setTyped] = useState<Partial<Record<keyof ClusterSettings, string>>>({});
  const changes: Partial<ClusterSettings> = Object.fromEntries(
    Object.entries(typed).flatMap(([name, text]) => (text === "" ? [] : [[name, Number(text)]])),
  );
  const action = useAction(() => call("UpdateClusterSettings", changes), onClose);
  const field = (name: keyof ClusterSettings) => ({
    type: "number",
    value: typed[name] ?? String(settings[name] ?? ""),
    onChange: (text: string) => setTyped({ ...typed, [name]: text }),
  });
  const days = changes.retentionDays ?? 0;
  const kept = settings.retentionDays ?? 0;
  const isShorter = days > 0 && (kept === 0 || days < kept);
  return (
    <Dialog
      title="Change the cluster's settings"
      description="They hold for every node. One that starts with a higher value raises it again."
      submit={{ label: "Change", action, isDangerous: isShorter }}
      onClose={onClose}
    >
      <TextField
        label="Retention, in days"
        hint="0 keeps closed executions for ever."
        min={0}
        step="any"
        {...field("retentionDays")}
      />
      {isShorter && (
        <Notice tone="warning">Executions that closed over {days} days ago will be removed for good.</Notice>
      )}
      <TextField label="Payload limit, in bytes" {...field("maxPayloadBytes")} />
      <TextField label="History limit, in events" {...field("maxHistoryEvents")} />
    </Dialog>
  );
}
