import { memo, useDeferredValue } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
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

const Rendered = memo(({ text }: { text: string }) => (
  <ReactMarkdown remarkPlugins={[remarkGfm]} components={components}>
    {text}
  </ReactMarkdown>
));

export function Markdown({ text }: { text: string }) {
  return (
    <div className="markdown">
      <Rendered text={useDeferredValue(text)} />
    </div>
  );
}
