/** Controls that keep their value in the address, so that a filtered view can be linked to. */
import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Resource } from "../api/use-resource.ts";
import { count, minuteText } from "../logic/format.ts";
import { offsetWithin, type Query, wholeNumber } from "../logic/routes.ts";
import { hrefWith, setParameters, useParameter } from "../navigation.ts";

const TYPING_PAUSE_MS = 200;
const MINUTE_MS = 60_000;
/** Another filter gives another list, in which the old place means nothing. */
const FIRST_PAGE: Query = { offset: null, from: null, direction: null, event: null, search: null };

export const setFilter = (changes: Query): void => setParameters({ ...FIRST_PAGE, ...changes });

/** The key `/` moves the focus here. */
export function SearchBox({ parameter, label }: { parameter: string; label: string }): VNode {
  const value = useParameter(parameter);
  const [typed, setTyped] = useState(value);
  const input = useRef<HTMLInputElement>(null);
  const meant = typed.trim();
  // A plain effect runs after the paint, and would undo a key that came before that.
  useLayoutEffect(() => setTyped((last) => (last.trim() === value ? last : value)), [value]);
  useEffect(() => {
    if (meant === value) return;
    const timer = setTimeout(() => setFilter({ [parameter]: meant }), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [meant, value]);
  useEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      if (event.key !== "/" || document.activeElement?.matches("input, textarea, select")) return;
      event.preventDefault();
      input.current?.focus();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
  return (
    <input
      ref={input}
      type="search"
      aria-label={label}
      aria-keyshortcuts="/"
      placeholder={label}
      value={typed}
      onInput={(event) => setTyped(event.currentTarget.value)}
    />
  );
}

interface SelectProps {
  parameter: string;
  label: string;
  /** Values and their labels. The empty value means no filter. */
  options: readonly (readonly [string, string])[];
}

export function SelectFilter({ parameter, label, options }: SelectProps): VNode {
  const value = useParameter(parameter);
  return (
    <select
      aria-label={label}
      value={value}
      onChange={(event) => setFilter({ [parameter]: event.currentTarget.value })}
    >
      {options.map(([each, text]) => (
        <option key={each} value={each}>
          {text}
        </option>
      ))}
      {!options.some(([each]) => each === value) && <option value={value}>{value}</option>}
    </select>
  );
}

export function CheckFilter({ parameter, label }: { parameter: string; label: string }): VNode {
  return (
    <label class="inline-field">
      <input
        type="checkbox"
        checked={useParameter(parameter) !== ""}
        onChange={(event) => setFilter({ [parameter]: event.currentTarget.checked ? "true" : null })}
      />
      {label}
    </label>
  );
}

interface TimeProps {
  parameter: string;
  label: string;
  /** It ends a range, and so stands for the last moment of its minute. */
  isEnd?: boolean;
}

/** The address holds epoch milliseconds, so that a link means the same in every time zone. */
export function TimeFilter({ parameter, label, isEnd }: TimeProps): VNode {
  const time = wholeNumber(useParameter(parameter));
  const timeOf = (text: string): number | undefined =>
    text === "" ? undefined : Math.max(Date.parse(text) + (isEnd ? MINUTE_MS - 1 : 0), 0);
  // While a year is being typed, it is too early for the address.
  const [typed, setTyped] = useState("");
  return (
    <label class="inline-field">
      {label}
      <input
        type="datetime-local"
        max="9999-12-31T23:59"
        value={timeOf(typed) === time ? typed : time === undefined ? "" : minuteText(time)}
        onInput={({ currentTarget: { value } }) => {
          setTyped(value);
          setFilter({ [parameter]: timeOf(value) });
        }}
        onBlur={({ currentTarget: input }) => {
          // Half a date filters nothing.
          if (input.validity.badInput) input.value = "";
        }}
      />
    </label>
  );
}

/** For a list that the service pages: goes to its last page if it has shrunk to before `offset`. */
export function useLastPageIfShrunk(page: Resource<{ total: number }>, offset: number, size: number): void {
  const within = page.data && !page.superseded ? offsetWithin(offset, page.data.total, size) : offset;
  useEffect(() => {
    if (within !== offset) setParameters({ offset: within || null });
  }, [within, offset]);
}

export const useOffset = (): number => wholeNumber(useParameter("offset")) ?? 0;

/** Without `href` it keeps its place, greyed out. */
export function PageLink({ href, children }: { href: string | false; children: string }): VNode {
  return href ? (
    <a class="button" href={href} data-to-top>
      {children}
    </a>
  ) : (
    <span class="button" aria-disabled="true">
      {children}
    </span>
  );
}

export function Pager({
  offset,
  size,
  total,
}: {
  offset: number;
  size: number;
  total: number;
}): VNode | null {
  if (offset === 0 && total <= size) return null;
  return (
    <nav class="pager" aria-label="Pages">
      <span>
        {count(Math.min(offset + 1, total))}–{count(Math.min(offset + size, total))} of {count(total)}
      </span>
      <PageLink href={offset > 0 && hrefWith({ offset: Math.max(offset - size, 0) || null })}>
        Previous
      </PageLink>
      <PageLink href={offset + size < total && hrefWith({ offset: offset + size })}>Next</PageLink>
    </nav>
  );
}
