import { useMutation } from "@tanstack/react-query";
import { X } from "lucide-react";
import { type ComponentProps, type ReactNode, useLayoutEffect, useRef } from "react";
import { createPortal } from "react-dom";
import { Button } from "./Button";
import { Failure } from "./Notice";

/** The browser keeps the focus inside it, closes it on Escape, and then gives the focus back. */
export function Modal({ onClose, ...rest }: Omit<ComponentProps<"dialog">, "onClose"> & { onClose: () => void }) {
  const ref = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>("input, select, textarea")?.focus();
    return () => dialog?.close();
  }, []);
  return createPortal(
    <dialog
      ref={ref}
      onCancel={(event) => event.target === ref.current && onClose()}
      onKeyDown={(event) => event.stopPropagation()}
      {...rest}
    />,
    document.body,
  );
}

interface Props {
  title: string;
  /** The text of the button that does it. */
  verb: string;
  danger?: boolean;
  act: () => Promise<unknown>;
  onClose: () => void;
  children: ReactNode;
}

/** It closes once the deed is done, and otherwise says why not. */
export function Dialog({ title, verb, danger, act, onClose, children }: Props) {
  const action = useMutation({ mutationFn: act, onSuccess: onClose });
  return (
    <Modal className="dialog" aria-label={title} onClose={onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          event.stopPropagation();
          action.mutate();
        }}
      >
        <header className="row">
          <h2 className="grow">{title}</h2>
          <Button icon={X} title="Close" onClick={onClose} />
        </header>
        <div className="stack dialog-body">
          {children}
          <Failure error={action.error} />
        </div>
        <footer className="row">
          <Button onClick={onClose}>Cancel</Button>
          <Button type="submit" look={danger ? "danger" : "primary"} busy={action.isPending}>
            {verb}
          </Button>
        </footer>
      </form>
    </Modal>
  );
}
