const INPUT_CHARACTERS_MAX = 300;

/** An error, and the beginning of the input that it came of, on one line. */
export function Excerpt({ error, input }: { error?: string; input?: string }) {
  const beginning = input?.slice(0, INPUT_CHARACTERS_MAX);
  if ((error ?? beginning) === undefined) return null;
  return (
    <small className="clipped excerpt" title={beginning}>
      {error && <strong>{error}</strong>} {beginning && <code>{beginning}</code>}
    </small>
  );
}
