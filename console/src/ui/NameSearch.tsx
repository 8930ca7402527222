import { setQuery } from "../app/paths";

/** Keeps its text in the address as `find`, and goes back to the first page when that changes. */
export function NameSearch({ find }: { find: string }) {
  return (
    <input
      type="search"
      aria-label="Search by name"
      placeholder="Search by name"
      value={find}
      onChange={({ target }) => setQuery({ find: target.value, page: undefined })}
    />
  );
}
