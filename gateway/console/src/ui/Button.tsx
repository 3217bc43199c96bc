import { LoaderCircle, type LucideIcon } from "lucide-react";
import type { ComponentProps } from "react";

interface Props extends ComponentProps<"button"> {
  icon?: LucideIcon;
  look?: "plain" | "primary" | "quiet" | "danger";
  busy?: boolean;
}

/** One without text is named by its `title`. */
export function Button({ icon, look, busy, children, disabled, className = "", ...rest }: Props) {
  const Icon = busy ? LoaderCircle : icon;
  return (
    <button
      type="button"
      className={`button ${look ?? (children ? "plain" : "quiet")} ${children ? "" : "square"} ${className}`}
      aria-label={children ? undefined : rest.title}
      disabled={disabled || busy}
      {...rest}
    >
      {Icon && <Icon className={busy ? "spin" : undefined} />}
      {children}
    </button>
  );
}
