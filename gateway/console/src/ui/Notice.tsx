import { CircleAlert, Info, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";

const ICONS = { danger: CircleAlert, warning: TriangleAlert, info: Info };

export function Notice({ tone = "danger", children }: { tone?: keyof typeof ICONS; children: ReactNode }) {
  const Icon = ICONS[tone];
  return (
    <div className={`notice ${tone}`} role={tone === "danger" ? "alert" : undefined}>
      <Icon />
      <div>{children}</div>
    </div>
  );
}

export const Failure = ({ error }: { error: Error | null }) =>
  error && (
    <Notice>
      <Advice text={error.message} />
    </Notice>
  );

/** The server's messages put commands in backticks. */
export const Advice = ({ text }: { text: string }) =>
  // biome-ignore lint/suspicious/noArrayIndexKey: The pieces never move.
  text.split("`").map((piece, index) => (index % 2 ? <code key={index}>{piece}</code> : piece));
