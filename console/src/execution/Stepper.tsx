import { ChevronLeft, ChevronRight } from "lucide-react";
import { useState } from "react";

import { sentenceCase } from "../lib/format";
import { IconButton } from "../ui/controls";

/** Goes to the previous or the next of some numbered things, or to the one whose number is typed. */
export function Stepper<Thing>(props: {
  noun: string;
  number: number;
  range: string;
  find: (number: number) => Thing | undefined;
  onChoose: (thing: Thing) => void;
}) {
  const { noun, number, range, find, onChoose } = props;
  const [typed, setTyped] = useState<string>();
  function go(to: number): void {
    const thing = find(to);
    if (thing) onChoose(thing);
  }
  return (
    <>
      <IconButton
        icon={ChevronLeft}
        label={`Previous ${noun}`}
        disabled={!find(number - 1)}
        onClick={() => go(number - 1)}
      />
      <input
        aria-label={sentenceCase(noun.toUpperCase())}
        aria-invalid={typed !== undefined && typed !== "" && Number(typed) !== number}
        inputMode="numeric"
        value={typed ?? number}
        onBlur={() => setTyped(undefined)}
        onChange={({ target: { value } }) => {
          setTyped(value);
          if (value !== "") go(Number(value));
        }}
      />
      <IconButton
        icon={ChevronRight}
        label={`Next ${noun}`}
        disabled={!find(number + 1)}
        onClick={() => go(number + 1)}
      />
      <small>of {range}</small>
    </>
  );
}
