import { memo, useDeferredValue } from "react";
import ReactMarkdown, { type Components, type Options } from "react-markdown";
import remarkBreaks from "remark-breaks";
import remarkGfm from "remark-gfm";

const isOwnFile = (url: string) => URL.parse(url, location.href)?.href.startsWith(`${location.origin}/files/`);

// HTML in the text is shown as text. A picture on another host becomes a link, since loading it would tell that host.
const components: Components = {
  a: ({ href, children }) => (
    <a href={href || undefined} target="_blank" rel="noreferrer">
      {children}
    </a>
  ),
  img: ({ src = "", alt }) =>
    isOwnFile(src) ? (
      <img src={src} alt={alt} />
    ) : (
      <a href={src || undefined} target="_blank" rel="noreferrer">
        {alt || src}
      </a>
    ),
};

const DEEPEST = 50;

interface Part {
  type: string;
  children?: Part[];
  align?: unknown[];
}

/** Markdown would drop the cells that a table has no heading for. */
function widenTables(part: Part, depth = 0) {
  if (depth > DEEPEST) throw new RangeError("Too deep to draw.");
  for (const child of part.children ?? []) {
    if (part.align) part.align.length = Math.max(part.align.length, child.children?.length ?? 0);
    widenTables(child, depth + 1);
  }
}

/** A line such as `[1]: source` would be taken for a definition, and vanish. */
function remarkWholeText(this: { data(): object }) {
  const { micromarkExtensions } = this.data() as { micromarkExtensions: object[] };
  micromarkExtensions.push({ disable: { null: ["definition", "gfmFootnoteDefinition"] } });
  return (tree: Part) => widenTables(tree);
}

// Chinese and Japanese write ranges with a tilde.
const remarkPlugins: Options["remarkPlugins"] = [[remarkGfm, { singleTilde: false }], remarkBreaks, remarkWholeText];

const Rendered = memo(({ text }: { text: string }) => {
  try {
    return ReactMarkdown({ remarkPlugins, components, children: text });
  } catch {
    return <p className="passage">{text}</p>;
  }
});

export function Markdown({ text }: { text: string }) {
  return (
    <div className="markdown">
      <Rendered text={useDeferredValue(text)} />
    </div>
  );
}
