import type { ReactNode } from "react";

/** A heading that begins with `>` is of a column of numbers, and an empty one is of the buttons. */
export function Table({ headings, children }: { headings: string[]; children: ReactNode }) {
  return (
    <div className="card table">
      <table>
        <thead>
          <tr>
            {headings.map((heading) => (
              <th key={heading} className={heading.startsWith(">") ? "number" : undefined}>
                {heading.replace(">", "") || <span className="unseen">Actions</span>}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}
