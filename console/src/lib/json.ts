export type JsonObject = Record<string, unknown>;
export type TokenKind = "key" | "string" | "literal" | "punctuation";

export interface JsonLine {
  depth: number;
  tokens: { kind: TokenKind; text: string }[];
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Undefined if the text is not JSON. */
export function parseJson(text: string | undefined): unknown {
  try {
    return text === undefined ? undefined : JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Why the text is not JSON, if it is not. */
export function jsonProblem(text: string): string | undefined {
  try {
    JSON.parse(text);
    return undefined;
  } catch (error) {
    return `This is not JSON: ${(error as Error).message}`;
  }
}

/** The position after the string that opens at `start`, or the end of the text. */
export function endOfString(text: string, start: number): number {
  let at = start + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === "\\" ? 2 : 1;
  return Math.min(at + 1, text.length);
}

function* tokensOf(text: string): Generator<string> {
  const pattern = /"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s"{}[\],:]+/g;
  for (let match; (match = pattern.exec(text));) {
    if (match[0] === '"') {
      pattern.lastIndex = endOfString(text, match.index);
      yield text.slice(match.index, pattern.lastIndex);
    } else {
      yield match[0].replace(/\s+/, "");
    }
  }
}

/** Lays out valid JSON from its text, since parsing would round large numbers and reorder numeric keys. */
export function* jsonLines(text: string): Generator<JsonLine> {
  let line: JsonLine = { depth: 0, tokens: [] };
  for (const token of tokensOf(text)) {
    if (token === "}" || token === "]") {
      yield line;
      line = { depth: line.depth - 1, tokens: [] };
    }
    const previous = line.tokens.at(-1);
    if (token === ":" && previous) previous.kind = "key";
    const kind = token.startsWith('"') ? "string" : /^[{}[\],:]/.test(token) ? "punctuation" : "literal";
    line.tokens.push({ kind, text: token === ":" ? ": " : token });
    if (token === "{" || token === "[" || token === ",") {
      yield line;
      line = { depth: line.depth + (token === "," ? 0 : 1), tokens: [] };
    }
  }
  yield line;
}

/** Text that is not JSON is left as it is. */
export function prettyJson(text: string): string {
  if (jsonProblem(text)) return text;
  const print = ({ depth, tokens }: JsonLine) =>
    "  ".repeat(depth) + tokens.map((token) => token.text).join("");
  return Array.from(jsonLines(text), print).join("\n");
}

/** Valid JSON with no space between its tokens. */
export const compactJson = (text: string): string => Array.from(tokensOf(text)).join("");

/** Each token of valid JSON, with the keys and indexes that lead to it. The path is reused between tokens. */
export function* tokensWithPaths(text: string): Generator<[string, readonly (string | number)[]]> {
  const path: (string | number)[] = [];
  let previous = "";
  for (const token of tokensOf(text)) {
    const last = path.at(-1);
    if (token === "}" || token === "]") path.pop();
    else if (token === ":") path.splice(-1, 1, JSON.parse(previous) as string);
    else if (token === "," && typeof last === "number") path.splice(-1, 1, last + 1);
    yield [token, path];
    if (token === "{" || token === "[") path.push(token === "[" ? 0 : "");
    previous = token;
  }
}

/** The text of the object at a path, with its numbers and keys as they were written. */
export function objectAt(text: string, wanted: readonly (string | number)[]): string | undefined {
  let found: string | undefined;
  for (const [token, path] of tokensWithPaths(text)) {
    const isAtDepth = path.length === wanted.length;
    if (found !== undefined) found += token;
    else if (token === "{" && isAtDepth && wanted.every((key, index) => key === path[index])) found = token;
    if (found !== undefined && token === "}" && isAtDepth) return found;
  }
  return undefined;
}
