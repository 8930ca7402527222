import { useState } from "react";

import { useAction } from "../api/hooks";
import { type Template, TEMPLATES } from "../machines/templates";
import { Dialog } from "../ui/Dialog";
import type { Draft } from "./drafts";
import { type Format, toYaml } from "./formats";

export function templateText(template: Template | undefined, format: Format): string {
  const json = JSON.stringify(template?.definition, null, 2);
  return format === "yaml" ? toYaml(json) : json;
}

/** Asks before it replaces text that a person wrote. */
export function TemplatePicker({ draft, onChoose }: { draft: Draft; onChoose: (text: string) => void }) {
  const [wanted, setWanted] = useState<Template>();
  const replace = useAction(
    () => Promise.resolve(templateText(wanted, draft.format)),
    (text) => {
      setWanted(undefined);
      onChoose(text);
    },
  );
  function choose(template: Template | undefined): void {
    const isTemplate = TEMPLATES.some((any) => templateText(any, draft.format) === draft.text);
    if (isTemplate || draft.text.trim() === "") {
      onChoose(templateText(template, draft.format));
      return;
    }
    replace.reset();
    setWanted(template);
  }
  return (
    <>
      <select
        aria-label="Template"
        value=""
        onChange={({ target }) => choose(TEMPLATES[Number(target.value)])}
      >
        <option value="" disabled>
          Replace with a template
        </option>
        {TEMPLATES.map(({ title }, index) => (
          <option key={title} value={index}>
            {title}
          </option>
        ))}
      </select>
      {wanted && (
        <Dialog
          title="Replace what you wrote"
          description={`The template “${wanted.title}” takes the place of your text, which is not saved.`}
          submit={{ label: "Replace", action: replace, isDangerous: true }}
          onClose={() => setWanted(undefined)}
        />
      )}
    </>
  );
}
