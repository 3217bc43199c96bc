import { useEffect, useId, useState } from "react";
import { Modal } from "./Dialog";

export interface Choice<T> {
  group: string;
  label: string;
  note?: string;
  value: T;
}

interface Props<T> {
  title: string;
  anchor: HTMLElement;
  choices: Choice<T>[];
  /** More choices, which are made from what has been typed. */
  more?: (search: string) => Choice<T>[];
  onPick: (value: T) => void;
  onClose: () => void;
}

const WIDTH = 320;
const HEIGHT = 340;

/** A list to search and choose from, by the element that opened it. */
export function Picker<T>({ title, anchor, choices, more, onPick, onClose }: Props<T>) {
  const id = useId();
  const [search, setSearch] = useState("");
  const [active, setActive] = useState(0);
  const terms = search.toLowerCase().split(/[\s.]+/);
  const found = [...choices, ...(more?.(search) ?? [])].filter((one) =>
    terms.every((term) => `${one.group} ${one.label}`.toLowerCase().includes(term)),
  );
  const { right, bottom } = anchor.getBoundingClientRect();
  const place = { left: Math.max(8, right - WIDTH), top: Math.max(8, Math.min(bottom + 4, innerHeight - HEIGHT - 8)) };

  useEffect(() => {
    document.getElementById(`${id}-${active}`)?.scrollIntoView({ block: "nearest" });
  }, [id, active]);

  function pick(choice?: Choice<T>) {
    if (!choice) return;
    onClose();
    onPick(choice.value);
  }

  return (
    <Modal
      className="picker"
      aria-label={title}
      style={{ ...place, width: WIDTH, maxHeight: HEIGHT }}
      onClose={onClose}
      onClick={(event) => event.target === event.currentTarget && onClose()}
    >
      <input
        role="combobox"
        aria-expanded
        aria-controls={id}
        aria-activedescendant={`${id}-${active}`}
        aria-label={title}
        placeholder={`${title}…`}
        value={search}
        onChange={(event) => {
          setSearch(event.target.value);
          setActive(0);
        }}
        onKeyDown={(event) => {
          if (event.nativeEvent.isComposing) return;
          const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
          if (step) setActive((active + step + found.length) % (found.length || 1));
          else if (event.key === "Enter") pick(found[active]);
          else return;
          event.preventDefault();
        }}
      />
      <div id={id} role="listbox" tabIndex={-1}>
        {found.map((choice, index) => (
          // biome-ignore lint/suspicious/noArrayIndexKey: Labels may repeat, and a row has no state.
          <div key={index}>
            {choice.group !== found[index - 1]?.group && <div className="eyebrow">{choice.group}</div>}
            <button
              type="button"
              id={`${id}-${index}`}
              role="option"
              tabIndex={-1}
              aria-selected={index === active}
              onMouseMove={() => setActive(index)}
              onClick={() => pick(choice)}
            >
              <span className="clip">{choice.label}</span> <small className="clip">{choice.note}</small>
            </button>
          </div>
        ))}
        {!found.length && <p className="muted">Nothing to choose.</p>}
      </div>
    </Modal>
  );
}
