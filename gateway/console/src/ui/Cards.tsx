import { useId } from "react";

interface Props {
  label: string;
  choices: { value: string; title: string; about: string }[];
  value?: string;
  onChange: (value: string) => void;
}

/** One choice among a few, each with a sentence about it. */
export function Cards({ label, choices, value, onChange }: Props) {
  const name = useId();
  return (
    <div className="cards" role="radiogroup" aria-label={label}>
      {choices.map((choice) => (
        <label key={choice.value}>
          <input type="radio" name={name} checked={choice.value === value} onChange={() => onChange(choice.value)} />
          <strong>{choice.title}</strong>
          <small>{choice.about}</small>
        </label>
      ))}
    </div>
  );
}
