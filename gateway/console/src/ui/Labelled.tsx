import { type ReactNode, useId } from "react";

interface Props {
  label: string;
  help?: string;
  required?: boolean;
  children: (id: string) => ReactNode;
}

export function Labelled({ label, help, required, children }: Props) {
  const id = useId();
  return (
    <div className="field">
      <div className="row">
        <label htmlFor={id} className={required ? "grow required" : "grow"}>
          {label}
        </label>
      </div>
      {children(id)}
      {help && <small>{help}</small>}
    </div>
  );
}

export function Toggle(props: { label: string; checked: boolean; onChange: (checked: boolean) => void }) {
  return (
    <label className="row toggle">
      <span className="grow">{props.label}</span>
      <input type="checkbox" checked={props.checked} onChange={(event) => props.onChange(event.target.checked)} />
    </label>
  );
}

interface TextProps extends Omit<Props, "children"> {
  value: string;
  onChange: (value: string) => void;
  placeholder?: string;
  /** Of several lines. */
  long?: boolean;
  secret?: boolean;
}

export function TextInput({ value, onChange, placeholder, long, secret, ...rest }: TextProps) {
  const Tag = long ? "textarea" : "input";
  return (
    <Labelled {...rest}>
      {(id) => (
        <Tag
          id={id}
          type={secret ? "password" : undefined}
          autoComplete={secret ? "new-password" : "off"}
          required={rest.required}
          placeholder={placeholder}
          value={value}
          onChange={(event) => onChange(event.target.value)}
        />
      )}
    </Labelled>
  );
}
