import {
  autocompletion,
  closeBrackets,
  closeBracketsKeymap,
  type CompletionContext,
} from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { json } from "@codemirror/lang-json";
import { yaml } from "@codemirror/lang-yaml";
import {
  bracketMatching,
  foldGutter,
  HighlightStyle,
  indentOnInput,
  syntaxHighlighting,
} from "@codemirror/language";
import { lintGutter, setDiagnostics } from "@codemirror/lint";
import { searchKeymap } from "@codemirror/search";
import { Compartment, EditorState } from "@codemirror/state";
import { EditorView, highlightActiveLine, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { type Ref, useEffect, useEffectEvent, useImperativeHandle, useRef } from "react";
import { flushSync } from "react-dom";

import type { Finding } from "../api/generated";
import { complete } from "./completion";
import type { Format } from "./formats";

const colours = HighlightStyle.define([
  { tag: tags.string, color: "var(--code-string)" },
  { tag: [tags.number, tags.bool, tags.null], color: "var(--code-literal)" },
  { tag: tags.propertyName, color: "var(--accent-text)" },
  { tag: [tags.comment, tags.punctuation], color: "var(--muted)" },
]);

const look = EditorView.theme({
  "&": { height: "100%", fontSize: "12.5px" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.6" },
  ".cm-content": { caretColor: "var(--text)" },
  ".cm-gutters, .cm-panels": { background: "var(--surface)", color: "var(--muted)", border: "none" },
  // CodeMirror's own marks are data: images, which the Content-Security-Policy forbids.
  ".cm-lintRange": {
    backgroundImage: "none",
    textDecoration: "underline wavy var(--mark)",
    textUnderlineOffset: "3px",
  },
  ".cm-lint-marker": {
    content: "normal",
    width: "9px",
    height: "9px",
    margin: "3px 0",
    background: "var(--mark)",
  },
  ".cm-lintRange-error, .cm-lint-marker-error": { "--mark": "#e5484d", borderRadius: "50%" },
  ".cm-lintRange-warning, .cm-lint-marker-warning": { "--mark": "#d9900a" },
  ".cm-activeLine": { background: "var(--hover)" },
  ".cm-tooltip": {
    background: "var(--surface)",
    color: "var(--text)",
    border: "1px solid var(--border)",
    maxWidth: "460px",
  },
  ".cm-tooltip-autocomplete ul li[aria-selected]": { background: "var(--accent)" },
});

const LANGUAGES = { json: json(), yaml: yaml() };
const language = new Compartment();

export interface EditorHandle {
  moveTo: (offset: number) => void;
}

interface Props {
  text: string;
  format: Format;
  /** For the text as it is now, or undefined while they are being fetched. */
  findings: Finding[] | undefined;
  stateNames: string[];
  onChange: (text: string) => void;
  ref: Ref<EditorHandle>;
}

export function CodeEditor({ text, format, findings, stateNames, onChange, ref }: Props) {
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  /** The text as the view has it. */
  const shown = useRef<string>(undefined);
  const changed = useEffectEvent((next: string) => {
    shown.current = next;
    // At once, so that no render brings back a text from before the latest key.
    flushSync(() => onChange(next));
  });
  const suggest = useEffectEvent((context: CompletionContext) => complete(context, format, stateNames));

  useEffect(() => {
    // In a shadow root, CodeMirror's styles need no style element, which the Content-Security-Policy forbids.
    const root = host.current?.shadowRoot ?? host.current?.attachShadow({ mode: "open" });
    const editor = new EditorView({ parent: root, root });
    [view.current, shown.current] = [editor, undefined];
    return () => editor.destroy();
  }, []);

  // A text that was not typed here starts afresh, since an undo would bring back the other format's.
  useEffect(() => {
    if (text === shown.current) return;
    const extensions = [
      [
        lineNumbers(),
        foldGutter(),
        lintGutter(),
        history(),
        indentOnInput(),
        bracketMatching(),
        closeBrackets(),
      ],
      [highlightActiveLine(), EditorView.lineWrapping, syntaxHighlighting(colours), look],
      language.of([]),
      // Enter takes a word only once the arrows have chosen one.
      autocompletion({ override: [(context) => suggest(context)], icons: false, selectOnOpen: false }),
      keymap.of([...closeBracketsKeymap, ...defaultKeymap, ...searchKeymap, ...historyKeymap]),
      EditorView.contentAttributes.of({ "aria-label": "Definition", tabindex: "0" }),
      EditorView.updateListener.of((update) => update.docChanged && changed(update.state.doc.toString())),
    ];
    shown.current = text;
    view.current?.setState(EditorState.create({ doc: text, extensions }));
  }, [text]);

  useEffect(() => {
    const [editor, wanted] = [view.current, LANGUAGES[format]];
    if (editor && language.get(editor.state) !== wanted)
      editor.dispatch({ effects: language.reconfigure(wanted) });
  }, [format, text]);

  useEffect(() => {
    const editor = view.current;
    if (!editor || !findings) return;
    const within = (offset: number) => Math.min(offset, editor.state.doc.length);
    const diagnostics = findings.map(({ start, end, severity, message, fix, code }) => ({
      from: within(start),
      // A whole state underlined would hide what else is wrong in it.
      to: Math.min(within(end), editor.state.doc.lineAt(within(start)).to),
      severity: severity === "ERROR" ? ("error" as const) : ("warning" as const),
      message: `${message} ${fix ?? ""}`,
      source: code,
    }));
    editor.dispatch(setDiagnostics(editor.state, diagnostics));
  }, [findings]);

  useImperativeHandle(ref, () => ({
    moveTo(offset) {
      const anchor = Math.min(offset, view.current?.state.doc.length ?? 0);
      view.current?.dispatch({
        selection: { anchor },
        effects: EditorView.scrollIntoView(anchor, { y: "center" }),
      });
    },
  }));
  return <div className="code-editor" ref={host} />;
}
