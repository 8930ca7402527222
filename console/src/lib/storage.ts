type Scope = "localStorage" | "sessionStorage";

const PREFIX = "stepwell:";
let isClosed = false;

/** What the browser remembers. A full or forbidden storage is no error. */
export interface Saved<T> {
  read: () => T | undefined;
  /** Whether it was kept. */
  write: (value: T | undefined) => boolean;
  /** Calls back when another tab changes it. */
  watch: (onChange: () => void) => () => void;
}

export function saved<T>(scope: Scope, name: string): Saved<T> {
  const key = PREFIX + name;
  return {
    read() {
      try {
        return (JSON.parse(window[scope].getItem(key) ?? "null") as T | null) ?? undefined;
      } catch {
        return undefined;
      }
    },
    write(value) {
      try {
        if (value === undefined) window[scope].removeItem(key);
        else if (isClosed) return false;
        else window[scope].setItem(key, JSON.stringify(value));
        return true;
      } catch {
        return false;
      }
    },
    watch(onChange) {
      const listener = (event: StorageEvent) => event.key === key && onChange();
      addEventListener("storage", listener);
      return () => removeEventListener("storage", listener);
    },
  };
}

export function savedNames(scope: Scope, start = ""): string[] {
  try {
    const keys = Object.keys(window[scope]).filter((key) => key.startsWith(PREFIX + start));
    return keys.map((key) => key.slice(PREFIX.length));
  } catch {
    return [];
  }
}

export function forget(scope: Scope, kept: string[] = []): void {
  for (const name of savedNames(scope)) if (!kept.includes(name)) saved(scope, name).write(undefined);
}

/** From now on this page saves nothing. */
export function closeStorage(): void {
  isClosed = true;
}
